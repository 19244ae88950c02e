#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "speedmatrix/measure/detail/trace_description.hpp"
#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

// Traces, on a server that takes 100 ms to a first token and 10 ms to each other.

namespace speedmatrix::replay_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::ElementsAre;
using testing::HasSubstr;

struct replay : testing::Test {
  /// Its reply ends 200 ms after it is sent.
  static trace_request at(nanoseconds time, int prompt_tokens = 100) { return {time, prompt_tokens, 11}; }

  static plan plan_of(request_trace trace, trace_plan settings = {}) {
    settings.recording = std::move(trace);
    return {.skip_prefill = true, .sustained = false, .trace = std::move(settings)};
  }

  sweep_result measure(const plan& wanted) { return server.measure(wanted, {.observer = &seen}); }

  std::vector<nanoseconds> due_times(std::size_t row = 0) const {
    std::vector<nanoseconds> times;
    for (const request_result& request : seen.rows.at(row).requests)
      times.push_back(request.due - seen.rows[row].window_start);
    return times;
  }

  mock_server server;
  request_collector seen;
};

TEST_F(replay, requests_leave_at_their_times_over_the_speed_up_and_the_cell_ends_with_the_last_reply) {
  const sweep_result measured =
      measure(plan_of({.requests = {at(3s, 300), at(0s), at(1s, 200)}}, {.speed_ups = {4, 1}}));
  EXPECT_THAT(due_times(0), ElementsAre(0s, 1s, 3s));
  EXPECT_THAT(due_times(1), ElementsAre(0ms, 250ms, 750ms));
  const decode_cell& cell = measured.decode.at(1);
  EXPECT_EQ(cell.identity(), (decode_cell{.context = 200, .mode = "trace", .speed_up = 4}.identity()));
  EXPECT_EQ(cell.measured_seconds, 0.95);
  EXPECT_EQ(cell.output_tokens, 33);
  EXPECT_EQ(cell.ttft_ms, 100);
  EXPECT_DOUBLE_EQ(cell.arrivals_per_second.value(), 3 / 0.95);
  EXPECT_THAT(cell.warnings, testing::IsEmpty());
  EXPECT_EQ(cell.slice_requests_in_flight.size(), cell.slice_tokens_per_second.size());
  EXPECT_EQ(cell.slice_requests_in_flight.at(0), 1);
  EXPECT_TRUE(measured.run.settings.trace->recording->requests.empty());
}

TEST_F(replay, a_request_waits_for_its_time_and_for_all_that_it_depends_on) {
  measure(plan_of({.requests = {at(0s), at(100ms), at(100ms), at(200ms), at(9s)},
                   .waits = {{1, 0, 1s}, {2, 0, 2s}, {3, 1, 0s}, {3, 2, 400ms}, {4, 3, 1s}}},
                  {.speed_ups = {2}}));
  EXPECT_THAT(due_times(), ElementsAre(0ms, 700ms, 1200ms, 1600ms, 4500ms));
}

TEST_F(replay, a_part_has_only_its_own_requests_and_dependencies) {
  const request_trace trace{.requests = {at(0s), at(11s), at(12s), at(15s)}, .waits = {{1, 0, 9s}}};
  EXPECT_EQ(measure(plan_of(trace, {.start = 10s, .duration = 5s})).run.trace->requests, 2);
  EXPECT_THAT(due_times(), ElementsAre(1s, 2s));
  EXPECT_EQ(check_plan(plan_of(trace, {.start = 16s})).error().message, "the chosen part of the trace has no request");
}

TEST_F(replay, max_idle_caps_the_gaps_and_a_think_time_that_other_traffic_fills) {
  measure(plan_of({.requests = {at(0s), at(900ms), at(1800ms), at(2700ms), at(1h)}, .waits = {{3, 0, 2500ms}}},
                  {.max_idle = 1s}));
  EXPECT_THAT(due_times(), ElementsAre(0ms, 900ms, 1200ms, 1800ms, 3700ms));
}

TEST_F(replay, what_cannot_be_sent_is_skipped_and_counted_and_holds_nothing_up) {
  const request_trace trace{.requests = {at(0s, 32'760), at(0s, 0), {0s, 50, 0}, at(0s)}, .waits = {{3, 0, 1s}}};
  const sweep_result measured = measure(plan_of(trace));
  EXPECT_EQ(measured.run.trace->too_long, 1);
  EXPECT_EQ(measured.run.trace->without_tokens, 2);
  EXPECT_EQ(measured.decode.at(0).skipped_requests, 3);
  EXPECT_EQ(measured.decode.at(0).completed_requests, 1);
  EXPECT_THAT(measured.decode[0].warnings.at(0).message, HasSubstr("1 of 4 requests were too long"));
  EXPECT_THAT(measure(plan_of({.requests = {at(0s, 40'000)}})).decode.at(0).reason,
              HasSubstr("No request of the trace"));
}

TEST_F(replay, a_reply_that_cannot_fit_is_skipped_and_only_max_tokens_cuts_it) {
  plan wanted = plan_of({.requests = {at(0s), {1s, 100, 40'000}}});
  const sweep_result whole = measure(wanted);
  EXPECT_EQ(whole.run.trace->too_long, 1);
  EXPECT_EQ(whole.decode.at(0).skipped_requests, 1);
  EXPECT_EQ(whole.decode.at(0).output_tokens, 11);

  wanted.max_tokens = 20;
  const sweep_result capped = measure(wanted);
  EXPECT_EQ(capped.run.trace->too_long, 0);
  EXPECT_EQ(capped.decode.at(0).output_tokens, 11 + 20);
}

TEST_F(replay, a_reply_without_a_length_has_the_usual_limit_and_must_fit_with_it) {
  server.model["max_model_len"] = 1024;
  const sweep_result measured = measure(plan_of({.requests = {at(0s), {1s, 100}, {2s, 900}}}));
  EXPECT_EQ(measured.decode.at(0).output_tokens, 11 + 1024 / 4);
  EXPECT_EQ(measured.run.trace->too_long, 1);
  EXPECT_EQ(measured.decode.at(0).skipped_requests, 1);
}

TEST_F(replay, a_wait_for_our_own_limit_is_named_although_no_backlog_grows) {
  const request_trace trace{.requests = std::vector(6, at(0s))};
  const decode_cell held = measure(plan_of(trace, {.max_in_flight = 2})).decode.at(0);
  EXPECT_EQ(held.ttft_ms, 300);
  ASSERT_THAT(warning_codes(held), ElementsAre("in_flight_limit"));
  EXPECT_THAT(held.warnings[0].message, HasSubstr("4 requests waited"));
  EXPECT_THAT(measure(plan_of(trace, {.max_in_flight = 6})).decode.at(0).warnings, testing::IsEmpty());
}

TEST_F(replay, a_refusal_after_the_last_reply_is_no_ttft) {
  server.intercept = [](const completion& request) {
    if (request.max_tokens == 7) request.reply->send(500, "{}");
    return request.max_tokens == 7;
  };
  plan wanted = plan_of({.requests = {at(0s), {1s, 100, 7}}});
  wanted.max_errors = error_budget{.count = 1};
  const decode_cell cell = measure(wanted).decode.at(0);
  EXPECT_EQ(cell.failed_requests, 1);
  EXPECT_EQ(cell.ttft_ms, 100);
}

TEST_F(replay, chat_messages_leave_no_ideal_in_the_plan_or_the_row_and_a_note_says_why) {
  const sweep_result measured = measure(plan_of(
      {.requests = {at(0s), {1s, 100, 11, 0, 50}, {.time = 2s, .prompt_tokens = 9, .output_tokens = 11, .content = 0}},
       .contents = {{.messages = R"([{"role":"user","content":"Hi"}])"}}}));
  EXPECT_EQ(measured.decode.at(0).completed_requests, 3);
  EXPECT_EQ(measured.decode.at(0).ideal_cache_hit_share, std::nullopt);
  EXPECT_EQ(measured.run.trace->ideal_cache_hit_share, std::nullopt);
  EXPECT_THAT(measured.run.notes, testing::Contains(HasSubstr("no ideal hit rate")));
}

/// A walk through every link of this chain for each prompt would take a billion steps.
TEST_F(replay, a_prefix_that_is_handed_down_a_long_chain_is_found_at_its_start) {
  request_trace trace{.requests = {at(0s)}};
  for (int entry = 1; entry < 50'000; ++entry) trace.requests.push_back({0s, 100, 11, entry - 1, 60});
  const detail::trace_part part({.recording = std::move(trace)}, std::nullopt);
  EXPECT_THAT(part.prompt(49'999),
              ElementsAre(prompt_segment{.tokens = 60}, prompt_segment{.id = 49'999, .tokens = 40}));
  EXPECT_EQ(detail::describe_trace(part, 1000, 1).summary.ideal_cache_hit_share, 49'999 * 60 / 5e6);
}

TEST_F(replay, shared_tokens_are_the_same_text_within_a_cell_and_new_in_the_next) {
  const request_trace trace{.requests = {at(0s, 2000), {1s, 2000, 11, 0, 1000}, {2s, 2000, 11, 1, 1500}}};
  const sweep_result measured = measure(plan_of(trace, {.speed_ups = {1, 2}}));
  EXPECT_EQ(measured.run.trace->ideal_cache_hit_share, 2500 / 6000.0);
  const auto shared = [&](std::size_t from_end, std::size_t other) {
    const std::string& first = server.completions.end()[-static_cast<std::ptrdiff_t>(from_end)].prompt;
    const std::string& second = server.completions.end()[-static_cast<std::ptrdiff_t>(other)].prompt;
    return static_cast<double>(server.count_prompt({first.begin(), std::ranges::mismatch(first, second).in1}));
  };
  EXPECT_NEAR(shared(3, 2), 1000, 20);
  EXPECT_NEAR(shared(2, 1), 1500, 30);
  EXPECT_LT(shared(3, 6), 20);
}

TEST_F(replay, a_turn_that_continues_is_sent_after_the_real_reply) {
  const auto turn = [](int number) { return trace_request{0s, 1, 2, trace_request::none, 0, 0, number, number, true}; };
  measure(plan_of({.requests = {turn(0), turn(1)}, .waits = {{1, 0}}, .contents = {{"Hi"}, {"More"}}}));
  EXPECT_EQ(server.completions.back().body["messages"], json::parse(R"([{"role": "user", "content": "Hi"},
      {"role": "assistant", "content": " w1 w2"}, {"role": "user", "content": "More"}])"));
}

TEST_F(replay, a_long_queue_is_measured_and_named_but_a_dead_server_fails) {
  request_trace trace;
  for (int i = 0; i < 60; ++i) trace.requests.push_back({i * 1s, 100, 7});
  time_point free_at{};
  server.intercept = [&](const completion& request) {
    if (request.max_tokens == 7) server.first_token = (free_at = std::max(free_at, request.at) + 2s) - request.at;
    return false;
  };
  plan wanted = plan_of(trace);
  wanted.limits.first_token = 10s;
  const decode_cell cell = measure(wanted).decode.at(0);
  EXPECT_THAT(warning_codes(cell), ElementsAre("falling_behind"));
  EXPECT_EQ(cell.completed_requests, 60);
  wanted.trace->speed_ups = {20};
  EXPECT_THAT(warning_codes(measure(wanted).decode.at(0)), ElementsAre("falling_behind"));

  server.first_token = 100ms;
  server.intercept = [](const completion& request) { return request.max_tokens == 7; };
  EXPECT_EQ(measure(wanted).decode.at(0).reason, "A request got no first token within 10 s.");
}

TEST_F(replay, a_refused_request_does_not_fill_the_ideal_cache) {
  server.intercept = [](const completion& request) {
    if (request.max_tokens == 7) request.reply->send(500, "{}");
    return request.max_tokens == 7;
  };
  plan wanted = plan_of({.requests = {{0s, 900, 7}, {1s, 900, 11, 0, 900}, {2s, 900, 11, 0, 900}}});
  wanted.max_errors = {.count = 1};
  EXPECT_EQ(measure(wanted).decode.at(0).ideal_cache_hit_share, 0.5);
}

TEST_F(replay, more_cached_tokens_than_prompt_tokens_give_no_hit_share) {
  server.write = [](const reply_handle& reply, std::string data) {
    if (const std::size_t usage = data.find(R"("prompt_tokens")"); usage != std::string::npos)
      data.insert(usage, R"("prompt_tokens_details":{"cached_tokens":99999},)");
    reply->write_event(data);
  };
  const sweep_result measured = measure(plan_of({.requests = {at(0s)}}));
  EXPECT_EQ(measured.decode.at(0).cache_hit_share, std::nullopt);
  EXPECT_THAT(measured.run.notes, testing::Contains(HasSubstr("more cached tokens")));
}

TEST_F(replay, a_trace_that_refers_forward_is_refused) {
  EXPECT_THAT(server.try_sweep(plan_of({.requests = {{0s, 9, 9, 0, 5}}})).error().message, HasSubstr("entry 0"));
  EXPECT_THAT(server.try_sweep(plan_of({.requests = {at(0s)}, .waits = {{7, 0}}})).error().message,
              HasSubstr("earlier"));
}

}  // namespace speedmatrix::replay_test
