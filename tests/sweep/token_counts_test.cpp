#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "speedmatrix/measure/detail/count_checks.hpp"
#include "support/generated_server.hpp"
#include "support/warning_codes.hpp"

// Servers whose counts, taken at their word, give a wrong rate. Each gives two streams 100 tok/s each.

namespace speedmatrix::token_counts_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;
using enum usage_style;

decode_cell cell_of(server_traits traits, const plan& settings = small_plan()) {
  return generated_server(std::move(traits)).measure(settings).decode.at(0);
}

std::string message_of(const decode_cell& cell, const std::string& code) {
  const auto found = std::ranges::find(cell.warnings, code, &warning::code);
  return found == cell.warnings.end() ? "" : found->message;
}

TEST(TokenCounts, HiddenReasoningIsInTtftAndInNoRate) {
  for (const usage_style usage : {running, final_only, none}) {
    for (const bool is_reported : {true, false}) {
      const sweep_result result =
          generated_server({.usage = usage, .hidden = 300, .reports_reasoning = is_reported}).measure(small_plan());
      const decode_cell& cell = result.decode.at(0);
      EXPECT_EQ(cell.total_tokens_per_second, 200.0);
      EXPECT_NEAR(*cell.per_request_tokens_per_second, 100, 1e-6);
      EXPECT_EQ(cell.ttft_ms, 3130.0);
      EXPECT_THAT(warning_codes(cell), Contains("hidden_reasoning"));
      EXPECT_THAT(result.run.notes, Contains(HasSubstr("TTFT includes hidden reasoning")));
    }
  }
}

TEST(TokenCounts, APrefillPointThatHadToWaitForHiddenReasoningSaysSo) {
  const auto warnings_with = [](usage_style usage) {
    return warning_codes(generated_server({.usage = usage, .hidden = 300}).measure(small_plan()).prefill.at(0));
  };
  EXPECT_THAT(warnings_with(none), Contains("hidden_reasoning"));
  EXPECT_THAT(warnings_with(final_only), IsEmpty()) << "its count shows the one token";
}

TEST(TokenCounts, ReasoningInsideTheWindowIsLeftOutAndBounded) {
  plan settings = small_plan();
  settings.max_tokens = 388;  // 3.13 s of waiting and 0.87 s of streaming.
  settings.duration = 8s;
  for (const usage_style usage : {running, final_only}) {
    const decode_cell cell = cell_of({.usage = usage, .hidden = 300, .hides_only_under_load = true}, settings);
    EXPECT_EQ(cell.total_tokens_per_second, 2 * 88 / 4.0);
    EXPECT_THAT(message_of(cell, "hidden_reasoning"), HasSubstr("between 44 and 240"));
  }
}

TEST(TokenCounts, RepliesOfOnlyHiddenReasoningGiveNoFigure) {
  plan settings = small_plan();
  settings.max_tokens = 100;
  const decode_cell cell = cell_of({.usage = final_only, .hidden = 300, .reports_reasoning = true}, settings);
  EXPECT_EQ(cell.status, failed);
  EXPECT_THAT(cell.reason, HasSubstr("Raise --max-tokens"));
}

TEST(TokenCounts, ReasoningThatIsStreamedIsNotHiddenHoweverItIsCounted) {
  plan settings = small_plan();
  settings.max_tokens = 500;
  settings.duration = 10240ms;  // Two replies.
  for (const dialect speaks : {dialect::reasoning_first, dialect::content}) {
    for (const bool omitted : {false, true}) {
      const decode_cell cell = cell_of({.speaks = speaks,
                                        .usage = final_only,
                                        .bundle = 2,
                                        .reports_reasoning = true,
                                        .open_reasoning = 300,
                                        .count_omits_reasoning = omitted},
                                       settings);
      EXPECT_NEAR(*cell.total_tokens_per_second, 2 * 500 / 5.12, 0.01);
      EXPECT_THAT(warning_codes(cell), ElementsAre("estimated_tokens"));
    }
  }
}

TEST(TokenCounts, ACountIsNotOverruledByTerseTextAlone) {
  plan settings = small_plan();
  settings.max_tokens = 500;
  settings.duration = 10240ms;
  const decode_cell cell =
      cell_of({.usage = final_only, .bundle = 2, .bundles_only_under_load = true, .terse = true}, settings);
  EXPECT_NEAR(*cell.total_tokens_per_second, 2 * 500 / 5.12, 0.01);
  EXPECT_THAT(warning_codes(cell), ElementsAre("estimated_tokens"));
}

TEST(TokenCounts, TextInAListOfPartsIsText) {
  const decode_cell cell = cell_of({.speaks = dialect::parts, .usage = final_only});
  EXPECT_EQ(cell.total_tokens_per_second, 200.0);
  EXPECT_EQ(cell.ttft_ms, 130.0);

  token_decoder decoder;
  const auto event = decoder.decode(R"({"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"text":"hm"}]},
                                       {"type":"text","text":"a"},"b",{"type":"image_url"}]}}]})");
  EXPECT_EQ(*event, (token_event{.content = "ab", .reasoning = "hm"}));
}

TEST(TokenCounts, CountsThatAProbeShowsToBeWrongAreNotUsed) {
  using enum miscount;
  for (const usage_style usage : {running, final_only}) {
    for (const miscount counts : {doubled, halved, per_event, stuck}) {
      const decode_cell cell = cell_of({.usage = usage, .counts = counts});
      EXPECT_EQ(cell.total_tokens_per_second, 200.0);
      EXPECT_THAT(warning_codes(cell), ElementsAre("estimated_tokens"));
    }
  }
  EXPECT_THAT(message_of(cell_of({.counts = doubled}), "estimated_tokens"), HasSubstr("counts were wrong"));
}

TEST(TokenCounts, ACountThatGoesWrongInACellFailsIt) {
  EXPECT_THAT(cell_of({.counts = miscount::jump}).reason, HasSubstr("jumped by 100,001"));
  EXPECT_THAT(cell_of({.counts = miscount::restart}).reason, HasSubstr("fell in the middle"));
  EXPECT_EQ(cell_of({.usage = final_only, .counts = miscount::jump}).total_tokens_per_second, 200.0);
}

TEST(TokenCounts, ACountOverTheLimitIsBelievedOnlyWithTheEventsToMatch) {
  const auto fault = [](int events, int count) {
    detail::reply_count reply;
    for (int event = 0; event < events; ++event) reply.tally.add({.content = "word"});
    reply.tally.add({.completion_tokens = count, .finish = finish_reason::stop});
    return detail::count_fault(reply, 100).value_or("");
  };
  EXPECT_EQ(fault(100, 200), "reached 200 in a reply that was limited to 100 tokens");
  EXPECT_EQ(fault(200, 200), "");
  EXPECT_EQ(fault(100, 104), "");
}

TEST(TokenCounts, ACountIsWrongWhereTheEventsAloneMatchTheLimit) {
  const auto is_wrong = [](int count) {
    detail::reply_count reply;
    for (int event = 0; event < 100; ++event) reply.tally.add({.content = "word"});
    reply.tally.add({.completion_tokens = count, .finish = finish_reason::length});
    return detail::count_fault(reply, 100).has_value();
  };
  EXPECT_TRUE(is_wrong(85));
  EXPECT_TRUE(is_wrong(107));
  EXPECT_FALSE(is_wrong(101));
}

TEST(TokenCounts, ACountOnARoleEventIsNoFirstToken) {
  mock_server server;
  server.intercept = [&](const completion& request) {
    request.reply->open_events();
    request.reply->write_event(R"({"choices":[{"delta":{"role":"assistant"}}],"usage":{"completion_tokens":1}})");
    server.continue_stream(request);
    return true;
  };
  const sweep_result result = server.measure(small_plan());
  EXPECT_EQ(result.prefill.at(0).ttft_ms, 100.0);
  EXPECT_EQ(result.decode.at(0).ttft_ms, 100.0);
}

TEST(TokenCounts, TextThatChangesUnderLoadGivesARange) {
  mock_server server;
  server.usage = final_only;
  server.delta = [&](std::int64_t token) {
    return json{
        {"content", std::string(server.completions.back().is_of_a_cell() ? 9 : 1, 'x') + std::to_string(token)}};
  };
  EXPECT_THAT(message_of(server.measure(small_plan()).decode.at(0), "uncertain_tokens"), HasSubstr("between 200 and "));
}

TEST(TokenCounts, APromptThatIsCutOnlyUnderLoadIsNoticed) {
  mock_server server;
  server.intercept = [&](completion request) {
    if (request.is_of_a_cell()) request.prompt_tokens = 512;
    server.stream(request);
    return true;
  };
  EXPECT_THAT(message_of(server.measure(small_plan()).decode.at(0), "prompt_length"), HasSubstr("counted 512 tokens"));
}

TEST(TokenCounts, TokensWithoutTextAreBelievedWhereTheyTookTheirTime) {
  mock_server server;
  server.write = [](const reply_handle& reply, const std::string& data) {
    const json count =
        detail::parse_json(data).value_or(json::object()).value("/usage/completion_tokens"_json_pointer, 0);
    if (count <= 120 || count >= 270) reply->write_event(data);
  };
  const decode_cell cell = server.measure(small_plan()).decode.at(0);
  EXPECT_EQ(cell.total_tokens_per_second, 200.0);
  EXPECT_THAT(warning_codes(cell), IsEmpty());
}

TEST(TokenCounts, WithoutAnyCountTheOutputLimitGivesTheSizeOfAnEvent) {
  EXPECT_EQ(cell_of({.usage = none, .bundle = 4}).total_tokens_per_second, 200.0);
  const decode_cell grown = cell_of({.usage = none, .bundle = 4, .bundles_only_under_load = true});
  EXPECT_NEAR(*grown.total_tokens_per_second, 200, 10);
}

TEST(TokenCounts, EventsOfUnknownSizeGiveARange) {
  const decode_cell cell = cell_of({.usage = none, .bundle = 4, .hidden = 300});
  EXPECT_EQ(cell.total_tokens_per_second, 50.0);
  EXPECT_THAT(message_of(cell, "uncertain_tokens"), HasSubstr("between 50 and "));
  EXPECT_THAT(cell_of({.speaks = dialect::tool_call, .usage = none, .hidden = 300}).reason, HasSubstr("tool calls"));
}

TEST(TokenCounts, EventsTooLargeForTheWindowGiveABound) {
  EXPECT_THAT(message_of(cell_of({.bundle = 50}), "few_events"), HasSubstr("off by up to 25%"));
  plan longer = small_plan();
  longer.duration = 40s;
  EXPECT_THAT(warning_codes(cell_of({.bundle = 50}, longer)), IsEmpty());
}

TEST(TokenCounts, AReplyThatEndsAtItsLimitWithoutATokenFails) {
  for (const std::string usage : {"", R"(,"usage":{"prompt_tokens":1024,"completion_tokens":0})"}) {
    mock_server server;
    server.intercept = [&](const completion& request) {
      if (request.prompt_tokens < 900) return false;
      request.reply->open_events();
      request.reply->write_event(R"({"choices":[{"delta":{},"finish_reason":"length"}])" + usage + '}');
      request.reply->end();
      return true;
    };
    const prefill_point point = server.measure(small_plan()).prefill.at(0);
    EXPECT_EQ(point.status, failed);
    EXPECT_THAT(point.reason, HasSubstr("without a single token"));
  }
}

TEST(TokenCounts, OnlyAKnownNormalReasonIsAFinish) {
  plan settings = small_plan();
  settings.max_tokens = 100;
  settings.ignore_eos = false;
  for (const std::string word : {"timeout", "content_filter", "insufficient_system_resource", "repetition", "x"})
    EXPECT_THAT(cell_of({.cut_share = 1, .cut_word = word}, settings).reason, HasSubstr("reason \"" + word + '"'));
  for (const std::string word : {"stop", "STOP", "tool_calls", "eos_token", "end_turn", "MAX_TOKENS"})
    EXPECT_EQ(cell_of({.cut_share = 1, .cut_word = word}, settings).status, valid) << word;
}

TEST(TokenCounts, TheServersOwnCounterIsHeldAgainstOursWhereItSeesOnlyOurRequests) {
  const detail::load_log log;
  const decode_cell cell{.total_tokens_per_second = 400,
                         .total_tokens_per_second_interval = rate_interval{390, 410},
                         .requests_per_second = 1};
  const auto doubt = [&](double tokens_per_second, double running_there) {
    const std::vector<detail::gauge_sample> gauges(10, {.running = running_there, .ours = 2});
    return detail::check_server_count({.log = log, .server = {gauges, tokens_per_second}}, cell)
        .value_or(detail::finding{})
        .message;
  };
  EXPECT_THAT(doubt(200, 2), HasSubstr("between 200 and 400"));
  EXPECT_THAT(doubt(800, 2), HasSubstr("between 400 and 800"));
  EXPECT_EQ(doubt(380, 2), "");
  EXPECT_EQ(doubt(200, 1), "") << "one of two replicas";
}

}  // namespace speedmatrix::token_counts_test
