#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "speedmatrix/json/detail/escapes.hpp"

namespace speedmatrix::detail {

/// A short cut for nearly every chunk of a real stream: its size, CRLF, its data and CRLF, all at the front of `bytes`.
/// Takes it and returns the data. Anything else gives nothing, and is left for llhttp to judge.
///
/// With llhttp 8.1 alone, the way from bytes to counted tokens takes about 30% more CPU an event. That matters only to
/// a client near its limit: a paced event's cost is the kernel's.
[[gnu::always_inline]] inline std::string_view take_plain_chunk(std::string_view& bytes) {
  const auto is_crlf = [](const char* at) { return std::memcmp(at, "\r\n", 2) == 0; };
  const std::size_t most_digits = std::min<std::size_t>(bytes.size(), 7);
  std::size_t digits = 0;
  std::size_t size = 0;
  for (; digits < most_digits && hex_digit(bytes[digits]) >= 0; ++digits)
    size = size * 16 + static_cast<std::size_t>(hex_digit(bytes[digits]));
  const std::size_t start = digits + 2;
  if (size == 0 || bytes.size() < start + size + 2) return {};
  const std::string_view data(bytes.data() + start, size);
  if (!is_crlf(bytes.data() + digits) || !is_crlf(data.data() + size)) return {};
  bytes.remove_prefix(start + size + 2);
  return data;
}

}  // namespace speedmatrix::detail
