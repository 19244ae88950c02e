#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/byte_block.hpp"

namespace speedmatrix::detail {

/// The first byte from `at` on that is CR, a lower control or not ASCII, or else the size. As signed bytes all of those
/// are at most CR, so one pass finds both kinds of line end and tells whether the line needs a check of its UTF-8.
inline std::size_t skip_plain_ascii(std::string_view text, std::size_t at) {
  constexpr std::size_t stride = 4 * byte_block_size;
  const auto plain = [](const char* bytes, std::size_t block) {
    return block_at(bytes + block * byte_block_size) > '\r';
  };
  if (text.size() >= stride && at < text.size()) {
    const std::size_t last_stride = text.size() - stride;
    for (; at < last_stride; at += stride) {
      const char* const bytes = text.data() + at;
      if (bits_of(plain(bytes, 0) & plain(bytes, 1) & plain(bytes, 2) & plain(bytes, 3)) != all_bytes_marked) break;
    }
    const std::size_t start = std::min(at, last_stride);
    const auto bits = [&](std::size_t block) {
      return std::uint64_t{bits_of(plain(text.data() + start, block))} << (block * byte_block_size);
    };
    return at + static_cast<std::size_t>(std::countr_one((bits(0) | bits(1) | bits(2) | bits(3)) >> (at - start)));
  }
  while (at < text.size() && static_cast<signed char>(text[at]) > '\r') ++at;
  return at;
}

struct scanned_line {
  std::size_t size{0};  ///< Up to the first CR or LF, or the whole text.
  bool valid_utf8{true};
};

[[gnu::flatten]] inline scanned_line scan_line(std::string_view text) {
  scanned_line line;
  while ((line.size = skip_plain_ascii(text, line.size)) < text.size()) {
    if (text[line.size] == '\n' || text[line.size] == '\r') break;
    do {
      const code_point point = first_code_point(text.substr(line.size));
      line.size += point.size;
      line.valid_utf8 = line.valid_utf8 && point.valid;
    } while (line.size < text.size() && static_cast<unsigned char>(text[line.size]) >= 0x80);
  }
  return line;
}

/// `text` with U+FFFD for each bad sequence.
inline std::string with_bad_utf8_replaced(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const code_point point = first_code_point(text);
    valid += point.valid ? text.substr(0, point.size) : replacement_utf8;
    text.remove_prefix(point.size);
  }
  return valid;
}

}  // namespace speedmatrix::detail
