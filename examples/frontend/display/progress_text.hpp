#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/load_labels.hpp"
#include "speedmatrix/sweep/observer.hpp"

// A sweep's progress in words, for the log and for the live view.

namespace speedmatrix::frontend {

/// Which row of a result is meant. A prefill point has no mode.
struct row_key {
  detail::matrix_row place{};
  std::string mode{};
  detail::load_level load{};

  bool operator==(const row_key&) const = default;
};

row_key key_of(const prefill_point& point);
row_key key_of(const decode_cell& cell);

/// A `sweep_progress` that owns its data, and so can cross to another thread.
struct progress_snapshot {
  sweep_phase phase{sweep_phase::connecting};
  std::optional<row_key> row{};
  double fraction{0};
  std::optional<double> tokens_per_second{};
  int steps_done{0};
  int steps{0};
  nanoseconds time_left{};
};

progress_snapshot snapshot_of(const sweep_progress& progress);

/// "45 s", "14 min", "1 h 05 min"
std::string rounded_time_text(nanoseconds span);

/// "4" for a concurrency, "0.5/s" for a rate, "2× speed" for a trace.
std::string column_name(const row_key& row);

/// "8K", "8K (32K injected)"
std::string place_name(const detail::matrix_row& place);

/// "prefill 8K", "8K × 4", "8K × 4 burst", "8K × 4 users", "8K at 0.5/s", "trace at 2× speed"
std::string row_name(const row_key& row);

std::string_view status_text(cell_status status);

/// "8K × 4: measuring"
std::string activity_text(const progress_snapshot& progress);

/// "step 12 of 33, about 14 min left", or nothing before the steps are known.
std::string time_left_text(const progress_snapshot& progress);

/// A finished row on one line: its figures and warnings, or its status and reason.
std::string row_line(const prefill_point& point);
std::string row_line(const decode_cell& cell);

}  // namespace speedmatrix::frontend
