#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "speedmatrix/core/token_event.hpp"

namespace speedmatrix::detail {

/// A request's counts are kept as `int`, so that a million records stay small. Counting stops here.
inline constexpr int most_reply_tokens = 1'000'000'000;

constexpr int clamped_count(std::int64_t tokens) {
  return static_cast<int>(std::clamp<std::int64_t>(tokens, 0, most_reply_tokens));
}

/// Counts one reply's tokens: by the server's running count where there is one, and otherwise one for each event,
/// to be scaled once a final count is known.
class token_tally {
 public:
  /// How many tokens the event adds.
  int add(const token_event& event) {
    finished_ = finished_ || event.finish != finish_reason::none;
    if (tokens_ >= most_reply_tokens) return 0;
    const int count = clamped_count(event.completion_tokens.value_or(0));  // Ollama sends 0 for "not known".
    // llama.cpp counts only on a step's last event, so the first count may come an event or two late.
    if (source_ == source::events && count > 0 && !finished_ && events_ <= 2) source_ = source::running_count;

    const int fresh = has_running_count() ? counted(event, count) : guessed(event, count);
    tokens_ += fresh;
    events_ += fresh > 0 ? 1 : 0;
    return fresh;
  }

  int tokens() const { return tokens_; }
  int events() const { return events_; }  ///< Those that carried tokens.
  bool finished() const { return finished_; }
  std::optional<int> final_count() const {
    return finished_ && reported_ > 0 ? std::optional(reported_) : std::nullopt;
  }

  bool has_running_count() const { return source_ == source::running_count; }

  /// Whether the server told us how many tokens each event held.
  bool exact() const { return has_running_count() || (events_ == 1 && final_count()); }

  /// True tokens for each one in `tokens()`, if this reply tells.
  std::optional<double> scale() const {
    if (has_running_count()) return 1.0;
    if (!final_count() || tokens_ == 0) return std::nullopt;
    return static_cast<double>(reported_) / static_cast<double>(tokens_);
  }

 private:
  enum class source : std::uint8_t { events, running_count, stuck_count };
  static constexpr int most_uncounted_events = 8;

  int counted(const token_event& event, int count) {
    if (count > tokens_) {
      uncounted_events_ = 0;
      return count - tokens_;
    }
    // Text keeps coming and the count stands still: it was no running count after all.
    if (!event.has_text() || ++uncounted_events_ < most_uncounted_events) return 0;
    source_ = source::stuck_count;
    return uncounted_events_;
  }

  int guessed(const token_event& event, int count) {
    if (count > (source_ == source::stuck_count ? tokens_ - 1 : 0)) reported_ = count;
    const bool first_without_text = events_ == 0 && finished_;
    return event.has_text() || first_without_text ? 1 : 0;
  }

  int tokens_{0};
  int events_{0};
  int reported_{0};
  std::uint8_t uncounted_events_{0};
  source source_{source::events};
  bool finished_{false};
};

}  // namespace speedmatrix::detail
