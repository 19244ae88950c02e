#include <gmock/gmock.h>

#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::error_budget_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// A reply takes 100 ms + 29 × 100 ms, which is 3 s.
constexpr int reply_tokens = 30;

plan sustained_plan() {
  plan p = small_plan({4});
  p.max_tokens = reply_tokens;
  p.duration = 30s;
  return p;
}

plan burst_of(int requests) {
  plan p = sustained_plan();
  p.sustained = false;
  p.burst = burst_plan{.requests = requests, .warmup_requests = 0};
  return p;
}

/// 70 arrivals, of which 60 are in the window.
plan open_plan() {
  plan p = sustained_plan();
  p.sustained = false;
  p.warmup = 5s;
  p.open_loop = open_loop_plan{.rates = {2}, .arrival = arrival_process::constant};
  return p;
}

/// Refuses some of a cell's requests, by their number from 1.
class ErrorBudget : public Test {
 protected:
  decode_cell measure(plan p, std::optional<error_budget> budget) {
    sent.clear();
    server.gap = 100ms;
    server.intercept = [this](const completion& request) {
      if (request.max_tokens != reply_tokens) return false;
      sent.push_back(request.at);
      if (refuses(sent.size())) strike(request);
      return refuses(sent.size());
    };
    p.max_errors = budget;
    return server.measure(p, {.observer = &records}).decode.at(0);
  }

  void ask_for_a_wait(std::string seconds) {
    strike = [seconds = std::move(seconds)](const completion& request) {
      request.reply->send(429, "slow down", {{"Retry-After", seconds}});
    };
  }

  mock_server server;
  request_collector records;
  std::vector<time_point> sent;
  std::function<bool(std::size_t)> refuses = [](std::size_t number) { return number == 15 || number == 30; };
  std::function<void(const completion&)> strike = [](const completion& request) {
    request.reply->send(429, "slow down");
  };
};

TEST_F(ErrorBudget, WithoutOneTheFirstRefusalFailsTheCell) {
  for (const plan& p : {sustained_plan(), burst_of(40), open_plan()}) {
    const decode_cell cell = measure(p, std::nullopt);
    EXPECT_EQ(cell.status, failed);
    EXPECT_THAT(cell.reason, HasSubstr("HTTP 429: slow down"));
    EXPECT_EQ(cell.failed_requests, 1);
  }
}

TEST_F(ErrorBudget, WithinItTheCellIsValidAndEveryRequestIsOnRecord) {
  for (const plan& p : {sustained_plan(), burst_of(40), open_plan()}) {
    for (const error_budget budget : {error_budget{.count = 2}, error_budget{.share = 0.05}}) {
      const decode_cell cell = measure(p, budget);
      ASSERT_THAT(warning_codes(cell), ElementsAre("request_errors")) << cell.mode << cell.reason;
      EXPECT_THAT(cell.warnings[0].message,
                  AllOf(StartsWith("2 of " + std::to_string(sent.size()) + " requests failed"), HasSubstr("HTTP 429")));
      EXPECT_EQ(cell.failed_requests, 2);
      EXPECT_EQ(cell.ttft_ms, 100.0);
      EXPECT_NEAR(*cell.per_request_tokens_per_second, 10, 0.01);
      EXPECT_EQ(records.rows.back().requests.size(), sent.size());
      EXPECT_EQ(records.rows.back().count(request_outcome::failed), 2);
    }
  }
}

TEST_F(ErrorBudget, PastItTheCellFails) {
  for (const plan& p : {sustained_plan(), burst_of(40), open_plan()}) {
    for (const error_budget budget : {error_budget{.count = 1}, error_budget{.share = 0.02}}) {
      const decode_cell cell = measure(p, budget);
      EXPECT_EQ(cell.status, failed) << cell.mode;
      EXPECT_THAT(cell.reason, AllOf(StartsWith("2 of "), HasSubstr("--max-errors"), HasSubstr("HTTP 429")));
      EXPECT_EQ(cell.total_tokens_per_second, std::nullopt);
    }
  }
}

TEST_F(ErrorBudget, ACellWithoutErrorsHasNoWarning) {
  refuses = [](std::size_t) { return false; };
  EXPECT_THAT(measure(sustained_plan(), error_budget{.count = 2}).warnings, IsEmpty());
}

TEST_F(ErrorBudget, ARefusedRequestIsNotSentAgain) {
  EXPECT_EQ(measure(burst_of(40), error_budget{.count = 2}).output_tokens, 38 * reply_tokens);
  EXPECT_EQ(sent.size(), 40U);
  EXPECT_EQ(measure(open_plan(), error_budget{.count = 2}).output_tokens, 58 * reply_tokens);
  EXPECT_EQ(sent.size(), 70U);
}

TEST_F(ErrorBudget, AShareIsJudgedOnTheWholeCellUnlessItIsHopeless) {
  refuses = [](std::size_t number) { return number == 1; };
  EXPECT_EQ(measure(sustained_plan(), error_budget{.share = 0.05}).status, valid);
  refuses = [](std::size_t) { return true; };
  EXPECT_EQ(measure(sustained_plan(), error_budget{.share = 0.05}).status, failed);
  EXPECT_LT(sent.size(), 30U);
}

TEST_F(ErrorBudget, ARefusedStreamRestsAsLongAsItIsAskedAndTheTotalShowsIt) {
  refuses = [](std::size_t number) { return number == 3; };
  ask_for_a_wait("6");
  plan p = sustained_plan();
  p.concurrency = {1};
  const decode_cell cell = measure(p, error_budget{.count = 1});
  EXPECT_EQ(sent.at(3) - sent.at(2), 6s);
  EXPECT_EQ(cell.output_tokens, 8 * reply_tokens);
  EXPECT_EQ(cell.ttft_ms, 100.0);
  EXPECT_THAT(warning_codes(cell), ElementsAre("request_errors"));
}

TEST_F(ErrorBudget, ARestIsNoWaitForAFirstToken) {
  refuses = [](std::size_t number) { return number == 15; };
  ask_for_a_wait("100");
  const decode_cell cell = measure(sustained_plan(), error_budget{.count = 1});
  EXPECT_THAT(warning_codes(cell), ElementsAre("request_errors"));
  EXPECT_EQ(cell.ttft_p99_ms, 100.0);
}

TEST_F(ErrorBudget, AWaitPastTheFirstTokenTimeoutFailsTheCell) {
  ask_for_a_wait("3600");
  EXPECT_THAT(measure(sustained_plan(), error_budget{.count = 9}).reason, HasSubstr("a wait of 3600 s"));
}

TEST_F(ErrorBudget, InAnOpenLoopARefusalDelaysNoArrivalAndWaitsForNoToken) {
  ask_for_a_wait("10");
  const decode_cell cell = measure(open_plan(), error_budget{.count = 2});
  EXPECT_EQ(cell.ttft_p99_ms, 100.0);
  EXPECT_EQ(cell.waiting_requests, 0);
  EXPECT_EQ(sent.size(), 70U);
}

TEST_F(ErrorBudget, AStreamThatBreaksIsAnErrorToo) {
  strike = [this](const completion& request) {
    server.stream(request);
    server.after(1005ms, [reply = request.reply] { reply->cut(); });
  };
  const decode_cell cell = measure(burst_of(40), error_budget{.count = 2});
  EXPECT_THAT(warning_codes(cell), ElementsAre("request_errors"));
  EXPECT_EQ(cell.output_tokens, 38 * reply_tokens + 2 * 10);
}

TEST_F(ErrorBudget, AStallEndsTheCellWhateverTheBudget) {
  strike = [](const completion& request) {
    request.reply->open_events();
    request.reply->write_event(R"({"choices":[{"delta":{"content":"a"}}],"usage":{"completion_tokens":1}})");
  };
  plan p = burst_of(40);
  p.limits.stall = 1s;
  const decode_cell cell = measure(p, error_budget{.count = 2});
  EXPECT_EQ(cell.status, failed);
  EXPECT_THAT(cell.reason, HasSubstr("stalled"));
}

TEST_F(ErrorBudget, AFailedRequestMissesTheServiceTarget) {
  plan p = burst_of(40);
  p.slo = service_target{.ttft = 1s};
  EXPECT_EQ(measure(p, error_budget{.count = 2}).slo_share, 0.95);
}

TEST_F(ErrorBudget, AFailureAfterAnOpenLoopsWindowIsCountedAndTheFiguresStand) {
  refuses = [](std::size_t number) { return number == 70; };
  strike = [this](const completion& request) { server.after(1s, [this, request] { server.stream(request); }); };
  const decode_cell late = measure(open_plan(), std::nullopt);
  strike = [this](const completion& request) { server.after(1s, [request] { request.reply->send(500, "oops"); }); };
  const decode_cell cell = measure(open_plan(), std::nullopt);
  ASSERT_THAT(warning_codes(cell), ElementsAre("request_errors")) << cell.reason;
  EXPECT_THAT(cell.warnings[0].message, HasSubstr("after the window had closed"));
  EXPECT_EQ(cell.failed_requests, 1);
  EXPECT_EQ(cell.total_tokens_per_second, late.total_tokens_per_second);
  EXPECT_EQ(cell.ttft_ms, 100.0);
}

}  // namespace speedmatrix::error_budget_test
