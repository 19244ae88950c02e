#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/plan.hpp"

namespace speedmatrix::detail {

/// A load's failed requests, against its budget for them.
struct error_count {
  std::int64_t sent{0};
  std::int64_t failed{0};  ///< Before the window closed.

  bool exceeds(const std::optional<error_budget>& budget) const { return failed > allowed(budget); }

  /// A share is judged when the load has ended. Before that, only an excess that chance can't explain ends it.
  bool is_hopeless(const std::optional<error_budget>& budget) const {
    const double chance = budget && budget->share ? 3 * std::sqrt(static_cast<double>(sent)) : 0;
    return failed > allowed(budget) + std::llround(chance);
  }

  std::string text() const { return grouped(failed) + " of " + counted(sent, "request") + " failed"; }

  /// Why the cell has no figures, given one of its faults.
  std::string verdict(const std::optional<error_budget>& budget, const std::string& fault) const {
    return budget ? text() + ", which is more than --max-errors allows. " + fault : fault;
  }

 private:
  std::int64_t allowed(const std::optional<error_budget>& budget) const {
    if (!budget) return 0;
    return budget->share ? static_cast<std::int64_t>(*budget->share * static_cast<double>(sent) + 1e-9) : budget->count;
  }
};

}  // namespace speedmatrix::detail
