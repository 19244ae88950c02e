#pragma once

#include <functional>
#include <string>

#include "frontend/run/run_request.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

/// What a program for one particular sweep adds to `run`.
struct run_hooks {
  std::string preferred_model{};  ///< Measured if the server lists it and the plan names none.
  std::function<std::string(const sweep_result& planned)> after_plan{};  ///< Plain text.
  /// In "summary", "text" or "markdown". Unless it follows one of the last two, it goes to standard error.
  std::function<std::string(const sweep_result& measured, const std::string& format)> after_report{};
};

/// Carries out a sweep: progress on standard error, the result in its file, the report on standard output.
result<int> perform_run(run_request request, const run_hooks& hooks = {});

}  // namespace speedmatrix::frontend
