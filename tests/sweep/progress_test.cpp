#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

#include "support/mock_server.hpp"

// The steps, the share done and the time left, where a plan does not fix them.

namespace speedmatrix::progress_test {

using namespace std::chrono_literals;
using namespace test_support;

struct Progress : testing::Test, sweep_observer {
  struct report {
    time_point at;
    double fraction;
    nanoseconds time_left;
  };

  Progress() { wanted.skip_prefill = true; }

  void on_plan(const sweep_result& /*planned*/, nanoseconds time) override { expected_time = time; }
  void on_progress(const sweep_progress& progress) override {
    last = progress;
    if (progress.tokens_per_second) reports.push_back({server.link.now(), progress.cell_fraction, progress.time_left});
  }

  /// The most by which the time left was wrong, in the only cell.
  double worst_error() const {
    double worst = 0;
    for (const report& each : reports)
      worst = std::max(worst, std::abs(to_seconds(each.at + each.time_left - reports.back().at)));
    return worst;
  }

  double fraction_half_way() const { return reports.at(reports.size() / 2).fraction; }

  mock_server server;
  plan wanted = small_plan({2});
  nanoseconds expected_time{};
  sweep_progress last;
  std::vector<report> reports;
};

TEST_F(Progress, ASearchThatEndsEarlyLeavesNoSteps) {
  wanted.contexts = {64, 128};
  wanted.sustained = false;
  wanted.max_tokens = 2;
  wanted.open_loop = {.rates = {10}, .arrival = arrival_process::constant};
  wanted.slo = {.ttft = 1s};
  wanted.search = true;
  const sweep_result found = server.measure(wanted, {.observer = this});
  EXPECT_EQ(found.decode.size(), 2U);
  EXPECT_EQ(last.steps, 2);
  EXPECT_EQ(last.time_left, 0s);

  server.measure(wanted, {.resume_from = found, .observer = this});
  EXPECT_EQ(expected_time, 0s);
}

TEST_F(Progress, AStaggeredCellAdvancesBeforeItsEndIsKnown) {
  wanted.stagger = true;
  wanted.max_tokens = 50;
  wanted.duration = 6s;
  wanted.warmup = 100ms;
  server.measure(wanted, {.observer = this});
  EXPECT_NEAR(fraction_half_way(), 0.5, 0.1);
  EXPECT_LT(worst_error(), 0.7);
}

TEST_F(Progress, ATraceCountsDownItsOwnLength) {
  request_trace trace;
  for (int i = 0; i < 10; ++i) trace.requests.push_back({i * 1ms, 64, 2});
  trace.requests.push_back({10s, 64, 2});
  wanted.sustained = false;
  wanted.trace = {.recording = trace};
  server.measure(wanted, {.observer = this});
  EXPECT_NEAR(fraction_half_way(), 0.5, 0.1);
  EXPECT_LT(worst_error(), 1);
}

TEST_F(Progress, TheTimeOfAWindowIsNotSpentWhileUsersCatchUp) {
  wanted.sustained = false;
  wanted.max_tokens = 100;
  wanted.conversation = {.turns = distribution::fixed(8), .think_time = 0s};
  server.measure(wanted, {.observer = this});
  const auto opened = std::ranges::find_if(reports, [](const report& each) { return each.fraction > 0; });
  EXPECT_GT(opened->at - reports.front().at, 4s);
  EXPECT_NEAR(to_seconds(opened->time_left), to_seconds(wanted.duration), 0.3);
}

}  // namespace speedmatrix::progress_test
