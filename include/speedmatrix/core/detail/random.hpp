#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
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

 private:
  std::uint64_t state_;
};

/// Unlike that of any other run.
inline std::uint64_t fresh_seed() {
  std::random_device device;
  return (std::uint64_t{device()} << 32U) | device();
}

}  // namespace speedmatrix::detail
