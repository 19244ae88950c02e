#include "speedmatrix/measure/latency_accumulator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <future>
#include <initializer_list>
#include <stdexcept>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"

namespace speedmatrix::latency_accumulator_test {

latency_accumulator of(std::initializer_list<std::int64_t> samples) {
  latency_accumulator accumulator;
  for (const std::int64_t sample : samples) accumulator.add(nanoseconds(sample));
  return accumulator;
}

/// Each sample is its own place in the order, from 1.
latency_accumulator places(int count) {
  latency_accumulator accumulator;
  for (int place = count; place > 0; --place) accumulator.add(nanoseconds(place));
  return accumulator;
}

latency_interval between(int low, int high) { return {nanoseconds(low), nanoseconds(high)}; }

TEST(latency_accumulator, has_no_figure_without_samples) {
  latency_accumulator empty;
  empty.merge(empty);
  EXPECT_EQ(empty.count(), 0U);
  EXPECT_FALSE(empty.median());
  EXPECT_FALSE(empty.percentile(0.99));
  EXPECT_FALSE(empty.median_interval());
}

TEST(latency_accumulator, interpolates_at_rank_n_minus_one_times_p) {
  EXPECT_EQ(of({7}).percentile(0.9), nanoseconds(7));
  EXPECT_EQ(of({30, 10, 20}).median(), nanoseconds(20));
  const latency_accumulator four = of({4000, 1000, 3000, 2000});
  EXPECT_EQ(four.percentile(0), nanoseconds(1000));
  EXPECT_EQ(four.median(), nanoseconds(2500));
  EXPECT_EQ(four.percentile(0.9), nanoseconds(3700));
  EXPECT_EQ(four.percentile(1), nanoseconds(4000));
}

TEST(latency_accumulator, extreme_samples_do_not_overflow) {
  constexpr std::int64_t most = nanoseconds::max().count();
  EXPECT_EQ(of({most, most - 2}).median(), nanoseconds(most - 1));
  EXPECT_NEAR(static_cast<double>(of({most, -most}).median().value().count()), 0, 1);
}

TEST(latency_accumulator, merges_with_itself) {
  latency_accumulator accumulator = of({10, 20, 90});
  accumulator.merge(accumulator);
  EXPECT_EQ(accumulator.count(), 6U);
  EXPECT_EQ(accumulator.percentile(0.2), nanoseconds(10));
  EXPECT_EQ(accumulator.percentile(0.8), nanoseconds(90));
}

TEST(latency_accumulator, agrees_with_sorting_however_it_was_merged) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    detail::random_source random(seed);
    std::vector<double> sorted(1 + random.below(80));
    latency_accumulator all;
    latency_accumulator part;
    for (double& sample : sorted) {
      sample = static_cast<double>(random.below(seed % 2 == 0 ? 5 : 1'000'000'000));
      (random.below(2) == 0 ? all : part).add(nanoseconds(static_cast<std::int64_t>(sample)));
    }
    all.merge(part);
    std::sort(sorted.begin(), sorted.end());
    for (const double p : {0.0, 0.5, 0.9, 0.99, 1.0, random.uniform()}) {
      const double rank = static_cast<double>(sorted.size() - 1) * p;
      const double low = sorted[static_cast<std::size_t>(std::floor(rank))];
      const double high = sorted[static_cast<std::size_t>(std::ceil(rank))];
      ASSERT_NEAR(static_cast<double>(all.percentile(p).value().count()),
                  low + (high - low) * (rank - std::floor(rank)), 0.501)
          << "seed " << seed << ", p " << p;
    }
  }
}

TEST(latency_accumulator, the_interval_is_that_of_the_sign_test) {
  EXPECT_FALSE(places(5).median_interval());
  EXPECT_EQ(places(6).median_interval(), between(1, 6));
  EXPECT_EQ(places(10).median_interval(), between(2, 9));
  EXPECT_EQ(places(20).median_interval(), between(6, 15));
  EXPECT_EQ(places(100).median_interval(), between(40, 61));
  EXPECT_EQ(places(100).median_interval(0.99), between(37, 64));
  EXPECT_EQ(places(10000).median_interval(), between(4902, 5099));
}

TEST(latency_accumulator, the_interval_covers_the_median_of_a_skewed_distribution) {
  const nanoseconds true_median = from_seconds(std::log(2.0));
  detail::random_source random(1);
  int covered = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    latency_accumulator accumulator;
    for (int i = 0; i < 20; ++i) accumulator.add(from_seconds(random.exponential()));
    const auto [low, high] = accumulator.median_interval().value();
    covered += low <= true_median && true_median <= high;
  }
  EXPECT_NEAR(covered / 2000.0, 0.9586, 0.015);
}

TEST(latency_accumulator, answers_several_threads_at_once) {
  const latency_accumulator shared = places(20001);
  auto other = std::async(std::launch::async, [&] { return shared.percentile(0.9); });
  EXPECT_EQ(shared.median(), nanoseconds(10001));
  EXPECT_EQ(other.get(), nanoseconds(18001));
}

TEST(latency_accumulator, a_fraction_out_of_range_throws) {
  for (const double bad : {-0.1, 90.0, std::nan("")}) {
    EXPECT_THROW(of({1}).percentile(bad), std::invalid_argument);
    EXPECT_THROW(of({1}).median_interval(bad), std::invalid_argument);
  }
}

TEST(latency_accumulator, gives_the_mean_of_any_samples) {
  EXPECT_EQ(of({}).mean(), std::nullopt);
  EXPECT_EQ(of({1, 2, 2}).mean(), nanoseconds(2));
  EXPECT_EQ(of({1, 1, 2}).mean(), nanoseconds(1));
  EXPECT_EQ(of({-7, -8, -8}).mean(), nanoseconds(-8));
  EXPECT_EQ(of({INT64_MAX, INT64_MAX, INT64_MAX}).mean(), nanoseconds::max());
}

}  // namespace speedmatrix::latency_accumulator_test
