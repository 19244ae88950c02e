#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

// Conversations, interference and drawn lengths, on a server that takes 100 ms to a first token and 10 ms to each
// other.

namespace speedmatrix::traffic_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct traffic : testing::Test {
  decode_cell measure(const plan& wanted) {
    decode_cell cell = server.measure(wanted, {.observer = &seen}).decode.at(0);
    EXPECT_EQ(cell.status, cell_status::valid) << cell.reason;
    return cell;
  }

  const std::vector<request_result>& requests() const { return seen.rows.back().requests; }
  time_point window_start() const { return seen.rows.back().window_start; }

  static plan chat_plan(int users, conversation_plan chat, int max_tokens = 11) {
    plan wanted = small_plan({users});
    wanted.sustained = false;
    wanted.max_tokens = max_tokens;
    wanted.conversation = chat;
    return wanted;
  }

  mock_server server;
  request_collector seen;
};

TEST_F(traffic, a_turn_sends_the_history_and_the_real_reply_after_the_think_time) {
  server.delta = [&](std::int64_t token) {
    return json{{"content", " r" + std::to_string(server.completions.size()) + '"' + std::to_string(token)}};
  };
  measure(chat_plan(1, {.turns = distribution::fixed(3), .think_time = 300ms}, 2));

  const auto second = std::ranges::find_if(
      server.completions, [](auto& sent) { return sent.max_tokens == 2 && sent.body["messages"].size() > 1; });
  ASSERT_GE(server.completions.end() - second, 3);
  const json& messages = second[1].body["messages"];
  const std::string number = std::to_string(second - server.completions.begin() + 1);
  ASSERT_EQ(messages.size(), 5U);
  EXPECT_EQ(messages[0], second[-1].body["messages"][0]);
  EXPECT_EQ(json(json::array({messages[0], messages[1], messages[2]})), second->body["messages"]);
  EXPECT_EQ(messages[3], (json{{"role", "assistant"}, {"content", " r" + number + "\"1 r" + number + "\"2"}}));
  EXPECT_EQ(second[1].at - second->at, 110ms + 300ms);

  ASSERT_EQ(second[2].body["messages"].size(), 1U);
  EXPECT_NE(second[2].prompt.substr(0, 16), second[-1].prompt.substr(0, 16));
  EXPECT_EQ(requests().at(3).conversation, 1);
  EXPECT_EQ(requests().at(3).turn, 0);
}

TEST_F(traffic, users_are_spread_over_the_turns_and_the_cycle) {
  server.intercept = [&](const completion& request) {
    server.first_token = request.body["messages"].size() == 1 ? 150ms : 50ms;
    return false;
  };
  plan wanted = chat_plan(8, {.turns = distribution::fixed(4), .think_time = 8s});
  wanted.duration = 8200ms;
  const decode_cell cell = measure(wanted);
  EXPECT_THAT(warning_codes(cell), ElementsAre("prompt_length"));  // The mock counts only the last message.
  EXPECT_EQ(cell.first_turn_ttft_ms, 150);
  EXPECT_EQ(cell.later_turn_ttft_ms, 50);
  EXPECT_EQ(cell.restart_ttft_ms, std::nullopt);  // Users have no opening wave to set it against.
  ASSERT_EQ(cell.turns.size(), 4U);
  for (const turn_figures& turn : cell.turns) EXPECT_NEAR(static_cast<double>(turn.requests), 2, 1) << turn.turn;

  std::map<std::int64_t, int> by_half;
  for (const request_result& request : requests()) {
    if (!request.warmup) ++by_half[(request.due - window_start()) / 4100ms];
  }
  EXPECT_NEAR(by_half[0], 4, 1);
}

TEST_F(traffic, the_window_holds_a_turn_even_if_few_users_think_for_longer) {
  const decode_cell cell = measure(chat_plan(2, {.think_time = 6s}));
  EXPECT_EQ(cell.measured_seconds, 2 + 6 / 2.0);
  EXPECT_EQ(cell.completed_requests, 1);
}

TEST_F(traffic, a_history_that_would_outgrow_the_model_starts_anew) {
  server.model["max_model_len"] = 4096;
  const decode_cell cell = measure(chat_plan(2, {distribution::fixed(100), distribution::fixed(1000)}));
  EXPECT_EQ(cell.turns.size(), 3U);  // 1,024 + 3 × 1,011 and a reply leave no margin.
  EXPECT_EQ(cell.skipped_requests, 0);
}

TEST_F(traffic, a_long_conversation_catches_up_with_short_replies_and_keeps_its_length) {
  plan wanted = chat_plan(2, {distribution::fixed(40), distribution::fixed(10)}, 100);
  measure(wanted);
  const auto caught_up = std::ranges::find_if(requests(), [](auto& each) { return each.tag == 1 && each.turn == 20; });
  ASSERT_NE(caught_up, requests().end());
  EXPECT_EQ(caught_up->max_tokens, 100);
  EXPECT_EQ(std::ranges::count(requests(), 1024 / 20, &request_result::max_tokens), 20);
  EXPECT_NEAR(static_cast<double>(caught_up->prompt_tokens.value()), 10 + 49, 20);  // The mock counts the last message.
}

TEST_F(traffic, conversations_that_are_not_what_was_planned_say_so) {
  server.delta = [](std::int64_t token) { return json{{"reasoning_content", " w" + std::to_string(token)}}; };
  EXPECT_THAT(warning_codes(measure(chat_plan(1, {}))), testing::Contains("empty_replies"));
  server.model["max_model_len"] = 1200;
  EXPECT_THAT(server.measure(chat_plan(1, {}), {.dry_run = true}).run.notes,
              ElementsAre(HasSubstr("over 986 tokens, a second turn doesn't fit")));
}

TEST_F(traffic, users_may_outnumber_the_running_limit) {
  const plan wanted = chat_plan(8, {.think_time = 1s});
  EXPECT_EQ(server.measure(wanted, {.engine = {.kv_budget = 4096, .running_limit = 2}}).decode.at(0).status,
            cell_status::valid);
}

/// Only then does the dispatcher see that one request after another is skipped, and end a load of which nothing fits.
TEST_F(traffic, a_user_whose_turn_was_skipped_starts_anew_without_thinking) {
  int refusals = 0;
  server.intercept = [&](const completion& request) {
    if (request.max_tokens != 11 || ++refusals > 2) return false;
    request.reply->send(400, R"({"message":"This model's maximum context length is 1030 tokens."})");
    return true;
  };
  EXPECT_EQ(measure(chat_plan(1, {.think_time = 1s})).skipped_requests, 2);
  EXPECT_EQ(requests().at(2).due, requests().at(0).due);
  EXPECT_EQ(requests().at(2).conversation, 2);
}

TEST_F(traffic, behind_a_proxy_that_buffers_no_ttft_of_a_turn_or_an_injected_prompt_is_given) {
  server.gap = {};
  plan wanted = chat_plan(1, {}, 20);
  wanted.warmup = {};
  wanted.duration = 500ms;
  wanted.interference = {.sizes = {2048}, .pause = 200ms};
  const std::vector<decode_cell> cells = server.measure(wanted).decode;
  ASSERT_EQ(cells.size(), 2U);
  for (const decode_cell& cell : cells) {
    EXPECT_THAT(warning_codes(cell), testing::Contains("buffered")) << cell.mode;
    EXPECT_THAT((std::vector{cell.first_turn_ttft_ms, cell.later_turn_ttft_ms, cell.injected_ttft_ms,
                             cell.alone_ttft_ms, cell.decode_share_during_prefill}),
                testing::Each(std::nullopt));
    EXPECT_THAT(cell.turns, IsEmpty());
  }
}

TEST_F(traffic, the_shortest_prompt_and_the_shortest_reply_are_not_empty) {
  plan wanted = small_plan();
  wanted.contexts = {0};
  wanted.warmup = {};
  wanted.shared_prefix = 1024;
  wanted.output_lengths = distribution::lognormal(10, 1000);
  const sweep_result measured = server.measure(wanted);
  EXPECT_EQ(measured.run.settings.max_tokens, 1);
  EXPECT_EQ(measured.decode.at(0).status, cell_status::valid) << measured.decode.at(0).reason;
}

/// A prompt of 8K takes 500 ms, and the other streams run at a quarter of their speed meanwhile.
TEST_F(traffic, interference_gives_the_streams_share_and_leaves_the_injected_out_of_their_figures) {
  server.intercept = [&](const completion& request) {
    const bool is_injected = request.prompt_tokens > 7000;
    server.first_token = !is_injected ? 100ms : server.open_streams() > 1 ? 2s : 500ms;
    if (is_injected && server.open_streams() > 1) {
      server.gap = 40ms;
      server.after(2s, [&] { server.gap = 10ms; });
    }
    return false;
  };
  plan wanted = small_plan();
  wanted.sustained = false;
  wanted.duration = 6s;
  wanted.interference = {.sizes = {8192}, .pause = 1005ms};
  const decode_cell cell = measure(wanted);
  EXPECT_EQ(cell.injected_tokens, 8192);
  EXPECT_EQ(cell.alone_ttft_ms, 500);
  EXPECT_EQ(cell.injected_ttft_ms, 2000);
  EXPECT_EQ(cell.measured_seconds, 9.005);  // The pause, and twice a prefill and as long a pause.
  EXPECT_NEAR(cell.decode_share_during_prefill.value(), 0.25, 1e-3);
  EXPECT_EQ(cell.output_tokens, 2 * (101 + 2 * (50 + 200)));
  EXPECT_EQ(cell.ttft_p99_ms, 100);
  EXPECT_EQ(cell.average_active_requests, 2);
  EXPECT_EQ(cell.completed_requests, 0);
  EXPECT_THAT(cell.warnings, IsEmpty());
  EXPECT_EQ(std::ranges::count(requests(), true, &request_result::injected), 3);
  EXPECT_EQ(std::ranges::max(cell.slice_requests_in_flight), 3);
}

TEST_F(traffic, interference_is_skipped_where_the_injected_prompt_has_no_place) {
  plan wanted = small_plan({1, 2});
  wanted.sustained = false;
  wanted.interference = {.sizes = {1024, 9000, 40'000}};
  const auto cells =
      server.measure(wanted, {.engine = {.kv_budget = 10'000, .running_limit = 2}, .dry_run = true}).decode;
  ASSERT_EQ(cells.size(), 6U);
  EXPECT_TRUE(cells[0].pending);
  EXPECT_EQ(cells[1].reason, "With the injected prompt, 11,040 tokens don't fit the KV budget of 10,000.");
  EXPECT_THAT(cells[3].reason, HasSubstr("no place for an injected prompt"));
}

TEST_F(traffic, drawn_lengths_make_one_row_of_new_prompts_that_fit_the_model) {
  server.model["max_model_len"] = 2048;
  plan wanted = small_plan({4});
  wanted.prompt_lengths = distribution::lognormal(1000, 1000);
  wanted.output_lengths = distribution::uniform(5, 9);
  const decode_cell cell = measure(wanted);
  EXPECT_EQ(cell.context, 707);
  EXPECT_EQ(cell.skipped_requests, 0);
  std::set<std::int64_t> limits;
  for (const request_result& request : requests()) limits.insert(request.max_tokens.value());
  EXPECT_THAT(limits, ElementsAre(5, 6, 7, 8, 9));
  std::set<std::string> openings;
  for (const completion& request : server.completions) openings.insert(request.prompt.substr(0, 16));
  EXPECT_GE(openings.size(), requests().size());
}

}  // namespace speedmatrix::traffic_test
