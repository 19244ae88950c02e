#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix::detail {

/// UTF-16 or UTF-32.
struct wide_encoding {
  std::size_t unit_bytes{2};
  bool big_endian{false};
};

inline std::optional<wide_encoding> wide_encoding_of(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return wide_encoding{4, false};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return wide_encoding{4, true};
  if (bytes.starts_with("\xFF\xFE")) return wide_encoding{2, false};
  if (bytes.starts_with("\xFE\xFF")) return wide_encoding{2, true};
  // With no byte order mark, UTF-16 shows in the zero halves of its first two characters.
  if (bytes.size() < 4) return std::nullopt;
  if (bytes[0] != 0 && bytes[1] == 0 && bytes[2] != 0 && bytes[3] == 0) return wide_encoding{2, false};
  if (bytes[0] == 0 && bytes[1] != 0 && bytes[2] == 0 && bytes[3] != 0) return wide_encoding{2, true};
  return std::nullopt;
}

/// Writes one to four bytes of UTF-8, and returns their end.
template <std::output_iterator<char> Out>
constexpr Out write_code_point(char32_t value, Out out) {
  const unsigned tail = value < 0x80 ? 0 : value < 0x800 ? 1 : value < 0x10000 ? 2 : 3;
  *out++ = static_cast<char>(tail == 0 ? value : (0xFF80U >> tail) | (value >> (6 * tail)));
  for (unsigned i = tail; i-- > 0;) *out++ = static_cast<char>(0x80U | ((value >> (6 * i)) & 0x3FU));
  return out;
}

inline void append_code_point(std::string& utf8, char32_t c) { write_code_point(c, std::back_inserter(utf8)); }

/// An error about the line on which `text_before` ends.
inline error error_after(std::string_view text_before, std::size_t first_line, const std::string& problem) {
  const auto line = first_line + static_cast<std::size_t>(std::ranges::count(text_before, '\n'));
  return {error_kind::bad_input, "line " + std::to_string(line) + ' ' + problem};
}

inline result<std::string> wide_to_utf8(std::string_view bytes, wide_encoding encoding, std::size_t first_line) {
  const std::size_t width = encoding.unit_bytes;
  const auto take_unit = [&] {
    char32_t unit = 0;
    for (std::size_t i = 0; i < width; ++i)
      unit = (unit << 8U) | static_cast<unsigned char>(bytes[encoding.big_endian ? i : width - 1 - i]);
    bytes.remove_prefix(width);
    return unit;
  };
  std::string text;
  const auto broken = [&] {
    return error_after(text, first_line, "is cut short or is not UTF-" + std::to_string(width * 8));
  };
  while (!bytes.empty()) {
    if (bytes.size() < width) return broken();
    char32_t c = take_unit();
    if (width == 2 && c >= 0xD800 && c < 0xDC00 && bytes.size() >= width) {
      const char32_t low = take_unit();
      if (low < 0xDC00 || low > 0xDFFF) return broken();
      c = 0x10000 + ((c - 0xD800) << 10U) + (low - 0xDC00);
    }
    if ((c >= 0xD800 && c <= 0xDFFF) || c > 0x10FFFF) return broken();
    append_code_point(text, c);
  }
  return text;
}

/// How many of the first bytes, in eights, are ASCII above CR. A trace has hundreds of MB of them.
inline std::size_t plain_ascii_size(std::string_view bytes) {
  constexpr std::uint64_t ones = 0x0101010101010101U;
  std::size_t size = 0;
  for (std::uint64_t word = 0; size + 8 <= bytes.size(); size += 8) {
    std::memcpy(&word, &bytes[size], 8);
    if ((((word - ones * ('\r' + 1)) | word) & (ones << 7U)) != 0) break;
  }
  return size;
}

inline result<std::string> clean_utf8(std::string_view bytes, std::size_t first_line) {
  std::string text;
  text.reserve(bytes.size());
  while (true) {
    const std::size_t plain = plain_ascii_size(bytes);
    text += bytes.substr(0, plain);
    bytes.remove_prefix(plain);
    if (bytes.empty()) return text;
    const auto [c, size, valid] = first_code_point(bytes);
    if (!valid)
      return error_after(text, first_line, "is not UTF-8: save the file as UTF-8, and check that it is not cut short");
    if (c == 0) return error_after(text, first_line, "has a zero byte: this is not a text file");
    // Files that were joined have a byte order mark at the start of each part.
    const bool byte_order_mark = c == 0xFEFF && (text.empty() || text.back() == '\n');
    if (c == '\r') {
      if (!bytes.starts_with("\r\n")) text += '\n';
    } else if (!byte_order_mark) {
      text += bytes.substr(0, size);
    }
    bytes.remove_prefix(size);
  }
}

/// Whole lines from the middle of a file, whose encoding is known from its start.
inline result<std::string> decode_lines(std::string_view bytes, std::optional<wide_encoding> wide,
                                        std::size_t first_line) {
  if (!wide) return clean_utf8(bytes, first_line);
  const result<std::string> text = wide_to_utf8(bytes, *wide, first_line);
  return text ? clean_utf8(*text, first_line) : text;
}

/// A text file's bytes as valid UTF-8, with "\n" between lines and no byte order mark. It reads UTF-8, UTF-16 and
/// UTF-32. A legacy code page can't be told from another, so it gets an error, which starts with the line: "line 3 …".
inline result<std::string> decode_text(std::string_view bytes) {
  return decode_lines(bytes, wide_encoding_of(bytes), 1);
}

}  // namespace speedmatrix::detail
