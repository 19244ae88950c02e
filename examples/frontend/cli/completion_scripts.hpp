#pragma once

#include <string>
#include <vector>

#include "frontend/cli/command_line.hpp"

namespace speedmatrix::frontend {

/// A flag or a positional argument, as a shell needs to know it.
struct completed_argument {
  std::string name{};  ///< "--format". Empty for a positional argument.
  std::string help{};
  std::string value{};  ///< Such as "FILE". Empty if none has to follow.
  std::vector<std::string> choices{};
  bool takes_file{false};
  bool repeatable{false};
};

struct completed_command {
  std::string program{};
  std::string subcommand{};  ///< Empty for the program itself.
  std::string help{};
  std::vector<completed_argument> arguments{};
};

/// Copies what `--help-all` lists, so it outlives the table.
completed_command completion_of(const command& definition);

/// Each script serves all the programs. A program comes before its subcommands.
std::string bash_completion(const std::vector<completed_command>& commands);
std::string zsh_completion(const std::vector<completed_command>& commands);
std::string fish_completion(const std::vector<completed_command>& commands);

}  // namespace speedmatrix::frontend
