#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

inline std::optional<double> median_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

struct weighted_value {
  double value;
  double weight;
};

/// The two values whose mean is the weighted median. They differ only where the weights split evenly between them.
inline std::pair<double, double> weighted_middles(std::vector<weighted_value> samples) {
  std::ranges::sort(samples, {}, &weighted_value::value);
  double total = 0;
  for (const weighted_value& sample : samples) total += sample.weight;
  const auto at_share = [&](double share) {
    auto sample = samples.begin();
    for (double below = sample->weight; below < share * total; below += sample->weight) ++sample;
    return sample->value;
  };
  return {at_share(0.5 - 1e-9), at_share(0.5 + 1e-9)};
}

/// Of a `latency_accumulator` or a `gap_histogram`.
std::optional<double> percentile_ms(const auto& samples, double fraction) {
  const std::optional<nanoseconds> value = samples.percentile(fraction);
  return value ? std::optional(to_milliseconds(*value)) : std::nullopt;
}

}  // namespace speedmatrix::detail
