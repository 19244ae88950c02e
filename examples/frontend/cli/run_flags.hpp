#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "frontend/commands/capacity_command.hpp"
#include "frontend/run/run_request.hpp"

namespace speedmatrix::frontend {

/// What the flags of `run` write to. Most go straight into the request; the rest mean something only together.
struct run_flags {
  run_request request{};  ///< Starts as the program's defaults.

  bool simulate{false};
  std::string host{};
  std::optional<int> port{};
  std::string api_key_file{};
  std::string prompts_file{};
  bool prefill_only{false};
  open_loop_plan open_loop{};
  capacity_arguments geometry{};

  // For these counts 0 means "not given", as it does in llm-inference-bench.
  int request_count{0};
  int warmup_request_count{0};
  bool run_burst{false};
  int burst_request_count{0};
  int burst_warmup_request_count{0};
  int burst_requests_per_stream{burst_plan{}.requests_per_stream};
};

/// The table of flags. It keeps references into `flags`.
std::vector<flag_group> run_flag_groups(run_flags& flags);

/// llm-inference-bench's other spellings, and its flags that we don't serve.
flag_group llm_inference_bench_flags(run_flags& flags);

/// What describes a model's memory. `capacity` and `run` share it.
std::vector<flag> geometry_flags(capacity_arguments& geometry);

/// Checks the flags against each other, and reads the files and the environment that they name.
result<run_request> make_run_request(run_flags flags, const flag_names& given);

}  // namespace speedmatrix::frontend
