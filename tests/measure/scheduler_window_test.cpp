#include <gmock/gmock.h>

#include <stdexcept>

#include "speedmatrix/measure/fixed_duration_scheduler.hpp"
#include "support/scheduler_bench.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::scheduler_window_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

decode_cell run(const scheduler_options& options, reply_script script) {
  return play(fixed_duration_scheduler(options), std::move(script));
}

TEST(SchedulerWindow, CountsAnExactHalfOpenWindow) {
  // Tokens fall on both edges: the first counts and the last doesn't.
  const decode_cell cell = run({.concurrency = 4}, always({}));
  EXPECT_EQ(cell.status, cell_status::valid);
  EXPECT_EQ(cell.output_tokens, 12'000);
  EXPECT_EQ(cell.measured_seconds, 30.0);
  EXPECT_EQ(cell.total_tokens_per_second, 400.0);
  EXPECT_DOUBLE_EQ(*cell.per_request_tokens_per_second, 100);
  EXPECT_EQ(cell.time_between_tokens_ms, 10.0);
  EXPECT_EQ(cell.ttft_ms, 100.0);
  EXPECT_EQ(cell.average_active_requests, 4.0);
  EXPECT_EQ(cell.completed_requests, 0);
  EXPECT_EQ(cell.restart_ttft_ms, std::nullopt);
  EXPECT_EQ(cell.request_latency_ms, std::nullopt);
  EXPECT_THAT(cell.warnings, IsEmpty());
  EXPECT_EQ(cell.slice_tokens_per_second.size(), 30U);
  EXPECT_THAT(cell.slice_tokens_per_second, Each(400.0));
  EXPECT_EQ(cell.total_tokens_per_second_interval, (rate_interval{400, 400}));
}

TEST(SchedulerWindow, WarmsUpFromTheSlowestStreamAndCancelsAtTheEnd) {
  fixed_duration_scheduler scheduler({.concurrency = 2});
  scheduler_bench bench(scheduler,
                        [](std::size_t id, time_point) { return paced_reply{.first_token = id == 0 ? 1s : 44s}; });
  const decode_cell cell = bench.run();
  EXPECT_EQ(scheduler.window_start(), time_point(47s));
  EXPECT_EQ(bench.now, time_point(77s));
  EXPECT_EQ(cell.ttft_ms, 22'500.0);
  EXPECT_THAT(bench.cancelled, ElementsAre(0, 1));
}

TEST(SchedulerWindow, RestartsCountTheirWaitAgainstTheRate) {
  // Each request takes 100 ms + 90 × 10 ms = 1 s for 91 tokens.
  const decode_cell cell = run({.concurrency = 2}, always({.tokens = 91}));
  EXPECT_EQ(cell.output_tokens, 2 * 30 * 91);
  EXPECT_EQ(cell.completed_requests, 60);
  EXPECT_NEAR(*cell.average_active_requests, 1.8, 1e-9);
  EXPECT_EQ(cell.time_between_tokens_ms, 10.0);
  EXPECT_EQ(cell.request_latency_ms, 1000.0);
  EXPECT_EQ(cell.restart_ttft_ms, 100.0);
}

TEST(SchedulerWindow, AnEventIsNotAToken) {
  const decode_cell cell = run({}, always({.gap = 40ms, .tokens_per_event = 4}));
  EXPECT_EQ(cell.total_tokens_per_second, 100.0);
  EXPECT_EQ(cell.time_between_tokens_ms, 10.0);
  EXPECT_EQ(cell.time_between_events_ms, 40.0);
}

TEST(SchedulerWindow, PerRequestSpeedIsAMedianAndNotAShareOfTheTotal) {
  const decode_cell cell = run({.concurrency = 3}, [](std::size_t id, time_point) {
    return paced_reply{.gap = std::array{10ms, 20ms, 100ms}.at(id)};
  });
  EXPECT_EQ(cell.total_tokens_per_second, 160.0);
  EXPECT_DOUBLE_EQ(*cell.per_request_tokens_per_second, 50);
  EXPECT_EQ(cell.time_between_tokens_p90_ms, 84.0);
}

TEST(SchedulerWindow, AStallInsideTheWindowCountsAgainstTheRate) {
  const decode_cell cell = run({}, always({.tokens = 1800, .ends = false}));
  EXPECT_EQ(cell.total_tokens_per_second, 50.0);
  // Ten batches, five at 100 and five at 0: 2.262 × 52.70 ÷ √10.
  EXPECT_NEAR(cell.total_tokens_per_second_interval->high, 50 + 37.7, 0.01);
}

TEST(SchedulerWindow, AWindowWithoutTokensHasNoFigure) {
  const decode_cell cell = run({}, always({.tokens = 5, .ends = false}));
  EXPECT_EQ(cell.status, cell_status::failed);
  EXPECT_THAT(cell.reason, HasSubstr("No token arrived in the window of 30 s"));
  EXPECT_EQ(cell.total_tokens_per_second, std::nullopt);
}

TEST(SchedulerWindow, ALateTimerDoesNotStretchTheWindow) {
  fixed_duration_scheduler scheduler({.duration = 1s, .warmup = 1s});
  scheduler.start(time_point());
  std::int64_t count = 0;
  for (const auto at : {10ms, 1009ms, 1010ms, 2009ms, 2010ms, 9000ms}) {
    scheduler.on_event(0, {.completion_tokens = ++count}, time_point(at));
  }
  EXPECT_EQ(scheduler.summary().output_tokens, 2);
  EXPECT_EQ(scheduler.summary().measured_seconds, 1.0);
}

TEST(SchedulerWindow, AVeryFastStreamWithHiccupsIsNotBuffered) {
  for (const nanoseconds hiccup : {2ms, 70ms}) {
    fixed_duration_scheduler scheduler({.duration = 2s, .warmup = 0s});
    time_point now{};
    scheduler.start(now);
    for (std::int64_t count = 1; !scheduler.done(); ++count) {
      scheduler.on_event(0, {.completion_tokens = count}, now += count % 500 == 0 ? hiccup : 300us);
    }
    EXPECT_THAT(scheduler.summary().warnings, IsEmpty());
    EXPECT_EQ(scheduler.summary().ttft_ms, 0.3);
  }
}

TEST(SchedulerWindow, WarnsOfShortReplies) {
  EXPECT_THAT(warning_codes(run({.expected_tokens = 201}, always({.tokens = 100}))), ElementsAre("short_output"));
  EXPECT_THAT(warning_codes(run({.expected_tokens = 200}, always({.tokens = 100}))), IsEmpty());
}

TEST(SchedulerPrecision, EndsASteadyCellAfterAThirdOfItsWindow) {
  const decode_cell cell = run({.concurrency = 2, .precision = 0.01}, always({}));
  EXPECT_EQ(cell.measured_seconds, 10.0);
  EXPECT_EQ(cell.output_tokens, 2000);
  EXPECT_EQ(cell.slice_tokens_per_second.size(), 10U);
}

TEST(SchedulerPrecision, RunsAnUnsteadyCellInFull) {
  EXPECT_EQ(run({.precision = 0.01}, always({.first_token = 2s, .tokens = 500})).measured_seconds, 30.0);
}

TEST(SchedulerPrecision, WaitsForARestartThatWouldMoveTheRate) {
  // The reply ends 17 s into the window. A restart of 2 s is 6.7% of it, and one of 0.1 s is 0.3%.
  const scheduler_options options{.precision = 0.01, .expected_tokens = 2000};
  EXPECT_EQ(run(options, always({.first_token = 2s, .tokens = 2000})).measured_seconds, 30.0);
  EXPECT_EQ(run(options, always({.first_token = 100ms, .tokens = 2000})).measured_seconds, 10.0);
}

TEST(SchedulerGoodput, CountsTheRequestsThatMeetEveryLimit) {
  const auto replies = [](std::size_t id, time_point) {
    return paced_reply{.first_token = id == 1 ? 3s : 2s, .gap = id == 2 ? 100ms : id == 3 ? 50ms : 10ms};
  };
  const decode_cell cell = run({.concurrency = 4, .slo = service_target{.ttft = 2s, .tokens_per_second = 20}}, replies);
  EXPECT_EQ(cell.total_tokens_per_second, 230.0);
  EXPECT_EQ(cell.goodput_tokens_per_second, 120.0);
  EXPECT_EQ(cell.slo_share, 0.5);
}

TEST(SchedulerGoodput, EqualsTheTotalWhenNoRequestMissed) {
  // The window closes just after a request's first token, too soon to judge its speed.
  const decode_cell cell =
      run({.duration = 30'005ms, .slo = service_target{.tokens_per_second = 20}}, always({.tokens = 91}));
  EXPECT_EQ(cell.output_tokens, 30 * 91 + 1);
  EXPECT_EQ(cell.goodput_tokens_per_second, cell.total_tokens_per_second);
}

TEST(SchedulerGoodput, AStreamThatDiedInTheWindowMissesTheTargetAndIsNamed) {
  // The second stream gives 300 tokens in the window's first 3 s, which is 10 tok/s over its 30 s.
  const decode_cell cell = run(
      {.concurrency = 2, .slo = service_target{.tokens_per_second = 20}},
      [](std::size_t id, time_point) { return id == 0 ? paced_reply{} : paced_reply{.tokens = 600, .ends = false}; });
  EXPECT_EQ(cell.total_tokens_per_second, 110.0);
  EXPECT_EQ(cell.goodput_tokens_per_second, 100.0);
  EXPECT_EQ(cell.slo_share, 0.5);
  ASSERT_THAT(warning_codes(cell), ElementsAre("silent_stream"));
  EXPECT_THAT(cell.warnings[0].message, HasSubstr("1 stream fell silent for up to the last 27 s"));
}

TEST(SchedulerWindow, ASlowStreamOrOneThatWaitsForAPrefillIsNotSilent) {
  EXPECT_THAT(run({}, always({.gap = 9s})).warnings, IsEmpty());
  const decode_cell cell = run({.concurrency = 2}, [](std::size_t id, time_point) {
    return id < 2 ? paced_reply{.tokens = 600, .ends = id == 0} : paced_reply{.first_token = 100s};
  });
  EXPECT_THAT(warning_codes(cell), ElementsAre("starved_stream"));
}

TEST(SchedulerWindow, AStreamThatDiesAfterItsFirstTokenCounts) {
  const decode_cell cell =
      run({.concurrency = 4, .duration = 4s, .warmup = 0s, .slo = service_target{.tokens_per_second = 50}},
          [](std::size_t id, time_point) { return id == 0 ? paced_reply{} : paced_reply{.tokens = 1, .ends = false}; });
  EXPECT_EQ(cell.per_request_tokens_per_second, std::nullopt);
  EXPECT_EQ(cell.slo_share, 0.25);
  EXPECT_THAT(warning_codes(cell), ElementsAre("silent_stream"));
}

TEST(SchedulerWindow, ASlowOpeningWaveDoesNotHideALostRestart) {
  const decode_cell cell = run({.concurrency = 2}, [](std::size_t id, time_point) {
    return paced_reply{.first_token = id < 2 ? 12s : id == 4 ? 1000s : 1s, .tokens = 300};
  });
  EXPECT_THAT(warning_codes(cell), ElementsAre("starved_stream"));
}

TEST(SchedulerWindow, ACallerNeedNotPassOnTheText) {
  EXPECT_EQ(run({}, always({.first_token = 50ms, .tokens = 500, .tokens_per_event = 500})).total_tokens_per_second,
            10'000.0);
}

TEST(SchedulerWindow, SaysHowFarBufferingCanMoveTheRate) {
  // The truth is 50 tok/s, but two whole replies fall in the window.
  const decode_cell cell = run({.duration = 50s}, always({.first_token = 20s, .gap = 0s, .tokens = 1000}));
  EXPECT_EQ(cell.total_tokens_per_second, 40.0);
  ASSERT_THAT(warning_codes(cell), ElementsAre("buffered"));
  EXPECT_THAT(cell.warnings[0].message, HasSubstr("total tok/s may be off by up to 50%"));
}

TEST(SchedulerWindow, FewEventsWithoutACountAreNoShortReply) {
  fixed_duration_scheduler scheduler({.duration = 1s, .warmup = 0s, .expected_tokens = 100});
  scheduler.start(time_point());
  for (const auto at : {100ms, 200ms, 300ms}) scheduler.on_event(0, {.content = "many tokens"}, time_point(at));
  scheduler.on_finished(0, time_point(300ms));
  scheduler.on_time(time_point(2s));
  EXPECT_THAT(warning_codes(scheduler.summary()), ElementsAre("estimated_tokens", "uncertain_tokens"));
}

TEST(SchedulerContract, ACallersMistakeThrows) {
  EXPECT_THROW(fixed_duration_scheduler({.concurrency = 0}), std::invalid_argument);
  EXPECT_THROW(fixed_duration_scheduler({.duration = 0s}), std::invalid_argument);
  fixed_duration_scheduler scheduler({});
  scheduler.start(time_point());
  EXPECT_THROW(scheduler.on_finished(7, time_point()), std::out_of_range);
  EXPECT_THROW((void)scheduler.summary(), std::logic_error);
}

TEST(SchedulerContract, TheFirstVerdictStands) {
  fixed_duration_scheduler scheduler({.concurrency = 2});
  scheduler.start(time_point());
  EXPECT_EQ(scheduler.next_command(), (scheduler_command{scheduler_command::kind::start, 0, 0}));
  scheduler.stop(cell_status::looped, "first");
  scheduler.stop(cell_status::failed, "second");
  EXPECT_EQ(scheduler.summary().reason, "first");
  // The second request was never handed out, so it is neither started nor cancelled.
  EXPECT_EQ(scheduler.next_command(), (scheduler_command{scheduler_command::kind::cancel, 0, 0}));
  EXPECT_EQ(scheduler.next_command(), std::nullopt);
}

}  // namespace speedmatrix::scheduler_window_test
