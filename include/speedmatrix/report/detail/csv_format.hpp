#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/result_fields.hpp"

// One line for each prefill point and cell. The columns are the keys of a cell in the result file.

namespace speedmatrix::detail {

/// A field that a spreadsheet shows as this text, and never runs as a formula.
inline std::string csv_text(std::string_view outside) {
  std::string text = printable(outside);
  const std::string_view visible = trimmed(text);
  if (!visible.empty() && contains("=+-@", visible.substr(0, 1))) text.insert(0, 1, '\'');
  if (text.find_first_of("\",;") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// Collects a cell's keys and values, flattening nested records: gpu_mean_watts.
class csv_fields {
 public:
  std::vector<std::string> names;
  std::vector<std::string> values;

  template <class T>
  void operator()(const char* key, const T& value, key_rule rule = key_rule::may_be_absent) {
    add(prefix_ + key, value);
    if (rule == key_rule::zero_is_null && values.back() == "0") values.back().clear();
  }

  /// A line is one row, so it has only the totals of its rounds.
  void operator()(const char* /*key*/, const std::vector<decode_cell>& /*rounds*/) {}

 private:
  template <class T>
  void add(const std::string& name, const T& value) {
    names.push_back(name);
    values.push_back(field_text(value));
  }

  template <class T>
  void add(const std::string& name, const std::optional<T>& value) {
    const std::size_t first = values.size();
    if constexpr (std::is_arithmetic_v<T>) {
      add(name, value.value_or(0));
    } else {
      const T record = value.value_or(T{});
      prefix_ = name + '_';
      visit_fields(record, *this);
      prefix_.clear();
    }
    for (std::size_t i = first; !value && i < values.size(); ++i) values[i].clear();
  }

  static std::string field_text(const std::string& text) { return csv_text(text); }
  static std::string field_text(cell_status status) { return std::string(value_name(status)); }
  static std::string field_text(bool on) { return on ? "true" : "false"; }
  static std::string field_text(std::integral auto number) { return std::to_string(number); }

  static std::string field_text(double number) {
    std::array<char, 32> digits{};
    if (!std::isfinite(number)) return {};
    return {digits.data(),
            std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::general, 10).ptr};
  }

  static std::string field_text(const std::vector<double>& numbers) {
    std::string text;
    for (const double number : numbers) text.append(text.empty() ? "" : " ").append(field_text(number));
    return csv_text(text);
  }

  /// "0:412.5 1:38": each turn with its TTFT.
  static std::string field_text(const std::vector<turn_figures>& turns) {
    std::vector<std::string> parts;
    parts.reserve(turns.size());
    for (const turn_figures& each : turns) parts.push_back(field_text(each.turn) + ':' + field_text(each.ttft_ms));
    return join(parts, " ");
  }

  /// "412.5 398": the tok/s of each.
  static std::string field_text(const std::vector<replica_figures>& replicas) {
    std::vector<double> rates;
    for (const replica_figures& each : replicas) {
      if (each.total_tokens_per_second) rates.push_back(*each.total_tokens_per_second);
    }
    return field_text(rates);
  }

  static std::string field_text(const std::vector<warning>& warnings) {
    std::string text;
    for (const warning& doubt : warnings)
      text.append(text.empty() ? "" : " | ").append(doubt.code + ": " + doubt.message);
    return csv_text(text);
  }

  std::string prefix_;
};

/// Every line says whether it is simulated and what it measured, since lines get sorted and pasted apart.
inline std::string result_as_csv(const sweep_result& measured) {
  const auto fields_of = [](const decode_cell& cell) {
    csv_fields fields;
    visit_fields(cell, fields);
    return fields;
  };
  const engine_info& engine = measured.engine;
  const std::string source = std::string(measured.simulated ? "SIMULATED," : "measured,") +
                             csv_text(excerpt(engine.model.empty() ? engine.served_model : engine.model)) + ',' +
                             csv_text(excerpt(engine.name)) + ',';
  std::string text = "source,model,engine," + join(fields_of({}).names, ",") + '\n';
  for (const auto& point : measured.prefill) text += source + join(fields_of(as_cell(point)).values, ",") + '\n';
  for (const decode_cell& cell : measured.decode) text += source + join(fields_of(cell).values, ",") + '\n';
  return text;
}

}  // namespace speedmatrix::detail
