#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <system_error>

namespace speedmatrix::detail {

/// A short cut for nearly every chunk of a real stream: its size, CRLF, its data and CRLF, all at the front of `bytes`.
/// Takes it and returns the data. Anything else gives nothing, and is left for llhttp to judge.
///
/// With llhttp 8.1 alone, `bytes_to_scheduler` in the benchmarks takes about 10% more CPU an event (4% to 14% in
/// medians of 21 alternating runs). That matters only to a client near its limit: a paced event's cost is the kernel's.
inline std::string_view take_plain_chunk(std::string_view& bytes) {
  const auto is_crlf = [](const char* at) { return std::memcmp(at, "\r\n", 2) == 0; };
  std::uint32_t size = 0;
  const auto [size_end, fault] = std::from_chars(bytes.data(), bytes.data() + bytes.size(), size, 16);
  const auto start = static_cast<std::size_t>(size_end - bytes.data()) + 2;
  if (fault != std::errc() || size == 0 || bytes.size() < std::uint64_t{size} + start + 2) return {};
  const std::string_view data(bytes.data() + start, size);
  if (!is_crlf(size_end) || !is_crlf(data.data() + size)) return {};
  bytes.remove_prefix(start + size + 2);
  return data;
}

}  // namespace speedmatrix::detail
