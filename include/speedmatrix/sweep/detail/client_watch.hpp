#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"

namespace speedmatrix::detail {

/// Watches the measuring thread itself: a slow client would report its own limit as the server's.
class client_watch {
 public:
  explicit client_watch(const transport& link) : link_(link) { restart(); }

  /// Forgets all so far, because the window has not opened yet.
  void restart() {
    since_ = link_.now();
    before_ = link_.usage();
  }

  /// A timer fired this much after its time.
  void add_lag(nanoseconds lag) {
    lags_.add(lag);
    if (lag > std::chrono::milliseconds(20)) paused_ += lag;
  }

  /// Up to now. Nothing on virtual time.
  std::optional<client_usage> usage() const {
    const nanoseconds elapsed = link_.now() - since_;
    const std::optional<thread_usage> after = link_.usage();
    if (!before_ || !after || elapsed <= nanoseconds{}) return std::nullopt;
    const double busy = to_seconds(after->running - before_->running) / to_seconds(elapsed);
    // The kernel books a wait when it ends, so one that began before the window can add up to more than all of it.
    const double kept_off_cpu =
        std::min(to_seconds(after->runnable - before_->runnable) / to_seconds(elapsed), std::max(1 - busy, 0.0));
    return client_usage{elapsed, busy, kept_off_cpu, lags_.median(), paused_};
  }

 private:
  const transport& link_;
  time_point since_{};
  nanoseconds paused_{};
  std::optional<thread_usage> before_;
  latency_accumulator lags_;
};

}  // namespace speedmatrix::detail
