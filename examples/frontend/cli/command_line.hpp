#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/plan_settings.hpp"
#include "speedmatrix/core/result.hpp"

// A command is a table of flags and a function. No header includes CLI11, which is slow to compile.

namespace speedmatrix::frontend {

namespace exit_status {
inline constexpr int done = 0;
inline constexpr int failed = 1;
inline constexpr int bad_usage = 2;
inline constexpr int inconclusive = 3;
inline constexpr int interrupted = 130;
}  // namespace exit_status

/// Takes a flag's value, which is empty for a switch. An error is shown after the flag's name.
using flag_setter = std::function<result<void>(std::string_view value)>;

struct flag {
  std::string_view name{};   ///< "--duration", "--tensor-parallel,--tp", or "FILE" for a positional argument.
  std::string_view value{};  ///< "S" for a value, "[S]" for an optional one, empty for a switch.
  std::string_view help{};
  flag_setter set{};
  detail::flag_rules rules{};
  std::string_view family{};           ///< For a flag that is refused: unknown flags that start so get the same answer.
  std::vector<std::string> choices{};  ///< What tab completion offers, unless `value` lists it as "on|off" does.
};

struct flag_group {
  /// Where the group is listed: in --help, only in --help-all, or nowhere.
  enum class listing { brief, full, none };

  std::string_view title{};
  std::vector<flag> flags{};
  listing listed{listing::brief};
  std::string_view common{};  ///< Flags that come first, with spaces between them. If any, --help has no others.
};

/// The name of each flag on the command line or in its plan file, with its last value as typed.
using given_flags = std::map<std::string, std::string>;

struct command {
  std::string name{};  ///< As typed, such as "speedmatrix run".
  std::string summary{};
  std::vector<std::string> examples{};
  std::vector<flag_group> groups{};
  std::function<result<int>(const given_flags& given)> run{};  ///< Returns the exit status.
};

/// Runs a command, or reads its tables. They point into the caller's frame, so they must not be kept.
using command_use = std::function<result<int>(const command& definition)>;

enum class command_action { run, brief_help, full_help, version };

inline error usage_error(std::string message) { return {error_kind::bad_input, std::move(message)}; }

/// The flag's name, then its aliases.
std::vector<std::string> names_of(const flag& entry);

inline bool needs_value(const flag& entry) { return !entry.value.empty() && !entry.value.starts_with('['); }

inline bool takes_path(const flag& entry) { return entry.value == "FILE" || entry.value == "PATH"; }

/// For a message: the flag's name, without a value that may be stuck to it.
std::string unknown_name(std::string_view argument);

/// The flag that was probably meant, or nothing.
std::string nearest_flag(const command& definition, const std::string& name);

command_action requested_action(const std::vector<std::string>& arguments);

/// Adds the flags of `--plan`, checks them all against each other and calls their setters. An error never repeats a
/// stray argument, which could be a key.
result<given_flags> parse_command(const command& definition, const std::vector<std::string>& arguments);

/// Prints the help or the version, or parses and runs the command.
result<int> execute(const command& definition, const std::vector<std::string>& arguments);

inline command_use executing(std::vector<std::string> arguments) {
  return [arguments = std::move(arguments)](const command& definition) { return execute(definition, arguments); };
}

/// For a command whose last act is to print.
result<int> print_and_finish(std::string_view text);

}  // namespace speedmatrix::frontend
