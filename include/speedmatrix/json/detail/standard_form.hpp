#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/escapes.hpp"

namespace speedmatrix::detail {

/// Python writes NaN and Infinity, and JavaScript half a surrogate pair. nlohmann/json has no way to accept either, so
/// they become null and U+FFFD.
inline std::string to_standard_json(std::string_view text) {
  constexpr std::array<std::string_view, 4> python_numbers{"NaN", "-NaN", "Infinity", "-Infinity"};
  std::string standard;
  for (bool in_string = false; !text.empty();) {
    const auto number = std::ranges::find_if(python_numbers, [&](auto word) { return text.starts_with(word); });
    std::size_t size = text[0] == '\\' ? 2 : 1;
    std::string_view replacement;
    if (text[0] == '"') {
      in_string = !in_string;
    } else if (!in_string && number != python_numbers.end()) {
      size = number->size();
      replacement = "null";
    } else if (escaped_unit(text)) {
      const code_point point = escaped_code_point(text);
      size = point.size;
      if (!point.valid) replacement = "\\ufffd";
    }
    standard += replacement.empty() ? text.substr(0, size) : replacement;
    text.remove_prefix(std::min(size, text.size()));
  }
  return standard;
}

/// The second of those mends alone, in place. Nothing moves, so a fault keeps its line and column.
inline void replace_half_pairs(std::string& text) {
  for (std::size_t at = text.find('\\'); at != std::string::npos;) {
    const std::string_view rest = std::string_view(text).substr(at);
    const code_point point = escaped_unit(rest) ? escaped_code_point(rest) : code_point{0, 2, true};
    if (!point.valid) text.replace(at, point.size, "\\ufffd");
    at = text.find('\\', at + point.size);
  }
}

}  // namespace speedmatrix::detail
