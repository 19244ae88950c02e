#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/steady_timer.hpp>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/net/detail/thread_meter.hpp"

namespace speedmatrix::detail {

/// `limit` after `start`, where zero means never.
constexpr time_point deadline_after(time_point start, nanoseconds limit) {
  return limit <= nanoseconds::zero() || limit >= time_point::max() - start ? time_point::max() : start + limit;
}

/// Any number of callbacks on one Asio timer, in order of time and then of arrival. With none left it holds no work.
class timer_queue final : public event_loop, public std::enable_shared_from_this<timer_queue> {
 public:
  explicit timer_queue(const asio::any_io_executor& executor) : alarm_(executor) {}

  time_point now() const override { return std::chrono::steady_clock::now(); }

  timer_id call_at(time_point when, std::function<void()> callback) override {
    const timer_id id = ++last_id_;
    by_id_.emplace(id, callbacks_.emplace(when, entry{id, std::move(callback)}));
    set_alarm();
    return id;
  }

  void cancel_timer(timer_id id) override {
    const auto found = by_id_.find(id);
    if (found == by_id_.end()) return;
    take(found->second);
    set_alarm();
  }

  /// Times the callbacks. The other handlers on this executor share it.
  const std::shared_ptr<thread_meter>& meter() const { return meter_; }

  void clear() {
    while (!by_id_.empty()) cancel_timer(by_id_.begin()->first);
  }

 private:
  struct entry {
    timer_id id{0};
    std::function<void()> callback{};
  };
  using schedule = std::multimap<time_point, entry>;

  /// The callback dies outside the containers, since what it owns may cancel other timers.
  std::function<void()> take(schedule::iterator place) {
    std::function<void()> callback = std::move(place->second.callback);
    by_id_.erase(place->second.id);
    callbacks_.erase(place);
    return callback;
  }

  /// An alarm that is too early is left alone: it rings once for nothing, which is cheaper than moving it each time.
  void set_alarm() {
    if (ringing_) return;
    if (callbacks_.empty()) {
      if (std::exchange(alarm_at_, std::nullopt)) alarm_.cancel();
    } else if (const time_point first = callbacks_.begin()->first; !alarm_at_ || first < *alarm_at_) {
      alarm_at_ = first;
      alarm_.expires_at(first);
      alarm_.async_wait([self = shared_from_this()](const asio::error_code& aborted) {
        if (!aborted) self->ring();
      });
    }
  }

  void ring() {
    const thread_meter::turn metered(*meter_);
    alarm_at_.reset();
    alarm_.cancel();
    ringing_ = true;
    try {
      run_due_callbacks();
    } catch (...) {
      stop_ringing();
      throw;
    }
    stop_ringing();
  }

  void stop_ringing() {
    ringing_ = false;
    set_alarm();
  }

  /// Callbacks added meanwhile wait for the next round, so that a chain of them can't keep sockets unread.
  void run_due_callbacks() {
    const time_point due = now();
    const timer_id newest = last_id_;
    while (!callbacks_.empty() && callbacks_.begin()->first <= due && callbacks_.begin()->second.id <= newest) {
      take(callbacks_.begin())();
    }
  }

  std::shared_ptr<thread_meter> meter_{std::make_shared<thread_meter>()};
  asio::steady_timer alarm_;
  std::optional<time_point> alarm_at_;
  bool ringing_{false};
  timer_id last_id_{0};
  schedule callbacks_;
  std::unordered_map<timer_id, schedule::iterator> by_id_;
};

}  // namespace speedmatrix::detail
