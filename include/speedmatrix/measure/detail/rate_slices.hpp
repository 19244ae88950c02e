#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// A window's tokens in equal slices of time: 30 where its length is known, and else 30 to 60 that widen as it grows.
class rate_slices {
 public:
  rate_slices() = default;
  explicit rate_slices(nanoseconds window) : width_((window + nanoseconds(known_count - 1)) / known_count) {}

  /// `elapsed` counts from the window's start.
  void add(nanoseconds elapsed, std::int64_t tokens) {
    if (elapsed >= current_end_ || elapsed < current_end_ - width_) move_to(elapsed);
    tokens_[current_] += tokens;
  }

  /// Adds slices of the same window, which may have widened more or less often.
  void merge(rate_slices other) {
    while (width_ < other.width_) widen();
    while (other.width_ < width_) other.widen();
    for (std::size_t i = 0; i < tokens_.size(); ++i) tokens_[i] += other.tokens_[i];
  }

  nanoseconds width() const { return width_; }

  /// Tokens a second in each slice that is whole after `elapsed`.
  std::vector<double> rates(nanoseconds elapsed) const {
    const auto whole = static_cast<std::size_t>((elapsed + nanoseconds(known_count - 1)) / width_);
    std::vector<double> rates(std::min(whole, tokens_.size()));
    for (std::size_t i = 0; i < rates.size(); ++i) rates[i] = static_cast<double>(tokens_[i]) / to_seconds(width_);
    return rates;
  }

 private:
  static constexpr std::int64_t known_count = 30;

  void widen() {
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      tokens_[i] = 2 * i < tokens_.size() ? tokens_[2 * i] + tokens_[2 * i + 1] : 0;
    }
    width_ *= 2;
    current_end_ = {};
  }

  void move_to(nanoseconds elapsed) {
    while (static_cast<std::size_t>(elapsed / width_) >= tokens_.size()) widen();
    current_ = static_cast<std::size_t>(elapsed / width_);
    current_end_ = (elapsed / width_ + 1) * width_;
  }

  nanoseconds width_{std::chrono::milliseconds(1)};
  nanoseconds current_end_{};
  std::size_t current_{0};
  std::array<std::int64_t, 2 * known_count> tokens_{};
};

inline double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Half the width of the 95% interval for the mean rate, or nothing under ten slices. Neighbouring slices are
/// correlated, so they are pooled into 10 to 19 batches first.
inline std::optional<double> rate_margin(std::span<const double> rates) {
  constexpr std::size_t fewest_batches = 10;
  constexpr std::array student_t{2.262, 2.228, 2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101};
  if (rates.size() < fewest_batches) return std::nullopt;

  const std::size_t batch_size = rates.size() / fewest_batches;
  std::vector<double> batches(rates.size() / batch_size);
  for (std::size_t i = 0; i < batches.size(); ++i) batches[i] = mean_of(rates.subspan(i * batch_size, batch_size));

  const double mean = mean_of(batches);
  double squares = 0;
  for (const double batch : batches) squares += (batch - mean) * (batch - mean);
  const auto count = static_cast<double>(batches.size());
  return student_t[batches.size() - fewest_batches] * std::sqrt(squares / (count - 1) / count);
}

}  // namespace speedmatrix::detail
