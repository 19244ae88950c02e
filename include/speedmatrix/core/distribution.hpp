#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

enum class distribution_kind : std::uint8_t { fixed, uniform, normal, lognormal };

/// How a whole number, such as a length in tokens, varies from one request to the next.
struct distribution {
  distribution_kind kind{distribution_kind::fixed};
  double mean{1};
  double spread{0};  ///< The standard deviation of the values themselves, or half the width of a uniform range.

  static distribution fixed(double value) { return {distribution_kind::fixed, value}; }
  static distribution uniform(double low, double high) {
    return {distribution_kind::uniform, (low + high) / 2, (high - low) / 2};
  }
  static distribution normal(double mean, double deviation) { return {distribution_kind::normal, mean, deviation}; }
  static distribution lognormal(double mean, double deviation) {
    return {distribution_kind::lognormal, mean, deviation};
  }

  /// At least 1, as every draw is.
  std::int64_t median() const {
    return std::llround(
        std::max(1.0, kind == distribution_kind::lognormal ? mean / std::hypot(1.0, spread / mean) : mean));
  }

  bool operator==(const distribution&) const = default;
};

}  // namespace speedmatrix
