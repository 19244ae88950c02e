#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sweep/detail/load_search.hpp"
#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

// Staggered streams, queues and searches, on an engine with round costs and no prefix cache.

namespace speedmatrix::stagger_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::ElementsAre;
using testing::IsEmpty;

/// A step takes 100 ms, and a prompt 1 s.
struct steady_state : testing::Test {
  sweep_result measure() {
    virtual_transport link;
    simulated_engine engine(link, profile);
    link.serve(engine.service());
    std::optional<result<sweep_result>> outcome;
    sweep run(link, wanted, {.observer = &seen});
    run.start([&](result<sweep_result> done) { outcome = std::move(done); });
    link.run();
    return outcome.value().value();
  }

  decode_cell cell() { return measure().decode.at(0); }

  engine_profile profile{.model = "m",
                         .served_model = "m",
                         .model_length = 4096,
                         .kv_budget = 100'000,
                         .running_limit = 4,
                         .prompt_cache = false,
                         .prefill_chunk = 256,
                         .costs = {.step = 100ms, .per_prefill_token = engine_costs::span(1.0 / 256)}};
  plan wanted{.contexts = {256},
              .concurrency = {4},
              .prefill_contexts = std::vector<std::int64_t>(),
              .duration = 6s,
              .warmup = 550ms,
              .max_tokens = 101};
  request_collector seen;

  static constexpr double long_run = 4 * 101 / (4 * 1 + 100 * 0.1);
};

TEST_F(steady_state, a_window_between_restarts_comes_with_an_estimate_for_the_long_run) {
  const sweep_result measured = measure();
  EXPECT_EQ(measured.decode.at(0).total_tokens_per_second, 40);
  EXPECT_NEAR(measured.decode[0].long_run_tokens_per_second.value(), long_run, 0.5);
  EXPECT_THAT(measured.run.notes, testing::Contains(testing::HasSubstr("--stagger")));

  profile.costs.per_prefill_token /= 10;
  EXPECT_EQ(cell().long_run_tokens_per_second, std::nullopt);
}

TEST(long_run, a_pause_counts_for_its_own_length) {
  mock_server server;
  plan wanted = small_plan({1});
  wanted.duration = 6s;
  wanted.max_tokens = 1000;
  server.intercept = [&](const completion& request) {
    if (!request.is_of_a_cell()) return false;
    server.after(3105ms, [&] { server.gap = 380ms; });  // It leaves a slice of 200 ms with one token.
    server.after(3200ms, [&] { server.gap = 10ms; });
    return false;
  };
  const decode_cell paused = server.measure(wanted).decode.at(0);
  EXPECT_NEAR(paused.total_tokens_per_second.value(), 94, 1);
  EXPECT_THAT(paused.slice_tokens_per_second, testing::Contains(testing::AllOf(testing::Gt(0), testing::Le(15))));
  EXPECT_EQ(paused.long_run_tokens_per_second, std::nullopt);
}

TEST_F(steady_state, staggered_streams_are_spread_through_their_replies_and_the_window_holds_whole_restarts) {
  wanted.stagger = true;
  const decode_cell staggered = cell();
  EXPECT_NEAR(staggered.total_tokens_per_second.value(), long_run, 0.5);
  EXPECT_NEAR(staggered.measured_seconds.value(), 2 * 3.5, 0.15);
  EXPECT_NEAR(staggered.restart_ttft_ms.value(), 1000, 110);
  EXPECT_EQ(staggered.opening_ttft_ms, std::nullopt) << "a server in service has no opening wave";
  EXPECT_THAT(staggered.warnings, IsEmpty());
  for (std::size_t stream = 0; stream < 4; ++stream) {
    const request_result& first = seen.rows.back().requests.at(stream);
    EXPECT_EQ(first.max_tokens, 101 - 25 * stream);
    EXPECT_NEAR(static_cast<double>(*first.prompt_tokens + *first.max_tokens), 256 + 101, 6);
  }
}

TEST_F(steady_state, a_staggered_window_lasts_at_most_three_durations) {
  wanted.stagger = true;
  wanted.concurrency = {1};
  wanted.duration = 2s;
  const decode_cell alone = cell();
  EXPECT_EQ(alone.measured_seconds, 6);
  EXPECT_NEAR(alone.ttft_ms.value(), 1000, 110);
}

TEST_F(steady_state, a_queue_is_measured_only_where_it_is_allowed) {
  wanted.concurrency = {12};
  wanted.duration = 14s;
  wanted.limits.first_token = 5s;
  EXPECT_EQ(cell().status, cell_status::not_run);

  wanted.allow_queueing = true;
  const decode_cell queued = cell();
  EXPECT_THAT(warning_codes(queued), IsEmpty());
  EXPECT_NEAR(queued.total_tokens_per_second.value(), long_run, 0.5);
  EXPECT_NEAR(queued.ttft_ms.value(), 2 * 14'000 + 2500, 1600);  // Two waves of others, and a part of its own.
  EXPECT_NEAR(queued.average_waiting_requests.value(), 8 + 2.5 * 4 / 14, 0.2);
}

TEST(stagger, holds_whole_cycles_where_prefills_overlap) {
  mock_server server;
  server.first_token = 1s;
  plan wanted = small_plan({4});
  wanted.max_tokens = 101;
  wanted.duration = 3s;
  wanted.stagger = true;
  const decode_cell cell = server.measure(wanted).decode.at(0);
  EXPECT_EQ(cell.measured_seconds, 4);
  EXPECT_EQ(cell.total_tokens_per_second, 4 * 101 / 2);
}

TEST(allowed_queue, a_request_that_the_server_has_lost_still_ends_its_cell) {
  mock_server server;
  int seen = 0;
  server.intercept = [&](const completion& request) { return request.is_of_a_cell() && ++seen == 1; };
  plan wanted = small_plan();
  wanted.max_tokens = 300;
  wanted.allow_queueing = true;
  wanted.limits.first_token = 1s;
  EXPECT_THAT(server.measure(wanted).decode.at(0).reason, testing::HasSubstr("no first token within 1 s"));
}

/// The highest load that met the target, and the lowest that missed it.
std::pair<double, double> search_bounds(const sweep_result& searched) {
  std::pair<double, double> bounds{0, 1e9};
  for (const decode_cell& cell : searched.decode) {
    const double load = detail::load_search::size_of(cell);
    if (detail::meets_target(cell, *searched.run.settings.slo)) {
      bounds.first = std::max(bounds.first, load);
    } else {
      bounds.second = std::min(bounds.second, load);
    }
  }
  return bounds;
}

/// Its first token is late if more than three others are under way. A request lasts 100 ms, so it carries 40 a second.
struct searches : testing::Test {
  searches() {
    server.intercept = [this](const completion& request) {
      const auto recent = std::ranges::count_if(server.completions, [&](const completion& other) {
        return other.max_tokens == 2 && other.at > request.at - 100ms;
      });
      server.first_token = recent > 4 ? 95ms : 90ms;
      return false;
    };
    wanted.contexts = {64};
    wanted.sustained = false;
    wanted.max_tokens = 2;
    wanted.warmup = 200ms;
    wanted.duration = 500ms;
    wanted.slo = {.ttft = 92ms};
    wanted.search = true;
  }

  mock_server server;
  plan wanted = small_plan();
};

TEST_F(searches, find_an_arrival_rate_to_within_five_percent) {
  wanted.open_loop = {.rates = {100}, .arrival = arrival_process::constant};
  const auto [meets, misses] = search_bounds(server.measure(wanted));
  EXPECT_LE(meets, 40);
  EXPECT_GT(misses, 40);
  EXPECT_LE(misses / meets, 1.05);

  wanted.open_loop->rates = {30};
  const sweep_result at_once = server.measure(wanted);
  EXPECT_EQ(at_once.decode.size(), 1U);
  EXPECT_THAT(at_once.run.notes, testing::Contains(testing::HasSubstr("under 100 arrivals")));
}

TEST_F(steady_state, a_search_of_rates_warms_up_until_long_replies_have_ended) {
  profile.running_limit = 64;
  profile.costs.per_prefill_token /= 100;
  wanted.sustained = false;
  wanted.open_loop = {.rates = {2}, .arrival = arrival_process::constant};
  wanted.slo = {.ttft = 1s};
  EXPECT_THAT(warning_codes(cell()), ElementsAre("not_steady"));

  wanted.search = true;
  const decode_cell searched = cell();
  EXPECT_EQ(searched.slo_met, true);
  EXPECT_NEAR(searched.total_tokens_per_second.value(), 2 * 101, 4);
  for (const request_result& request : seen.rows.back().requests)
    EXPECT_EQ(request.warmup, request.due < seen.rows.back().window_start);
}

TEST_F(searches, find_a_speed_up_to_within_five_percent) {
  request_trace trace;
  for (int i = 0; i < 10; ++i) trace.requests.push_back({i * 250ms, 64, 2});
  wanted.trace = {.recording = trace, .speed_ups = {1, 1024}};
  const auto [meets, misses] = search_bounds(server.measure(wanted));
  EXPECT_LE(meets, 10);
  EXPECT_GT(misses, 10);
  EXPECT_LE(misses / meets, 1.05);
}

TEST_F(searches, find_the_most_users_in_conversations) {
  wanted.conversation = {.turns = distribution::fixed(1), .think_time = 100ms};
  wanted.concurrency = {16};
  EXPECT_EQ(search_bounds(server.measure(wanted)), std::pair(8.0, 9.0));
}

}  // namespace speedmatrix::stagger_test
