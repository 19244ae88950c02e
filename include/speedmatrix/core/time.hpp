#pragma once

#include <chrono>
#include <cstdint>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

using nanoseconds = std::chrono::nanoseconds;

/// A moment on the monotonic clock, or on a virtual clock that counts from `time_point{}`.
using time_point = std::chrono::time_point<std::chrono::steady_clock, nanoseconds>;

/// Who notes the time at which a reply's bytes arrive.
enum class timestamp_source : std::uint8_t {
  read,    ///< We do, as we read them.
  kernel,  ///< The kernel does, so their wait to be read is left out.
};

constexpr double to_seconds(nanoseconds span) { return std::chrono::duration<double>(span).count(); }

constexpr double to_milliseconds(nanoseconds span) { return std::chrono::duration<double, std::milli>(span).count(); }

/// Rounds to the nearest nanosecond. `seconds` must be finite and under 290 years.
constexpr nanoseconds from_seconds(double seconds) {
  return std::chrono::round<nanoseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace speedmatrix
