#include "frontend/cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstddef>
#include <numeric>

#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/version.hpp"

namespace speedmatrix::frontend {
namespace {

bool is_positional(const flag& entry) { return !entry.name.starts_with('-'); }

bool needs_value(const flag& entry) { return !entry.value.empty() && !entry.value.starts_with('['); }

std::vector<const flag*> all_flags(const command& definition) {
  std::vector<const flag*> flags;
  for (const flag_group& group : definition.groups) {
    for (const flag& entry : group.flags) flags.push_back(&entry);
  }
  return flags;
}

const flag* find_flag(const command& definition, std::string_view name) {
  for (const flag* entry : all_flags(definition)) {
    if (entry->name == name && !is_positional(*entry)) return entry;
  }
  return nullptr;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (c == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

/// The flag's name, without a value that may be stuck to it.
std::string unknown_name(std::string_view argument) {
  if (!argument.starts_with("--")) return detail::printable(argument.substr(0, 2));
  const std::string_view name = argument.substr(0, argument.find_first_of("=: \t"));
  return detail::excerpt(name, name.starts_with("--api-key") ? 9 : 40);
}

error unknown_flag(const command& definition, std::string_view argument) {
  const std::string name = unknown_name(argument);
  std::string advice = "see " + definition.name + " --help";
  std::size_t nearest = name.size() > 4 ? 3 : 0;
  for (const flag* entry : all_flags(definition)) {
    const std::size_t distance = entry->name.starts_with(name) ? 1 : edit_distance(name, entry->name);
    if (distance >= nearest) continue;
    nearest = distance;
    advice = "did you mean " + std::string(entry->name) + '?';
  }
  return usage_error("unknown flag " + name + "; " + advice);
}

error unexpected(const command& definition, const std::vector<std::string>& arguments, const std::string& stray) {
  if (stray.size() > 1 && stray.starts_with('-')) return unknown_flag(definition, stray);
  if (detail::contains(stray, "://") && find_flag(definition, "--url") != nullptr) {
    return usage_error("an address goes after --url");
  }
  std::string place = definition.name;
  const auto stray_at = std::find(arguments.rbegin(), arguments.rend(), stray).base();
  for (auto argument = arguments.begin(); argument != stray_at; ++argument) {
    if (const flag* entry = find_flag(definition, argument->substr(0, argument->find('=')))) place = entry->name;
  }
  return usage_error("unexpected argument after " + place + "; a value with spaces needs quotes");
}

/// Rejoins an unquoted `8K, 16k`, and keeps a flag that lacks its value from swallowing the next flag.
result<std::vector<std::string>> as_meant(const command& definition, const std::vector<std::string>& typed) {
  std::vector<std::string> arguments;
  for (std::size_t i = 0; i < typed.size(); ++i) {
    const std::string& argument = typed[i];
    const bool is_empty_assignment = argument.starts_with("--") && argument.find('=') == argument.size() - 1;
    const flag* entry = find_flag(definition, is_empty_assignment ? argument.substr(0, argument.size() - 1) : argument);
    const bool wants_value = entry != nullptr && needs_value(*entry);
    if (wants_value && is_empty_assignment) {
      arguments.insert(arguments.end(), {std::string(entry->name), ""});
    } else if (wants_value && (i + 1 == typed.size() || typed[i + 1].starts_with("--"))) {
      return usage_error(argument + " needs a value: " + argument + ' ' + std::string(entry->value));
    } else if (!arguments.empty() && arguments.back().ends_with(',') && !argument.starts_with('-')) {
      arguments.back() += argument;
    } else {
      arguments.push_back(argument);
    }
  }
  return arguments;
}

/// CLI11 only splits the arguments. The setters convert them, because their errors are values.
CLI::Option* declare(CLI::App& app, const flag& entry) {
  CLI::Option* option = app.add_option(std::string(entry.name));
  if (is_positional(entry)) return option;
  option->take_all();
  if (entry.value.empty()) return option->expected(0);
  return needs_value(entry) ? option : option->expected(0, 1);
}

result<void> apply(const flag& entry, const std::string& value) {
  // CLI11 gives a flag that has no value "true" or "{}", by its version.
  const bool bare = !is_positional(entry) && !needs_value(entry) && (value.empty() || value == "true" || value == "{}");
  if (!bare && !is_positional(entry) && entry.value.empty()) {
    return usage_error(std::string(entry.name) + " takes no value");
  }
  const result<void> applied = entry.set(bare ? std::string_view() : value);
  return applied ? applied : usage_error(std::string(entry.name) + ": " + applied.error().message);
}

std::string help_line(const flag& entry) {
  constexpr std::size_t help_column = 28;
  std::string line = "  " + std::string(entry.name) + (entry.value.empty() ? "" : " ") + std::string(entry.value);
  line += line.size() + 2 > help_column ? '\n' + std::string(help_column, ' ')
                                        : std::string(help_column - line.size(), ' ');
  for (const char c : entry.help) line += c == '\n' ? '\n' + std::string(help_column, ' ') : std::string(1, c);
  return line + '\n';
}

}  // namespace

command_action requested_action(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument == "--help" || argument == "-h") return command_action::brief_help;
    if (argument == "--help-all") return command_action::full_help;
    if (argument == "--version") return command_action::version;
  }
  return command_action::run;
}

result<parsed_command> parse_command(const command& definition, const std::vector<std::string>& arguments) {
  parsed_command parsed{.action = requested_action(arguments)};
  if (parsed.action != command_action::run) return parsed;
  const auto meant = as_meant(definition, arguments);
  if (!meant) return meant.error();

  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<std::pair<const flag*, const CLI::Option*>> declared;
  for (const flag* entry : all_flags(definition)) declared.emplace_back(entry, declare(app, *entry));
  try {
    app.parse(std::vector<std::string>(meant->rbegin(), meant->rend()));
  } catch (const CLI::ParseError&) {  // Its text may repeat arguments.
    return usage_error("can't read the arguments; see " + definition.name + " --help");
  }
  for (const std::string& stray : app.remaining()) {
    if (stray != "--") return unexpected(definition, *meant, stray);
  }

  for (const auto& [entry, option] : declared) {
    if (is_positional(*entry) && option->empty()) {
      return usage_error(std::string(entry->name) + " is missing; see " + definition.name + " --help");
    }
    for (const std::string& value : option->results()) {
      if (const result<void> applied = apply(*entry, value); !applied) return applied.error();
      parsed.given.insert(entry->name);
    }
  }
  return parsed;
}

std::string help_text(const command& definition, bool full) {
  std::string text = definition.summary + "\n\nExamples:\n";
  for (const std::string& example : definition.examples) text += "  " + definition.name + ' ' + example + '\n';
  bool has_more = false;
  for (const flag_group& group : definition.groups) {
    const bool held_back = group.listed == flag_group::listing::full && !full;
    has_more |= held_back;
    if (held_back || group.listed == flag_group::listing::none) continue;
    text += '\n' + std::string(group.title) + ":\n";
    for (const flag& entry : group.flags) text += help_line(entry);
  }
  return has_more ? text + "\n--help-all lists every flag.\n" : text;
}

result<int> execute(const command& definition, const std::vector<std::string>& arguments) {
  const result<parsed_command> parsed = parse_command(definition, arguments);
  if (!parsed) return parsed.error();
  if (parsed->action == command_action::run) return definition.run(parsed->given);
  const result<void> printed = print(parsed->action == command_action::version
                                         ? "speedmatrix " + std::string(version) + '\n'
                                         : help_text(definition, parsed->action == command_action::full_help));
  if (!printed) return printed.error();
  return exit_status::done;
}

}  // namespace speedmatrix::frontend
