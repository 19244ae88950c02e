#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/model_config.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"

// The KV budget that follows from a model's config and its GPUs. `capacity` and `run` share it.

namespace speedmatrix::frontend {

/// Stands in for the length of a model whose config gives none.
inline constexpr std::int64_t assumed_model_length = 131072;

/// What `geometry_flags` set. Sizes are in bytes.
struct kv_inputs {
  std::optional<model_config> model{};
  std::optional<model_config> draft{};
  std::optional<double> gpu_memory{};
  kv_deployment deployment{};
  double draft_weights{0};
  double element_bytes{kv_geometry{}.element_bytes};
};

std::vector<flag> geometry_flags(kv_inputs& inputs);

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

result<sized_model> size_model(const kv_inputs& inputs);

/// The budget in tokens for a sweep. With sliding windows it is the budget at the model's full length, so that the
/// sweep skips no cell that could fit.
result<std::int64_t> estimate_kv_budget(const kv_inputs& inputs);

}  // namespace speedmatrix::frontend
