#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <optional>

#include "speedmatrix/core/detail/service_level.hpp"
#include "support/mock_server.hpp"

namespace speedmatrix::service_targets_test {

using namespace test_support;
using namespace std::chrono_literals;

/// The mock takes 100 ms to the first token and 10 ms for each later one. A cell lasts about 3 s.
plan plan_with(const service_target& target, int max_tokens = 51) {
  plan p = small_plan({1});
  p.slo = target;
  p.max_tokens = max_tokens;
  return p;
}

decode_cell cell_with(const service_target& target, int max_tokens = 51) {
  return mock_server().measure(plan_with(target, max_tokens)).decode.at(0);
}

TEST(ServiceTargets, EachLimitHoldsExactlyAtTheTrueFigure) {
  EXPECT_EQ(cell_with({.tpot = 10ms, .gap = 10ms, .e2e = 600ms}).slo_met, true);
  for (const service_target& target : {service_target{.tpot = 9999us}, {.gap = 9999us}, {.e2e = 599ms}}) {
    const decode_cell cell = cell_with(target);
    EXPECT_EQ(cell.slo_met, false);
    EXPECT_EQ(cell.slo_share, 0.0);
  }
}

TEST(ServiceTargets, AnUnfinishedRequestMissesALimitThatItHasPassed) {
  const decode_cell cell = cell_with({.e2e = 2s}, 1000);
  EXPECT_EQ(cell.completed_requests, 0);
  EXPECT_EQ(cell.slo_met, false);
  EXPECT_EQ(cell.goodput_tokens_per_second, 0.0);

  mock_server falls_silent;
  falls_silent.intercept = [&](const completion& request) {
    if (request.is_of_a_cell()) falls_silent.after(1500ms, [&] { falls_silent.gap = 1h; });
    return false;
  };
  EXPECT_EQ(falls_silent.measure(plan_with({.gap = 1s}, 1000)).decode.at(0).slo_met, false);
}

TEST(ServiceTargets, WhatTheCellCouldNotTestIsNotMet) {
  for (const decode_cell& cell :
       {cell_with({.ttft = 1s, .e2e = 5s}, 1000), cell_with({.tpot = 1s}, 1), cell_with({.gap = 1s}, 1)}) {
    EXPECT_EQ(cell.status, cell_status::valid);
    EXPECT_EQ(cell.slo_met, std::nullopt);
    EXPECT_EQ(cell.goodput_tokens_per_second, std::nullopt);
    EXPECT_TRUE(detail::has_warning(cell, "target_untested"));
  }
  EXPECT_EQ(cell_with({.ttft = 50ms, .e2e = 5s}, 1000).slo_met, false) << "the other limit tells";
}

TEST(ServiceTargets, AShortReplyDoesNotVouchForLongerOnesThatAreUnfinished) {
  mock_server server;
  int requests = 0;
  server.intercept = [&](completion request) {
    if (request.is_of_a_cell() && ++requests == 1) request.max_tokens = 150;
    server.stream(request);
    return true;
  };
  plan p = plan_with({.e2e = 5s}, 1000);
  p.concurrency = {2};
  const decode_cell cell = server.measure(p).decode.at(0);
  EXPECT_EQ(cell.completed_requests, 1);
  EXPECT_EQ(cell.slo_met, std::nullopt);
}

TEST(ServiceTargets, ARunNeedsEveryPlannedCellButASearchOnlyOneLoad) {
  const auto verdict = [](nanoseconds ttft, std::vector<int> concurrency, bool search) {
    plan p = plan_with({.ttft = ttft});
    p.concurrency = std::move(concurrency);
    p.search = search;
    return mock_server().measure(p, {.engine = {.running_limit = 1}}).run.slo_met;
  };
  EXPECT_EQ(verdict(1s, {1}, false), true);
  EXPECT_EQ(verdict(1s, {1, 2}, false), false) << "the second is skipped";
  EXPECT_EQ(verdict(1s, {1, 2}, true), true);
  EXPECT_EQ(verdict(1ms, {1, 2}, true), false);
}

}  // namespace speedmatrix::service_targets_test
