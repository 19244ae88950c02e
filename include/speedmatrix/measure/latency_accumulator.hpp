#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <optional>
#include <stdexcept>
#include <vector>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix {

/// Both ends are included.
struct latency_interval {
  nanoseconds low{};
  nanoseconds high{};

  bool operator==(const latency_interval&) const = default;
};

/// Exact order statistics of latencies. With no samples there is no figure.
///
/// It keeps every sample, at 8 bytes each, and a query takes time in proportion to their number. Const members may be
/// called from several threads at once; to add from several, give each its own accumulator and merge them.
class latency_accumulator {
 public:
  void add(nanoseconds sample) { samples_.push_back(sample); }

  /// Adds the samples of `other`, which may be this accumulator.
  void merge(const latency_accumulator& other) {
    const std::size_t added = other.count();
    samples_.resize(count() + added);
    std::copy_n(other.samples_.data(), added, samples_.data() + (count() - added));
  }

  std::size_t count() const { return samples_.size(); }

  /// To the nearest nanosecond.
  std::optional<nanoseconds> mean() const {
    if (samples_.empty()) return std::nullopt;
    // Each sample is divided first, because their sum may not fit their own type.
    const auto n = static_cast<std::int64_t>(count());
    nanoseconds whole{};
    nanoseconds left_over{};
    for (const nanoseconds sample : samples_) {
      left_over += sample % n;
      whole += sample / n + left_over / n;
      left_over %= n;
    }
    return whole + 2 * left_over / n;
  }

  std::optional<nanoseconds> median() const { return percentile(0.5); }

  /// The value at rank (count − 1) × `p`, interpolated between samples to the nearest nanosecond.
  /// Throws std::invalid_argument unless `p` is from 0 to 1.
  std::optional<nanoseconds> percentile(double p) const {
    if (std::isnan(p) || p < 0 || p > 1) throw std::invalid_argument("a percentile is a fraction from 0 to 1");
    if (samples_.empty()) return std::nullopt;
    const double rank = static_cast<double>(count() - 1) * p;
    const auto below = static_cast<std::size_t>(rank);
    return interpolate(between_ranks(below, std::min(below + 1, count() - 1)), rank - std::floor(rank));
  }

  /// Two samples that enclose the true median with at least this probability, whatever the distribution, if the
  /// samples are independent. Nothing if there are too few: 95% takes six.
  /// Throws std::invalid_argument unless `confidence` is between 0 and 1.
  std::optional<latency_interval> median_interval(double confidence = 0.95) const {
    if (std::isnan(confidence) || confidence <= 0 || confidence >= 1)
      throw std::invalid_argument("a confidence is a fraction between 0 and 1");
    const std::size_t place = deepest_place((1 - confidence) / 2);
    if (place == 0) return std::nullopt;
    return between_ranks(place - 1, count() - place);
  }

 private:
  /// The samples at two ranks, counted from 0. It selects in a copy, which keeps const members safe to share.
  latency_interval between_ranks(std::size_t low_rank, std::size_t high_rank) const {
    std::vector<nanoseconds> copy = samples_;
    const auto low = copy.begin() + static_cast<std::ptrdiff_t>(low_rank);
    const auto high = copy.begin() + static_cast<std::ptrdiff_t>(high_rank);
    std::nth_element(copy.begin(), high, copy.end());
    std::nth_element(copy.begin(), low, high);
    return {*low, *high};
  }

  static nanoseconds interpolate(latency_interval ends, double fraction) {
    // Unsigned, because the distance between two samples may not fit their own type.
    const auto low = static_cast<std::uint64_t>(ends.low.count());
    const std::uint64_t distance = static_cast<std::uint64_t>(ends.high.count()) - low;
    const auto step = static_cast<std::uint64_t>(std::round(static_cast<double>(distance) * fraction));
    return nanoseconds(static_cast<std::int64_t>(low + std::min(step, distance)));
  }

  /// The largest k for which the k-th sample lies above the true median with a chance of at most `risk`. The number of
  /// samples below the median is binomial with p = 1/2; its terms are kept as logarithms, since 2^−n underflows.
  std::size_t deepest_place(double risk) const {
    const auto n = static_cast<double>(count());
    double log_term = -n * std::numbers::ln2;
    double tail = std::exp(log_term);
    std::size_t place = 0;
    while (tail <= risk && place < count() / 2) {
      const auto k = static_cast<double>(++place);
      log_term += std::log((n - k + 1) / k);
      tail += std::exp(log_term);
    }
    return place;
  }

  std::vector<nanoseconds> samples_;
};

}  // namespace speedmatrix
