#pragma once

#include <functional>
#include <string>

#include "frontend/run/transport_runner.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/sweep/options.hpp"

// The library's callbacks, as calls that return.

namespace speedmatrix::frontend {

/// Runs sweeps one at a time, and turns Ctrl-C into `sweep::stop`.
class sweep_driver {
 public:
  explicit sweep_driver(transport_runner& runner) : runner_(runner) {}

  result<sweep_result> run(plan settings, sweep_options options);

  /// Checks the plan, then only finds out what the server is.
  result<sweep_result> discover(const plan& settings);

  /// For an observer, while `run` runs.
  void stop() { stop_(); }

 private:
  transport_runner& runner_;
  std::function<void()> stop_;
};

/// False also if the server does not say.
bool lists_model(transport_runner& runner, const std::string& name);

}  // namespace speedmatrix::frontend
