#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace speedmatrix::detail {

inline constexpr std::size_t byte_block_size = 16;

/// Sixteen bytes that GCC and Clang compare all at once, on any processor. A comparison marks a byte with all ones.
/// They are signed, so whatever is not ASCII lies below zero.
using byte_block [[gnu::vector_size(byte_block_size)]] = signed char;

inline byte_block block_at(const char* bytes) {
  byte_block block;
  std::memcpy(&block, bytes, byte_block_size);
  return block;
}

/// A bit for each marked byte, with the first one lowest.
inline unsigned portable_bits_of(byte_block marks) {
  marks &= byte_block{1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
  std::array<std::uint64_t, 2> halves{};
  std::memcpy(halves.data(), &marks, byte_block_size);
  const auto sum_of_bytes = [](std::uint64_t half) { return static_cast<unsigned>(half * 0x0101010101010101U >> 56U); };
  return sum_of_bytes(halves[0]) | sum_of_bytes(halves[1]) << 8U;
}

inline unsigned bits_of(byte_block marks) {
#if defined(__SSE2__)
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(marks)));
#else
  return portable_bits_of(marks);
#endif
}

inline constexpr unsigned all_bytes_marked = 0xFFFF;

/// For the stretches between an event's values. A short one is two loads that overlap, which beats a call of memcmp.
inline bool same_bytes(const char* left, const char* right, std::size_t size) {
  const auto same_ends = [&](std::size_t part) {
    return std::memcmp(left, right, part) == 0 && std::memcmp(left + size - part, right + size - part, part) == 0;
  };
  if (size > 32) return std::memcmp(left, right, size) == 0;
  if (size >= 8) return size >= 16 ? same_ends(16) : same_ends(8);
  if (size >= 2) return size >= 4 ? same_ends(4) : same_ends(2);
  return size == 0 || *left == *right;
}

}  // namespace speedmatrix::detail
