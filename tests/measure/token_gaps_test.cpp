#include <gmock/gmock.h>

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/measure/detail/gap_histogram.hpp"
#include "speedmatrix/measure/detail/stall_clock.hpp"
#include "speedmatrix/measure/detail/token_meter.hpp"
#include "support/scheduler_bench.hpp"

namespace speedmatrix::token_gaps_test {

using namespace std::chrono_literals;
using namespace test_support;

/// One stream, whose window runs from 1 s to 3 s, with a token at each of these times.
fixed_duration_scheduler with_tokens_at(std::initializer_list<nanoseconds> times) {
  fixed_duration_scheduler scheduler({.duration = 2s, .warmup = 1s});
  scheduler.start(time_point());
  scheduler.next_command();
  std::int64_t count = 0;
  for (const nanoseconds at : times) scheduler.on_event(0, {.completion_tokens = ++count}, time_point(at));
  scheduler.on_time(time_point(3s));
  return scheduler;
}

TEST(TokenGaps, AreNotDividedByTheTokensOfARead) {
  const decode_cell cell = play(fixed_duration_scheduler({}), always({.gap = 40ms, .tokens_per_event = 4}));
  EXPECT_EQ(cell.time_between_tokens_ms, 10.0);
  EXPECT_EQ(cell.token_gap_p50_ms, 40.0);
  EXPECT_EQ(cell.token_gap_max_ms, 40.0);
}

TEST(TokenGaps, EventsOfOneReadHaveNoGapBetweenThem) {
  const decode_cell cell = with_tokens_at({0s, 500ms, 1s, 1s, 1s, 1500ms, 1500ms, 2s, 2s, 2500ms}).summary();
  EXPECT_EQ(cell.token_gap_p50_ms, 500.0);
}

TEST(TokenGaps, OnlyThoseThatEndInTheWindowCount) {
  const auto scheduler = with_tokens_at({0s, 900ms, 1200ms, 1700ms, 2200ms, 2700ms});
  EXPECT_EQ(scheduler.summary().token_gap_max_ms, 500.0);
  EXPECT_EQ(scheduler.requests().at(0).longest_gap, 900ms);
  EXPECT_EQ(with_tokens_at({0s, 1500ms, 2s, 2500ms}).summary().token_gap_max_ms, 1500.0);
}

TEST(TokenGaps, OneThatIsOpenAsTheWindowClosesIsTheLongestButNoSample) {
  const auto scheduler = with_tokens_at({0s, 990ms, 1s, 1010ms});
  EXPECT_EQ(scheduler.summary().token_gap_max_ms, 1990.0);
  EXPECT_EQ(scheduler.summary().token_gap_p999_ms, 10.0);
  EXPECT_EQ(scheduler.requests().at(0).longest_gap, 1990ms);
}

TEST(TokenGaps, TheWaitForARestartIsNoGap) {
  const decode_cell cell = play(fixed_duration_scheduler({}), always({.first_token = 2s, .tokens = 50}));
  EXPECT_EQ(cell.token_gap_max_ms, 10.0);
}

TEST(TokenGaps, RepliesOfOneTokenOrBufferedOnesHaveNone) {
  for (const paced_reply& reply :
       {paced_reply{.tokens = 1}, paced_reply{.first_token = 2s, .gap = 1us, .tokens = 99}}) {
    const decode_cell cell = play(fixed_duration_scheduler({}), always(reply));
    EXPECT_EQ(cell.status, cell_status::valid);
    EXPECT_EQ(cell.token_gap_p50_ms, std::nullopt);
    EXPECT_EQ(cell.token_gap_max_ms, std::nullopt);
  }
}

TEST(GapHistogram, IsWithinOnePercentOfTheExactPercentileAtEveryScale) {
  detail::random_source random(1);
  for (int octaves = 1; octaves < 62; octaves += 6) {
    detail::gap_histogram histogram;
    latency_accumulator exact;
    for (int i = 0; i < 3000; ++i) {
      const nanoseconds gap(std::llround(std::exp2(random.uniform() * octaves)));
      histogram.add(gap);
      exact.add(gap);
    }
    for (const double p : {0.0, 0.5, 0.99, 0.999, 1.0})
      EXPECT_NEAR(to_seconds(*histogram.percentile(p)) / to_seconds(*exact.percentile(p)), 1, 0.01) << octaves;
  }
  detail::gap_histogram extreme;
  extreme.add(nanoseconds::max() / 2);
  extreme.add(nanoseconds::max());
  EXPECT_GT(extreme.percentile(0), nanoseconds::max() / 3);
}

TEST(TokenMeter, TwoMetersAddUpToOneThatReadsAllTheStreams) {
  for (const detail::time_window window : {detail::time_window{time_point(1s), time_point(4s)}, {time_point(1s)}}) {
    detail::token_meter both;
    std::array<detail::token_meter, 2> apart;
    for (detail::token_meter* meter : {&both, &apart[0], &apart[1]}) {
      meter->set_window(window);
      meter->begin_reply(1);
    }
    detail::random_source random(2);
    for (time_point at; at < time_point(5s); at += 1ms * random.below(9)) {
      const std::size_t stream = at < time_point(2s) ? random.below(2) : 0;  // The second meter's slices widen less.
      for (detail::token_meter* meter : {&both, &apart.at(stream)}) meter->add(stream, {.content = "x"}, at);
    }
    detail::window_tallies merged = apart[1].tallies();
    merged.merge(apart[0].tallies());
    EXPECT_EQ(merged.slices.rates(3s), both.tallies().slices.rates(3s));
    EXPECT_EQ(merged.gaps.percentile(0.9), both.tallies().gaps.percentile(0.9));
    EXPECT_EQ(merged.longest_gap, both.tallies().longest_gap);
  }
}

TEST(StallClock, CanBeReadForAnyPastMoment) {
  detail::stall_clock clock;
  clock.start(time_point());
  clock.on_request_started(time_point(2s));
  clock.on_wait_ended(time_point(5s));
  clock.on_request_started(time_point(6s));
  for (const auto& [moment, reading] : {std::pair{1s, 1s}, {3s, 2s}, {5s, 2s}, {6s, 3s}, {9s, 3s}})
    EXPECT_EQ(clock.at(time_point(moment)), reading);
  EXPECT_EQ(clock.when(4s), time_point::max());
  clock.on_wait_ended(time_point(10s));
  EXPECT_EQ(clock.when(4s), time_point(11s));
}

}  // namespace speedmatrix::token_gaps_test
