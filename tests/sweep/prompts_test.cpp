#include <gmock/gmock.h>

#include <set>

#include "speedmatrix/sweep/detail/prompt_source.hpp"
#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::prompts_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

std::vector<std::string> cell_prompts(const mock_server& server) {
  std::vector<std::string> prompts;
  for (const completion& request : server.completions) {
    if (request.is_of_a_cell()) prompts.push_back(request.prompt);
  }
  return prompts;
}

std::int64_t words_in(const std::string& text) { return std::count(text.begin(), text.end(), ' ') + 9; }

TEST(Prompts, UsageAloneSizesEveryContextWithinHalfAPercentAndWithinTheModel) {
  for (const auto& tokenizer : std::vector<decltype(mock_server::count_prompt)>{
           words_in, [](const std::string& text) { return static_cast<std::int64_t>(text.size()) + 300; }}) {
    mock_server server;
    server.count_prompt = tokenizer;
    plan p = small_plan({1});
    p.contexts = {512, 8192, max_context};
    p.prefill_contexts.reset();
    const sweep_result result = server.measure(p);
    EXPECT_THAT(statuses(result.prefill), ElementsAre(valid, valid, valid, valid));
    for (const prefill_point& point : result.prefill) {
      EXPECT_LE(std::abs(*point.prompt_tokens - point.context), std::max<std::int64_t>(8, point.context / 200));
    }
    for (const completion& request : server.completions) EXPECT_LE(request.prompt_tokens + request.max_tokens, 32768);
    EXPECT_EQ(result.decode.at(1).prompt_tokens, result.prefill[1].prompt_tokens);
  }
}

TEST(Prompts, ATokenizeRouteIsUsedOnlyWhereItAgreesWithUsage) {
  for (const std::int64_t disagreement : {0, 500}) {
    mock_server server;
    server.model["owned_by"] = "vllm";
    server.count_prompt = words_in;
    server.routes["/tokenize"] = [&](const served_request& request, reply_writer& reply) {
      const std::string text = json::parse(request.body)["messages"][0]["content"];
      reply.send(200, json{{"count", words_in(text) + disagreement}, {"max_model_len", 1e30}}.dump());
    };
    plan p = small_plan();
    p.contexts = {16384};
    EXPECT_NEAR(static_cast<double>(*server.measure(p).prefill.at(0).prompt_tokens), 16384,
                disagreement == 0 ? 17 : 81);
    EXPECT_EQ(std::count(server.paths.begin(), server.paths.end(), "/tokenize") > 1, disagreement == 0);
  }
}

TEST(Prompts, AServerThatCutsPromptsGetsNoFigureForThem) {
  mock_server server;
  server.count_prompt = [](const std::string& text) { return std::min<std::int64_t>(words_in(text), 4096); };
  plan p = small_plan();
  p.contexts = {1024, 8192};
  const sweep_result result = server.measure(p);
  EXPECT_THAT(statuses(result.prefill), ElementsAre(valid, not_run));
  EXPECT_THAT(statuses(result.decode), ElementsAre(valid, not_run));
  EXPECT_THAT(result.decode[1].reason, HasSubstr("counted 4,096 tokens where 8,192 were sent"));
}

TEST(Prompts, ACountThatNeverChangesIsNotUsed) {
  mock_server server;
  server.count_prompt = [](const std::string&) { return 10; };
  const sweep_result result = server.measure(small_plan());
  EXPECT_EQ(result.prefill.at(0).prompt_tokens, std::nullopt);
  EXPECT_THAT(warning_codes(result.prefill[0]), ElementsAre("estimated_tokens"));
  EXPECT_THAT(statuses(result.decode), ElementsAre(valid));
}

TEST(Prompts, ARowSharesOnePromptThatNoOtherRowOrRunOpensWith) {
  mock_server server;
  plan p = small_plan({3});
  p.contexts = {1024, 2048};
  server.measure(p);
  server.measure(p);
  std::set<std::string> whole;
  std::set<std::string> openings;
  for (const std::string& prompt : cell_prompts(server)) {
    whole.insert(prompt);
    openings.insert(prompt.substr(0, 12));
  }
  EXPECT_EQ(cell_prompts(server).size(), 12U);
  EXPECT_EQ(whole.size(), 4U);
  EXPECT_EQ(openings.size(), 4U);
}

TEST(Prompts, EachPrefillSampleIsColdAndTheMedianCounts) {
  mock_server server;
  std::set<std::string> openings;
  server.intercept = [&](const completion& request) {
    if (request.prompt_tokens < 4000) return false;
    openings.insert(request.prompt.substr(0, 12));
    server.first_token = std::array{900ms, 100ms, 300ms}.at(openings.size() - 1);
    return false;
  };
  const sweep_result result =
      server.measure({.contexts = {4096}, .prefill_contexts = {{4096}}, .prefill_samples = 3, .sustained = false});
  EXPECT_EQ(openings.size(), 3U);
  EXPECT_EQ(result.prefill.back().ttft_ms, 300.0);
}

TEST(Prompts, TwoHundredDistinctPromptsAreWarmedAndShareOneCopy) {
  mock_server server;
  server.gap = 500ms;
  plan p = small_plan({200});
  p.prefix = prefix_mode::distinct;
  EXPECT_EQ(server.measure(p).decode.at(0).output_tokens, 200 * 4);
  std::set<std::string> warmed;
  for (const completion& request : server.completions) {
    if (request.is_of_a_cell()) {
      EXPECT_TRUE(warmed.contains(request.prompt));
    } else {
      warmed.insert(request.prompt);
    }
  }
  const std::vector<std::string> prompts = cell_prompts(server);
  EXPECT_EQ(std::set(prompts.begin(), prompts.end()).size(), 200U);

  // So nothing is built for a request, however long the prompt: 20,000 tokens are a few views of one text.
  const detail::row_text text = detail::prompt_source(std::nullopt, 1).text(100'000);
  http_body first;
  http_body second;
  text.append_to(first, 1, text.body.word_start(1));
  text.append_to(second, 2, text.body.word_start(50'000));
  EXPECT_EQ(first.size(), second.size());
  EXPECT_EQ(first.pieces().at(2).data(), second.pieces().at(2).data());
  EXPECT_NE(first.joined().substr(20, 200), second.joined().substr(20, 200));
}

TEST(Prompts, OwnTextIsCutToEachContextAndNeverRepeated) {
  mock_server server;
  std::string text;
  for (int i = 0; i < 400; ++i) text += "Строка \"" + std::to_string(i) + "\"\t天\n";
  plan p = small_plan({1});
  p.contexts = {1024, 8192};
  p.prompts = prompt_set{.name = "notes.txt", .digest = "1", .text = text};
  const sweep_result result = server.measure(p);
  EXPECT_THAT(statuses(result.decode), ElementsAre(valid, not_run));
  EXPECT_THAT(result.decode[1].reason, HasSubstr("prompt file has"));
  EXPECT_THAT(text, StartsWith(cell_prompts(server).at(0).substr(14)));
  EXPECT_EQ(result.run.settings.prompts, (prompt_set{.name = "notes.txt", .digest = "1"}));
}

TEST(Prompts, ConversationsGoAsTheyAreAndNameTheRowByTheirLength) {
  mock_server server;
  server.count_prompt = [](const std::string& text) { return static_cast<std::int64_t>(text.size()); };
  plan p = small_plan({3});
  p.prompts = prompt_set{.name = "chats.jsonl", .digest = "1"};
  for (const std::size_t length : {200U, 300U, 900U}) {
    const json user = {{"role", "user"}, {"content", std::string(length, 'x')}};
    p.prompts->conversations.push_back(json{{{"role", "system"}, {"content", "Be brief."}}, user}.dump());
  }
  const sweep_result result = server.measure(p);
  EXPECT_EQ(result.decode.at(0).context, 300);
  EXPECT_EQ(result.decode[0].total_tokens_per_second, 300.0);
  EXPECT_EQ(server.completions.back().body["messages"], json::parse(p.prompts->conversations[2]));
}

}  // namespace speedmatrix::prompts_test
