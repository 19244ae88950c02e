#pragma once

#include "frontend/cli/run_flags.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

/// Reads the part of `--trace` that the other flags choose, and makes it the plan's only load.
result<void> read_trace_input(run_flags& flags, const given_flags& given);

}  // namespace speedmatrix::frontend
