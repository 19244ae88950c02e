#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string_view>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/protocol/detail/http_date.hpp"
#include "speedmatrix/protocol/detail/json.hpp"

// When to ask a busy server again. Only requests outside a window are ever repeated.

namespace speedmatrix::detail {

/// The statuses that mean "not now". 529 is Anthropic's "overloaded".
inline bool is_busy_status(int status) { return status == 429 || status == 503 || status == 529; }

/// The wait that a reply asks for, up to a week. A date counts from the reply's own, so our clock need not agree.
inline std::optional<nanoseconds> retry_after(const http_response& reply) {
  const auto number_in = [&reply](std::string_view header) {
    const std::optional<double> number = json_number(parse_json(reply.header(header)).value_or(json()));
    return number >= 0.0 ? number : std::nullopt;
  };
  const auto wait = [](double seconds) { return from_seconds(std::clamp(seconds, 0.0, 7 * 86'400.0)); };
  if (const auto milliseconds = number_in("retry-after-ms")) return wait(*milliseconds / 1000);
  if (const auto seconds = number_in("retry-after")) return wait(*seconds);
  const auto until = parse_http_date(reply.header("retry-after"));
  const auto sent = parse_http_date(reply.header("date"));
  if (!until || !sent) return std::nullopt;
  return wait(static_cast<double>((*until - *sent).count()));
}

/// The pauses that a run of refusals gets. Once they are spent there are none until `reset`, so a server that refuses
/// everything is waited for once, and not for each request.
class retry_pauses {
 public:
  static constexpr nanoseconds longest_total = std::chrono::minutes(2);

  /// `guesses`: how many there are where the server names no wait. They double from half a second.
  explicit retry_pauses(int guesses) : guesses_(guesses) {}

  /// Nothing if it is time to give up.
  std::optional<nanoseconds> next(std::optional<nanoseconds> asked) {
    if (count_ >= (asked ? most_pauses : guesses_)) return std::nullopt;
    const nanoseconds pause = asked.value_or(std::chrono::milliseconds(500 << count_));
    if (total_ + pause > longest_total) return std::nullopt;
    ++count_;
    total_ += pause;
    return pause;
  }

  void reset() { *this = retry_pauses(guesses_); }

 private:
  static constexpr int most_pauses = 10;

  int guesses_;
  int count_{0};
  nanoseconds total_{};
};

}  // namespace speedmatrix::detail
