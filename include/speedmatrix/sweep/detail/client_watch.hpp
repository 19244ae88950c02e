#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"
#include "speedmatrix/sweep/detail/late_read_watch.hpp"

namespace speedmatrix::detail {

/// Watches a measuring thread, from that thread: a slow client would report its own limit as the server's.
class client_watch {
 public:
  /// `links` are the thread's, one for each replica.
  explicit client_watch(std::vector<transport*> links) : links_(std::move(links)), link_(*links_.front()) {}

  /// Forgets all so far, because the window has not opened yet.
  void restart() {
    since_ = link_.now();
    before_ = link_.usage();
    reads_.restart();
  }

  void add_token_event(late_read_watch::delivery& current, time_point at) { reads_.add(current, at, link_); }

  /// The thread has only now got to what was due then. The time that it stood still counts once, however much waited.
  void add_lag(time_point due) {
    const time_point now = link_.now();
    lags_.add(now - due);
    reads_.add_timer(due, now);
    const nanoseconds unseen = now - std::max(due, last_look_);
    if (unseen > std::chrono::milliseconds(20)) {
      paused_ += unseen;
      reads_.add_stop(now - unseen, now);
    }
    last_look_ = now;
  }

  void stop() {
    const nanoseconds elapsed = link_.now() - since_;
    const std::optional<thread_usage> after = link_.usage();
    if (!before_ || !after || elapsed <= nanoseconds{}) return;
    const double busy = to_seconds(after->running - before_->running) / to_seconds(elapsed);
    // The kernel books a wait when it ends, so one that began before the window can add up to more than all of it.
    const double kept_off_cpu =
        std::min(to_seconds(after->runnable - before_->runnable) / to_seconds(elapsed), std::max(1 - busy, 0.0));
    usage_ = client_usage{elapsed, busy, kept_off_cpu, lags_.median(), paused_};
    // Its streams may all be on one replica, and then the other transports have had nothing to stamp.
    const auto is_stamped = [](const transport* link) { return link->timestamps() == timestamp_source::kernel; };
    if (std::ranges::any_of(links_, is_stamped)) usage_->reads = reads_.finish();
  }

  /// From `restart` to `stop`. Nothing on virtual time.
  const std::optional<client_usage>& usage() const { return usage_; }

 private:
  std::vector<transport*> links_;
  const transport& link_;
  time_point since_{};
  time_point last_look_{};
  nanoseconds paused_{};
  std::optional<thread_usage> before_;
  latency_accumulator lags_;
  late_read_watch reads_;
  std::optional<client_usage> usage_;
};

inline std::optional<read_lateness> sum_of(const std::optional<read_lateness>& a,
                                           const std::optional<read_lateness>& b) {
  if (!a || !b) return a ? a : b;
  return read_lateness{.events = a->events + b->events,
                       .late_events = a->late_events + b->late_events,
                       .first_tokens = a->first_tokens + b->first_tokens,
                       .late_first_tokens = a->late_first_tokens + b->late_first_tokens,
                       .long_stop = std::max(a->long_stop, b->long_stop),
                       .kept_up = a->kept_up && b->kept_up};
}

/// One slow worker spoils a cell, so each figure is that of the worker which fared worst by it.
inline std::optional<client_usage> worse_of(const std::optional<client_usage>& a,
                                            const std::optional<client_usage>& b) {
  if (!a || !b) return a ? a : b;
  client_usage worse = a->busy > b->busy ? *a : *b;
  worse.kept_off_cpu = std::max(a->busy + a->kept_off_cpu, b->busy + b->kept_off_cpu) - worse.busy;
  worse.median_lag = std::max(a->median_lag, b->median_lag);
  worse.paused = std::max(a->paused, b->paused);
  worse.reads = sum_of(a->reads, b->reads);
  return worse;
}

}  // namespace speedmatrix::detail
