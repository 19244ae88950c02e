#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/plan_settings.hpp"
#include "speedmatrix/core/sweep_result.hpp"

// The settings that shape a result's figures, as text, so that resuming and comparing can name those that differ.

namespace speedmatrix::detail {

struct setting {
  std::string name;
  std::string value;    ///< Empty when not known.
  std::string group{};  ///< The setting that this one is a part of.
};

struct setting_difference {
  std::string name;
  std::string first;
  std::string second;
};

inline std::vector<setting> server_settings(const sweep_result& result) {
  const engine_info& engine = result.engine;
  const auto number = [](const auto& value) { return value ? grouped(*value) : std::string(); };
  return {{"simulated", result.simulated ? "yes" : "no"},
          {"number of replicas", grouped(std::max<std::size_t>(result.run.replicas.size(), 1))},
          {"engine", engine.name},
          {"engine version", engine.version},
          {"model", engine.model},
          {"served model", engine.served_model},
          {"quantization", engine.quantization},
          {"model length", number(engine.model_length)},
          {"KV budget", number(engine.kv_budget)},
          {"running limit", number(engine.running_limit)},
          {"prompt cache", engine.prompt_cache ? switch_text(*engine.prompt_cache) : ""},
          {"speculation", engine.speculation},
          {"GPU", result.hardware.gpu},
          {"GPU count", number(result.hardware.gpu_count)}};
}

void append_settings(const has_settings auto& record, const std::string& group, std::vector<setting>& all) {
  visit_settings(record, [&](const auto& member, const auto& kind, const setting_names& names, const setting_flag&) {
    if (!names.shapes_figures) return;
    const auto* value = value_if_set(member);
    all.push_back({names.name, value ? kind.text(*value) : names.unset, group});
    if constexpr (has_settings<decltype(*value)>) {
      if (value) append_settings(*value, names.name, all);
    }
  });
}

inline std::vector<setting> plan_settings(const plan& p) {
  std::vector<setting> all;
  append_settings(p, "", all);
  return all;
}

/// The entries that differ between two lists from the same function. An unknown value reads "unknown". A part of a
/// group is named only where the group's own text shows no difference.
inline std::vector<setting_difference> differences(const std::vector<setting>& first,
                                                   const std::vector<setting>& second) {
  const auto shown = [](const std::string& value) { return value.empty() ? "unknown" : value; };
  std::vector<setting_difference> found;
  for (const setting& each : first) {
    if (!found.empty() && found.back().name == each.group) continue;
    const auto other = std::find_if(second.begin(), second.end(), [&](const setting& candidate) {
      return candidate.name == each.name && candidate.group == each.group;
    });
    if (other == second.end() || other->value == each.value) continue;
    found.push_back({each.name, shown(each.value), shown(other->value)});
  }
  return found;
}

}  // namespace speedmatrix::detail
