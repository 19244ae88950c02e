#pragma once

#include <cstdint>
#include <string>

#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

/// The flags of `speedmatrix capacity`, as typed. An empty one was not given.
struct capacity_arguments {
  std::string config{};           ///< --config FILE: The model's Hugging Face config.json (required)
  std::string gpu_memory{};       ///< --gpu-memory SIZE: Memory of one GPU, such as 96GiB (required)
  std::string weights{};          ///< --weights SIZE: Size of the weight files, such as 25.9GiB (required)
  std::string memory_fraction{};  ///< --memory-fraction F: Share of the memory for weights and KV cache (0.9)
  std::string tensor_parallel{};  ///< --tensor-parallel, --tp N: GPUs that share the model (1)
  std::string kv_type{};          ///< --kv-type TYPE: KV element type, such as bf16, fp8 or q8_0 (bf16)
  std::string draft_config{};     ///< --draft-config FILE: The config.json of a draft model
  std::string draft_weights{};    ///< --draft-weights SIZE: Size of the draft's weights, if --weights leaves them out

  std::string max_tokens{};   ///< --max-tokens N: Output tokens a request (4096)
  std::string contexts{};     ///< --contexts LIST: Rows, such as 8k,16k,max (doubling from 8K)
  std::string concurrency{};  ///< --concurrency LIST: Columns (1,2,4 … 128)
};

/// Prints the KV budget with its arithmetic, and the cells that fit.
result<int> capacity_command(const capacity_arguments& arguments);

/// The budget in tokens for a sweep, which needs none of the last three flags. With sliding windows it is the budget at
/// the model's full length, so that the sweep skips no cell that could fit.
result<std::int64_t> estimate_kv_budget(const capacity_arguments& arguments);

}  // namespace speedmatrix::frontend
