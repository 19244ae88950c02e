#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/byte_block.hpp"
#include "speedmatrix/json/detail/escapes.hpp"

namespace speedmatrix::detail {

/// A strict reader of JSON strings and numbers, and of known text between them. Each `take` moves past its value, or
/// returns false and stops anywhere. It may refuse what nlohmann/json accepts, but never the other way round.
class scalar_reader {
 public:
  static constexpr std::size_t shortest_text = byte_block_size;

  /// `text` has at least `shortest_text` bytes.
  explicit scalar_reader(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  const char* position() const { return at_; }
  std::string_view rest() const { return {at_, left()}; }

  bool take(char c) {
    if (at_ == end_ || *at_ != c) return false;
    ++at_;
    return true;
  }

  bool take(std::string_view known) {
    if (left() < known.size() || !same_bytes(at_, known.data(), known.size())) return false;
    at_ += known.size();
    return true;
  }

  /// Takes a string's inside, up to its closing quote.
  bool skip_string() {
    return walk_string([](std::size_t) {}, [](char32_t) {});
  }

  /// Also writes it without escapes to `out`, which has room for the rest of the text.
  bool take_string(char*& out) {
    const auto copy = [&](std::size_t size) {
      if (left() >= byte_block_size) {
        std::memcpy(out, at_, byte_block_size);  // One move, whatever the size.
      } else {
        std::memcpy(out, at_, size);
      }
      out += size;
    };
    return walk_string(copy, [&](char32_t c) { out = write_code_point(c, out); });
  }

  /// Takes a number that is too short to overflow a double.
  bool skip_number() {
    take('-');
    if (!take('0') && !skip_digits(100)) return false;
    if (take('.') && !skip_digits(100)) return false;
    if (!take('e') && !take('E')) return true;
    if (!take('-')) take('+');
    return skip_digits(2);
  }

  /// Takes a whole number of at most nine digits. Whatever follows, such as a fraction, stays.
  bool take_count(std::int64_t& count) {
    const char* const start = at_;
    const char* const limit = at_ + std::min<std::size_t>(left(), 9);
    std::int64_t value = 0;  // Not `count` itself: a char may alias that, so each digit would go through memory.
    if (!take('0')) {
      for (; at_ != limit && *at_ >= '0' && *at_ <= '9'; ++at_) value = value * 10 + (*at_ - '0');
    }
    count = value;
    return at_ != start;
  }

 private:
  std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }

  /// A bit for each of the next block's bytes that `test` marks, and for the end of the text.
  unsigned find(auto test) const {
    if (left() >= byte_block_size) return bits_of(test(block_at(at_)));
    return (bits_of(test(block_at(end_ - byte_block_size))) | 1U << byte_block_size) >> (byte_block_size - left());
  }

  /// Moves to the first byte that `ends_run` marks. `on_part` hears the size of each step before it is made.
  void skip_run(auto ends_run, auto on_part) {
    unsigned ends = 0;
    for (; (ends = find(ends_run)) == 0; at_ += byte_block_size) on_part(byte_block_size);
    const auto size = static_cast<unsigned>(std::countr_zero(ends));
    on_part(size);
    at_ += size;
  }

  bool skip_digits(std::size_t most) {
    const char* const start = at_;
    skip_run([](byte_block bytes) { return (bytes < '0') | (bytes > '9'); }, [](std::size_t) {});
    return at_ != start && static_cast<std::size_t>(at_ - start) <= most;
  }

  /// `on_special` hears each escape, and each character outside ASCII.
  bool walk_string(auto on_plain, auto on_special) {
    while (true) {
      skip_run([](byte_block bytes) { return (bytes < ' ') | (bytes == '"') | (bytes == '\\'); }, on_plain);
      if (at_ == end_ || *at_ == '"') return at_ != end_;
      do {
        const auto [value, size, valid] = *at_ == '\\' ? escaped_character(rest()) : first_code_point(rest());
        if (!valid || size == 1) return false;  // One byte is a control character.
        on_special(value);
        at_ += size;
      } while (at_ != end_ && (*at_ == '\\' || static_cast<unsigned char>(*at_) >= 0x80));
    }
  }

  const char* at_;
  const char* end_;
};

}  // namespace speedmatrix::detail
