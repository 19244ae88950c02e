#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frontend/display/progress_display.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/net/server_options.hpp"

namespace speedmatrix::frontend {

struct output_options {
  std::string path{};  ///< Empty: a fresh name for a real server, and no file for a simulated one.
  bool resume{false};
  bool overwrite{false};
  std::string requests_path{};  ///< Empty: no file of request records.
};

struct detection_options {
  std::optional<bool> server_is_local{};  ///< Without it, the address decides.
  std::string gpu_ids{};                  ///< Empty: the GPUs that hold a model.
  bool monitor_gpus{true};
};

/// Everything that one `run` is asked to do.
struct run_request {
  server_options server{};                  ///< Without a URL, `profile` is simulated on virtual time.
  std::vector<std::string> replica_urls{};  ///< More servers, which are reached as that one is.
  int workers{1};
  std::string profile{"lfm"};
  plan settings{};
  bool dry_run{false};
  bool strict{false};  ///< A warning, or a result without any figure, fails the run.
  bool require_slo{false};
  std::string label{};

  /// Facts that win over what is discovered.
  hardware_info hardware{};
  engine_info engine{};
  std::optional<std::int64_t> estimated_kv_budget{};
  detection_options detection{};

  output_options output{};
  std::string format{"text"};
  display_mode display{display_mode::automatic};
  std::vector<std::string> notices{};  ///< About flags that have no effect.
};

}  // namespace speedmatrix::frontend
