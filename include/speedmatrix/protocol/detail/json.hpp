#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/json/detail/read.hpp"
#include "speedmatrix/json/detail/standard_form.hpp"
#include "speedmatrix/json/detail/value.hpp"
#include "speedmatrix/protocol/detail/limits.hpp"

// JSON that came over the network.

namespace speedmatrix::detail {

/// Quotes none of the text: it may hold a secret.
inline std::string json_fault_text(const json_fault& fault) {
  using enum json_fault_kind;
  switch (fault.kind) {
    case too_deep: return "the JSON is nested more than " + grouped(max_json_depth) + " levels deep";
    case too_many_values: return "the JSON has more than " + grouped(limits::json_values) + " values";
    case zero_byte: return "not valid JSON: it holds a NUL byte";
    case number_too_large: return "not valid JSON: a number is out of range";
    case cut_short: return "not valid JSON: it ends too early";
    case syntax: break;
  }
  return "not valid JSON at line " + std::to_string(fault.line) + ", column " + std::to_string(fault.column);
}

/// Takes whatever `to_standard_json` does. Fails with `broken`.
inline result<json> parse_json(std::string_view text) {
  if (trimmed(text).empty()) return error{error_kind::broken, "not valid JSON: it is empty"};
  json_reading reading = read_json(text, limits::json_values);
  if (reading.fault && reading.fault->kind == json_fault_kind::syntax)
    reading = read_json(to_standard_json(text), limits::json_values);
  if (reading.fault) return error{error_kind::broken, json_fault_text(*reading.fault)};
  return std::move(reading.value);
}

}  // namespace speedmatrix::detail
