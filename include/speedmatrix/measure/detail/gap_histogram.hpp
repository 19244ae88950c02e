#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// Percentiles of any number of pauses, in constant memory. A bucket is under 0.8% wide and stands for the mean of its
/// samples, so a pause that is always the same reads exactly.
class gap_histogram {
 public:
  /// `gap` is not negative.
  void add(nanoseconds gap) {
    bucket& home = buckets_[index_of(static_cast<std::uint64_t>(gap.count()))];
    ++home.count;
    home.sum += static_cast<double>(gap.count());
  }

  void merge(const gap_histogram& other) {
    for (std::size_t i = 0; i < buckets_.size(); ++i) {
      buckets_[i].count += other.buckets_[i].count;
      buckets_[i].sum += other.buckets_[i].sum;
    }
  }

  /// At rank (count − 1) × `p`, interpolated, as `latency_accumulator` has it.
  std::optional<nanoseconds> percentile(double p) const {
    std::int64_t count = 0;
    for (const bucket& each : buckets_) count += each.count;
    if (count == 0) return std::nullopt;
    const double rank = static_cast<double>(count - 1) * p;
    const auto below = static_cast<std::int64_t>(rank);
    const double value = std::lerp(at_rank(below), at_rank(std::min(below + 1, count - 1)), rank - std::floor(rank));
    return nanoseconds(std::llround(value));
  }

 private:
  struct bucket {
    std::int64_t count{0};
    double sum{0};
  };

  /// Each doubling of time has 2^7 buckets.
  static constexpr unsigned bucket_bits = 7;

  static std::size_t index_of(std::uint64_t value) {
    const auto dropped_bits = static_cast<unsigned>(std::bit_width(value >> (bucket_bits + 1)));
    return static_cast<std::size_t>((std::uint64_t{dropped_bits} << bucket_bits) + (value >> dropped_bits));
  }

  double at_rank(std::int64_t rank) const {
    auto holder = buckets_.begin();
    for (; rank >= holder->count; ++holder) rank -= holder->count;
    return holder->sum / static_cast<double>(holder->count);
  }

  std::vector<bucket> buckets_{std::size_t{64 - bucket_bits} << bucket_bits};
};

}  // namespace speedmatrix::detail
