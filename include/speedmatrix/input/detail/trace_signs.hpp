#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"

// Tells a trace, which records the times and lengths of requests and none of their text, from a file of prompts.

namespace speedmatrix::detail {

inline constexpr std::string_view looks_like_a_trace =
    "looks like a trace: it has the lengths of requests, and none of their text. Replay it with --trace. --prompts "
    "takes plain text, or JSON "
    "Lines of chat messages";

/// A table's row in which two fields or more are numbers or times.
inline bool is_row_of_numbers(std::string_view line) {
  int numbers = 0;
  while (!line.empty()) {
    const std::string_view field = line.substr(0, line.find_first_of(",;\t|"));
    line.remove_prefix(std::min(field.size() + 1, line.size()));
    const bool has_digit = field.find_first_of("0123456789") != std::string_view::npos;
    if (has_digit && field.find_first_not_of("0123456789.:/+- \"'") == std::string_view::npos) ++numbers;
  }
  return numbers >= 2;
}

/// A header that names lengths, perhaps under a title, and then mostly rows of numbers.
inline bool is_trace_table(std::string_view text) {
  text = text.substr(0, 16384);
  bool has_header = false;
  for (int line = 0; line < 8 && !has_header; ++line) {
    const std::string header = lower_case(take_line(text));
    has_header = header.find_first_of(",;\t|") != std::string::npos &&
                 contains_any(header, {"token", "length", "_len", "input", "output"});
  }
  int rows = 0;
  int numeric_rows = 0;
  while (has_header && !text.empty()) {
    const std::string_view line = take_line(text);
    if (line.find_first_not_of(",;\t|\" ") != std::string_view::npos) ++rows;
    if (is_row_of_numbers(line)) ++numeric_rows;
  }
  return numeric_rows * 2 > rows;
}

/// A header of short names, and a row under it. A header of one column has to be a usual name for prompts.
inline bool opens_like_a_table(std::string_view text) {
  text = trimmed(text).substr(0, 16384);
  const std::string header = lower_case(take_line(text));
  const std::size_t first = header.find_first_of(",;\t|");
  if (first == std::string::npos)
    return !text.empty() && !contains(header, " ") && contains_any(header, {"prompt", "text", "question", "input"});
  for (std::string_view rest = header; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(header[first]));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (name.size() > 40 || std::ranges::count(trimmed(name), ' ') > 2 || name.ends_with('.')) return false;
  }
  const std::string_view row = take_line(text);
  return row.starts_with('"') || row.find(header[first]) != std::string_view::npos;
}

/// Keys that the public traces in JSON have.
inline bool has_trace_keys(std::string_view json_text) {
  return contains_any(json_text.substr(0, 4096), {R"("input_length")", R"("hash_ids")"});
}

}  // namespace speedmatrix::detail
