#pragma once

#include "frontend/cli/run_flags.hpp"

namespace speedmatrix::frontend {

/// Under `--quick`, makes each part of the matrix small that no other flag has set.
result<void> apply_quick(run_flags& flags, const given_flags& given);

}  // namespace speedmatrix::frontend
