#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/host/gpu_readings.hpp"
#include "frontend/run/run_request.hpp"

namespace speedmatrix::frontend {

struct detected_hardware {
  hardware_info hardware{};          ///< What the user gave, completed by what was found.
  std::vector<gpu_reading> gpus{};   ///< Those to sample.
  std::vector<std::string> notes{};  ///< What the user may want to correct.
};

/// Looks at this host, but only if a real server runs on it. `local_port` is set if its address says so.
detected_hardware detect_hardware(const run_request& request, std::optional<int> local_port, bool simulated);

}  // namespace speedmatrix::frontend
