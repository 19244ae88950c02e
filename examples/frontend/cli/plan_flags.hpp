#pragma once

#include <vector>

#include "frontend/cli/command_line.hpp"
#include "speedmatrix/core/plan.hpp"

namespace speedmatrix::frontend {

/// Adds the flags that core/detail/plan_settings.hpp declares to the groups that it names. They set `settings`.
void add_plan_flags(plan& settings, std::vector<flag_group>& groups);

}  // namespace speedmatrix::frontend
