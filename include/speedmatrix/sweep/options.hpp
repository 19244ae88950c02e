#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/measure/workload.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix {

/// What a sweep needs beside its plan.
struct sweep_options {
  hardware_info hardware{};                           ///< Copied to the result. The sweep probes no host.
  engine_info engine{};                               ///< Whatever is set here wins over what the server says.
  std::optional<std::int64_t> estimated_kv_budget{};  ///< From geometry, for a server that gives none.

  /// An unfinished result of the same plan and server. Its rows and rounds are kept, but for the failed and the
  /// pending.
  std::optional<sweep_result> resume_from{};
  bool dry_run{false};  ///< End after `on_plan`, with no completion requested.

  std::string started_at{};           ///< Copied to the result. The sweep reads no calendar.
  sweep_observer* observer{nullptr};  ///< Not owned. It must outlive the sweep.

  /// Loads of your own, measured at each context after the plan's. Set `plan::sustained` to false to have only these.
  std::vector<workload_recipe> workloads{};

  std::string label{};  ///< Copied to the result. A resumed run keeps its own if this is empty.

  /// More servers of the same model, beside the sweep's own and on its executor. Not owned.
  std::vector<transport*> replicas{};

  /// More threads to measure on, beside the sweep's own. Each has a transport to the sweep's server and then one to
  /// each of `replicas`, all on an executor of its own. Not owned. Those executors must run until the sweep has ended
  /// or been destroyed, and then run out of work before their transports are destroyed.
  std::vector<std::vector<transport*>> workers{};
};

}  // namespace speedmatrix
