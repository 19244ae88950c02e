#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

// Strict readers of JSON strings and numbers. Each takes its value off the front of `text`, or returns false and leaves
// `text` anywhere. They may refuse what nlohmann/json accepts, but never the other way round.

namespace speedmatrix::detail {

/// The UTF-16 unit of the `\uXXXX` that opens `text`.
constexpr std::optional<char32_t> escaped_unit(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  char32_t unit = 0;
  for (const char c : text.substr(2, 4)) {
    const int letter = c | 0x20;
    const int digit = c >= '0' && c <= '9' ? c - '0' : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
    if (digit < 0) return std::nullopt;
    unit = unit * 16 + static_cast<char32_t>(digit);
  }
  return unit;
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

/// An escape, or a character outside ASCII.
inline bool take_special_character(std::string_view& text, char*& out) {
  if (text[0] == '\\' && text.size() > 1 && text[1] != 'u') {
    const std::size_t which = std::string_view("n\"t\\/rbf").find(text[1]);
    if (which == std::string_view::npos) return false;
    *out++ = "\n\"\t\\/\r\b\f"[which];
    text.remove_prefix(2);
    return true;
  }
  const auto [value, size, valid] = text[0] == '\\' ? escaped_code_point(text) : first_code_point(text);
  if (!valid || (size == 1 && value < 0x20)) return false;
  out = write_code_point(value, out);
  text.remove_prefix(size);
  return true;
}

/// Up to eight bytes of a text, with the first one lowest. Looking at them all at once saves a branch for each.
struct byte_word {
  static constexpr std::uint64_t ones = 0x0101010101010101U;
  std::uint64_t bits{0};

  /// Zeros stand in for bytes past the end.
  explicit byte_word(std::string_view text) {
    if (std::endian::native == std::endian::little && text.size() >= 8) {
      std::memcpy(&bits, text.data(), 8);
      return;
    }
    for (std::size_t i = std::min<std::size_t>(text.size(), 8); i-- > 0;) {
      bits = (bits << 8U) | static_cast<unsigned char>(text[i]);
    }
  }

  // These set the top bit of the bytes that they find, and perhaps of later ones.
  std::uint64_t below_or_not_ascii(unsigned char bound) const { return (bits - ones * bound) | bits; }
  std::uint64_t above(unsigned char bound) const { return bits + ones * (0x7FU - bound); }
  std::uint64_t equal_to(unsigned char byte) const { return (bits ^ (ones * byte)) - ones; }

  /// The position of the first byte that was found, or 8.
  static std::size_t first(std::uint64_t found) {
    return static_cast<std::size_t>(std::countr_zero(found & (ones << 7U))) / 8;
  }
};

/// Takes a string's inside, up to its closing quote, and writes it without escapes to `out`, which has room for `text`.
inline bool take_json_string(std::string_view& text, char*& out) {
  while (true) {
    const byte_word word(text);
    const std::size_t plain = byte_word::first(word.below_or_not_ascii(' ') | word.equal_to('"') | word.equal_to('\\'));
    if (text.size() >= 8) {
      std::memcpy(out, text.data(), 8);
    } else {
      text.copy(out, plain);
    }
    out += plain;
    text.remove_prefix(plain);
    if (plain == 8) continue;
    if (text.starts_with('"')) return true;
    if (text.empty() || !take_special_character(text, out)) return false;
  }
}

/// Takes between one and `most` digits.
inline bool take_digits(std::string_view& text, std::size_t most) {
  std::size_t count = 0;
  for (std::size_t run = 8; run == 8; count += run) {
    const byte_word word(text);
    run = byte_word::first(word.below_or_not_ascii('0') | word.above('9'));
    text.remove_prefix(run);
  }
  return count > 0 && count <= most;
}

constexpr bool take_character(std::string_view& text, char c) {
  if (text.empty() || text[0] != c) return false;
  text.remove_prefix(1);
  return true;
}

/// Takes a number that is too short to overflow a double.
inline bool take_json_number(std::string_view& text) {
  take_character(text, '-');
  if (!take_character(text, '0') && !take_digits(text, 100)) return false;
  if (take_character(text, '.') && !take_digits(text, 100)) return false;
  if (!take_character(text, 'e') && !take_character(text, 'E')) return true;
  if (!take_character(text, '-')) take_character(text, '+');
  return take_digits(text, 2);
}

/// Takes a whole number of at most nine digits. Whatever follows, such as a fraction, stays in `text`.
inline bool take_json_count(std::string_view& text, std::int64_t& count) {
  count = 0;
  if (take_character(text, '0')) return true;
  std::size_t size = 0;
  for (; size < text.size() && size < 9 && text[size] >= '0' && text[size] <= '9'; ++size) {
    count = count * 10 + (text[size] - '0');
  }
  text.remove_prefix(size);
  return size > 0;
}

}  // namespace speedmatrix::detail
