#include <gmock/gmock.h>

#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::faults_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

struct fault_case {
  std::string name;
  std::function<void(reply_writer&)> strike;
  std::string reason;
  cell_status status{failed};
};

void five_tokens(reply_writer& reply) {
  reply.open_events();
  for (int i = 0; i < 5; ++i) reply.write_event(R"({"choices":[{"delta":{"content":"a"}}]})");
}

std::function<void(reply_writer&)> five_tokens_then(std::string data) {
  return [data = std::move(data)](reply_writer& reply) {
    five_tokens(reply);
    if (!data.empty()) reply.write_event(data);
    reply.end();
  };
}

std::function<void(reply_writer&)> status(int code, std::string body) {
  return [code, body = std::move(body)](reply_writer& reply) { reply.send(code, body); };
}

const std::vector<fault_case> cases{
    {"Status400", status(400, R"({"object":"error","message":"bad thing"})"), "HTTP 400: bad thing"},
    {"Status401", status(401, R"({"error":"Unauthorized"})"), "HTTP 401: Unauthorized"},
    {"Status429", status(429, R"({"error":{"message":"slow down","code":null}})"), "HTTP 429: slow down"},
    {"Status502", status(502, "<html><h1>Bad Gateway</h1></html>"), "HTTP 502: Bad Gateway"},
    {"ErrorAsFirstEvent",
     [](reply_writer& reply) {
       reply.open_events();
       reply.write("data: {\"error\":{\"message\":\"queue is full\",\"code\":503}}\n\ndata: [DONE]\n\n");
       reply.end();
     },
     "sent an error: queue is full"},
    {"ErrorAfterTokens", five_tokens_then(R"({"error":{"message":"CUDA fault"}})"), "sent an error: CUDA fault"},
    {"BrokenJson", five_tokens_then(R"({"choices":[{"del)"), "The server sent a bad event: not valid JSON"},
    {"Abort", five_tokens_then(R"({"choices":[{"delta":{},"finish_reason":"abort"}]})"), "aborted"},
    {"EndWithoutFinish", five_tokens_then(""), "after 5 events without a finish reason"},
    {"DoneWithoutFinish", five_tokens_then("[DONE]"), "without a finish reason"},
    {"Cut",
     [](reply_writer& reply) {
       five_tokens(reply);
       reply.cut();
     },
     "broke off after 5 events"},
    {"Stall", five_tokens, "stalled: nothing came for 0.5 s after 5 tokens"},
    {"NotAStream", status(200, R"({"error":"no streaming here"})"), "without an event stream: no streaming here"},
    {"PoolFull", five_tokens_then(R"({"error":{"code":500,"message":"Context size has been exceeded."}})"),
     "KV cache was full", over_capacity},
};

class Fault : public TestWithParam<fault_case> {};

TEST_P(Fault, SpoilsItsCellWithTheCauseAndTheSweepGoesOn) {
  mock_server server;
  int cell_requests = 0;
  server.intercept = [&](const completion& request) {
    const bool strikes = request.is_of_a_cell() && ++cell_requests == 3;
    if (strikes) GetParam().strike(*request.reply);
    return strikes;
  };
  plan p = small_plan({1, 2, 4});
  p.limits.stall = 500ms;
  const sweep_result result = server.measure(p);
  const cell_status after = GetParam().status == failed ? valid : over_capacity;
  EXPECT_THAT(statuses(result.decode), ElementsAre(valid, GetParam().status, after));
  EXPECT_THAT(result.decode[1].reason, HasSubstr(GetParam().reason));
  EXPECT_EQ(result.decode[1].total_tokens_per_second, std::nullopt);
  EXPECT_EQ(result.decode[1].ttft_ms, std::nullopt);
  EXPECT_EQ(result.run.outcome, run_outcome::finished);
  EXPECT_EQ(server.open_streams(), 0);
}

TEST_P(Fault, IsNeverAPrefillSpeed) {
  mock_server server;
  server.intercept = [&](const completion& request) {
    if (request.prompt_tokens > 4000) GetParam().strike(*request.reply);
    return request.prompt_tokens > 4000;
  };
  plan p = small_plan();
  p.prefill_contexts = {8192};
  p.limits.stall = 500ms;
  const sweep_result result = server.measure(p);
  EXPECT_THAT(statuses(result.prefill), ElementsAre(valid, GetParam().status));
  EXPECT_THAT(result.prefill[1].reason, HasSubstr(GetParam().reason));
  EXPECT_EQ(result.prefill[1].tokens_per_second, std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(Sweep, Fault, ValuesIn(cases), [](const auto& test) { return test.param.name; });

TEST(Faults, AReplyThatNeverEndsDoesNotHangABurst) {
  mock_server server;
  server.intercept = [&](completion request) {
    if (request.max_tokens == 10) request.max_tokens = 1'000'000'000;
    server.stream(request);
    return true;
  };
  plan p = small_plan({1});
  p.sustained = false;
  p.burst = burst_plan{};
  p.max_tokens = 10;
  const decode_cell cell = server.measure(p).decode.at(0);
  EXPECT_EQ(cell.status, failed);
  EXPECT_EQ(cell.reason,
            "The server ignores the output limit of 10 tokens: a reply was still going after 8,353 events.");
}

TEST(Faults, ADeadServerEndsTheSweepWithTheRestNotRun) {
  mock_server server;
  server.after(6s, [&] { server.link.set_reachable(false); });
  const sweep_result result = server.measure(small_plan({1, 2, 4}));
  EXPECT_THAT(statuses(result.decode), ElementsAre(valid, failed, not_run));
  EXPECT_EQ(result.run.outcome, run_outcome::server_lost);
  EXPECT_THAT(result.decode[2].reason, StartsWith("The server was gone"));
  EXPECT_TRUE(result.decode[2].pending);
}

TEST(Faults, ASlowFirstTokenIsSparedInProportionToColdPrefill) {
  mock_server server;
  server.first_token = 50s;
  server.intercept = [&](const completion& request) {
    if (request.is_of_a_cell()) server.first_token = 250s;  // Under 3 × 2 × 50 s.
    return false;
  };
  EXPECT_EQ(server.measure(small_plan()).decode.at(0).ttft_ms, 250'000.0);
}

TEST(Faults, AServerThatCannotBeUsedIsOneError) {
  mock_server server;
  server.answer("/v1/chat/completions", R"({"error":{"message":"Invalid API Key"}})", 401);
  EXPECT_THAT(server.try_sweep(small_plan()).error().message, AllOf(HasSubstr("API key"), HasSubstr("HTTP 401")));
  server.answer("/v1/models", "{}", 401);
  EXPECT_THAT(server.try_sweep(small_plan()).error().message, HasSubstr("API key"));
  server.answer("/v1/models", "<html>Welcome</html>");
  EXPECT_THAT(server.try_sweep(small_plan()).error().message, HasSubstr("lists no model"));
  server.link.set_reachable(false);
  EXPECT_EQ(server.try_sweep(small_plan()).error().kind, error_kind::unreachable);
}

TEST(Faults, WaitsForAServerThatIsLoadingOnlyIfAsked) {
  mock_server server;
  server.answer("/v1/models", R"({"error":{"message":"Loading model"}})", 503);
  EXPECT_THAT(server.try_sweep(small_plan()).error().message, HasSubstr("not ready (HTTP 503: Loading model)"));
  server.link.set_reachable(false);
  server.after(10s, [&] { server.link.set_reachable(true); });
  server.after(40s, [&] { server.routes.clear(); });
  plan patient = small_plan();
  patient.limits.server_start = 60s;
  EXPECT_THAT(statuses(server.measure(patient).decode), ElementsAre(valid));
}

TEST(Faults, TheServersWordsHoldNoKeyAndSteerNoTerminal) {
  mock_server server;
  server.link.set_api_key("sk-very-secret");
  server.intercept = [](const completion& request) {
    const std::string message = "\x1b[2J" + std::string(290, 'x') + "sk-very-secret";  // The key lies across the cut.
    if (request.is_of_a_cell()) request.reply->send(500, json{{"error", message}}.dump());
    return request.is_of_a_cell();
  };
  plan p = small_plan();
  p.extra_body = R"({"user":"sk-very-secret"})";
  const sweep_result result = server.measure(p, {.engine = {.launch_command = "serve --key sk-very-secret"}});
  EXPECT_THAT(result.decode.at(0).reason, AllOf(HasSubstr("xxx"), Not(HasSubstr("sk-")), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(result.run.settings.extra_body + result.engine.launch_command, Not(HasSubstr("sk-")));
  EXPECT_EQ(server.completions.back().body["user"], "sk-very-secret");
}

TEST(Faults, LoopDetectionCanBeSwitchedOff) {
  mock_server server;
  server.delta = [](std::int64_t) { return json{{"reasoning", "the same words again and again "}}; };
  plan p = small_plan();
  EXPECT_THAT(server.measure(p).decode.at(0).reason, HasSubstr("reasoning repeated"));
  p.detect_loops = false;
  EXPECT_EQ(server.measure(p).decode.at(0).status, valid);
}

}  // namespace speedmatrix::faults_test
