#pragma once

#include <vector>

#include "speedmatrix/measure/detail/burst_workload.hpp"
#include "speedmatrix/measure/detail/open_loop_workload.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// In the order that a row measures them.
inline std::vector<workload_recipe> known_workloads() {
  return {sustained_recipe(), burst_recipe(), open_loop_recipe()};
}

}  // namespace speedmatrix::detail
