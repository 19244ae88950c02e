#include "frontend/cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <utility>

#include "frontend/cli/planned_flags.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/version.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"
#include "speedmatrix/report/detail/display_width.hpp"

namespace speedmatrix::frontend {
namespace {

std::vector<std::string> split_flags(std::string_view list) {
  const std::vector<std::string_view> names = detail::separated_pieces(list, " ");
  return {names.begin(), names.end()};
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

/// CLI11's layout, without its notes on what a flag needs and excludes.
class help_formatter final : public CLI::Formatter {
 public:
  help_formatter() { column_width(name_columns); }

  std::string make_option_desc(const CLI::Option* option) const override {
    const std::string& text = option->get_description();
    const std::size_t end = std::min(text.find(" (default: "), text.size());
    std::vector<std::string> lines = detail::wrapped_lines(text.substr(0, end), text_columns);
    // The default stays in one piece.
    const bool fits = lines.empty() || detail::display_width(lines.back() + text.substr(end)) <= text_columns;
    return detail::join(lines, "\n") + (fits ? text.substr(end) : '\n' + text.substr(std::min(end + 1, text.size())));
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_option_text().empty() ? "" : ' ' + option->get_option_text();
  }

 private:
  static constexpr std::size_t name_columns = 28;
  static constexpr std::size_t text_columns = 79 - name_columns;
};

/// A command's table as a CLI11 app. CLI11's validators and some of its errors repeat what was typed, unescaped, so the
/// setters check the values, and stray arguments are reported here.
class command_parser {
 public:
  explicit command_parser(const command& definition) : definition_(definition) {
    app_.set_help_flag();
    app_.allow_extras();
    for (const flag_group& group : definition.groups) {
      for (const flag& entry : group.flags) options_.emplace_back(&entry, add(entry)->group(std::string(group.title)));
    }
    for (const auto& [entry, option] : options_) add_rules(entry->rules, *option);
  }

  std::string help(bool full) const {
    std::string text = definition_.summary + "\n\nExamples:\n";
    for (const std::string& example : definition_.examples) text += "  " + definition_.name + ' ' + example + '\n';
    bool has_more = false;
    for (const flag_group& group : definition_.groups) {
      const bool held_back = group.listed == flag_group::listing::full && !full;
      has_more |= held_back || (!full && !group.common.empty());
      if (held_back || group.listed == flag_group::listing::none) continue;
      const auto in_group = [&](const CLI::Option* option) { return option->get_group() == group.title; };
      std::vector<const CLI::Option*> shown;
      for (const std::string& name : split_flags(group.common)) shown.push_back(app_.get_option(name));
      for (const CLI::Option* option : app_.get_options(in_group)) {
        if ((full || group.common.empty()) && std::ranges::count(shown, option) == 0) shown.push_back(option);
      }
      text += help_formatter().make_group(std::string(group.title), false, shown);
    }
    return has_more ? text + "\n--help-all lists every flag.\n" : text;
  }

  result<given_flags> parse(const std::vector<std::string>& typed) {
    auto arguments = normalized(typed);
    if (!arguments) return arguments.error();
    result<planned_flags> planned = read_planned_flags(definition_, *arguments);
    if (!planned) return planned.error();
    planned_ = std::move(*planned);
    // They go right before --plan, so that none can take a typed word for its value.
    const auto is_plan = [](const std::string& argument) {
      return argument == "--plan" || argument.starts_with("--plan=");
    };
    arguments->insert(std::ranges::find_if(*arguments, is_plan), planned_.arguments.begin(), planned_.arguments.end());

    const std::string broken_rule = run_cli11(*arguments);
    // A misspelled flag comes first, since it may be why a rule is broken.
    for (const std::string& stray : app_.remaining()) {
      if (stray != "--") return unexpected(*arguments, stray);
    }
    if (!broken_rule.empty()) return usage_error(planned_.with_places(broken_rule));
    return apply_all();
  }

  /// For an error of the command itself, whose cause may be in the plan file.
  error located(error failure) const {
    if (failure.kind == error_kind::bad_input) failure.message = planned_.with_places(failure.message);
    return failure;
  }

 private:
  result<given_flags> apply_all() const {
    given_flags given;
    // The file's flags go first, so that a typed one also wins over another flag for the same setting.
    for (const bool from_file : {true, false}) {
      for (const auto& [entry, option] : options_) {
        const std::vector<std::string>& values = option->results();
        if (values.empty() || planned_.places.contains(option->get_name()) != from_file) continue;
        for (std::size_t i = entry->rules.repeatable ? 0 : values.size() - 1; i < values.size(); ++i) {
          if (const result<void> set = apply(*entry, *option, values[i]); !set) return set.error();
        }
        given.emplace(option->get_name(), values.back());
      }
    }
    return given;
  }

  CLI::Option* add(const flag& entry) {
    const std::string name(entry.name);
    const auto forget_null_value = [this, name, null = entry.rules.null_value](const CLI::results_t& values) {
      if (!null.empty() && detail::trimmed(values.back()) == null) app_.get_option(name)->clear();
      return true;
    };
    CLI::Option* option = app_.add_option(name, CLI::callback_t(forget_null_value), std::string(entry.help));
    if (option->get_positional() && entry.rules.repeatable) option->expected(1, -1)->allow_extra_args();
    if (option->get_positional()) return option->required();
    option->option_text(std::string(entry.value))->take_all()->trigger_on_parse(!entry.rules.null_value.empty());
    if (entry.value.empty()) return option->expected(0);
    return entry.value.starts_with('[') ? option->expected(0, 1) : option;
  }

  void add_rules(const detail::flag_rules& rules, CLI::Option& option) {
    for (const std::string& needed : split_flags(rules.needs)) option.needs(needed);
    for (const std::string& other : split_flags(rules.excludes)) {
      option.excludes(other);
      const std::string name = option.get_name();
      explained_[CLI::ExcludesError(name, other).what()] = explained_[CLI::ExcludesError(other, name).what()] =
          name + " can't go with " + other + ": " + std::string(rules.why);
    }
  }

  /// Returns what is wrong, if anything.
  std::string run_cli11(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
      return {};
    } catch (const CLI::ExcludesError& broken) {
      return explained_.at(broken.what());
    } catch (const CLI::RequiresError& broken) {
      return broken.what();
    } catch (const CLI::RequiredError& broken) {
      return broken.what() + ("; " + see_help());
    } catch (const CLI::ParseError&) {
      return "can't read the arguments; " + see_help();
    }
  }

  result<void> apply(const flag& entry, const CLI::Option& option, const std::string& value) const {
    // CLI11 gives a flag that has no value "true" or "{}", by its version.
    const bool bare = option.get_expected_min() == 0 && (value.empty() || value == "true" || value == "{}");
    if (!bare && option.get_expected_max() == 0) return usage_error(option.get_name() + " takes no value");
    result<void> set = entry.set(bare ? entry.rules.bare_value : value);
    if (set) return set;
    const auto place = planned_.places.find(option.get_name());
    return usage_error((place == planned_.places.end() ? option.get_name() : place->second) + ": " +
                       set.error().message);
  }

  const CLI::Option* find_flag(const std::string& name) const {
    return name.starts_with("--") ? app_.get_option_no_throw(name) : nullptr;
  }

  /// Rejoins an unquoted `8K, 16k`, and keeps a flag that lacks its value from swallowing the next flag.
  result<std::vector<std::string>> normalized(const std::vector<std::string>& typed) const {
    std::vector<std::string> arguments;
    for (std::size_t i = 0; i < typed.size(); ++i) {
      const std::string& argument = typed[i];
      const std::string name = argument.ends_with('=') ? argument.substr(0, argument.size() - 1) : argument;
      const CLI::Option* option = find_flag(name);
      const bool wants_value = option != nullptr && option->get_expected_min() > 0;
      if (wants_value && name != argument) {
        arguments.insert(arguments.end(), {name, ""});
      } else if (wants_value && (i + 1 == typed.size() || typed[i + 1].starts_with("--"))) {
        return usage_error(name + " needs a value: " + name + ' ' + option->get_option_text());
      } else if (!arguments.empty() && arguments.back().ends_with(',') && !argument.starts_with('-')) {
        arguments.back() += argument;
      } else {
        arguments.push_back(argument);
      }
    }
    return arguments;
  }

  error unknown_flag(const std::string& name) const {
    for (const auto& [entry, option] : options_) {
      if (entry->family.empty() || !name.starts_with(entry->family)) continue;
      if (const result<void> set = entry->set(""); !set) return usage_error(name + ": " + set.error().message);
    }
    const std::string near = nearest_flag(definition_, name);
    return usage_error("unknown flag " + name + "; " + (near.empty() ? see_help() : "did you mean " + near + '?'));
  }

  error unexpected(const std::vector<std::string>& arguments, const std::string& stray) const {
    if (stray.size() > 1 && stray.starts_with('-')) return unknown_flag(unknown_name(stray));
    if (detail::contains(stray, "://") && find_flag("--url") != nullptr) {
      return usage_error("an address goes after --url");
    }
    if (is_plan_name(stray) && find_flag("--plan") != nullptr)
      return usage_error("a plan file goes after --plan, which takes one");
    std::string place = definition_.name;
    const auto stray_at = std::find(arguments.rbegin(), arguments.rend(), stray).base();
    for (auto argument = arguments.begin(); argument != stray_at; ++argument) {
      const std::string name = argument->substr(0, argument->find('='));
      if (find_flag(name) != nullptr) place = name;
    }
    return usage_error("unexpected argument after " + place + "; a value with spaces needs quotes");
  }

  std::string see_help() const { return "see " + definition_.name + " --help"; }

  const command& definition_;
  CLI::App app_;
  planned_flags planned_;
  std::vector<std::pair<const flag*, CLI::Option*>> options_;
  std::map<std::string, std::string> explained_;  ///< From CLI11's "A excludes B" to a message with the reason.
};

}  // namespace

std::vector<std::string> names_of(const flag& entry) {
  const std::vector<std::string_view> names = detail::separated_pieces(entry.name, ",");
  return {names.begin(), names.end()};
}

std::string unknown_name(std::string_view argument) {
  if (!argument.starts_with("--")) return detail::printable(argument.substr(0, 2));
  const std::string_view name = argument.substr(0, argument.find_first_of("=: \t"));
  return detail::excerpt(name, name.starts_with("--api-key") ? 9 : 40);
}

std::string nearest_flag(const command& definition, const std::string& name) {
  std::string nearest;
  std::size_t least = name.size() > 4 ? 3 : 0;
  for (const flag_group& group : definition.groups) {
    for (const flag& entry : group.flags) {
      const std::string known = names_of(entry).front();
      const std::size_t distance = known.starts_with(name) ? 1 : edit_distance(name, known);
      if (distance >= least) continue;
      least = distance;
      nearest = known;
    }
  }
  return nearest;
}

command_action requested_action(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument == "--help" || argument == "-h") return command_action::brief_help;
    if (argument == "--help-all") return command_action::full_help;
    if (argument == "--version") return command_action::version;
  }
  return command_action::run;
}

result<given_flags> parse_command(const command& definition, const std::vector<std::string>& arguments) {
  return command_parser(definition).parse(arguments);
}

result<int> execute(const command& definition, const std::vector<std::string>& arguments) {
  const command_action action = requested_action(arguments);
  if (action == command_action::run) {
    command_parser parser(definition);
    const result<given_flags> given = parser.parse(arguments);
    if (!given) return given.error();
    result<int> status = definition.run(*given);
    return status ? status : parser.located(status.error());
  }
  return print_and_finish(action == command_action::version
                              ? "speedmatrix " + std::string(version) + '\n'
                              : command_parser(definition).help(action == command_action::full_help));
}

result<int> print_and_finish(std::string_view text) {
  const result<void> printed = print(text);
  if (!printed) return printed.error();
  return exit_status::done;
}

}  // namespace speedmatrix::frontend
