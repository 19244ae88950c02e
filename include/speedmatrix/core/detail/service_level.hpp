#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/warning_codes.hpp"

namespace speedmatrix::detail {

inline bool has_warning(const decode_cell& cell, std::string_view code) {
  return std::any_of(cell.warnings.begin(), cell.warnings.end(), [code](const warning& w) { return w.code == code; });
}

inline bool sets_a_limit(const service_target& target) {
  return target.ttft || target.tokens_per_second || target.tpot || target.gap || target.e2e;
}

/// A server that falls behind would miss the target in a longer window, whatever its share in this one. A starved
/// stream counts as one request, where its user would have sent many.
inline bool meets_target(const decode_cell& cell, const service_target& target) {
  return cell.status == cell_status::valid && cell.slo_share >= target.share - 1e-9 &&
         !has_warning(cell, warning_code::falling_behind) && !has_warning(cell, warning_code::starved_stream);
}

/// Nothing for a cell that has no figures, or could not test the target.
inline std::optional<bool> target_verdict(const decode_cell& cell, const service_target& target) {
  const bool tells = cell.slo_share || has_warning(cell, warning_code::falling_behind) ||
                     has_warning(cell, warning_code::starved_stream);
  return cell.status == cell_status::valid && tells ? std::optional(meets_target(cell, target)) : std::nullopt;
}

/// The cells that keep a run with a service target from meeting it: each that was not shown to meet it, for whatever
/// reason. Of a search, it is the lowest load of each row in which none did.
inline std::vector<const decode_cell*> cells_short_of_target(const sweep_result& measured) {
  const plan& settings = measured.run.settings;
  const auto search_of = [](const decode_cell& cell) {
    return std::tuple(cell.context, std::string_view(cell.mode), cell.injected_tokens);
  };
  std::set<decltype(search_of({}))> settled;
  for (const decode_cell& cell : measured.decode) {
    if (settings.search && meets_target(cell, *settings.slo)) settled.insert(search_of(cell));
  }
  std::vector<const decode_cell*> cells;
  for (const decode_cell& cell : measured.decode) {
    if (settings.search ? settled.insert(search_of(cell)).second : !meets_target(cell, *settings.slo))
      cells.push_back(&cell);
  }
  return cells;
}

/// Nothing without a target, and for a run that did not finish.
inline std::optional<bool> target_verdict(const sweep_result& measured) {
  if (!measured.run.settings.slo || measured.run.outcome != run_outcome::finished) return std::nullopt;
  return !measured.decode.empty() && cells_short_of_target(measured).empty();
}

}  // namespace speedmatrix::detail
