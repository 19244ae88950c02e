#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frontend/commands/kv_estimate.hpp"

namespace speedmatrix::frontend {

struct capacity_grid {
  std::vector<std::int64_t> contexts{};
  std::vector<int> concurrency{};
  std::int64_t max_tokens{0};
};

/// The budget with its arithmetic, the cells that fit, and what the estimate leaves out.
std::string capacity_page(const sized_model& sized, const capacity_grid& grid);

}  // namespace speedmatrix::frontend
