#pragma once

#include <cstdint>
#include <string>

#include "frontend/cli/command_line.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

inline constexpr std::int64_t K = 1024;

/// A published page: what it ran on, and what it measured. None of it but the plan reaches a report of ours.
struct published_sweep {
  std::string name{};  ///< Of its figures in examples/published/, and of its simulated engine.
  hardware_info hardware{};
  engine_info engine{};
  plan settings{};
};

/// `speedmatrix run` with the page's plan as its defaults.
result<int> published_sweep_command(const published_sweep& page, const command_use& use);

/// The `main` of a program that runs such a sweep.
int published_sweep_main(const published_sweep& page, int argc, char** argv);

}  // namespace speedmatrix::frontend
