#include "frontend/cli/plan_flags.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "frontend/cli/flag_values.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/plan_settings.hpp"
#include "speedmatrix/input/prompt_file.hpp"
#include "speedmatrix/input/quantities.hpp"

namespace speedmatrix::frontend {
namespace {

result<prompt_set> read_prompt_file(std::string_view path) {
  const result<std::string> bytes = read_file(std::string(path), 1024);  // ShareGPT has some 700 MB.
  if (!bytes) return bytes.error();
  return parse_prompt_file(*bytes, std::string(path.substr(path.rfind('/') + 1)));
}

result<int> parse_count_or_zero(std::string_view text) { return detail::trimmed(text) == "0" ? 0 : parse_count(text); }

result<int> parse_tokens_as_int(std::string_view text) {
  const result<std::int64_t> tokens = parse_token_count(text);
  if (!tokens) return tokens.error();
  if (!std::in_range<int>(*tokens)) return detail::bad_value(text, "is too many tokens");
  return static_cast<int>(*tokens);
}

result<std::optional<error_budget>> parse_error_budget(std::string_view text) {
  error_budget budget;
  if (detail::trimmed(text).ends_with('%')) {
    const result<double> share = parse_percent(text);
    if (!share) return share.error();
    if (*share > 0) budget.share = *share;
  } else if (const result<int> count = parse_count_or_zero(text)) {
    budget.count = *count;
  } else {
    return detail::bad_value(text, "is neither a number of requests, such as 5, nor a share, such as 2%");
  }
  return budget == error_budget{} ? std::nullopt : std::optional(budget);
}

// How a flag's text is read, for each kind of setting. The kind checks the range afterwards.

flag_setter reader(std::string& member, detail::as_free_text) { return into(member); }
flag_setter reader(bool& member, detail::as_switch kind) { return sets(member, kind.flag_sets); }
flag_setter reader(auto& member, detail::as_count) { return into(member, parse_count_or_zero); }
flag_setter reader(auto& member, detail::as_tokens) { return into(member, parse_tokens_as_int); }
flag_setter reader(auto& member, detail::as_percent) { return into(member, parse_percent); }
flag_setter reader(auto& member, detail::as_time) { return into(member, parse_duration); }
flag_setter reader(auto& member, detail::as_contexts) { return into(member, parse_contexts); }
flag_setter reader(auto& member, detail::as_counts) { return into(member, parse_counts); }
flag_setter reader(auto& member, detail::as_rates) { return into(member, parse_rates); }
flag_setter reader(auto& member, detail::as_speed_ups) { return into(member, parse_speed_ups); }
flag_setter reader(auto& member, detail::as_distribution) { return into(member, parse_distribution); }
flag_setter reader(shared_trace& /*member*/, detail::as_trace) { return {}; }  // It is read once its part is known.
flag_setter reader(auto& member, detail::as_prompts) { return into(member, read_prompt_file); }
flag_setter reader(auto& member, detail::as_group<service_target>) { return into(member, parse_service_target); }
flag_setter reader(auto& member, detail::as_group<error_budget>) { return into(member, parse_error_budget); }

flag_setter reader(auto& member, detail::as_number) {
  return number_into(member, std::numeric_limits<double>::lowest(), std::numeric_limits<double>::max(), "a number");
}

flag_setter reader(auto& member, detail::as_positive_number) { return reader(member, detail::as_number{}); }

flag_setter reader(std::uint64_t& member, detail::as_seed) {
  return number_into(member, std::uint64_t{0}, std::numeric_limits<std::uint64_t>::max(), "a whole number of 64 bits");
}

template <class Enum>
flag_setter reader(Enum& member, detail::as_choice) {
  std::vector<std::pair<std::string, Enum>> choices;
  for (const std::string_view name : detail::value_names(member)) choices.emplace_back(name, Enum(choices.size()));
  return one_of(member, std::move(choices));
}

flag_setter reader(std::optional<workload_preset>& member, detail::as_preset) {
  return [&member](std::string_view text) { return reader(member.emplace().kind, detail::as_choice{})(text); };
}

/// A group without a flag is never read.
flag_setter reader(std::optional<interference_streams>& /*member*/, detail::as_group<interference_streams>) {
  return {};
}

/// Visits a list of settings, and adds the flag of each to its group.
struct plan_flag_adder {
  plan& settings;
  std::vector<flag_group>& groups;
  std::function<void()> after_setting{[] {}};

  template <class Member, class Kind>
  void operator()(Member& member, Kind kind, const detail::setting_names& names, const detail::setting_flag& entry) {
    if (entry.name.empty()) return;
    const auto set = [&member, kind, names, read = reader(member, kind), then = after_setting](std::string_view text) {
      if (result<void> parsed = read(text); !parsed) return parsed;
      detail::plan_rules rules;
      detail::check_setting(member, kind, names, rules);
      then();
      return rules.verdict();
    };
    group_titled(entry.section).flags.push_back({entry.name, entry.value, entry.help, set, entry.rules});
  }

  /// A group that is always there has no flag of its own.
  template <class Record>
  void operator()(Record& group, detail::as_group<Record>, const detail::setting_names&, const detail::setting_flag&) {
    detail::visit_settings(group, *this);
  }

  /// A load's flags set a draft, which enters the plan with the first of them.
  template <class Load>
  void operator()(std::optional<Load>& load, detail::as_load<Load>, const detail::setting_names&,
                  const detail::setting_flag&) {
    const auto draft = std::make_shared<Load>(load.value_or(Load{}));
    const auto choose_load = [draft, &load, &sustained = settings.sustained] {
      load = *draft;
      sustained = false;
    };
    detail::visit_settings(*draft, plan_flag_adder{settings, groups, choose_load});
  }

  flag_group& group_titled(std::string_view title) {
    const auto found =
        std::find_if(groups.begin(), groups.end(), [&](const flag_group& group) { return group.title == title; });
    return found != groups.end() ? *found : groups.emplace_back(flag_group{title, {}, flag_group::listing::full});
  }
};

}  // namespace

void add_plan_flags(plan& settings, std::vector<flag_group>& groups) {
  detail::visit_settings(settings, plan_flag_adder{settings, groups});
}

}  // namespace speedmatrix::frontend
