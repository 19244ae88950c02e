#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/cli/command_line.hpp"

namespace speedmatrix::frontend {

/// What the file of `--plan` adds to a command line.
struct planned_flags {
  std::string file{};  ///< Its name in messages. Empty without `--plan`.
  std::vector<std::string> arguments{};
  std::map<std::string, std::string> places{};  ///< From "--max-tokens" to "plan.toml, line 3: max_tokens".

  /// Adds where the file sets each flag that the message speaks of, or else just its name.
  std::string with_places(const std::string& message) const;
};

/// Whether a misplaced argument was probably meant for `--plan`.
bool is_plan_name(std::string_view path);

/// Reads the file that `typed` names, if any. A flag that is typed too is left out. Each typed flag has its value.
result<planned_flags> read_planned_flags(const command& definition, const std::vector<std::string>& typed);

}  // namespace speedmatrix::frontend
