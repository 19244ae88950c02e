#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/input/model_config.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"

namespace speedmatrix::frontend {

/// A model, its GPUs, and the capacity that follows.
struct sized_model {
  model_config model{};
  std::optional<model_config> draft{};
  kv_deployment deployment{};
  kv_capacity capacity{0};

  bool has_windows() const {
    return model.geometry.sliding_layers > 0 || (draft && draft->geometry.sliding_layers > 0);
  }
};

struct capacity_grid {
  std::vector<std::int64_t> contexts{};
  std::vector<int> concurrency{};
  std::int64_t max_tokens{0};
};

/// The budget with its arithmetic, the cells that fit, and what the estimate leaves out.
std::string capacity_page(const sized_model& sized, const capacity_grid& grid);

}  // namespace speedmatrix::frontend
