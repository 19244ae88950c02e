#pragma once

#include <array>
#include <string_view>

#include "frontend/cli/command_line.hpp"

// The commands of `speedmatrix`, one file each. Each hands its definition to `use`, and returns what that returns.

namespace speedmatrix::frontend {

result<int> run_command(const command_use& use);
result<int> report_command(const command_use& use);
result<int> compare_command(const command_use& use);
result<int> capacity_command(const command_use& use);
result<int> simulate_command(const command_use& use);
result<int> completion_command(const command_use& use);

struct subcommand {
  std::string_view name{};
  std::string_view help{};
  result<int> (*define)(const command_use& use){nullptr};
};

inline constexpr auto subcommands = std::to_array<subcommand>({
    {"run", "Benchmark a server and print a report", run_command},
    {"report", "Turn a saved result into a report, in any format", report_command},
    {"compare", "Show what changed between results", compare_command},
    {"capacity", "Estimate what fits in a GPU's KV cache", capacity_command},
    {"simulate", "Start a simulated server on this machine", simulate_command},
    {"completion", "Print tab completion for bash, zsh or fish", completion_command},
});

}  // namespace speedmatrix::frontend
