#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_map>
#include <utility>

#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// Timers on a clock that jumps from each to the next. Those due together fire in the order in which they were set.
class virtual_clock {
 public:
  using timer_id = event_loop::timer_id;

  time_point now() const { return now_; }

  timer_id call_at(time_point when, std::function<void()> callback) {
    when = std::max(when, now_);
    due_.emplace(++last_id_, when);
    timers_.emplace(std::pair(when, last_id_), std::move(callback));
    return last_id_;
  }

  void cancel(timer_id id) {
    // Extracted first, because destroying a callback may cancel other timers.
    if (const auto due = due_.extract(id)) static_cast<void>(timers_.extract({due.mapped(), id}));
  }

  /// Fires the next timer, unless there is none up to `limit`.
  bool fire_next(time_point limit) {
    if (timers_.empty() || timers_.begin()->first.first > limit) return false;
    const auto next = timers_.extract(timers_.begin());
    const auto [when, id] = next.key();
    due_.erase(id);
    now_ = when;
    next.mapped()();
    return true;
  }

  void clear() {
    while (!due_.empty()) cancel(due_.begin()->first);
  }

 private:
  time_point now_{};
  timer_id last_id_{0};
  std::map<std::pair<time_point, timer_id>, std::function<void()>> timers_;
  std::unordered_map<timer_id, time_point> due_;
};

}  // namespace speedmatrix::detail
