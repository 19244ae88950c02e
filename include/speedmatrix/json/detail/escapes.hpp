#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"

// The escapes of a JSON string.

namespace speedmatrix::detail {

/// The value of each byte as a hex digit, or -1. Digits and letters come in no order that a branch could predict.
inline constexpr auto hex_digits = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::uint8_t value = 0; value < 16; ++value) {
    for (const char* digits : {"0123456789abcdef", "0123456789ABCDEF"})
      values[static_cast<unsigned char>(digits[value])] = static_cast<std::int8_t>(value);
  }
  return values;
}();

constexpr int hex_digit(char c) { return hex_digits[static_cast<unsigned char>(c)]; }

/// The UTF-16 unit of the `\uXXXX` that opens `text`.
constexpr std::optional<char32_t> escaped_unit(std::string_view text) {
  if (text.size() < 6 || text[0] != '\\' || text[1] != 'u') return std::nullopt;
  const int unit = hex_digit(text[2]) << 12 | hex_digit(text[3]) << 8 | hex_digit(text[4]) << 4 | hex_digit(text[5]);
  return unit < 0 ? std::nullopt : std::optional(static_cast<char32_t>(unit));
}

/// The code point of the `\uXXXX`, or pair of them, that opens `text`. Half a pair is not valid.
constexpr code_point escaped_code_point(std::string_view text) {
  const auto first = escaped_unit(text);
  if (!first) return {replacement_character, 1, false};
  if (*first < 0xD800 || *first > 0xDFFF) return {*first, 6, true};
  const char32_t second = escaped_unit(text.substr(6)).value_or(0);
  if (*first > 0xDBFF || second < 0xDC00 || second > 0xDFFF) return {replacement_character, 6, false};
  return {0x10000 + ((*first - 0xD800) << 10U) + (second - 0xDC00), 12, true};
}

/// The character of any escape. `text` opens with its backslash.
constexpr code_point escaped_character(std::string_view text) {
  switch (text.size() > 1 ? text[1] : '\0') {
    case 'n': return {'\n', 2, true};
    case 't': return {'\t', 2, true};
    case 'r': return {'\r', 2, true};
    case 'b': return {'\b', 2, true};
    case 'f': return {'\f', 2, true};
    case '"':
    case '\\':
    case '/': return {static_cast<char32_t>(text[1]), 2, true};
    default: return escaped_code_point(text);
  }
}

}  // namespace speedmatrix::detail
