#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/stall_clock.hpp"
#include "speedmatrix/measure/detail/stream_pool.hpp"
#include "speedmatrix/measure/detail/token_meter.hpp"

namespace speedmatrix::detail {

/// Notices a request that gets no first token in time, or falls silent. It looks only when one can have.
class limit_watch {
 public:
  limit_watch(nanoseconds stall_limit, std::optional<nanoseconds> first_token_limit)
      : stall_limit_(stall_limit), first_token_limit_(first_token_limit), next_look_(stall_limit) {}

  stall_clock clock;

  /// Whether the request that has waited longest for its first token has waited too long.
  bool first_token_is_late(const load_log& log, time_point now) {
    while (oldest_ < log.requests.size() && log.requests[oldest_].outcome != request_outcome::unanswered) ++oldest_;
    return now >= first_token_deadline(log);
  }

  /// A stream that has been silent for the whole limit, if there is one.
  std::optional<std::size_t> find_stalled(const stream_pool& streams, const token_meter& meter, time_point now) {
    if (now < clock.when(next_look_)) return std::nullopt;
    const nanoseconds reading = clock.at(now);
    next_look_ = reading + stall_limit_;
    std::optional<std::size_t> stalled;
    streams.for_each_busy([&](std::size_t stream, std::size_t /*request*/) {
      const nanoseconds stalls_at = clock.at(meter.reply(stream).heard_at) + stall_limit_;
      next_look_ = std::min(next_look_, stalls_at);
      if (!stalled && stalls_at <= reading) stalled = stream;
    });
    return stalled;
  }

  /// When to ask the two questions again.
  time_point next_deadline(const load_log& log) const {
    return std::min(first_token_deadline(log), clock.when(next_look_));
  }

 private:
  time_point first_token_deadline(const load_log& log) const {
    const bool watched = first_token_limit_ && oldest_ < log.requests.size() && log.requests[oldest_].started();
    return watched ? log.requests[oldest_].sent + *first_token_limit_ : time_point::max();
  }

  nanoseconds stall_limit_;
  std::optional<nanoseconds> first_token_limit_;
  nanoseconds next_look_;  ///< On the stall clock. Nothing can have stalled before it.
  std::size_t oldest_{0};
};

}  // namespace speedmatrix::detail
