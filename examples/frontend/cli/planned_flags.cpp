#include "frontend/cli/planned_flags.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <set>
#include <string_view>
#include <utility>

#include "frontend/cli/plan_file.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

constexpr std::size_t max_plan_mib = 1;

const flag* flag_named(const command& definition, const std::string& name) {
  for (const flag_group& group : definition.groups) {
    for (const flag& entry : group.flags) {
      if (detail::contains(entry.name, name) && std::ranges::count(names_of(entry), name) > 0) return &entry;
    }
  }
  return nullptr;
}

/// Such as " max tokens " for "--max-tokens", so that a flag is found in a message however that spells it.
std::string spaced_words(std::string_view text) {
  std::string words = " ";
  for (const char c : detail::lower_case(text) + ' ') {
    const bool is_letter = c >= 'a' && c <= 'z';
    if (is_letter || !words.ends_with(' ')) words += is_letter ? c : ' ';
  }
  return words;
}

/// Expands a leading ~, as a shell would have done for the flag.
result<std::string> with_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') return usage_error("it starts with ~, and HOME is not set");
  return home + path.substr(1);
}

/// A value as it would be typed after its flag. A bare word such as false or null must not become a name.
result<std::string> typed_value(const flag& target, const std::string& value, bool is_quoted) {
  const std::string word = is_quoted ? "" : detail::lower_case(value);
  const bool is_boolean = word == "true" || word == "false";
  if (is_boolean && target.value == "on|off") return std::string(word == "true" ? "on" : "off");
  const std::string to_unset = "; to leave it unset, remove the line";
  if (takes_path(target) && !is_quoted && value.find_first_of("./") == std::string::npos)
    return usage_error("it takes a path in quotes" + to_unset);
  if (is_boolean || word == "null") return usage_error("it takes a value, not " + word + to_unset);
  return takes_path(target) ? with_home(value) : value;
}

/// The entry as it would be typed.
result<std::vector<std::string>> as_arguments(const flag& target, const plan_file_entry& entry) {
  const std::string name = names_of(target).front();
  if (name == "--plan") return usage_error("a plan can't name another plan");
  const bool takes_list = target.value == "LIST" || target.value == "TARGET";
  if (entry.is_array && !takes_list && !target.rules.repeatable) return usage_error("it takes one value, not an array");

  std::vector<std::string> arguments;
  for (const std::string& value :
       target.rules.repeatable ? entry.values : std::vector{detail::join(entry.values, ",")}) {
    const std::string word = detail::lower_case(value);
    if (!needs_value(target) && (word == "true" || word == "false")) {
      if (word == "true") arguments.push_back(name);
    } else if (target.value.empty()) {
      return usage_error("it takes true or false");
    } else if (value.empty()) {
      arguments.insert(arguments.end(), {name, ""});
    } else {
      const result<std::string> typed = typed_value(target, value, entry.is_quoted);
      if (!typed) return typed.error();
      arguments.push_back(name + '=' + *typed);
    }
  }
  return arguments;
}

result<void> add_entries(const command& definition, const std::vector<plan_file_entry>& entries,
                         const std::set<const flag*>& typed, planned_flags& planned) {
  std::set<const flag*> seen;
  for (const plan_file_entry& entry : entries) {
    std::string name = "--" + entry.key;
    std::ranges::replace(name, '_', '-');
    const std::string line = planned.file + ", line " + std::to_string(entry.line) + ": ";
    const flag* target = flag_named(definition, name);
    if (target == nullptr) {
      const std::string near = nearest_flag(definition, name.substr(0, 42));
      return usage_error(line + "unknown key " + unknown_name(name).substr(2) + "; " +
                         (near.empty() ? "the keys are the flags of " + definition.name + " --help-all"
                                       : "did you mean " + near.substr(2) + '?'));
    }
    const std::string place = line + entry.key;
    if (!seen.insert(target).second && !target->rules.repeatable) return usage_error(place + ": it is set twice");
    const auto arguments = as_arguments(*target, entry);
    if (!arguments) return usage_error(place + ": " + arguments.error().message);
    if (typed.contains(target) || arguments->empty()) continue;
    planned.arguments.insert(planned.arguments.end(), arguments->begin(), arguments->end());
    planned.places.emplace(names_of(*target).front(), place);
  }
  return {};
}

}  // namespace

std::string planned_flags::with_places(const std::string& message) const {
  if (places.empty()) return message;
  std::vector<std::string> named;
  for (const auto& [name, place] : places) {
    if (detail::contains(spaced_words(message), spaced_words(name))) named.push_back(place);
  }
  return message + " (" + (named.empty() ? "with the flags of " + file : detail::join(named, "; ")) + ')';
}

bool is_plan_name(std::string_view path) { return detail::lower_case(path).ends_with(".toml"); }

result<planned_flags> read_planned_flags(const command& definition, const std::vector<std::string>& typed) {
  if (flag_named(definition, "--plan") == nullptr) return planned_flags{};
  std::set<const flag*> typed_flags;
  std::vector<std::string> paths;
  for (std::size_t i = 0; i < typed.size() && typed[i] != "--"; ++i) {
    const std::string name = typed[i].substr(0, typed[i].find('='));
    typed_flags.insert(flag_named(definition, name));
    const auto value = [&] { return name == typed[i] ? typed.at(i + 1) : typed[i].substr(name.size() + 1); };
    if (name == "--plan") paths.push_back(value());
    if (name == "--config" && is_plan_name(value()))
      return usage_error("--config takes a model's config.json; a plan file goes after --plan");
  }
  if (paths.empty()) return planned_flags{};
  if (paths.size() > 1) return usage_error("--plan: give one file");
  const std::string& path = paths.front();
  if (path.empty()) return usage_error("--plan: the value is empty");

  const result<std::string> bytes = read_file(path, max_plan_mib);
  if (!bytes) return usage_error("--plan: " + bytes.error().message);
  planned_flags planned{.file = path == "-" ? "standard input" : detail::printable(path)};
  const auto entries = parse_plan_file(*bytes);
  if (!entries) return usage_error(planned.file + ", " + entries.error().message);
  // A failed download or an earlier step of a pipe must not start the long default plan.
  if (entries->empty()) return usage_error("--plan: " + planned.file + " is empty, or has only comments");
  if (const result<void> added = add_entries(definition, *entries, typed_flags, planned); !added) return added.error();
  return planned;
}

}  // namespace speedmatrix::frontend
