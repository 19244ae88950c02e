#include <gmock/gmock.h>

#include <algorithm>
#include <memory>

#include "speedmatrix/measure/detail/burst_workload.hpp"
#include "speedmatrix/measure/detail/open_loop_workload.hpp"
#include "support/scheduler_bench.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::workloads_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

workload_scheduler open_loop(double rate, arrival_process arrival, nanoseconds duration, int in_flight = 1024,
                             std::uint64_t seed = 1, const detail::load_options& options = {}) {
  const plan settings{.open_loop = open_loop_plan{{}, arrival, in_flight}, .duration = duration, .seed = seed};
  return workload_scheduler(std::make_unique<detail::open_loop_workload>(settings, rate), options);
}

workload_scheduler burst(int streams, int warmups, int requests, const detail::load_options& options = {}) {
  return workload_scheduler(std::make_unique<detail::burst_workload>(streams, warmups, requests), options);
}

/// Serves one request at a time, in order, and answers with one token as its service ends.
reply_script single_server(nanoseconds service) {
  return [service, free_at = time_point()](std::size_t, time_point now) mutable {
    free_at = std::max(free_at, now) + service;
    return paced_reply{.first_token = free_at - now, .tokens = 1};
  };
}

TEST(Burst, MeasuresExactlyItsRequestsFromFirstSendToLastToken) {
  // Five requests of 1 s, two at a time, take three waves. The slow warm-up ones leave no trace.
  workload_scheduler scheduler = burst(2, 3, 5);
  scheduler_bench bench(scheduler, [](std::size_t id, time_point) {
    return paced_reply{.first_token = id < 3 ? 4100ms : 100ms, .tokens = 91};
  });
  const decode_cell cell = bench.run();
  EXPECT_EQ(bench.starts.size(), 8U);
  EXPECT_EQ(scheduler.log().window.start, time_point(10s));
  EXPECT_EQ(cell.measured_seconds, 3.0);
  EXPECT_EQ(cell.output_tokens, 455);
  EXPECT_EQ(cell.completed_requests, 5);
  EXPECT_EQ(cell.ttft_p99_ms, 100.0);
  EXPECT_EQ(cell.request_latency_ms, 1000.0);
  EXPECT_NEAR(*cell.average_active_requests, 5 * 0.9 / 3, 1e-9);
  EXPECT_NE(cell.total_tokens_per_second_interval, std::nullopt);
  EXPECT_THAT(cell.warnings, IsEmpty());
  EXPECT_THAT(bench.cancelled, IsEmpty());
}

TEST(Burst, FewerRequestsThanStreamsProveNothingOfThatConcurrency) {
  const auto cell_of = [](int streams) {
    return play(burst(streams, 1, 2, {.slo = service_target{.ttft = 1s}}), always({.tokens = 91}));
  };
  EXPECT_EQ(cell_of(2).slo_share, 1.0);
  const decode_cell wide = cell_of(64);
  EXPECT_EQ(wide.total_tokens_per_second, 182.0);
  EXPECT_EQ(wide.slo_share, std::nullopt);
  ASSERT_THAT(warning_codes(wide), ElementsAre("few_requests"));
  EXPECT_THAT(wide.warnings[0].message, HasSubstr("2 requests can't fill 64 streams"));
}

TEST(Burst, OneDeliveryAtItsEndGivesNoInterval) {
  const decode_cell cell = play(burst(1, 0, 1), always({.tokens = 1}));
  EXPECT_EQ(cell.total_tokens_per_second, 10.0);
  EXPECT_EQ(cell.total_tokens_per_second_interval, std::nullopt);
}

TEST(OpenLoop, AServerThatKeepsUpCarriesRateTimesLength) {
  const decode_cell cell = play(open_loop(4, arrival_process::constant, 30s), always({.tokens = 91}));
  EXPECT_EQ(cell.total_tokens_per_second, 4.0 * 91);
  EXPECT_EQ(cell.completed_requests, 120);
  EXPECT_EQ(cell.requests_per_second, 4.0);
  EXPECT_EQ(cell.arrivals_per_second, 4.0);
  EXPECT_NEAR(*cell.average_active_requests, 4 * 0.9, 1e-9);  // Little's law.
  EXPECT_EQ(cell.ttft_p99_ms, 100.0);
  EXPECT_EQ(cell.waiting_requests, 0);
  EXPECT_THAT(cell.warnings, IsEmpty());
}

TEST(OpenLoop, LatencyCountsFromTheScheduledArrivalWhereverTheQueueIs) {
  // Request i is due at 0.1 i and answered at 0.5 (i + 1). The window has 30 to 129, and the wait ends at 23 s:
  // those up to 44 are answered, after 0.5 + 0.4 i, and the others have then waited 23 − 0.1 i.
  latency_accumulator expected;
  for (int i = 30; i < 130; ++i) expected.add(i <= 44 ? 500ms + i * 400ms : 23s - i * 100ms);
  for (const int in_flight : {1, 1024}) {
    const decode_cell cell = play(open_loop(10, arrival_process::constant, 10s, in_flight), single_server(500ms));
    EXPECT_EQ(cell.status, cell_status::valid);
    EXPECT_EQ(cell.ttft_ms, to_milliseconds(*expected.median()));
    EXPECT_EQ(cell.waiting_requests, 130 - 25);
    EXPECT_EQ(cell.unanswered_requests, 130 - 45);
    EXPECT_EQ(cell.total_tokens_per_second, 2.0);
    ASSERT_THAT(warning_codes(cell), ElementsAre("falling_behind"));
    EXPECT_THAT(cell.warnings[0].message, HasSubstr("from 25 to 105"));
    EXPECT_THAT(cell.warnings[0].message, HasSubstr(in_flight == 1 ? "Raise --max-in-flight" : "can't keep up"));
  }
}

TEST(OpenLoop, PoissonArrivalsGiveErlangsWaitForAnMD1Queue) {
  // At load ρ = 0.7, P(wait ≤ t) = (1 − ρ) e^(λt) for t up to one service time, so the median wait is ln(5/3) ÷ λ.
  const decode_cell cell = play(open_loop(7, arrival_process::poisson, 6000s), single_server(100ms));
  EXPECT_NEAR(*cell.ttft_ms, 100 + 1000 * std::log(5.0 / 3) / 7, 3);
  EXPECT_NEAR(*cell.total_tokens_per_second, 7, 0.1);
  EXPECT_THAT(cell.warnings, IsEmpty());
}

TEST(OpenLoop, TheSeedDecidesTheArrivals) {
  const auto arrivals = [](std::uint64_t seed) {
    workload_scheduler scheduler = open_loop(5, arrival_process::poisson, 5s, 1024, seed);
    scheduler_bench bench(scheduler, always({.tokens = 2}));
    bench.run();
    return bench.starts;
  };
  EXPECT_EQ(arrivals(1), arrivals(1));
  EXPECT_NE(arrivals(1), arrivals(2));
}

TEST(OpenLoop, RequestsLongerThanTheWarmUpAreNotASteadyState) {
  const decode_cell cell = play(open_loop(2, arrival_process::constant, 30s), always({.gap = 100ms}));
  EXPECT_THAT(warning_codes(cell), ElementsAre("not_steady"));
}

TEST(OpenLoop, ALoadThatStillBuildsUpCanMissATargetButNotMeetIt) {
  const auto share = [](double speed, std::int64_t tokens) {
    return play(open_loop(2, arrival_process::constant, 30s, 1024, 1,
                          {.slo = service_target{.tokens_per_second = speed}}),
                always({.gap = 100ms, .tokens = tokens}))
        .slo_share;
  };
  EXPECT_EQ(share(5, 10), 1.0);
  EXPECT_EQ(share(5, 4096), std::nullopt);
  EXPECT_EQ(share(20, 4096), 0.0);
}

TEST(OpenLoop, AServerThatAdmitsAllAndSlowsDownFallsBehindToo) {
  const decode_cell cell = play(open_loop(4, arrival_process::constant, 30s), [](std::size_t id, time_point) {
    return paced_reply{.gap = 10ms * static_cast<int>(id + 1), .tokens = 20};
  });
  EXPECT_THAT(warning_codes(cell), ElementsAre("falling_behind"));
}

}  // namespace speedmatrix::workloads_test
