#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/result.hpp"

// A command is a table of flags and a function. Only command_line.cpp sees CLI11, which is slow to compile.

namespace speedmatrix::frontend {

namespace exit_status {
inline constexpr int done = 0;
inline constexpr int failed = 1;
inline constexpr int bad_usage = 2;
inline constexpr int interrupted = 130;
}  // namespace exit_status

/// Takes a flag's value, which is empty for a switch. It is called each time the flag occurs.
using flag_setter = std::function<result<void>(std::string_view value)>;

struct flag {
  std::string_view name{};   ///< "--duration", or "FILE" for a required positional argument.
  std::string_view value{};  ///< "S" for a value, "[S]" for an optional one, empty for a switch.
  std::string_view help{};
  flag_setter set{};
};

struct flag_group {
  /// Where the group is listed: in --help, only in --help-all, or nowhere.
  enum class listing { brief, full, none };

  std::string_view title{};
  std::vector<flag> flags{};
  listing listed{listing::brief};
};

using flag_names = std::set<std::string_view>;

struct command {
  std::string name{};  ///< As typed, such as "speedmatrix run".
  std::string summary{};
  std::vector<std::string> examples{};
  std::vector<flag_group> groups{};
  std::function<result<int>(const flag_names& given)> run{};  ///< Returns the exit status.
};

enum class command_action { run, brief_help, full_help, version };

struct parsed_command {
  command_action action{command_action::run};
  flag_names given{};
};

inline error usage_error(std::string message) { return {error_kind::bad_input, std::move(message)}; }

command_action requested_action(const std::vector<std::string>& arguments);

/// Calls the setters of the flags that occur. An error never repeats a stray argument, which could be a key.
result<parsed_command> parse_command(const command& definition, const std::vector<std::string>& arguments);

std::string help_text(const command& definition, bool full);

/// Parses, then prints the help or the version or runs the command.
result<int> execute(const command& definition, const std::vector<std::string>& arguments);

}  // namespace speedmatrix::frontend
