#pragma once

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// Half-open. An edge that is not known yet lies at the end of time.
struct time_window {
  time_point start{time_point::max()};
  time_point end{time_point::max()};

  bool has_start() const { return start != time_point::max(); }
  bool has_end() const { return end != time_point::max(); }
  nanoseconds length() const { return end - start; }
  bool contains(time_point at) const { return at >= start && at < end; }
};

}  // namespace speedmatrix::detail
