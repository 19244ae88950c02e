#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/display_width.hpp"

// Any text in a box of so many columns and lines.

namespace speedmatrix::detail {

using text_lines = std::vector<std::string>;

/// The start of `text` that fits `width` columns, even in a terminal that draws each part of an emoji sequence.
inline std::string_view prefix_of_width(std::string_view text, std::size_t width) {
  constexpr char32_t emoji_style = 0xFE0F;
  std::size_t bytes = 0;
  for (std::size_t used = 0; bytes < text.size();) {
    const auto [c, size, valid] = first_code_point(text.substr(bytes));
    used += c == emoji_style ? 1 : code_point_width(c);
    if (used > width) break;
    bytes += size;
  }
  return text.substr(0, bytes);
}

inline std::string cut_to_width(std::string_view outside, std::size_t width) {
  std::string text = excerpt(outside, 8 * width);
  if (prefix_of_width(text, width).size() == text.size()) return text;
  return std::string(prefix_of_width(text, width - 1)) + "…";
}

/// Wrapped at spaces, and within a word that fills a line. What is left after `most` lines becomes "…".
inline text_lines fitted_lines(std::string_view outside, std::size_t width, std::size_t most) {
  const std::string text = excerpt(outside, 8 * width * most);
  text_lines lines;
  for (std::string_view rest = trimmed(text); !rest.empty() && lines.size() < most;) {
    const bool last = lines.size() + 1 == most && prefix_of_width(rest, width).size() < rest.size();
    std::string_view line = prefix_of_width(rest, last ? width - 1 : width);
    if (line.size() < rest.size() && rest[line.size()] != ' ') line = line.substr(0, line.rfind(' '));
    rest = trimmed(rest.substr(line.size()));
    lines.push_back(std::string(trimmed(line)) + (last ? "…" : ""));
  }
  return lines;
}

/// A shell command whose long lines go on after a backslash, so that it can still be pasted. It has no quotes.
inline text_lines continued_command(std::string_view command, std::size_t width) {
  const std::string text = printable(command);
  text_lines lines;
  std::string_view rest = text;
  while (prefix_of_width(rest, width).size() < rest.size()) {
    std::string_view line = prefix_of_width(rest, width - 1);
    const std::size_t gap = line.rfind(' ');
    if (gap != std::string_view::npos && gap > width / 2) line = line.substr(0, gap + 1);
    const std::size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    line.remove_suffix(backslashes % 2);  // An escape stays with its character.
    lines.push_back(std::string(line) + '\\');
    rest.remove_prefix(line.size());
  }
  lines.emplace_back(rest);
  return lines;
}

}  // namespace speedmatrix::detail
