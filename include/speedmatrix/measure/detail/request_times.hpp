#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "speedmatrix/measure/detail/load_log.hpp"

// How long one request waited and ran.

namespace speedmatrix::detail {

/// For a request that still has no token, its wait so far.
inline nanoseconds first_token_wait(const load_log& log, const request_record& request) {
  const time_point given_up = request.failed() ? request.ended : log.window.end + log.shape.grace;
  return (request.answered() ? request.reply.whole.first : given_up) - log.clock_start(request);
}

/// When it got its first token, or was known to get none. The end of time if it is still waiting.
inline time_point end_of_wait(const request_record& request) {
  if (request.answered()) return request.reply.whole.first;
  return request.outcome == request_outcome::unanswered ? time_point::max() : std::max(request.ended, request.due);
}

inline time_point end_of_request(const request_record& request) {
  return request.decoding() ? time_point::max() : std::max(request.ended, end_of_wait(request));
}

inline nanoseconds overlap(time_window a, time_window b) {
  const time_point start = std::max(a.start, b.start);
  return std::max(std::min(a.end, b.end), start) - start;
}

/// Whether it had been sent by then, and still had tokens to come.
inline bool spans(const request_record& request, time_point edge) {
  return request.started() && request.sent < edge && (!request.has_ended() || request.reply.whole.last > edge);
}

/// The part of the window between a request's first token and its end.
inline nanoseconds active_time(const load_log& log, const request_record& request) {
  if (!request.answered() || request.injected) return {};
  return overlap(log.window, {request.reply.whole.first, end_of_request(request)});
}

/// Tells the requests that the server seems to have lost from those that were merely sent late, or wait in its queue.
class starvation {
 public:
  explicit starvation(const load_log& log) : log_(log), latest_answered_(log.options.replicas, time_point::min()) {
    for (const request_record& request : log.requests) {
      if (!request.answered()) continue;
      longest_ttft_ = std::max(longest_ttft_, first_token_wait(log, request));
      latest_answered_[request.replica] = std::max(latest_answered_[request.replica], request.sent);
    }
  }

  /// A slow opening wave would hide a lost restart for a whole cell, but not from a request that overtakes it.
  bool operator()(const request_record& request) const {
    if (!request.awaits_first_token()) return false;
    const bool was_overtaken = latest_answered_[request.replica] > request.sent + least_wait;
    return first_token_wait(log_, request) > std::max(least_wait, (was_overtaken ? 1 : 3) * longest_ttft_);
  }

 private:
  static constexpr nanoseconds least_wait = std::chrono::seconds(2);

  const load_log& log_;
  nanoseconds longest_ttft_{};
  std::vector<time_point> latest_answered_;  ///< By replica, as each has its own queue.
};

/// Whether the request's wait for a first token is among the cell's TTFTs.
inline bool has_a_ttft(const load_log& log, const request_record& request, const starvation& is_starved) {
  // A refusal is no TTFT. But one that ends a wait past the window would take the slowest out of an open load.
  const bool was_refused = request.failed() && (request.ended < log.window.end || log.shape.requests);
  return request.measured() && (request.answered() || (log.shape.open ? !was_refused : is_starved(request)));
}

/// How long a stream had been silent as the window closed, if that is far longer than its pace explains. The usual
/// stall limit is longer than a whole cell, so it never catches one that dies there.
inline std::optional<nanoseconds> closing_silence(const load_log& log, std::size_t id,
                                                  nanoseconds least = std::chrono::seconds(5)) {
  const auto found = log.final_silences.find(id);
  if (found == log.final_silences.end()) return std::nullopt;
  const reply_count& reply = log.requests[id].reply;
  const nanoseconds silence = std::min(found->second, log.window.end - reply.whole.last);
  return silence >= least && silence / 10 > reply.usual_gap() ? std::optional(silence) : std::nullopt;
}

/// The requests that were due before `at`, and had not reached `end_of` by then.
inline std::int64_t open_at(const load_log& log, time_point at, time_point (*end_of)(const request_record&)) {
  return std::ranges::count_if(
      log.requests, [&](const request_record& request) { return request.due < at && end_of(request) >= at; });
}

}  // namespace speedmatrix::detail
