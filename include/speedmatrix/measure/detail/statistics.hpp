#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

inline std::optional<double> median_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Of a `latency_accumulator` or a `gap_histogram`.
std::optional<double> percentile_ms(const auto& samples, double fraction) {
  const std::optional<nanoseconds> value = samples.percentile(fraction);
  return value ? std::optional(to_milliseconds(*value)) : std::nullopt;
}

}  // namespace speedmatrix::detail
