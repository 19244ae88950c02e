#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <random>

namespace speedmatrix::detail {

/// SplitMix64. Unlike the standard distributions, a seed gives the same numbers with every standard library.
class random_source {
 public:
  explicit constexpr random_source(std::uint64_t seed) : state_(seed) {}

  constexpr std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  /// In [0, bound).
  constexpr std::size_t below(std::size_t bound) { return static_cast<std::size_t>(next() % bound); }

  /// In [0, 1).
  constexpr double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// Exponentially distributed, with mean 1.
  double exponential() { return -std::log1p(-uniform()); }

  /// With mean 0 and deviation 1, by Box and Muller's method.
  double normal() {
    const double radius = std::sqrt(2 * exponential());
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  /// Gamma distributed, with mean 1, by Marsaglia and Tsang's method.
  double gamma(double shape) {
    if (shape == 1) return exponential();
    const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    for (;;) {
      const double x = normal();
      const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
      if (v > 0 && -exponential() < x * x / 2 + d * (1 - v + std::log(v)))
        return d * v * (shape < 1 ? std::exp(-exponential() / shape) : 1) / shape;
    }
  }

 private:
  std::uint64_t state_;
};

/// Unlike that of any other run.
inline std::uint64_t fresh_seed() {
  std::random_device device;
  return (std::uint64_t{device()} << 32U) | device();
}

}  // namespace speedmatrix::detail
