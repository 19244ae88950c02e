#pragma once

#include <algorithm>
#include <cstddef>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::frontend {

/// Says which rows are followed by a save. A save writes every row, so one after each would be quadratic. Instead,
/// time spent measuring earns rows to write: a crash then loses only rows that came quickly.
class save_pace {
 public:
  /// For a result of `rows`, whose latest took `time_taken`.
  bool is_due(std::size_t rows, nanoseconds time_taken) {
    const auto cost = static_cast<double>(rows);
    earned_ = std::min(earned_ + rows_a_second * to_seconds(time_taken), std::max(head_start, cost));
    if (earned_ < cost) return false;
    earned_ -= cost;
    return true;
  }

 private:
  static constexpr double rows_a_second = 5'000;  ///< Writing them takes about a tenth of that second.
  static constexpr double head_start = 10'000;    ///< A result of up to 100 rows is saved after each, however fast.

  double earned_{head_start};
};

}  // namespace speedmatrix::frontend
