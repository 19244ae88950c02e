#pragma once

#include <algorithm>
#include <cstddef>

#include "speedmatrix/core/sweep_result.hpp"

// Counts over prefill points and cells together.

namespace speedmatrix::detail {

std::ptrdiff_t count_rows_if(const sweep_result& measured, const auto& matches) {
  return std::ranges::count_if(measured.prefill, matches) + std::ranges::count_if(measured.decode, matches);
}

inline std::ptrdiff_t count_rows(const sweep_result& measured, cell_status status) {
  return count_rows_if(measured, [status](const auto& row) { return row.status == status; });
}

/// A loop is a finding, though it has no figure.
inline bool has_measured_row(const sweep_result& measured) {
  return count_rows(measured, cell_status::valid) + count_rows(measured, cell_status::looped) > 0;
}

}  // namespace speedmatrix::detail
