#pragma once

#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"

// The kinds of value that a setting can have. Each checks a value and writes it as text. How a flag's text is read as
// that kind is in examples/frontend/cli/plan_flags.cpp.

namespace speedmatrix::detail {

// The largest plan that is accepted.
namespace limits {
inline constexpr std::int64_t context = std::int64_t{16} << 20U;  ///< Also the output limit.
inline constexpr int concurrency = 100'000;
inline constexpr int cell_requests = 1'000'000;  ///< In a burst, or due in one open-loop cell.
inline constexpr int repeats = 100;
inline constexpr std::size_t axis_values = 256;
inline constexpr std::chrono::seconds time_span = std::chrono::hours(24 * 7);
}  // namespace limits

/// Keeps the first rule that a plan breaks.
class plan_rules {
 public:
  void require(bool holds, std::string otherwise) {
    if (!holds && !broken_) broken_ = error{error_kind::bad_input, std::move(otherwise)};
  }

  void between(const std::string& subject, std::int64_t value, std::int64_t low, std::int64_t high) {
    require(value >= low && value <= high,
            subject + " must be from " + grouped(low) + " to " + grouped(high) + ", not " + grouped(value));
  }

  void axis(const std::string& name, std::size_t size, std::int64_t fewest) {
    between("the number of " + name, static_cast<std::int64_t>(size), fewest, limits::axis_values);
  }

  result<void> verdict() const { return broken_ ? result<void>(*broken_) : result<void>(); }

 private:
  std::optional<error> broken_;
};

template <class T, class Text>
std::string list_text(const std::vector<T>& values, Text text) {
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const T& value : values) parts.push_back(text(value));
  return parts.empty() ? "none" : join(parts, ", ");
}

inline std::string switch_text(bool on) { return on ? "on" : "off"; }

struct as_free_text {
  static void check(const std::string& /*name*/, const std::string& /*value*/, plan_rules& /*rules*/) {}
  static std::string text(const std::string& value) { return value.empty() ? "none" : value; }
};

/// Its flag takes no value.
struct as_switch {
  bool flag_sets{true};

  static void check(const std::string& /*name*/, bool /*value*/, plan_rules& /*rules*/) {}
  static std::string text(bool value) { return switch_text(value); }
};

struct as_seed {
  static void check(const std::string& /*name*/, std::uint64_t /*value*/, plan_rules& /*rules*/) {}
  static std::string text(std::uint64_t value) { return std::to_string(value); }
};

// The names of each enumeration's values, in their order.
constexpr auto value_names(prefix_mode) { return std::to_array<std::string_view>({"shared", "distinct"}); }
constexpr auto value_names(arrival_process) { return std::to_array<std::string_view>({"poisson", "constant"}); }
constexpr auto value_names(preset_kind) { return std::to_array<std::string_view>({"chat", "rag", "agent"}); }
constexpr auto value_names(distribution_kind) {
  return std::to_array<std::string_view>({"fixed", "uniform", "normal", "lognormal"});
}

/// An enumeration with `value_names`.
struct as_choice {
  static void check(const std::string& name, auto value, plan_rules& rules) {
    rules.require(static_cast<std::size_t>(value) < value_names(value).size(), "the " + name + " has no such value");
  }
  static std::string text(auto value) { return std::string(value_names(value).at(static_cast<std::size_t>(value))); }
};

struct as_count {
  std::int64_t low;
  std::int64_t high;

  void check(const std::string& name, std::int64_t value, plan_rules& rules) const {
    rules.between("the " + name, value, low, high);
  }
  static std::string text(std::int64_t value) { return grouped(value); }
};

/// A count that may be typed as "8k".
struct as_tokens : as_count {
  explicit as_tokens(std::int64_t fewest) : as_count{fewest, limits::context} {}
};

struct as_number {
  double low;
  double high;

  void check(const std::string& name, double value, plan_rules& rules) const {
    rules.require(value >= low && value <= high,
                  "the " + name + " must be from " + compact(low) + " to " + compact(high) + ", not " + compact(value));
  }
  static std::string text(double value) { return compact(value); }
};

struct as_positive_number {
  static void check(const std::string& name, double value, plan_rules& rules) {
    rules.require(value > 0, "the " + name + " must be above 0, not " + compact(value));
  }
  static std::string text(double value) { return compact(value); }
};

/// A fraction above 0, shown as a percentage.
struct as_percent {
  bool allows_100{false};

  void check(const std::string& name, double value, plan_rules& rules) const {
    rules.require(value > 0 && (allows_100 ? value <= 1 : value < 1),
                  "the " + name + " must be above 0% and " + (allows_100 ? "at most" : "below") + " 100%");
  }
  static std::string text(double value) { return compact(value * 100) + '%'; }
};

struct as_time {
  nanoseconds low{std::chrono::milliseconds(1)};

  void check(const std::string& name, nanoseconds value, plan_rules& rules) const {
    rules.require(value >= low && value <= limits::time_span,
                  "the " + name + " must be from " + seconds_text(low) + " to a week, not " + seconds_text(value));
  }
  static std::string text(nanoseconds value) { return seconds_text(value); }
};

/// A time to wait, where `nanoseconds::max()` is no limit.
struct as_timeout : as_time {
  void check(const std::string& name, nanoseconds value, plan_rules& rules) const {
    if (value != nanoseconds::max()) as_time::check(name, value, rules);
  }
};

/// A place in a trace, which may span months.
struct as_recorded_time : as_time {
  static void check(const std::string& name, nanoseconds value, plan_rules& rules) {
    rules.require(value >= nanoseconds{} && value <= std::chrono::years(10),
                  "the " + name + " must be from 0 to ten years, not " + seconds_text(value));
  }
};

struct as_contexts {
  static void check(const std::string& name, const std::vector<std::int64_t>& values, plan_rules& rules) {
    rules.axis(name, values.size(), 0);
    for (const std::int64_t context : values) {
      if (context != max_context) rules.between("a context", context, 0, limits::context);
    }
  }
  static std::string text(const std::vector<std::int64_t>& values) {
    return list_text(values, [](std::int64_t value) { return std::to_string(value); });
  }
};

/// Levels from 1 to `high`.
struct as_counts {
  std::int64_t high;

  void check(const std::string& name, const std::vector<int>& values, plan_rules& rules) const {
    rules.axis(name + " levels", values.size(), 0);
    for (const int value : values) rules.between("a " + name, value, 1, high);
  }
  static std::string text(const std::vector<int>& values) {
    return list_text(values, [](int value) { return std::to_string(value); });
  }
};

struct as_rates {
  static void check(const std::string& name, const std::vector<double>& values, plan_rules& rules) {
    rules.axis(name, values.size(), 1);
    for (const double rate : values) rules.require(rate > 0, "a rate must be above 0, not " + compact(rate));
  }
  static std::string text(const std::vector<double>& values) { return list_text(values, compact); }
};

struct as_speed_ups {
  static void check(const std::string& name, const std::vector<double>& values, plan_rules& rules) {
    rules.axis(name, values.size(), 1);
    for (const double factor : values) as_number{1e-6, 1e6}.check("speed-up", factor, rules);
  }
  static std::string text(const std::vector<double>& values) { return list_text(values, compact); }
};

/// Sizes from 1 token up.
struct as_sizes : as_contexts {
  static void check(const std::string& name, const std::vector<std::int64_t>& values, plan_rules& rules) {
    rules.axis(name, values.size(), 1);
    for (const std::int64_t size : values) {
      if (size != max_context) rules.between("each of the " + name, size, 1, limits::context);
    }
  }
};

/// Of whole numbers from 1 to `high`. Its text is what the flag takes.
struct as_distribution {
  std::int64_t high{limits::context};

  void check(const std::string& name, const distribution& values, plan_rules& rules) const {
    as_choice::check("kind of the " + name, values.kind, rules);
    const double reach = values.kind == distribution_kind::uniform ? values.spread : 0;
    const auto top = static_cast<double>(high);
    rules.require(values.spread >= 0 && values.spread <= top,
                  "the spread of the " + name + " must be from 0 to " + grouped(high));
    rules.require(values.mean - reach >= 1 && values.mean + reach <= top,
                  "the " + name + " must be from 1 to " + grouped(high));
  }

  static std::string text(const distribution& values) {
    const auto plain = [](double value) {
      std::string digits = grouped(value, value == std::floor(value) ? 0 : 2);
      std::erase(digits, ',');
      if (contains(digits, ".") && digits.ends_with('0')) digits.pop_back();
      return digits;
    };
    if (values.kind == distribution_kind::fixed) return plain(values.mean);
    if (values.kind == distribution_kind::uniform)
      return plain(values.mean - values.spread) + ".." + plain(values.mean + values.spread);
    return as_choice::text(values.kind) + ':' + plain(values.mean) + ',' + plain(values.spread);
  }
};

/// `check_plan` looks inside it.
struct as_trace {
  static void check(const std::string& /*name*/, const shared_trace& /*trace*/, plan_rules& /*rules*/) {}
  static std::string text(const shared_trace& trace) { return "file with digest " + trace->digest; }
};

struct as_preset {
  static void check(const std::string& name, const workload_preset& preset, plan_rules& rules) {
    as_choice::check(name, preset.kind, rules);
  }
  static std::string text(const workload_preset& preset) { return as_choice::text(preset.kind); }
};

struct as_prompts {
  static void check(const std::string& name, const prompt_set& prompts, plan_rules& rules) {
    rules.require(prompts.text.empty() != prompts.conversations.empty(),
                  "the " + name + " must hold either text or conversations");
    for (const std::string& conversation : prompts.conversations) {
      rules.require(trimmed(conversation).starts_with('['), "a conversation must be a JSON array of messages");
    }
  }
  static std::string text(const prompt_set& prompts) {
    return "file with digest " + prompts.digest + (prompts.sets_output_limits ? " and its own output limits" : "");
  }
};

/// A record with a list of settings of its own, which check it.
template <class Record>
struct as_group {
  std::string (*summary)(const Record&){nullptr};

  std::string text(const Record& record) const { return summary != nullptr ? summary(record) : "on"; }
};

/// The settings of one load. Any of its flags chooses that load in place of the sustained one.
template <class Record>
struct as_load : as_group<Record> {
  explicit as_load(std::string (*summarize)(const Record&) = nullptr) : as_group<Record>{summarize} {}
};

}  // namespace speedmatrix::detail
