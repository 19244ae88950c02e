#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/meter_set.hpp"
#include "speedmatrix/measure/detail/stall_clock.hpp"
#include "speedmatrix/measure/detail/stream_pool.hpp"

namespace speedmatrix::detail {

/// Notices a request that gets no first token in time or falls silent, and a window that never opens. It looks only
/// when one of those can have happened. A request is judged by what its own replica has done for others.
class limit_watch {
 public:
  explicit limit_watch(const load_options& options)
      : stall_limit_(options.stall_timeout), replicas_(options.replicas, {.next_look = stall_limit_}) {}

  void start(time_point now) {
    for (replica_work& each : replicas_) each.clock.start(now);
  }

  void on_request_started(const request_record& request, time_point now) {
    ++awaiting_;
    replicas_[request.replica].clock.on_request_started(now);
  }

  /// It has got its first token, or will get none.
  void on_wait_ended(const request_record& request, time_point now) {
    --awaiting_;
    replicas_[request.replica].clock.on_wait_ended(now);
  }

  /// The requests that await a first token.
  std::size_t awaiting() const { return awaiting_; }

  void on_first_token(const request_record& request) { keep_latest(replicas_[request.replica].answered, request.sent); }

  void on_request_ended(const request_record& request) {
    if (request.measured()) first_end_ = std::min(first_end_, request.ended);
    replica_work& latest = replicas_[request.replica];
    if (request.answered()) keep_latest(latest.token, request.reply.whole.last);
    if (request.reply.gaps >= 8) keep_latest(latest.decoded, request.reply.whole.first);
  }

  /// On the stall clock. But prefill is no excuse where the server has decoded a whole other reply meanwhile.
  nanoseconds silence_of(const request_record& request, time_point now) const {
    const time_point heard_at = request.reply.heard_at;
    const replica_work& its = replicas_[request.replica];
    return heard_at < its.decoded ? now - heard_at : its.clock.at(now) - its.clock.at(heard_at);
  }

  /// The verdict, if the request that has waited longest for its first token has waited too long.
  std::optional<early_end> late_first_token(const load_log& log, const stream_pool& streams, const meter_set& meter,
                                            time_point now, time_point heard_until) {
    while (oldest_ < log.requests.size() && log.requests[oldest_].outcome != request_outcome::unanswered) ++oldest_;
    if (oldest_may_be_queued(log)) follow_queue(log, streams, meter, now);
    if (heard_until < first_token_deadline(log)) return std::nullopt;
    int given = 0;
    int decoding = 0;
    for_each_beside_oldest(log, streams, [&](std::size_t /*stream*/, const request_record& request) {
      ++given;
      decoding += request.decoding() ? 1 : 0;
    });
    const std::string wait = " no first token within " + seconds_text(log.options.first_token_timeout);
    if (decoding == 0) return early_end{.reason = "A request got" + wait + '.'};
    if (had_room_for_oldest(log))
      return early_end{.reason = "A request got" + wait + ", though the server had room for it and served others."};
    return early_end{cell_status::over_capacity, "The server ran " + grouped(decoding) + " of " +
                                                     grouped(replicas_.size() > 1 ? given : log.shape.streams) +
                                                     " streams, and another got" + wait + '.'};
  }

  /// A load that renews its requests and never opens its window would run for ever.
  std::optional<early_end> late_window(const load_log& log, time_point now) const {
    if (log.window.has_start() || now <= first_end_ || now - first_end_ <= log.options.first_token_timeout)
      return std::nullopt;
    if (log.options.allows_queue && log.errors.failed == 0) return std::nullopt;
    std::string reason = "Requests had been ending for " + seconds_text(log.options.first_token_timeout) +
                         ", and the measurement window had still not begun.";
    const auto failed = std::ranges::find_if(log.requests, &request_record::failed);
    if (failed != log.requests.end())
      reason += " Some stream may never have been served: " + log.errors.text() + ". " + log.texts[failed->error];
    return early_end{.reason = reason};
  }

  /// A stream that has been silent for the whole limit, if there is one.
  std::optional<std::size_t> find_stalled(const load_log& log, const stream_pool& streams, const meter_set& meter,
                                          time_point now) {
    if (now < next_stall_look()) return std::nullopt;
    for (replica_work& each : replicas_) {
      if (each.clock.is_running()) each.next_look = each.clock.at(now) + stall_limit_;
    }
    std::optional<std::size_t> stalled;
    streams.for_each_busy([&](std::size_t stream, std::size_t id) {
      replica_work& its = replicas_[log.requests[id].replica];
      if (!its.clock.is_running()) return;
      const nanoseconds stalls_at = its.clock.at(meter.reply(stream).heard_at) + stall_limit_;
      its.next_look = std::min(its.next_look, stalls_at);
      if (!stalled && stalls_at <= its.clock.at(now)) stalled = stream;
    });
    return stalled;
  }

  /// When to ask about first tokens and stalls again.
  time_point next_deadline(const load_log& log) const { return std::min(first_token_deadline(log), next_stall_look()); }

 private:
  struct replica_work {
    stall_clock clock{};
    nanoseconds next_look{};                 ///< On that clock. Nothing can have stalled before it.
    time_point answered{time_point::min()};  ///< When the latest request that has a first token was sent.
    time_point decoded{time_point::min()};   ///< The first token of the latest reply that has come and gone.
    time_point token{time_point::min()};     ///< Of the replies that have ended.
  };

  time_point next_stall_look() const {
    time_point first = time_point::max();
    for (const replica_work& each : replicas_) first = std::min(first, each.clock.when(each.next_look));
    return first;
  }

  static void keep_latest(time_point& latest, time_point at) { latest = std::max(latest, at); }

  /// Calls `visit(stream, request)` for each that is in flight on the oldest request's replica.
  void for_each_beside_oldest(const load_log& log, const stream_pool& streams, auto visit) const {
    streams.for_each_busy([&](std::size_t stream, std::size_t id) {
      if (log.requests[id].replica == log.requests[oldest_].replica) visit(stream, log.requests[id]);
    });
  }

  /// One replica's latest token takes a look at every stream, so that is done once a second, and before a verdict.
  void follow_queue(const load_log& log, const stream_pool& streams, const meter_set& meter, time_point now) {
    if (replicas_.size() == 1) return keep_latest(queued_until_, meter.last_token());
    if (oldest_ == log.requests.size() || now < std::min(next_queue_look_, first_token_deadline(log))) return;
    next_queue_look_ = now + std::chrono::seconds(1);
    keep_latest(queued_until_, replicas_[log.requests[oldest_].replica].token);
    for_each_beside_oldest(log, streams, [&](std::size_t stream, const request_record& request) {
      if (request.decoding()) keep_latest(queued_until_, meter.reply(stream).whole.last);
    });
  }

  /// An open load reports a long wait and goes on, if the end of its window bounds that wait.
  time_point first_token_deadline(const load_log& log) const {
    if (log.shape.open && log.window.has_end()) return time_point::max();
    const bool watched = oldest_ < log.requests.size() && log.requests[oldest_].started();
    if (!watched) return time_point::max();
    return std::max(log.requests[oldest_].sent, queued_until_) + log.options.first_token_timeout;
  }

  /// Then its limit counts from the server's latest token. An open load of so many requests ends by itself. Any other
  /// would wait for ever for a request that is lost, but then a later one overtakes it.
  bool oldest_may_be_queued(const load_log& log) const {
    if (log.shape.open && log.shape.requests) return true;
    return log.options.allows_queue && oldest_ < log.requests.size() &&
           replicas_[log.requests[oldest_].replica].answered <= log.requests[oldest_].sent + std::chrono::seconds(2);
  }

  /// The server has run every stream at once, or has answered a later request in its place. Requests of the opening
  /// wave don't show that: they reach the server in any order.
  bool had_room_for_oldest(const load_log& log) const {
    const auto overtook = [replica = log.requests[oldest_].replica](const request_record& later) {
      return later.replica == replica && later.answered() && !later.opening;
    };
    return log.most_decoding >= log.shape.streams ||
           std::any_of(log.requests.begin() + static_cast<std::ptrdiff_t>(oldest_), log.requests.end(), overtook);
  }

  nanoseconds stall_limit_;
  std::vector<replica_work> replicas_;
  std::size_t awaiting_{0};
  time_point queued_until_{time_point::min()};
  time_point next_queue_look_{time_point::min()};
  time_point first_end_{time_point::max()};
  std::size_t oldest_{0};
};

}  // namespace speedmatrix::detail
