#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/json/detail/read.hpp"

namespace speedmatrix::detail {

/// Names the usual slips of JSON that was edited by hand, from the text on both sides of the fault.
inline std::string likely_json_slip(std::string_view before, std::string_view rest) {
  if (trimmed(before).ends_with(',') && (rest.starts_with('}') || rest.starts_with(']')))
    return ": remove the comma before the closing bracket";
  if (rest.starts_with('/') || rest.starts_with('#')) return ": JSON has no comments";
  if (rest.starts_with('\'')) return ": JSON's strings take double quotes";
  if (rest.starts_with("NaN") || rest.starts_with("Infinity")) return ": JSON has no NaN or Infinity, so write null";
  if (rest.starts_with("```")) return ": remove the Markdown fence";
  return "";
}

inline std::string json_line_problem(const json_fault& fault, std::string_view text) {
  using enum json_fault_kind;
  if (fault.kind == too_deep) return "starts JSON that nests deeper than " + std::to_string(max_json_depth) + " levels";
  if (fault.kind == too_many_values)
    return "starts JSON of more than " + grouped(max_json_file_values) + " values, the limit for one document";
  if (fault.kind == number_too_large) return "has a number that is too large";
  if (fault.kind == cut_short) return "is not valid JSON: it ends too soon";
  return "is not valid JSON, near its byte " + std::to_string(fault.column) +
         likely_json_slip(text.substr(0, fault.offset), text.substr(fault.offset));
}

inline error json_file_error(const json_fault& fault, std::string_view text, std::size_t first_line = 1) {
  return {error_kind::bad_input,
          "line " + std::to_string(first_line + fault.line - 1) + ' ' + json_line_problem(fault, text)};
}

/// Parses JSON that starts on line `first_line` of a file. An error starts with the line of the fault: "line 3 …".
inline result<json> parse_json_document(std::string_view text, std::size_t first_line = 1) {
  json_reading reading = read_json(text);
  if (!reading.fault) return std::move(reading.value);
  return json_file_error(*reading.fault, text, first_line);
}

}  // namespace speedmatrix::detail
