#include <gmock/gmock.h>

#include <numeric>

#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::capacity_planning_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// A step takes 10 ms and 2 ms more for each stream, so C streams each get 1000 ÷ (10 + 2C) tok/s.
sweep_result measure(const plan& wanted, engine_profile profile = {}) {
  profile.costs.per_stream = 2ms;
  mock_server host;
  simulated_engine engine(host.link, profile);
  host.link.serve(engine.service());
  return host.measure(wanted);
}

int most_users(const sweep_result& result) {
  int most = 0;
  for (const decode_cell& cell : result.decode) {
    if (detail::meets_target(cell, *result.run.settings.slo)) most = std::max(most, cell.concurrency);
  }
  return most;
}

TEST(Search, AgreesWithAnExhaustiveScanInAFewCells) {
  for (const auto& [speed, users] : std::map<double, int>{{200, 0}, {80, 1}, {30, 11}, {20, 20}, {5, 24}}) {
    plan scan = small_plan(std::vector<int>(24));
    std::iota(scan.concurrency.begin(), scan.concurrency.end(), 1);
    scan.duration = 500ms;
    scan.warmup = 100ms;
    scan.slo = service_target{.tokens_per_second = speed};
    plan search = scan;
    search.concurrency = {24};
    search.search = true;
    const sweep_result found = measure(search);
    EXPECT_EQ(most_users(found), users);
    EXPECT_EQ(most_users(measure(scan)), users);
    EXPECT_LE(found.decode.size(), 5U);
  }
}

TEST(Search, StopsAtWhatFitsAndShowsTheBound) {
  plan search = small_plan({128});
  search.slo = service_target{.tokens_per_second = 1};
  search.search = true;
  const sweep_result found = measure(search, {.kv_budget = std::int64_t{5} * 2024});
  EXPECT_EQ(most_users(found), 5);
  EXPECT_EQ(found.decode.back().concurrency, 6);
  EXPECT_EQ(found.decode.back().status, over_capacity);
}

TEST(Search, ABurstShowsNoMoreUsersThanItHasRequests) {
  plan search = small_plan({128});
  search.sustained = false;
  search.burst = burst_plan{.requests = 6};
  search.slo = service_target{.tokens_per_second = 1};
  search.search = true;
  const sweep_result found = measure(search);
  EXPECT_EQ(most_users(found), 6);
  EXPECT_EQ(found.decode.back().concurrency, 6);
}

TEST(Modes, ARunCanHoldSustainedBurstAndOpenLoopCells) {
  mock_server server;
  plan p = small_plan({2});
  p.max_tokens = 91;  // A request takes 1 s.
  p.burst = burst_plan{.requests_per_stream = 3, .warmup_requests = std::nullopt};
  p.open_loop = open_loop_plan{.rates = {5}, .arrival = arrival_process::constant};
  const sweep_result result = server.measure(p);
  ASSERT_EQ(result.decode.size(), 3U);
  EXPECT_EQ(result.decode[0].mode, load_mode::open_loop);
  EXPECT_EQ(result.decode[0].total_tokens_per_second, 5.0 * 91);
  EXPECT_EQ(result.decode[1].mode, load_mode::burst);
  EXPECT_EQ(result.decode[1].completed_requests, 6);
  EXPECT_EQ(result.decode[1].measured_seconds, 3.0);
  EXPECT_EQ(result.decode[2].total_tokens_per_second, 2.0 * 91);
}

TEST(Prefix, DistinctPromptsCostWhatASharedOneHides) {
  engine_profile caching{.prompt_cache = true};
  caching.costs.per_stored_token = 1us;
  plan p = small_plan({4});
  p.contexts = {8192};
  const sweep_result shared = measure(p, caching);
  p.prefix = prefix_mode::distinct;
  const sweep_result distinct = measure(p, caching);
  // 18 ms, and 1 µs for each stored token: the prompt once or four times, and up to 100 tokens of each reply.
  EXPECT_NEAR(*shared.decode.at(0).time_between_tokens_ms, 18 + 8.2, 0.5);
  EXPECT_NEAR(*distinct.decode.at(0).time_between_tokens_ms, 18 + 4 * 8.2, 0.5);
  EXPECT_GT(distinct.decode[0].cache_hit_share, 0.99);
  EXPECT_EQ(distinct.run.ttft_cached, true);
  EXPECT_TRUE(distinct.simulated);
}

}  // namespace speedmatrix::capacity_planning_test
