#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/host/gpu_readings.hpp"
#include "frontend/run/run_request.hpp"

namespace speedmatrix::frontend {

struct host_survey {
  hardware_info hardware{};          ///< What the user gave, completed by what was found.
  std::vector<gpu_reading> gpus{};   ///< Those to sample.
  std::vector<std::string> notes{};  ///< What the user may want to correct.
};

/// Looks at this host, but only if a real server runs on it. `local_port` is set if its address says so.
host_survey survey_host(const run_request& request, std::optional<int> local_port, bool simulated);

}  // namespace speedmatrix::frontend
