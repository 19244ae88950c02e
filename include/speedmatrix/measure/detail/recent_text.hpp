#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::detail {

/// Unicode's White_Space property.
constexpr bool is_unicode_space(char32_t c) {
  return (c >= 0x09 && c <= 0x0D) || c == 0x20 || c == 0x85 || c == 0xA0 || c == 0x1680 ||
         (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

/// How many bytes of ASCII open `text`.
inline std::size_t ascii_prefix_size(std::string_view text) {
  std::size_t size = 0;
  for (std::uint64_t word = 0; size + sizeof word <= text.size(); size += sizeof word) {
    std::memcpy(&word, text.data() + size, sizeof word);
    if ((word & 0x8080808080808080U) != 0) break;
  }
  while (size < text.size() && static_cast<unsigned char>(text[size]) < 0x80) ++size;
  return size;
}

/// How many code points start in `text`.
inline std::size_t code_points_starting_in(std::string_view text) {
  constexpr std::uint64_t low_bits = 0x0101010101010101U;
  std::size_t count = text.size();
  for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    const std::uint64_t continuations = (word >> 7U) & ~(word >> 6U) & low_bits;
    count -= (continuations * low_bits) >> 56U;  // The product's top byte is the sum of the eight.
  }
  return count - static_cast<std::size_t>(std::count_if(text.begin(), text.end(), is_utf8_continuation));
}

/// memcpy branches on the size, and a token's size can't be predicted. This covers 4 to 16 bytes with four moves that
/// overlap, and fewer with three.
inline void copy_token(std::string_view text, char* out) {
  const std::size_t size = text.size();
  const char* const in = text.data();
  if (size > 16) {
    std::memcpy(out, in, size);
  } else if (size >= 4) {
    const std::size_t step = size / 8 * 4;
    std::memcpy(out, in, 4);
    std::memcpy(out + step, in + step, 4);
    std::memcpy(out + size - 4 - step, in + size - 4 - step, 4);
    std::memcpy(out + size - 4, in + size - 4, 4);
  } else if (size > 0) {
    out[0] = in[0];
    out[size / 2] = in[size / 2];
    out[size - 1] = in[size - 1];
  }
}

/// The end of a stream of UTF-8, kept as bytes and measured in code points. Appending only copies; `decode` later
/// moves whole characters into `text()`.
class recent_text {
 public:
  /// Stands in `text()` for each byte that is not UTF-8, and counts as one code point.
  static constexpr char bad_byte = '\xFF';

  /// `make_room` must have been called for them.
  void append(std::string_view bytes) {
    char* const end = bytes_.data() + size_;
    size_ += bytes.size();
    copy_token(bytes, end);
  }

  /// Grows by pages and not by doubling, because thousands of these are alive at once.
  void make_room(std::size_t bytes) {
    constexpr std::size_t page = 4096;
    const std::size_t needed = (size_ + bytes + page - 1) / page * page;
    if (needed <= bytes_.size()) return;
    bytes_.reserve(needed);
    bytes_.resize(needed);
  }

  std::size_t memory_bytes() const { return bytes_.capacity(); }
  std::size_t undecoded_bytes() const { return size_ - decoded_; }

  /// Takes in up to `limit` code points, and returns how many. A character that is cut short waits for its end.
  std::size_t decode(std::size_t limit) {
    const std::size_t start = decoded_;
    std::size_t count = 0;
    while (count < limit && undecoded_bytes() > 0) {
      const std::string_view rest(bytes_.data() + decoded_, undecoded_bytes());
      const auto [c, size, valid] = first_code_point(rest);
      if (!valid && size == rest.size() && rest[0] >= '\xC2' && rest[0] <= '\xF4') break;
      if (!valid) bytes_[decoded_] = bad_byte;
      const std::size_t run = c < 0x80 ? ascii_prefix_size(rest.substr(0, limit - count)) : 1;
      decoded_ += valid ? run * size : 1;
      count += run;
    }
    window_code_points_ += count;
    track_white_space(start);
    return count;
  }

  std::string_view text() const { return {bytes_.data(), decoded_}; }

  /// The bytes of white space with which the stream ends, forgotten ones included.
  std::size_t trailing_space() const { return trailing_space_; }

  /// The size in bytes of the last `code_points`. Always ask for the same number.
  std::size_t window_bytes(std::size_t code_points) {
    while (window_code_points_ > code_points) {
      const std::string_view dropped = text().substr(window_start_, window_code_points_ - code_points);
      window_code_points_ -= code_points_starting_in(dropped);
      window_start_ += dropped.size();
    }
    while (window_start_ < decoded_ && is_utf8_continuation(bytes_[window_start_])) ++window_start_;
    return decoded_ - window_start_;
  }

  /// Forgets all but the last `bytes` of `text()`, which must cover the window.
  void keep_last(std::size_t bytes) {
    const std::size_t dropped = decoded_ - std::min(decoded_, bytes);
    if (dropped == 0) return;
    size_ -= dropped;
    std::memmove(bytes_.data(), bytes_.data() + dropped, size_);
    decoded_ -= dropped;
    window_start_ -= dropped;
  }

  /// Keeps the memory.
  void clear() { size_ = decoded_ = window_start_ = window_code_points_ = trailing_space_ = 0; }

 private:
  void track_white_space(std::size_t new_from) {
    std::size_t end = decoded_;
    while (end > new_from) {
      std::size_t start = end - 1;
      while (is_utf8_continuation(bytes_[start])) --start;
      if (!is_unicode_space(first_code_point(text().substr(start)).value)) break;
      end = start;
    }
    trailing_space_ = (end == new_from ? trailing_space_ : 0) + (decoded_ - end);
  }

  std::size_t size_{0};  ///< The rest of `bytes_` is room.
  std::vector<char> bytes_;
  std::size_t decoded_{0};
  std::size_t window_start_{0};
  std::size_t window_code_points_{0};
  std::size_t trailing_space_{0};
};

}  // namespace speedmatrix::detail
