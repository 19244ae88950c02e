// measure/ as released in 0.1.0. Never edited: see api_0_1_0_test.cpp.

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/measure/fixed_duration_scheduler.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"
#include "speedmatrix/measure/repetition_detector.hpp"
#include "speedmatrix/measure/scheduler_options.hpp"

namespace speedmatrix::released_measure_test {

using namespace std::chrono_literals;
using commands = std::vector<scheduler_command>;

commands take_commands(fixed_duration_scheduler& scheduler) {
  commands taken;
  while (const std::optional<scheduler_command> command = scheduler.next_command()) taken.push_back(*command);
  return taken;
}

TEST(ReleasedMeasure, SchedulerOptions) {
  const service_target target{.ttft = 7s};
  for (const scheduler_options& options :
       {scheduler_options{2, 3s, 4s, 5s, 6s, 0.5, target, 8, 9}, scheduler_options{.concurrency = 2,
                                                                                   .duration = 3s,
                                                                                   .warmup = 4s,
                                                                                   .stall_timeout = 5s,
                                                                                   .first_token_timeout = 6s,
                                                                                   .precision = 0.5,
                                                                                   .slo = target,
                                                                                   .expected_tokens = 8,
                                                                                   .tokens_per_event = 9}}) {
    EXPECT_TRUE(options.concurrency == 2 && options.duration == 3s && options.warmup == 4s);
    EXPECT_TRUE(options.stall_timeout == 5s && options.first_token_timeout == 6s && options.precision == 0.5);
    EXPECT_TRUE(options.slo == target && options.expected_tokens == 8 && options.tokens_per_event == 9);
  }
  const scheduler_options usual;
  EXPECT_TRUE(usual.concurrency == 1 && usual.duration == 30s && usual.warmup == 3s);
  EXPECT_TRUE(usual.stall_timeout == 60s && usual.first_token_timeout == 120s);
  EXPECT_THROW(fixed_duration_scheduler(scheduler_options{.concurrency = 0}), std::invalid_argument);
}

TEST(ReleasedMeasure, ASchedulerCountsItsWindow) {
  fixed_duration_scheduler scheduler({.concurrency = 1, .duration = 2s, .warmup = 1s});
  const fixed_duration_scheduler& seen = scheduler;
  scheduler.start(time_point{});
  EXPECT_EQ(take_commands(scheduler), (commands{{scheduler_command::kind::start, 0, 0}}));
  EXPECT_EQ(seen.phase(), scheduler_phase::starting);
  EXPECT_FALSE(seen.window_start() || seen.window_end());
  EXPECT_THROW(seen.summary(), std::logic_error);

  // A token every 100 ms. The first reply has 20, and the second outlasts the window.
  const auto stream = [&](std::size_t request, time_point sent, int first, int last) {
    for (int token = first; token <= last; ++token) {
      scheduler.on_event(request, {.content = "x", .completion_tokens = token}, sent + token * 100ms);
    }
  };
  scheduler.on_sent(0, time_point{});
  stream(0, time_point{}, 1, 1);
  EXPECT_EQ(seen.phase(), scheduler_phase::warming_up);
  EXPECT_EQ(seen.window_start(), time_point(1100ms));
  EXPECT_EQ(seen.window_end(), time_point(3100ms));
  stream(0, time_point{}, 2, 20);
  EXPECT_EQ(seen.phase(), scheduler_phase::measuring);
  scheduler.on_finished(0, time_point(2s));
  EXPECT_EQ(take_commands(scheduler),
            (commands{{.action = scheduler_command::kind::start, .request = 1, .stream = 0}}));
  scheduler.on_sent(1, time_point(2s));
  stream(1, time_point(2s), 1, 10);
  EXPECT_EQ(seen.requests_in_flight(), 1);
  EXPECT_EQ(seen.tokens(), 30);
  EXPECT_LE(seen.next_deadline(), time_point(3100ms));

  scheduler.on_time(time_point(3100ms));
  ASSERT_TRUE(seen.done());
  EXPECT_EQ(seen.phase(), scheduler_phase::done);
  EXPECT_EQ(seen.next_deadline(), time_point::max());
  EXPECT_EQ(take_commands(scheduler), (commands{{scheduler_command::kind::cancel, 1, 0}}));
  const decode_cell cell = seen.summary();
  EXPECT_EQ(cell.status, cell_status::valid);
  EXPECT_EQ(cell.concurrency, 1);
  EXPECT_EQ(cell.output_tokens, 20);
  EXPECT_EQ(cell.completed_requests, 1);
  EXPECT_DOUBLE_EQ(cell.total_tokens_per_second.value(), 10);
  EXPECT_DOUBLE_EQ(cell.ttft_ms.value(), 100);
  static_assert(scheduler_phase::measuring < scheduler_phase::finishing &&
                scheduler_phase::finishing < scheduler_phase::done);
}

TEST(ReleasedMeasure, ASchedulerIsMovedAndStopped) {
  fixed_duration_scheduler first(scheduler_options{.concurrency = 2});
  first.start(time_point{});
  fixed_duration_scheduler second(scheduler_options{});
  second = std::move(first);
  fixed_duration_scheduler scheduler = std::move(second);
  EXPECT_EQ(take_commands(scheduler).size(), 2);
  EXPECT_THROW(scheduler.on_finished(2, time_point(1s)), std::out_of_range);
  scheduler.stop(cell_status::looped, "It repeats.");
  scheduler.stop(cell_status::failed, "Too late.");
  EXPECT_EQ(take_commands(scheduler),
            (commands{{scheduler_command::kind::cancel, 0, 0}, {scheduler_command::kind::cancel, 1, 1}}));
  EXPECT_EQ(scheduler.summary().status, cell_status::looped);
  EXPECT_EQ(scheduler.summary().reason, "It repeats.");
  EXPECT_FALSE(scheduler.summary().total_tokens_per_second);
}

TEST(ReleasedMeasure, LatencyAccumulator) {
  latency_accumulator half;
  EXPECT_FALSE(half.median() || half.median_interval());
  for (const nanoseconds sample : {10ms, 20ms, 30ms}) half.add(sample);
  latency_accumulator all;
  for (const nanoseconds sample : {40ms, 50ms, 60ms}) all.add(sample);
  all.merge(half);
  const latency_accumulator& seen = all;
  EXPECT_EQ(seen.count(), 6);
  EXPECT_EQ(seen.median(), 35ms);
  EXPECT_EQ(seen.percentile(0.9), 55ms);
  EXPECT_EQ(seen.median_interval(), (latency_interval{.low = 10ms, .high = 60ms}));
  EXPECT_EQ(seen.median_interval(0.5), (latency_interval{20ms, 50ms}));
  EXPECT_THROW(seen.percentile(90), std::invalid_argument);
}

TEST(ReleasedMeasure, KvGeometry) {
  constexpr kv_geometry named{.attention_layers = 1,
                              .kv_heads = 2,
                              .head_dim = 3,
                              .element_bytes = 4,
                              .sliding_layers = 5,
                              .sliding_window = 6,
                              .latent_dim = 7};
  EXPECT_EQ(named, (kv_geometry{1, 2, 3, 4, 5, 6, 7}));
  constexpr kv_geometry shape{4, 8, 32};
  static_assert(shape.layer_bytes() == 1024 && shape.layer_bytes(2) == 512);
  static_assert(shape.bytes_per_token() == 4096 && shape.bytes_per_token(2) == 2048);
}

TEST(ReleasedMeasure, KvCapacity) {
  constexpr kv_geometry shape{4, 8, 32};
  for (const kv_deployment& setup :
       {kv_deployment{shape, shape, 0x1p32, 0.5, 0x1p31, 2}, kv_deployment{.model = shape,
                                                                           .draft = shape,
                                                                           .gpu_memory_bytes = 0x1p32,
                                                                           .memory_fraction = 0.5,
                                                                           .weight_bytes = 0x1p31,
                                                                           .tensor_parallel = 2}}) {
    EXPECT_EQ(setup.pool_bytes(), 0x1p30);
    EXPECT_EQ(setup.bytes_per_token(), 4096);
    const result<kv_capacity> estimated = kv_capacity::estimate(setup);
    EXPECT_EQ(estimated.value().budget_tokens(), 262'144);
  }
  EXPECT_EQ(kv_capacity::estimate({}).error().kind, error_kind::bad_input);

  const kv_capacity capacity(1000);
  EXPECT_EQ(capacity.streams_at(200, 50), 4);
  EXPECT_TRUE(capacity.fits(200, 50, 4));
  EXPECT_FALSE(capacity.fits(200, 50, 5));
  EXPECT_THROW(kv_capacity(-1), std::invalid_argument);
}

TEST(ReleasedMeasure, RepetitionDetector) {
  for (const repetition_options& options :
       {repetition_options{3, 9, 100}, repetition_options{.min_cycles = 3, .min_length = 9, .max_period = 100}}) {
    repetition_detector detector(options);
    EXPECT_FALSE(detector.feed("abcabc"));
    EXPECT_TRUE(detector.feed("abc"));
    EXPECT_EQ(detector.found(), (repetition{3, 9, "abcabcabc"}));
    EXPECT_EQ(detector.found(), (repetition{.period = 3, .length = 9, .excerpt = "abcabcabc"}));
    detector.reset();
    EXPECT_FALSE(detector.found());
  }
  repetition_detector usual;
  EXPECT_FALSE(usual.feed(std::string(4095, 'a')));
  EXPECT_TRUE(usual.feed("a"));
  EXPECT_GT(std::as_const(usual).memory_bytes(), 0);
  EXPECT_THROW(repetition_detector(repetition_options{.min_cycles = 1}), std::invalid_argument);
}

}  // namespace speedmatrix::released_measure_test
