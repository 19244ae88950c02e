#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"

// Tells a trace, which records the times and lengths of requests and none of their text, from a file of prompts.

namespace speedmatrix::detail {

inline constexpr std::string_view looks_like_a_trace =
    "looks like a trace: it has the lengths of requests, and none of their text. --prompts takes plain text, or JSON "
    "Lines of chat messages";

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [text](std::string_view word) { return contains(text, word); });
}

/// Takes the first line off `text`.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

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

/// Keys that the public traces in JSON have.
inline bool has_trace_keys(std::string_view json_text) {
  return contains_any(json_text.substr(0, 4096), {R"("input_length")", R"("hash_ids")"});
}

}  // namespace speedmatrix::detail
