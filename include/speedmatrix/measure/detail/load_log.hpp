#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/measure/detail/counting_style.hpp"
#include "speedmatrix/measure/detail/error_count.hpp"
#include "speedmatrix/measure/detail/injection_tally.hpp"
#include "speedmatrix/measure/detail/token_meter.hpp"
#include "speedmatrix/measure/workload.hpp"

// The record of one load. Its figures, warnings and request results are all worked out from this, afterwards.

namespace speedmatrix::detail {

/// Keeps each distinct text once, such as a finish reason that a million requests share. 0 is the empty text.
class text_table {
 public:
  std::uint32_t add(std::string_view text) {
    if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
    texts_.emplace_back(text);
    return numbers_[texts_.back()] = static_cast<std::uint32_t>(texts_.size() - 1);
  }

  const std::string& operator[](std::uint32_t number) const { return texts_[number]; }

 private:
  std::vector<std::string> texts_{""};
  std::map<std::string, std::uint32_t, std::less<>> numbers_{{"", 0}};
};

/// One request in the log: a compact `request_result`, with what only the figures need.
struct request_record {
  static constexpr int none = -1;

  reply_count reply{};
  time_point due{};
  time_point sent{};   ///< When it got a stream, until its first byte is written.
  time_point ended{};  ///< If it finished or failed.
  int stream{none};
  int conversation{none};
  int turn{none};
  int max_tokens{none};
  std::uint32_t finish_reason{0};  ///< These two are in the log's `texts`.
  std::uint32_t error{0};
  std::uint32_t tag{0};
  /// In an open load, how long after it was due we had it ready, with a stream free.
  std::chrono::duration<std::int32_t, std::micro> own_delay{};
  request_outcome outcome{request_outcome::unanswered};  ///< As if the load ended now.
  bool warmup{false};
  bool injected{false};
  bool opening{false};  ///< The first of its stream.
  bool written{false};
  bool finished_in_window{false};
  std::uint16_t replica{0};  ///< Once it has started.

  bool started() const { return stream != none; }
  bool answered() const { return !reply.whole.empty(); }
  bool finished() const { return outcome == request_outcome::finished; }
  bool failed() const { return outcome == request_outcome::failed; }
  bool has_ended() const { return finished() || failed(); }
  bool decoding() const { return outcome == request_outcome::cancelled; }
  bool awaits_first_token() const { return started() && outcome == request_outcome::unanswered; }

  /// Whether its latency and its prompt belong to the cell.
  bool measured() const { return !warmup && !injected && outcome != request_outcome::skipped; }
};

/// How a load is run and judged, whatever its workload.
struct load_options {
  nanoseconds stall_timeout{std::chrono::seconds(60)};
  nanoseconds first_token_timeout{std::chrono::seconds(120)};
  std::optional<int> max_tokens{};             ///< Of a request that names none.
  bool replies_fill_limit{false};              ///< The server was told to ignore the end of a text.
  std::optional<std::int64_t> model_length{};  ///< A request that is known to be longer is skipped.
  counting_style counting{};
  std::optional<service_target> slo{};
  std::optional<error_budget> max_errors{};
  std::int64_t plan_prompt_tokens{0};  ///< The prompt of a request that names none, where its length is known.
  bool limit_was_sent{true};           ///< If not, `max_tokens` is only the length that is expected.
  bool skips_long_prompts{false};  ///< A request that the server refuses for its length is skipped, and is no error.
  bool allows_queue{false};        ///< A request may wait for as long as the server works on those before it.
  std::size_t replicas{1};
  bool tags_users{false};  ///< A request's tag is its user's number, from 0. Users are then dealt over the replicas.
};

/// Why a load ended before its time.
struct early_end {
  cell_status status{cell_status::failed};
  std::string reason{};
};

struct load_log {
  load_shape shape{};
  load_options options{};
  /// Indexed by request id. A deque, because growing must not pause the measuring thread to copy.
  std::deque<request_record> requests{};
  text_table texts{};
  time_window window{};
  window_tallies tallies{};
  std::vector<time_window> silences{};  ///< The long times in which no stream got a token, in order.
  injection_tally injections{};
  error_count errors{};
  int most_decoding{0};  ///< The most requests that were between first token and end at once.

  time_point ended_at{};
  std::optional<early_end> stopped{};
  /// By request id, how long each that was still decoding had then been silent, as `limit_watch` counts it.
  std::map<std::size_t, nanoseconds> final_silences{};

  /// Where a request's latencies count from.
  time_point clock_start(const request_record& request) const {
    return shape.open || !request.started() ? request.due : request.sent;
  }
};

}  // namespace speedmatrix::detail
