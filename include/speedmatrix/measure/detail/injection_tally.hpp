#pragma once

#include <algorithm>
#include <cstdint>

#include "speedmatrix/measure/detail/meter_set.hpp"

namespace speedmatrix::detail {

/// The part of the window in which some injected request awaited its first token, and the others' tokens in that time.
class injection_tally {
 public:
  void on_wait_began(time_point at, const meter_set& meter) {
    if (waiting_++ > 0) return;
    since_ = at;
    tokens_before_ = meter.window_tokens();
  }

  void on_wait_ended(time_point at, const meter_set& meter, time_window window) {
    if (--waiting_ > 0) return;
    const time_point from = std::max(since_, window.start);
    time_ += std::max(std::min(at, window.end), from) - from;
    tokens_ += meter.window_tokens() - tokens_before_;
  }

  nanoseconds time() const { return time_; }
  std::int64_t tokens() const { return tokens_; }  ///< Before any scaling.

 private:
  int waiting_{0};
  time_point since_{};
  std::int64_t tokens_before_{0};
  nanoseconds time_{};
  std::int64_t tokens_{0};
};

}  // namespace speedmatrix::detail
