#pragma once

#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/measure/workload.hpp"
#include "speedmatrix/sweep/check_plan.hpp"

namespace speedmatrix::detail {

inline error recipe_error(const workload_recipe& recipe, const std::string& fault) {
  return {error_kind::bad_input, "the workload \"" + excerpt(recipe.mode) + "\" " + fault};
}

/// Checks a plan together with the user's own workloads, which count as something to measure.
inline result<void> check_sweep(plan wanted, const std::vector<workload_recipe>& all, bool has_own_workloads) {
  if (has_own_workloads && !wanted.trace) wanted.sustained = true;
  if (result<void> sound = check_plan(wanted); !sound) return sound;
  std::set<std::string> modes{std::string(load_mode::prefill)};
  for (const workload_recipe& recipe : all) {
    if (recipe.mode.empty() ||
        recipe.mode.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
      return recipe_error(recipe, "needs a mode of lower-case letters, digits and _");
    if (!modes.insert(recipe.mode).second) return recipe_error(recipe, "has a mode that is taken");
    if (!recipe.make) return recipe_error(recipe, "has no function to make it");
  }
  return {};
}

/// The cells must make rows that a result file can hold. Recipes only ever see a plan that is fitted to the server.
inline result<void> check_columns(const plan& fitted, const std::vector<workload_recipe>& all) {
  for (const workload_recipe& recipe : all) {
    for (const decode_cell& column : recipe.columns ? recipe.columns(fitted) : concurrency_columns(fitted)) {
      if (!has_a_load(column)) return recipe_error(recipe, "has a column without a concurrency or a rate above 0");
    }
  }
  return {};
}

/// Throws std::invalid_argument for a recipe's mistake.
inline std::unique_ptr<workload> make_workload(const workload_recipe& recipe, const workload_setup& setup) {
  std::unique_ptr<workload> made = recipe.make(setup);
  if (!made) throw std::invalid_argument(recipe_error(recipe, "was not made by its recipe").message);
  if (made->shape().streams < 1) throw std::invalid_argument(recipe_error(recipe, "needs at least one stream").message);
  return made;
}

}  // namespace speedmatrix::detail
