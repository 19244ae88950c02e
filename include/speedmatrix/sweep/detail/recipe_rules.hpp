#pragma once

#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/measure/workload.hpp"
#include "speedmatrix/sweep/check_plan.hpp"

namespace speedmatrix::detail {

/// What is wrong with a load's recipe, or nothing. Its cells must make rows that a result file can hold.
inline std::string recipe_fault(const workload_recipe& recipe, const plan& wanted) {
  if (recipe.mode.empty() ||
      recipe.mode.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    return "needs a mode of lower-case letters, digits and _";
  if (!recipe.make) return "has no function to make it";
  for (const decode_cell& column : recipe.columns ? recipe.columns(wanted) : concurrency_columns(wanted)) {
    const double rate = column.request_rate.value_or(0);
    if (column.request_rate ? !std::isfinite(rate) || rate <= 0 || column.concurrency < 0 : column.concurrency <= 0)
      return "has a column without a concurrency or a rate above 0";
  }
  return {};
}

/// Checks a plan together with the user's own workloads, which count as something to measure.
inline result<void> check_sweep(plan wanted, const std::vector<workload_recipe>& all, bool has_own_workloads) {
  if (has_own_workloads) wanted.sustained = true;
  if (result<void> sound = check_plan(wanted); !sound) return sound;
  std::set<std::string> modes{std::string(load_mode::prefill)};
  for (const workload_recipe& recipe : all) {
    std::string fault = recipe_fault(recipe, wanted);
    if (!modes.insert(recipe.mode).second) fault = "has a mode that is taken";
    if (!fault.empty()) return error{error_kind::bad_input, "the workload \"" + excerpt(recipe.mode) + "\" " + fault};
  }
  return {};
}

}  // namespace speedmatrix::detail
