#include <gmock/gmock.h>

#include <deque>

#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::stream_shapes_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

// Ways in which servers stream, each of which has misled some benchmark.

void expect_true_figures(mock_server& server, double ttft_ms = 100) {
  const sweep_result result = server.measure(small_plan());
  const decode_cell& cell = result.decode.at(0);
  EXPECT_EQ(cell.status, valid) << cell.reason;
  EXPECT_EQ(cell.total_tokens_per_second, 200.0);
  EXPECT_EQ(cell.time_between_tokens_ms, 10.0);
  EXPECT_EQ(cell.ttft_ms, ttft_ms);
  EXPECT_EQ(result.prefill.at(0).ttft_ms, ttft_ms);
  EXPECT_THAT(warning_codes(cell), IsEmpty());
}

TEST(StreamShapes, ACleanRunHasExactFiguresAndNothingToSay) {
  mock_server server;
  const sweep_result result = server.measure(small_plan());
  EXPECT_EQ(result.run.outcome, run_outcome::finished);
  EXPECT_FALSE(result.simulated);
  EXPECT_THAT(result.run.notes, IsEmpty());
  EXPECT_EQ(result.prefill.at(0).tokens_per_second, static_cast<double>(*result.prefill[0].prompt_tokens) / 0.1);
  EXPECT_EQ(server.open_streams(), 0);
  expect_true_figures(server);
}

TEST(StreamShapes, ARoleEventAndCommentsAreNotTokens) {
  mock_server server;
  server.first_token = 200ms;
  server.intercept = [&](const completion& request) {
    request.reply->open_events();
    request.reply->write_event(
        R"({"choices":[{"delta":{"role":"assistant","content":""}}],"usage":{"completion_tokens":0}})");
    server.after(50ms, [reply = request.reply] { reply->write(":\n\n: keep-alive\n\n"); });
    server.continue_stream(request);
    return true;
  };
  expect_true_figures(server, 200);
}

TEST(StreamShapes, ReasoningAndToolCallsAreOutput) {
  for (const std::string field : {"reasoning", "reasoning_content", "tool_calls"}) {
    mock_server server;
    server.usage = usage_style::none;  // So that only the text can mark the first token.
    server.delta = [&](std::int64_t token) {
      const json call = json::parse(R"([{"index":0,"function":{"arguments":"x"}}])");
      return token > 80 ? json{{"content", std::to_string(token)}}
                        : json{{field, field == "tool_calls" ? call : json("hm")}};
    };
    EXPECT_EQ(server.measure(small_plan()).decode.at(0).ttft_ms, 100.0) << field;
  }
}

TEST(StreamShapes, AOneTokenReplyWithoutTextStillHasItsTtft) {
  mock_server server;
  server.first_token = 156ms;
  server.usage = usage_style::final_only;
  server.delta = [](std::int64_t) { return json::object(); };
  plan prefill_only = small_plan();
  prefill_only.sustained = false;
  const sweep_result result = server.measure(prefill_only);
  EXPECT_EQ(result.prefill.at(0).ttft_ms, 156.0);
  EXPECT_THAT(result.decode, IsEmpty());
}

TEST(StreamShapes, FourTokensAnEvent) {
  mock_server server;
  server.tokens_per_event = 4;
  server.gap = 40ms;
  expect_true_figures(server);
  EXPECT_EQ(server.measure(small_plan()).decode.at(0).time_between_events_ms, 40.0);
}

TEST(StreamShapes, AFinalCountScalesEventsEvenIfNoRequestFinishes) {
  mock_server server;
  server.tokens_per_event = 4;
  server.gap = 40ms;
  server.usage = usage_style::final_only;
  const decode_cell cell = server.measure(small_plan()).decode.at(0);
  EXPECT_EQ(cell.completed_requests, 0);
  EXPECT_EQ(cell.total_tokens_per_second, 200.0);
  EXPECT_EQ(cell.time_between_tokens_ms, 10.0);
  EXPECT_THAT(cell.slice_tokens_per_second, Contains(Gt(200)));
  EXPECT_THAT(warning_codes(cell), ElementsAre("estimated_tokens"));
}

TEST(StreamShapes, TwentyFiveEventsAndAFinalCountOfAHundredAreAHundredTokens) {
  for (const bool with_choices : {false, true}) {
    mock_server server;
    server.tokens_per_event = 4;
    server.usage = usage_style::final_only;
    server.write = [&](const reply_handle& reply, std::string data) {
      if (with_choices && data.starts_with(R"({"choices":[])")) data.insert(12, R"({"delta":{"content":""}})");
      reply->write_event(data);
    };
    plan one_request = small_plan({1});
    one_request.sustained = false;
    one_request.burst = burst_plan{.requests = 1};
    one_request.max_tokens = 100;
    EXPECT_EQ(server.measure(one_request).decode.at(0).output_tokens, 100);
  }
}

TEST(StreamShapes, WithoutAnyCountEventsAreCountedAndItSaysSo) {
  mock_server server;
  server.usage = usage_style::none;
  const sweep_result result = server.measure(small_plan());
  EXPECT_EQ(result.decode.at(0).total_tokens_per_second, 200.0);
  EXPECT_THAT(warning_codes(result.decode[0]), ElementsAre("estimated_tokens"));
  EXPECT_EQ(result.prefill.at(0).prompt_tokens, std::nullopt);
  EXPECT_THAT(warning_codes(result.prefill[0]), ElementsAre("estimated_tokens"));
}

TEST(StreamShapes, EveryLegalSpellingGivesTheSameFigures) {
  mock_server server;
  server.write = [](const reply_handle& reply, const std::string& data) {
    reply->write("event: message\r\nid: 7\r\nretry: 100\r\ndata:" + data + "\r\n\r\n");
  };
  expect_true_figures(server);
}

TEST(StreamShapes, ACharacterCutAcrossWritesStaysWhole) {
  mock_server server;
  server.delta = [](std::int64_t) { return json{{"content", "天地玄黄宇宙洪荒日月盈昃辰宿列张"}}; };
  server.write = [](const reply_handle& reply, const std::string& data) {
    const std::size_t cut = std::min(data.find("地"), data.size() - 1) + 1;
    reply->write("data: " + data.substr(0, cut));
    reply->write(data.substr(cut) + "\n\n");
  };
  const decode_cell cell = server.measure(small_plan()).decode.at(0);
  EXPECT_EQ(cell.status, looped);
  EXPECT_THAT(cell.reason, HasSubstr("a cycle of 16 characters"));
  EXPECT_THAT(cell.loop_excerpt, StartsWith("天地玄黄"));
  EXPECT_EQ(cell.total_tokens_per_second, std::nullopt);
}

/// Holds events back until there are `events` of them, or the reply ends.
void hold_back(mock_server& server, int events) {
  const auto held = std::make_shared<std::map<reply_handle, std::pair<std::string, int>>>();
  server.write = [held, events](const reply_handle& reply, const std::string& data) {
    auto& [bytes, count] = (*held)[reply];
    bytes += "data: " + data + "\n\n";
    if (++count % events == 0 || data == "[DONE]") reply->write(std::exchange(bytes, ""));
  };
}

TEST(StreamShapes, ThreeEventsInOneWriteAreAllCounted) {
  mock_server server;
  hold_back(server, 3);
  plan p = small_plan();
  p.duration = 3s;
  const decode_cell cell = server.measure(p).decode.at(0);
  EXPECT_EQ(cell.output_tokens, 600);
  EXPECT_EQ(cell.time_between_tokens_ms, 10.0);
  EXPECT_THAT(cell.warnings, IsEmpty());
}

TEST(StreamShapes, AProxyThatBuffersLeavesNoLatencies) {
  for (const int events : {12, 1'000'000}) {
    mock_server server;
    hold_back(server, events);
    plan p = small_plan();
    p.max_tokens = 50;
    const decode_cell cell = server.measure(p).decode.at(0);
    EXPECT_EQ(cell.status, valid);
    EXPECT_THAT(warning_codes(cell), ElementsAre("buffered"));
    EXPECT_EQ(cell.ttft_ms, std::nullopt);
    EXPECT_EQ(cell.time_between_tokens_ms, std::nullopt);
    EXPECT_EQ(cell.per_request_tokens_per_second, std::nullopt);
  }
}

json llama_sized_delta(std::int64_t token) {
  return {{"content", " w" + std::to_string(token)}, {"padding", std::string(350, 'x')}};
}

TEST(StreamShapes, BlocksFromAFastServerAreBufferedToo) {
  for (const int events : {9, 36}) {  // 4 KiB and 16 KiB.
    mock_server server;
    server.gap = 1500us;
    server.delta = llama_sized_delta;
    hold_back(server, events);
    plan p = small_plan({1});
    p.slo = service_target{.ttft = 1s};
    const decode_cell cell = server.measure(p).decode.at(0);
    EXPECT_THAT(warning_codes(cell), ElementsAre("buffered"));
    EXPECT_EQ(cell.ttft_ms, std::nullopt);
    EXPECT_EQ(cell.time_between_tokens_ms, std::nullopt);
    EXPECT_EQ(cell.slo_share, std::nullopt);
  }
}

TEST(StreamShapes, SpeculativeStepsAfterALoneFirstTokenAreNotBuffered) {
  mock_server server;
  server.gap = 1500us;
  server.delta = llama_sized_delta;
  hold_back(server, 9);
  server.write = [in_steps = server.write](const reply_handle& reply, const std::string& data) {
    return data.find(R"(" w1")") == std::string::npos ? in_steps(reply, data) : reply->write_event(data);
  };
  const decode_cell cell = server.measure(small_plan({1})).decode.at(0);
  EXPECT_THAT(cell.warnings, IsEmpty());
  EXPECT_EQ(cell.ttft_ms, 100.0);
}

TEST(StreamShapes, AServerThatRunsFourOfEightStreamsIsSaidToQueue) {
  mock_server server;
  std::deque<completion> queue;
  int running = 0;
  server.intercept = [&](const completion& request) {
    if (!request.is_of_a_cell() || ++running <= 4) return false;
    queue.push_back(request);
    return true;
  };
  server.on_stream_end = [&](const completion& request) {
    request.reply->end();
    if (!request.is_of_a_cell() || queue.empty()) return;
    server.stream(queue.front());
    queue.pop_front();
  };
  plan p = small_plan({8});
  p.max_tokens = 300;
  const decode_cell cell = server.measure(p).decode.at(0);
  ASSERT_THAT(warning_codes(cell), ElementsAre("under_filled"));
  EXPECT_THAT(cell.warnings[0].message, HasSubstr("4 of 8"));
}

TEST(StreamShapes, AReplyThatStaysOpenAfterDoneHasStillEnded) {
  mock_server server;
  server.on_stream_end = [](const completion&) {};
  expect_true_figures(server);
  EXPECT_EQ(server.open_streams(), 0);

  plan burst = small_plan({1});
  burst.sustained = false;
  burst.burst = burst_plan{.requests = 5};
  burst.max_tokens = 11;
  EXPECT_DOUBLE_EQ(server.measure(burst).decode.at(0).measured_seconds.value(), 5 * 0.2 + 4 * 0.001);
}

}  // namespace speedmatrix::stream_shapes_test
