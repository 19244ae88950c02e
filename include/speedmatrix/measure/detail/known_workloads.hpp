#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/burst_workload.hpp"
#include "speedmatrix/measure/detail/conversation_workload.hpp"
#include "speedmatrix/measure/detail/interference_workload.hpp"
#include "speedmatrix/measure/detail/open_loop_workload.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/measure/detail/trace_workload.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// In the order that a row measures them. The arguments are the content of the plan's files, which a result leaves out.
inline std::vector<workload_recipe> known_workloads(std::shared_ptr<const trace_part> trace,
                                                    recorded_conversations recorded = {}) {
  return {sustained_recipe(),
          burst_recipe(),
          open_loop_recipe(),
          conversation_recipe(std::move(recorded)),
          trace_recipe(std::move(trace)),
          interference_recipe()};
}

}  // namespace speedmatrix::detail
