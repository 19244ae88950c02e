#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::detail {

/// What keeps a row from a file out of a result. Empty if nothing does.
inline std::string row_fault(const prefill_point& point) {
  if (point.context < 0) return "has a negative context";
  if (point.tokens_per_second.value_or(0) < 0 || point.ttft_ms.value_or(0) < 0) return "has a negative figure";
  return {};
}

inline std::string row_fault(const decode_cell& cell) {
  if (cell.context < 0) return "has a negative context";
  if (!has_a_load(cell)) return "needs a concurrency or a request_rate above 0, or for a trace a speed_up";
  for (const auto& figure : {cell.total_tokens_per_second, cell.per_request_tokens_per_second, cell.ttft_ms,
                             cell.time_between_tokens_ms, cell.measured_seconds}) {
    if (figure.value_or(0) < 0) return "has a negative figure";
  }
  return {};
}

template <class Row, class Key>
result<void> check_and_sort(std::vector<Row>& rows, const std::string& name, Key key) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string fault = row_fault(rows[i]);
    if (!fault.empty()) return error{error_kind::bad_input, name + '[' + std::to_string(i) + "] " + fault};
  }
  std::sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) { return key(a) < key(b); });
  const auto twin =
      std::adjacent_find(rows.begin(), rows.end(), [&](const Row& a, const Row& b) { return key(a) == key(b); });
  if (twin == rows.end()) return {};
  return error{error_kind::bad_input, name + " has the same row twice, at context " + grouped(twin->context)};
}

/// Gives the rows of a file the order that `sweep_result` promises, or says why they can't be a sweep's.
inline result<void> check_and_sort_rows(sweep_result& measured) {
  auto checked = check_and_sort(measured.prefill, "prefill", [](const prefill_point& point) { return point.context; });
  if (!checked) return checked;
  return check_and_sort(measured.decode, "decode", [](const decode_cell& cell) { return cell.identity(); });
}

}  // namespace speedmatrix::detail
