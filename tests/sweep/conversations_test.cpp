#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "speedmatrix/input/prompt_file.hpp"
#include "speedmatrix/report/result_file.hpp"
#include "speedmatrix/sweep/detail/conversation_sizer.hpp"
#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::conversations_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// Opens with its number, and has `bytes` in all.
std::string text_of(std::size_t number, std::size_t bytes = 400) {
  std::string text = "Line " + std::to_string(number) + ' ';
  text.resize(bytes, 'x');
  return text;
}

/// A server that makes a token of each byte, and has a prefix cache: 10 ms for a prompt that it has seen, else 1 s.
struct Conversations : Test {
  mock_server server;
  plan settings = small_plan({1, 2, 4});
  std::set<std::string> cache;
  int cache_hits{0};
  std::size_t refuses_over{32768};

  Conversations() {
    settings.skip_prefill = true;
    settings.max_tokens = 300;
    settings.warmup = 4s;
    settings.duration = 8s;
    server.tokens_per_event = 10;
    server.gap = 100ms;
    server.count_prompt = [](const std::string& text) { return std::ssize(text); };
    server.intercept = [this](const completion& request) {
      if (request.prompt.size() > refuses_over) {
        request.reply->send(400, R"({"error":{"message":"This is past the model's maximum context length."}})");
        return true;
      }
      const bool is_cached = !cache.insert(request.prompt.substr(0, 12)).second;
      cache_hits += is_cached && request.is_of_a_cell() ? 1 : 0;
      server.first_token = is_cached ? 10ms : 1100ms;
      return false;
    };
  }

  void use(const std::string& file) { settings.prompts = parse_prompt_file(file, "chats.jsonl").value(); }

  /// `lines` prompts, whose lengths go round `lengths`.
  void use(std::size_t lines, const std::vector<std::size_t>& lengths = {400}) {
    std::string file;
    for (std::size_t i = 0; i < lines; ++i)
      file += json{{"prompt", text_of(i + 1, lengths[i % lengths.size()])}}.dump() + '\n';
    use(file);
  }

  void offer_tokenizer() {
    server.model["owned_by"] = "vllm";
    server.routes["/tokenize"] = [](const served_request& request, reply_writer& reply) {
      const std::string text = json::parse(request.body)["messages"].back()["content"];
      reply.send(200, json{{"count", text.size()}}.dump());
    };
  }

  void cut_at(std::int64_t most) {
    server.count_prompt = [most](const std::string& text) { return std::min<std::int64_t>(std::ssize(text), most); };
  }

  std::vector<completion> sent() const {
    std::vector<completion> of_cells;
    std::ranges::copy_if(server.completions, std::back_inserter(of_cells), &completion::is_of_a_cell);
    return of_cells;
  }
};

TEST_F(Conversations, CellsAndLoadsGoOnThroughTheFileAndFindEveryLineCold) {
  use(500);
  settings.skip_prefill = false;
  settings.burst = burst_plan{};
  settings.open_loop = open_loop_plan{.rates = {1}, .arrival = arrival_process::constant};
  const sweep_result result = server.measure(settings);
  EXPECT_EQ(cache_hits, 0);
  const std::vector<completion> requests = sent();
  for (std::size_t i = 0; i < requests.size(); ++i) ASSERT_EQ(requests[i].prompt, text_of(i + 1));
  EXPECT_EQ(result.run.conversations_sent, std::ssize(requests));
  ASSERT_EQ(result.decode.size(), 7U);
  for (const decode_cell& cell : result.decode) {
    EXPECT_EQ(cell.context, 400);
    EXPECT_EQ(cell.ttft_ms, 1100.0);
    EXPECT_THAT(warning_codes(cell), IsEmpty());
    if (cell.mode != load_mode::sustained) continue;
    EXPECT_EQ(cell.total_tokens_per_second, 75.0 * cell.concurrency);
  }
}

TEST_F(Conversations, TheCellInWhichTheFileRunsOutAndLaterOnesAreWarnedOf) {
  use(8);
  const sweep_result result = server.measure(settings);
  EXPECT_THAT(warning_codes(result.decode.at(0)), IsEmpty());
  EXPECT_THAT(warning_codes(result.decode.at(1)), ElementsAre("reused_prompts"));
  EXPECT_THAT(result.decode.at(2).warnings.at(0).message, HasSubstr("file's 8 conversations ran out"));
}

TEST_F(Conversations, LinesThatRepeatAreWarnedOf) {
  std::string file;
  for (int i = 0; i < 500; ++i) file += json{{"prompt", text_of(0)}}.dump() + '\n';
  use(file);
  settings.concurrency = {1};
  EXPECT_THAT(warning_codes(server.measure(settings).decode.at(0)), ElementsAre("reused_prompts"));
}

TEST_F(Conversations, AResumedRunGoesOnFromTheSavedPlace) {
  use(500);
  server.after(25s, [this] { server.running->stop(); });
  const sweep_result saved = read_result(write_result(server.measure(settings))).value();
  ASSERT_GT(saved.run.conversations_sent, 0);
  ASSERT_TRUE(saved.decode.back().pending);
  EXPECT_THAT(statuses(server.measure(settings, {.resume_from = saved}).decode), Each(valid));
  EXPECT_EQ(cache_hits, 0);
}

TEST_F(Conversations, LinesThatTheServerHasFromAnEarlierRunAreWarnedOfButASharedStartIsNot) {
  std::string file;
  for (std::size_t i = 0; i < 100; ++i) file += json{{"prompt", std::string(4000, 's') + text_of(i, 40)}}.dump() + '\n';
  use(file);
  settings.concurrency = {1};
  server.intercept = [](const completion&) { return false; };
  for (const int cached : {4005, 4039}) {
    server.write = [cached](const reply_handle& reply, std::string data) {
      if (const std::size_t at = data.find(R"("prompt_tokens":4040)"); at != std::string::npos)
        data.insert(at, R"("prompt_tokens_details":{"cached_tokens":)" + std::to_string(cached) + "},");
      reply->write_event(data);
    };
    EXPECT_EQ(warning_codes(server.measure(settings).decode.at(0)),
              std::vector<std::string>(cached == 4039 ? 1 : 0, "reused_prompts"));
  }
}

TEST_F(Conversations, WhatALineHoldsIsSentOrNamed) {
  const json tools = json::parse(R"([{"type":"function","function":{"name":"look_up"}}])");
  use(json{{"prompt", "a"}, {"system", "Be brief."}, {"tools", tools}, {"max_tokens", 280}, {"id", 7}}.dump() + '\n' +
      json{{"prompt", "b"}, {"max_tokens", 9000}, {"top_p", 0.5}, {"temperature", 2}, {"model", "other"}}.dump());
  settings.concurrency = {2};
  settings.temperature = 0.25;
  const sweep_result result = server.measure(settings);
  const json first = sent().at(0).body;
  const json second = sent().at(1).body;
  EXPECT_EQ(first["messages"][0], (json{{"role", "system"}, {"content", "Be brief."}}));
  EXPECT_EQ(first["tools"], tools);
  EXPECT_EQ(first["max_tokens"], 300);
  EXPECT_FALSE(first.contains("id") || second.contains("tools"));
  EXPECT_EQ(second["max_tokens"], 300);
  EXPECT_EQ(second["top_p"], 0.5);
  EXPECT_EQ(second["temperature"], 0.25);
  EXPECT_EQ(second["model"], "mock");
  EXPECT_THAT(result.run.notes,
              IsSupersetOf({HasSubstr(R"(are not sent: "id", "model".)"),
                            HasSubstr(R"(replaces these keys of chats.jsonl: "temperature".)"),
                            HasSubstr("of 2 conversations, but the run's own output limit replaces it.")}));
}

TEST_F(Conversations, AReplyThatFillsItsLinesOwnLimitIsNotShort) {
  std::string file;
  for (std::size_t i = 0; i < 100; ++i) file += json{{"prompt", text_of(i)}, {"max_tokens", 50}}.dump() + '\n';
  use(file);
  settings.max_tokens.reset();
  settings.concurrency = {1};
  const decode_cell cell = server.measure(settings).decode.at(0);
  EXPECT_EQ(cell.request_latency_ms, 1500.0);
  EXPECT_THAT(warning_codes(cell), Not(Contains("short_output")));
}

TEST_F(Conversations, ALinesLengthHoldsEvenAboveTheUsualLimitUnlessThePlanGivesOne) {
  use(R"({"prompt": "a", "output_tokens": 5000}
         {"prompt": "b"})");
  settings.concurrency = {2};
  settings.max_tokens.reset();
  const sweep_result own = server.measure(settings);
  EXPECT_EQ(sent().at(0).max_tokens, 5000);
  EXPECT_EQ(sent().at(1).max_tokens, 4096);
  settings.max_tokens = 4096;
  EXPECT_THAT(server.try_sweep(settings, {.resume_from = own}).error().message, HasSubstr("its own output limits"));
}

TEST_F(Conversations, CapacityIsPlannedWithTheLinesUsualLength) {
  use(R"([{"text": "a", "output_length": 9}, {"text": "b", "output_length": 40}, {"text": "c", "output_length": 40000}])");
  settings.max_tokens.reset();
  EXPECT_EQ(server.measure(settings, {.dry_run = true}).run.settings.max_tokens, 40);
}

TEST_F(Conversations, NotesSayWhatOfADatasetIsNotSent) {
  use(R"([{"conversations": []}, {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]},
          {"turns": ["a", "b"]}])");
  EXPECT_THAT(server.measure(settings, {.dry_run = true}).run.notes,
              IsSupersetOf({HasSubstr("are left out: 1 without a user's message, at entry 1."),
                            HasSubstr("the assistant's in 1 conversation, and is sent as it is"),
                            HasSubstr("in 1 conversation, and only the first is sent")}));
  EXPECT_EQ(detail::conversation_list(*settings.prompts, {}).name_of({0}), "entry 2 of chats.jsonl");
}

TEST_F(Conversations, ALineTooLongForTheModelIsSkippedCountedAndNamed) {
  std::string file = "\n";
  for (std::size_t i = 0; i < 100; ++i) file += json{{"prompt", text_of(i, i == 1 ? 40'000 : 400)}}.dump() + '\n';
  use(file);
  const sweep_result result = server.measure(settings);
  EXPECT_THAT(statuses(result.decode), Each(valid));
  EXPECT_EQ(result.decode.at(0).skipped_requests, 1);
  EXPECT_EQ(result.decode[0].total_tokens_per_second, 75.0);
  EXPECT_THAT(result.run.notes, Contains(AllOf(HasSubstr("too long"), HasSubstr("line 3 of chats.jsonl"))));
}

TEST_F(Conversations, ACellWhoseLinesAreAllTooLongEndsWithTheReason) {
  use(3);
  refuses_over = 399;
  settings.concurrency = {1};
  settings.burst = burst_plan{};
  const sweep_result result = server.measure(settings);
  EXPECT_THAT(statuses(result.decode), ElementsAre(not_run, not_run));
  EXPECT_THAT(result.decode, Each(Field(&decode_cell::reason, HasSubstr("lines 1, 2, 3 of chats.jsonl"))));
}

TEST_F(Conversations, ALineThatFailsIsNamed) {
  use(100);
  settings.concurrency = {1};
  server.intercept = [](const completion& request) {
    if (request.prompt != text_of(2)) return false;
    request.reply->send(400, R"({"error":"Roles must alternate."})");
    return true;
  };
  EXPECT_THAT(server.measure(settings).decode.at(0).reason, AllOf(HasSubstr("alternate"), HasSubstr("line 2 of")));
}

TEST_F(Conversations, AServerThatCutsThemAllGetsNoFigureWithOrWithoutATokenizer) {
  use(100, {2200});
  cut_at(2000);
  settings.concurrency = {1};
  for (int round = 0; round < 2; ++round, offer_tokenizer()) {
    const decode_cell cell = server.measure(settings).decode.at(0);
    EXPECT_EQ(cell.status, not_run);
    EXPECT_THAT(cell.reason, HasSubstr("truncates long prompts: it counted only 2,000 tokens of lines 1, 2, 3"));
  }
}

TEST_F(Conversations, OneLineThatIsCutIsNamedInItsCell) {
  std::vector<std::size_t> lengths(100, 400);
  lengths[1] = 3000;
  use(100, lengths);
  cut_at(2000);
  const sweep_result result = server.measure(settings);
  EXPECT_THAT(warning_codes(result.decode.at(0)), ElementsAre("prompt_length"));
  EXPECT_THAT(result.decode[0].warnings.at(0).message, HasSubstr("only 2,000 tokens of line 2 of chats.jsonl"));
  EXPECT_THAT(warning_codes(result.decode.at(1)), IsEmpty());
}

TEST_F(Conversations, ACountThatNeverChangesIsNoCut) {
  use(100);
  cut_at(10);
  EXPECT_THAT(server.measure(settings).decode,
              Each(AllOf(Field(&decode_cell::status, valid), Field(&decode_cell::warnings, IsEmpty()))));
}

TEST_F(Conversations, TheRowHasTheMedianLengthWhateverTheOrderOfTheLines) {
  settings.concurrency = {2};
  for (int round = 0; round < 2; ++round, offer_tokenizer()) {
    use(30, {100, 2000});
    const decode_cell cell = server.measure(settings).decode.at(0);
    EXPECT_EQ(cell.context, 1050);
    EXPECT_EQ(cell.prompt_tokens, 1050);
    use(45, {100, 2000, 2000});
    EXPECT_EQ(server.measure(settings).decode.at(0).context, 2000);
  }
}

TEST_F(Conversations, ACellThatSentUntypicalLinesSaysSo) {
  std::vector<std::size_t> lengths(100, 2000);
  std::fill_n(lengths.begin(), 10, 100);
  use(100, lengths);
  const decode_cell cell = server.measure(settings).decode.at(0);
  EXPECT_EQ(cell.prompt_tokens, 100);
  EXPECT_THAT(cell.warnings.at(0).message, HasSubstr("median of 100 tokens, and the file has 2,000"));
}

TEST_F(Conversations, ADryRunSendsNoCompletion) {
  use(100);
  EXPECT_EQ(server.measure(settings, {.dry_run = true}).run.conversations_sent, 0);
  EXPECT_THAT(server.completions, IsEmpty());
}

/// Conversations of three questions, "Line 1", "1b" and "1c", with recorded answers.
struct RecordedTurns : Conversations {
  RecordedTurns() {
    std::string file;
    for (std::size_t i = 1; i <= 100; ++i) {
      json recording = json::array({{{"from", "system"}, {"value", "Be brief."}}});
      for (const std::string& question : {text_of(i), std::to_string(i) + 'b', std::to_string(i) + 'c'}) {
        recording.push_back({{"from", "human"}, {"value", question}});
        recording.push_back({{"from", "gpt"}, {"value", "Recorded."}});
      }
      file += json{{"conversations", recording}, {"top_k", 3}}.dump() + '\n';
    }
    use(file);
    settings.sustained = false;
    settings.conversation = conversation_plan{.turns = distribution::fixed(8)};
    settings.concurrency = {1};
    server.tokens_per_event = 150;
    server.gap = 900ms;
    // The mock counts only the last message.
    server.count_prompt = [](const std::string& text) { return text.size() < 5 ? 800 : std::ssize(text); };
    server.intercept = [](const completion&) { return false; };
  }
};

TEST_F(RecordedTurns, TheServersRepliesStandBetweenTheRecordedQuestions) {
  const decode_cell cell = server.measure(settings).decode.at(0);
  EXPECT_EQ(cell.status, valid);
  EXPECT_EQ(cell.context, 400);
  const std::vector<completion> requests = sent();
  const json reply = detail::chat_message("assistant", " w150 w300");
  EXPECT_EQ(requests.at(2).body["messages"],
            json::array({detail::chat_message("system", "Be brief."), detail::chat_message("user", text_of(1)), reply,
                         detail::chat_message("user", "1b"), reply, detail::chat_message("user", "1c")}));
  EXPECT_EQ(requests[2].body["top_k"], 3);
  EXPECT_EQ(requests.at(3).prompt, text_of(2));
  EXPECT_EQ(requests[3].body["messages"].size(), 2U);
}

TEST_F(RecordedTurns, ChatMessagesAreSplitAndEachTurnKeepsItsLengthAndTheirReuseIsWarnedOf) {
  use(R"({"messages": [{"role": "system", "content": "No question."}]}
         {"turns": [{"text": "a", "output_length": 290}, {"text": "b", "output_length": 280}]}
         {"messages": [{"role": "user", "content": "c"}, {"role": "assistant", "content": "x"}, )"
      R"({"role": "user", "content": [{"type": "text", "text": "d"}]}], "max_tokens": 270})");
  settings.max_tokens.reset();
  const sweep_result result = server.measure(settings);
  std::string asked;
  for (const completion& request : sent()) asked += request.prompt + std::to_string(request.max_tokens);
  EXPECT_THAT(asked, StartsWith("a290b280c270d270a290"));
  EXPECT_THAT(warning_codes(result.decode.at(0)), Contains("reused_prompts"));
  EXPECT_THAT(result.run.notes, Contains(HasSubstr("left out: 1 without a user's text")));
}

TEST_F(RecordedTurns, NoConversationBeginsTwiceOverCellsAndAResume) {
  settings.concurrency = {1, 2};
  server.after(20s, [this] { server.running->stop(); });
  const sweep_result saved = read_result(write_result(server.measure(settings))).value();
  ASSERT_THAT(statuses(saved.decode), ElementsAre(valid, not_run));
  const sweep_result resumed = server.measure(settings, {.resume_from = saved});
  EXPECT_THAT(statuses(resumed.decode), Each(valid));
  std::size_t begun = 0;
  for (const completion& request : sent()) {
    if (request.body["messages"].size() != 2) continue;
    EXPECT_EQ(request.prompt, text_of(++begun));
  }
  EXPECT_EQ(resumed.run.conversations_sent, static_cast<std::int64_t>(begun));
}

TEST_F(RecordedTurns, LengthsAndPrefixesCannotBeGivenToThem) {
  settings.shared_prefix = 100;
  EXPECT_THAT(server.try_sweep(settings).error().message, HasSubstr("sent whole"));
}

TEST(MarkedCopy, OpensWithOtherTextWhateverTheFormOfTheContent) {
  const std::string parts = R"([{"role":"assistant","content":null,"tool_calls":[]},
                                {"role":"user","content":[{"type":"text","text":"a"}]}])";
  const detail::conversation_list list({.conversations = {parts}}, {});
  EXPECT_EQ(
      json::parse(detail::marked_copy(list.at(0), 1).json_text.joined())[1]["content"],
      json::parse(R"([{"type":"text","text":"probe "},{"type":"text","text":"a"},{"type":"text","text":" probe"}])"));
  EXPECT_EQ(list.name_of({0}), "entry 1 of the prompts");
}

}  // namespace speedmatrix::conversations_test
