#pragma once

#include <algorithm>
#include <string_view>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/plan.hpp"

namespace speedmatrix::detail {

inline bool has_warning(const decode_cell& cell, std::string_view code) {
  return std::any_of(cell.warnings.begin(), cell.warnings.end(), [code](const warning& w) { return w.code == code; });
}

/// A server that falls behind would miss the target in a longer window, whatever its share in this one. A starved
/// stream counts as one request, where its user would have sent many.
inline bool meets_target(const decode_cell& cell, const service_target& target) {
  return cell.status == cell_status::valid && cell.slo_share >= target.share - 1e-9 &&
         !has_warning(cell, "falling_behind") && !has_warning(cell, "starved_stream");
}

}  // namespace speedmatrix::detail
