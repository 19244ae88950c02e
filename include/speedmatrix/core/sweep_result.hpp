#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/time.hpp"

// The record of a sweep, from which every report is drawn. What is not known is empty.

namespace speedmatrix {

/// The machine that the server runs on.
struct hardware_info {
  std::string type{};  ///< Such as "Discrete GPU" or "CPU".
  std::string gpu{};
  std::optional<int> gpu_count{};
  std::optional<double> gpu_memory_gib{};  ///< Of one GPU.
  std::string cpu{};
  std::string os{};

  bool operator==(const hardware_info&) const = default;
};

/// The server's software and model.
struct engine_info {
  std::string name{};  ///< Such as "sglang", "vllm", "llama.cpp" or "openai-compatible".
  std::string version{};
  std::string quantization{};
  std::string backend{};
  std::string repository{};
  std::string build{};
  std::string commit{};
  std::string launch_command{};

  std::string model{};         ///< Where the weights come from, such as "LiquidAI/LFM2.5-8B-A1B".
  std::string served_model{};  ///< The name in requests.
  std::string revision{};

  std::optional<std::int64_t> model_length{};
  std::optional<std::int64_t> kv_budget{};  ///< Tokens, over all requests.
  std::string kv_budget_source{};      ///< "given", "server", "estimate" (from the server's figures) or "geometry".
  std::optional<int> running_limit{};  ///< Requests that it runs at once.
  std::optional<bool> prompt_cache{};
  std::string speculation{};  ///< The algorithm, or "off".

  bool operator==(const engine_info&) const = default;
};

enum class run_outcome {
  unfinished,  ///< Still running, only planned, or killed.
  finished,
  interrupted,
  server_lost,
};

/// When and how the sweep ran.
struct run_info {
  std::string tool{"speedmatrix"};
  std::string tool_version{};
  std::string started_at{};  ///< ISO 8601.
  std::string server{};      ///< Its address, or the first replica's.
  std::string route{};       ///< Where the prompts went, such as "/v1/chat/completions".
  run_outcome outcome{run_outcome::unfinished};
  std::optional<double> elapsed_seconds{};
  /// The plan as it was carried out: model, contexts and output limit filled in, and without the prompts' content.
  plan settings{};
  /// Whether the cells' prompts came from the server's cache, so that their TTFT mostly leaves prefill out.
  std::optional<bool> ttft_cached{};
  std::vector<std::string> notes{};  ///< Sentences that a reader of the figures should see.
  /// Set where the prompts are conversations: how many the cells have taken. A resumed run goes on from there.
  std::optional<std::int64_t> conversations_sent{};
  std::optional<trace_summary> trace{};
  /// Whether every planned cell met the service target, or a search found a load that does in each row. Empty without a
  /// target, and until the run has finished.
  std::optional<bool> slo_met{};
  std::string label{};  ///< The user's name for what was measured. A comparison pools the results that share one.

  std::vector<std::string> replicas{};       ///< The addresses of all the servers, where there are several.
  std::vector<std::string> lost_replicas{};  ///< Those of them whose loss ended the run.
  std::optional<int> workers{};              ///< The threads that measured, where they were several.
  /// Who stamped the replies: `kernel` only if it did so in each part of a resumed run. Empty on virtual time.
  std::optional<timestamp_source> timestamps{};

  bool operator==(const run_info&) const = default;
};

/// A plain value that owns all it holds. `write_result` saves it under the same names.
struct sweep_result {
  bool simulated{false};
  hardware_info hardware{};
  engine_info engine{};
  run_info run{};
  std::vector<prefill_point> prefill{};  ///< Sorted by context.
  std::vector<decode_cell> decode{};     ///< Sorted by `identity()`. Every planned cell has a row.

  bool operator==(const sweep_result&) const = default;
};

}  // namespace speedmatrix
