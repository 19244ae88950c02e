#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "frontend/commands/kv_estimate.hpp"
#include "frontend/run/run_request.hpp"

namespace speedmatrix::frontend {

/// llm-inference-bench's test of prefill under decode, with its defaults.
struct mixed_flags {
  interference_plan load{.pause = std::chrono::seconds(10)};
  interference_streams streams{};
  nanoseconds warmup{std::chrono::seconds(20)};
};

/// What the flags of `run` write to. Most go straight into the request; the rest mean something only together.
struct run_flags {
  run_request request{};  ///< Starts as the program's defaults.

  bool simulate{false};
  bool quick{false};
  std::string host{};
  std::optional<int> port{};
  std::string api_key_file{};
  std::string trace_path{};
  bool drops_answers{false};
  kv_inputs geometry{};

  bool run_burst{false};
  std::optional<int> burst_request_count{};
  std::optional<int> burst_warmup_request_count{};
  mixed_flags mixed{};
};

/// The table of flags, the plan's among them. It keeps references into `flags`.
std::vector<flag_group> run_flag_groups(run_flags& flags);

/// llm-inference-bench's other spellings, and its flags that we don't serve.
flag_group llm_inference_bench_flags(run_flags& flags);

/// Puts what the `--mixed-*` flags ask for into the plan.
result<void> add_mixed_test(run_flags& flags, const given_flags& given);

/// Joins the flags that mean something only together, and reads the API key.
result<run_request> make_run_request(run_flags flags, const given_flags& given);

}  // namespace speedmatrix::frontend
