#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <iterator>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// The clock on which silence is measured on one server. It stands still while any request there awaits its first
/// token, because a server that is busy with a long prefill may rightly send nothing to the others.
///
/// It can be read for a past moment, so the per-token path only has to store a plain time.
class stall_clock {
 public:
  void start(time_point now) { runs_.push_back({now, {}}); }

  void on_request_started(time_point now) {
    if (awaiting_ == 0) stopped_reading_ = at(now);
    ++awaiting_;
  }

  /// A request has got its first token, or will get none.
  void on_wait_ended(time_point now) {
    if (--awaiting_ == 0) runs_.push_back({now, stopped_reading_});
  }

  bool is_running() const { return awaiting_ == 0; }

  nanoseconds at(time_point moment) const {
    const auto next = std::ranges::upper_bound(runs_, moment, {}, &run::since);
    if (next == runs_.begin()) return runs_.empty() ? nanoseconds{} : next->reading;
    const nanoseconds unstopped = std::prev(next)->reading + (moment - std::prev(next)->since);
    if (next != runs_.end()) return std::min(unstopped, next->reading);
    return awaiting_ > 0 ? std::min(unstopped, stopped_reading_) : unstopped;
  }

  /// When it will show `reading`, which lies ahead, if nothing stops it.
  time_point when(nanoseconds reading) const {
    if (awaiting_ > 0 || runs_.empty()) return time_point::max();
    return runs_.back().since + (reading - runs_.back().reading);
  }

 private:
  /// A stretch of time in which the clock ran.
  struct run {
    time_point since;
    nanoseconds reading;  ///< At its start.
  };

  std::deque<run> runs_;
  nanoseconds stopped_reading_{};
  std::size_t awaiting_{0};
};

}  // namespace speedmatrix::detail
