#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/read_number.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"

// Numbers and lists as people type them.

namespace speedmatrix::detail {

inline constexpr std::size_t max_list_entries = 1024;

constexpr bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

constexpr bool only_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_decimal_digit);
}

/// "\"8x\" is not a duration"
inline error bad_value(std::string_view text, const std::string& problem) {
  return {error_kind::bad_input, '"' + excerpt(trimmed(text), 60) + "\" " + problem};
}

/// Lower case and trimmed, with the no-break spaces of pasted text made plain.
inline std::string plain_spelling(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto [c, size, valid] = first_code_point(text);
    plain += c == 0xA0 || c == 0x202F ? " " : text.substr(0, size);
    text.remove_prefix(size);
  }
  return lower_case(trimmed(plain));
}

/// "2830000" for "2,830,000" or "2_830_000". Marks that are not between thousands stay, and fail to parse.
inline std::string without_thousands_marks(std::string text) {
  std::size_t at = text.find_first_not_of("0123456789");
  if (at < 1 || at > 3 || text[0] == '0') return text;
  const auto digit_at = [&](std::size_t i) { return i < text.size() && is_decimal_digit(text[i]); };
  for (; digit_at(at + 1) && digit_at(at + 2) && digit_at(at + 3) && !digit_at(at + 4); at += 3) {
    if (text[at] != ',' && text[at] != '_') break;
    text.erase(at, 1);
  }
  return text;
}

struct typed_unit {
  std::string_view name{};  ///< In lower case. Empty for a bare number.
  double factor{1};
};

struct typed_number {
  double value{0};  ///< Finite, not negative, and multiplied by its unit.
  bool bare{true};  ///< Written without a unit.
  bool has_point{false};
};

/// A number and one of `units`, or nothing.
inline std::optional<typed_number> read_typed_number(std::string_view typed, std::initializer_list<typed_unit> units) {
  const std::string text = without_thousands_marks(plain_spelling(typed));
  if (text.empty() || (!is_decimal_digit(text[0]) && text[0] != '.')) return std::nullopt;
  std::string_view rest = text;
  const std::optional<double> value = take_number<double>(rest);
  if (!value) return std::nullopt;
  const std::string_view name = trimmed(rest);
  for (const typed_unit& unit : units) {
    if (unit.name == name && std::isfinite(*value * unit.factor))
      return typed_number{*value * unit.factor, name.empty(), contains(text, ".")};
  }
  return std::nullopt;
}

/// The pieces of `text` between any of `separators`, trimmed, without the empty ones.
inline std::vector<std::string_view> separated_pieces(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto piece = trimmed(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

/// Whether two entries with only a comma between them, such as "8" and "192", are as likely one number.
using thousands_test = bool (*)(std::string_view left, std::string_view right);

/// The entries of a list with commas, semicolons or spaces between them. A unit stays with its number: "8 K".
inline result<std::vector<std::string>> list_entries(std::string_view typed, thousands_test could_be_one_number) {
  const std::string text = plain_spelling(typed);
  std::vector<std::string> entries;
  std::string_view previous;
  std::size_t previous_end = 0;
  for (const std::string_view word : separated_pieces(text, ",; \t\r\n")) {
    // The one character between this word and the last, if there is only one.
    const auto at = static_cast<std::size_t>(word.data() - text.data());
    const char gap = !previous.empty() && at == previous_end + 1 ? text[previous_end] : '\0';
    const bool grouping = gap == ',' && only_digits(previous) && previous.size() <= 3 && previous != "0" &&
                          only_digits(word) && word.size() == 3;
    if (grouping && could_be_one_number(previous, word)) {
      const std::string left(previous);
      const std::string right(word);
      return bad_value(left + ',' + right, "could be one number or two: write " + left + right + " for one, or \"" +
                                               left + ", " + right + "\" for two");
    }
    if (gap == ' ' && (word == "k" || word == "m" || word == "/s")) {
      entries.back() += word;
    } else {
      entries.emplace_back(word);
    }
    if (entries.size() > max_list_entries)
      return bad_value(typed, "has more than " + grouped(max_list_entries) + " entries");
    previous = word;
    previous_end = at + word.size();
  }
  if (entries.empty()) return bad_value(typed, "is an empty list");
  return entries;
}

template <class T>
result<std::vector<T>> read_list(std::string_view typed, thousands_test could_be_one_number,
                                 result<T> (*read_entry)(std::string_view)) {
  const auto entries = list_entries(typed, could_be_one_number);
  if (!entries) return entries.error();
  std::vector<T> values;
  for (const std::string& entry : *entries) {
    const result<T> value = read_entry(entry);
    if (!value) return value.error();
    values.push_back(*value);
  }
  return values;
}

}  // namespace speedmatrix::detail
