#include <gmock/gmock.h>

#include "support/mock_server.hpp"

namespace speedmatrix::hosted_api_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

json error_body(const std::string& message) { return {{"error", {{"message", message}}}}; }

/// `objection` gives the message of a refusal, or nothing.
void reject(mock_server& server, std::function<std::string(const completion&)> objection) {
  server.intercept = [objection = std::move(objection)](const completion& request) {
    const std::string message = objection(request);
    if (!message.empty()) request.reply->send(400, error_body(message).dump());
    return !message.empty();
  };
}

plan named_plan() {
  plan p = small_plan();
  p.model = "mock";
  return p;
}

TEST(ModelList, OneThatIsForbiddenIsDoneWithoutOnceTheModelIsNamed) {
  for (const int status : {403, 401, 405}) {
    mock_server server;
    server.answer("/v1/models", error_body("Missing scopes: api.model.read").dump(), status);
    const sweep_result result = server.measure(named_plan());
    EXPECT_EQ(result.decode.at(0).total_tokens_per_second, 200.0);
    EXPECT_THAT(result.run.notes, Contains(HasSubstr("HTTP " + std::to_string(status) + ": Missing scopes")));
    EXPECT_THAT(server.try_sweep(small_plan()).error().message, HasSubstr("or name the model"));
  }
}

TEST(ModelList, AKeyThatCompletionsRefuseTooIsOneError) {
  mock_server server;
  for (const char* route : {"/v1/models", "/v1/chat/completions"}) server.answer(route, "Forbidden", 403);
  EXPECT_THAT(server.try_sweep(named_plan()).error().message, HasSubstr("needs an API key"));
}

TEST(ApiBase, NeedNotHaveAVersion) {
  for (const bool lists_models : {true, false}) {
    mock_server server;
    for (const char* route : {"/v1/models", "/v1/chat/completions", "/v1/completions"}) server.answer(route, "", 404);
    if (lists_models) server.answer("/models", json{{"data", {server.model}}}.dump());
    const sweep_result result = server.measure(lists_models ? small_plan() : named_plan());
    EXPECT_THAT(statuses(result.decode), ElementsAre(valid));
    EXPECT_EQ(result.run.route, "/chat/completions");
  }
}

TEST(Redirect, IsOneErrorThatGivesItsTargetWithoutCredentials) {
  const std::string target = "https://ann:hunter2@new.example/v1/x;sid=hunter3?key=hunter4#hunter5";
  for (const plan& p : {small_plan(), named_plan()}) {
    mock_server server;
    for (const char* route : {"/v1/models", "/v1/chat/completions"}) {
      server.routes[route] = [&](const served_request&, reply_writer& reply) {
        reply.send(308, "Moved to " + target, {{"Location", target}});
      };
    }
    EXPECT_THAT(server.try_sweep(p).error().message,
                AllOf(HasSubstr("HTTP 308: a redirect to https://new.example/v1/x)"), Not(HasSubstr("hunter"))));
  }
}

TEST(OutputLimit, ProbesAndPrefillPointsAskForWhatTheServerNeeds) {
  for (const auto& [least, asked] : {std::pair{2, 16}, {16, 16}, {100, 256}, {900, 1000}}) {
    mock_server server;
    reject(server, [floor = least](const completion& request) {
      return request.max_tokens < floor ? "integer below minimum value" : "";
    });
    const sweep_result result = server.measure(small_plan());
    EXPECT_EQ(result.prefill.at(0).ttft_ms, 100.0) << least;
    EXPECT_EQ(result.decode.at(0).total_tokens_per_second, 200.0);
    const auto prefill = std::ranges::find_if(
        server.completions, [](const completion& request) { return std::abs(request.prompt_tokens - 1024) <= 8; });
    EXPECT_EQ(prefill->max_tokens, asked);
    EXPECT_EQ(server.completions.back().body["ignore_eos"], true);
  }
}

TEST(OutputLimit, AMinimumIsFoundAmongOtherObjectionsInAnyOrder) {
  for (const bool minimum_first : {true, false}) {
    mock_server server;
    reject(server, [minimum_first](const completion& request) -> std::string {
      if (minimum_first && request.max_tokens < 16) return "Expected a value >= 16";
      if (request.body.contains("ignore_eos")) return "Unknown parameter";
      if (request.body.contains("max_tokens")) return "Use 'max_completion_tokens' instead.";
      return request.max_tokens < 16 ? "Expected a value >= 16" : "";
    });
    const sweep_result result = server.measure(small_plan());
    EXPECT_THAT(statuses(result.prefill), ElementsAre(valid));
    EXPECT_THAT(statuses(result.decode), ElementsAre(valid));
    EXPECT_THAT(result.run.notes, ElementsAre(HasSubstr("rejects ignore_eos,"), HasSubstr("asked for 16.")));
  }
}

TEST(OutputLimit, TheLongestPrefillPointLeavesRoomForTheMinimum) {
  mock_server server;
  reject(server, [](const completion& request) -> std::string {
    if (request.prompt_tokens + request.max_tokens > 32768) return "maximum context length is 32768";
    return request.max_tokens < 200 ? "min_tokens is over the limit" : "";
  });
  plan p = small_plan();
  p.prefill_contexts.reset();
  EXPECT_THAT(statuses(server.measure(p).prefill), ElementsAre(valid, valid));
}

TEST(OutputLimit, AProbeAsksForNoMoreThanTheServerGives) {
  mock_server server;
  server.usage = usage_style::final_only;
  server.tokens_per_event = 2;
  server.gap = 100ms;  // No reply of the cell finishes, so only the probe tells the tokens an event.
  reject(server, [](const completion& request) { return request.max_tokens > 128 ? "at most 128" : ""; });
  plan p = small_plan();
  p.max_tokens = 128;
  EXPECT_EQ(server.measure(p).decode.at(0).total_tokens_per_second, 40.0);
}

const std::vector<std::pair<int, std::string>> too_long_replies{
    {422, R"({"error":"Input validation error: `inputs` must have less than 4096 tokens. Given: 8192"})"},
    {422, R"({"error":"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."})"},
    {400, R"([{"error":{"message":"The input token count (8192) exceeds the maximum number of tokens allowed."}}])"},
    {400, R"({"message":"Please reduce the length of the messages or completion."})"},
    {400, R"({"error":{"message":"No.","code":"context_length_exceeded"}})"},
    {400, R"({"message":"No.","code":"context_length_exceeded"})"},
    {400, R"({"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":\"prompt is too long\"}"}}})"},
    {500, error_body(std::string(400, 'x') + " maximum context length is 4096").dump()},
    {200, R"({"error":{"message":"No.","code":"context_length_exceeded"}})"}};

sweep_result sweep_of_a_short_model(std::int64_t length, int status, const std::string& body) {
  mock_server server;
  server.model.erase("max_model_len");
  server.intercept = [&](const completion& request) {
    if (request.prompt_tokens + request.max_tokens <= length) return false;
    if (status == 200) {
      request.reply->open_events();
      request.reply->write_event(body);
      request.reply->end();
    } else {
      request.reply->send(status, body);
    }
    return true;
  };
  plan p = small_plan();
  p.contexts = {1024, 8192};
  p.max_errors = error_budget{.count = 5};
  return server.measure(p);
}

TEST(TooLong, IsNotRunInAnyServersWordsWhereverItFirstShows) {
  for (const auto& [status, body] : too_long_replies) {
    for (const bool prompt_fits : {false, true}) {
      const sweep_result result = sweep_of_a_short_model(prompt_fits ? 8500 : 4096, status, body);
      EXPECT_THAT(statuses(result.prefill), ElementsAre(valid, prompt_fits ? valid : not_run)) << body;
      EXPECT_THAT(statuses(result.decode), ElementsAre(valid, not_run)) << body;
      EXPECT_THAT(result.decode.at(1).reason, StartsWith("The context doesn't fit the model. The server"));
      EXPECT_FALSE(result.decode.at(1).pending);
    }
  }
}

TEST(TooLong, IsNotAWaitThatWasTooLong) {
  for (const auto& [status, words] : {std::pair{500, "The request took too long"},
                                      {504, "Upstream was silent for too long"},
                                      {429, "Your input token count is over this minute's quota"}}) {
    EXPECT_EQ(sweep_of_a_short_model(4096, status, error_body(words).dump()).prefill.at(1).status, failed) << words;
  }
}

TEST(Wait, LastsUntilHealthAnswers) {
  mock_server server;
  server.answer("/health", "", 503);
  server.after(100s, [&] { server.answer("/health", ""); });
  plan p = small_plan();
  p.limits.server_start = 30min;
  EXPECT_THAT(statuses(server.measure(p).decode), ElementsAre(valid));
  EXPECT_THAT(server.completions.front().at.time_since_epoch(), AllOf(Ge(100s), Le(101s)));
}

TEST(Wait, ThatRunsOutNamesHealth) {
  mock_server server;
  server.answer("/health", "warming up", 503);
  plan p = small_plan();
  p.limits.server_start = 10s;
  EXPECT_THAT(server.try_sweep(p).error().message, HasSubstr("/health gives HTTP 503: warming up"));
  EXPECT_THAT(server.completions, IsEmpty());
}

TEST(Wait, IsNotHeldUpByAHealthRouteThatIsMissingOrGuarded) {
  for (const int status : {404, 401, 403, 405}) {
    mock_server server;
    server.answer("/health", "", status);
    plan p = small_plan();
    p.limits.server_start = 30min;
    server.measure(p);
    EXPECT_EQ(server.completions.at(0).at, time_point{});
  }
}

TEST(Wait, AloneAsksForHealth) {
  mock_server server;
  server.measure(small_plan());
  EXPECT_THAT(server.paths, Not(Contains("/health")));
}

}  // namespace speedmatrix::hosted_api_test
