#pragma once

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix {

/// Says what is wrong with a plan, as `bad_input`. A sweep checks its plan too; this needs no server.
SPEEDMATRIX_DECL result<void> check_plan(const plan& wanted);

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/sweep/impl/check_plan.ipp"
#endif
