#include <chrono>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/report/result_file.hpp"
#include "support/mock_server.hpp"
#include "support/refusal.hpp"

namespace speedmatrix::large_plan_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::HasSubstr;

detail::task<int> one_without_waiting() { co_return 1; }

detail::task<> count_to(int last, int& count) {
  while (count < last) count += co_await one_without_waiting();
}

TEST(LargePlan, StepsThatDoNotWaitDoNotDeepenTheStack) {
  int count = 0;
  count_to(200'000, count).start();
  EXPECT_EQ(count, 200'000);
}

TEST(LargePlan, ThousandsOfCellsAreSkippedInARow) {
  mock_server server;
  plan wanted = small_plan(std::vector<int>(256));
  std::iota(wanted.concurrency.begin(), wanted.concurrency.end(), 1);
  for (std::int64_t context = 1025; context < 1024 + 17; ++context) wanted.contexts.push_back(context);
  wanted.skip_prefill = true;
  sweep_result earlier = server.measure(wanted, {.dry_run = true});
  earlier.decode.front().status = cell_status::over_capacity;
  earlier.decode.front().pending = false;

  struct : sweep_observer {
    void on_progress(const sweep_progress& progress) override { last = progress; }
    sweep_progress last;
  } observer;
  const sweep_result measured = server.measure(wanted, {.resume_from = earlier, .observer = &observer});
  EXPECT_EQ(statuses(measured.decode), std::vector(17 * std::size_t{256}, cell_status::over_capacity));
  EXPECT_EQ(measured.decode.back().reason, "Not tried, because 1K × 1 was over capacity.");
  EXPECT_EQ(observer.last.steps, 17 * 256 - 1);
}

TEST(LargePlan, ABurstIsBoundedHoweverItIsSized) {
  EXPECT_THAT(refusal_of(check_plan({.burst = burst_plan{.requests = 2'000'000}})), HasSubstr("1,000,000"));
  EXPECT_THAT(refusal_of(check_plan({.concurrency = {2000, 1}, .burst = burst_plan{.requests_per_stream = 1000}})),
              HasSubstr("2,000,000 requests, and a cell may have at most 1,000,000"));
  EXPECT_TRUE(check_plan({.concurrency = {1000}, .burst = burst_plan{.requests_per_stream = 1000}}));
}

TEST(LargePlan, TheLongestTimeIsNoLimit) {
  constexpr nanoseconds never = nanoseconds::max();
  mock_server server;
  server.routes["/v1/models"] = [&server](const served_request&, reply_writer& reply) {
    reply.send(503, "Loading");
    server.after(1ms, [&server] { server.routes.clear(); });
  };
  server.link.call_at(time_point(1s), [] {});
  server.link.run();
  server.first_token = 2h;
  plan wanted = small_plan();
  wanted.limits = {.stall = never, .first_token = never, .prefill = never, .server_start = never};
  const sweep_result measured = server.measure(wanted);
  EXPECT_EQ(measured.prefill.at(0).status, cell_status::valid);
  EXPECT_EQ(measured.decode.at(0).total_tokens_per_second, 200);
  EXPECT_EQ(read_result(write_result(measured)).value().run.settings.limits, wanted.limits);
  EXPECT_THAT(refusal_of(check_plan({.duration = never})), HasSubstr("a week"));
}

TEST(LargePlan, WithoutCellsTheLongestContextIsOnePoint) {
  mock_server server;
  plan wanted{.contexts = {max_context}, .sustained = false};
  for (const bool named_twice : {false, true}) {
    if (named_twice) wanted.prefill_contexts = wanted.contexts;
    const sweep_result measured = server.measure(wanted);
    ASSERT_EQ(measured.prefill.size(), 1U);
    EXPECT_EQ(measured.prefill[0].context, 32768 - 64);
    EXPECT_EQ(measured.prefill[0].status, cell_status::valid);
  }
}

}  // namespace speedmatrix::large_plan_test
