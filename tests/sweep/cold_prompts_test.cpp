#include <gmock/gmock.h>

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::cold_prompts_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// `cached` gives each request's cached tokens. As in SGLang, a zero is left out.
void report_cached(mock_server& server, const std::function<std::int64_t(const completion&)>& cached) {
  const auto tokens = std::make_shared<std::int64_t>();
  server.intercept = [=](const completion& request) {
    *tokens = cached(request);
    return false;
  };
  server.write = [tokens](const reply_handle& reply, std::string data) {
    if (const std::size_t at = data.find(R"("prompt_tokens")"); at != std::string::npos && *tokens > 0)
      data.insert(at, R"("prompt_tokens_details":{"cached_tokens":)" + std::to_string(*tokens) + "},");
    reply->write_event(data);
  };
}

struct ColdPrefill : Test {
  mock_server server;
  plan settings = small_plan({1});

  ColdPrefill() { settings.contexts = {8192}; }

  static bool is_the_points(const completion& request) { return request.prompt.size() > 20'000; }

  /// The point must have no figure.
  std::string reason() {
    const prefill_point point = server.measure(settings).prefill.at(0);
    EXPECT_EQ(point.status, not_run);
    EXPECT_EQ(point.tokens_per_second, std::nullopt);
    EXPECT_EQ(point.ttft_ms, std::nullopt);
    return point.reason;
  }
};

TEST_F(ColdPrefill, APromptThatWasCachedIsTriedAgainWithANewOne) {
  std::set<std::string> openings;
  report_cached(server, [&](const completion& request) {
    if (is_the_points(request)) openings.insert(request.prompt.substr(0, 12));
    const bool is_cached = is_the_points(request) && openings.size() == 1;
    server.first_token = is_cached ? 100ms : 300ms;
    return is_cached ? 8000 : 0;
  });
  EXPECT_EQ(server.measure(settings).prefill.at(0).ttft_ms, 300.0);
  EXPECT_EQ(openings.size(), 2U);
}

TEST_F(ColdPrefill, APromptThatIsAlwaysCachedGivesNoFigureAndTheCellsGoOn) {
  report_cached(server, [](const completion& request) { return request.prompt_tokens / 4; });
  EXPECT_THAT(reason(), AllOf(HasSubstr("as cached"), HasSubstr("no cold figure")));
  EXPECT_THAT(statuses(server.measure(settings).decode), ElementsAre(valid));
}

TEST_F(ColdPrefill, TheStartOfTheChatTemplateMayBeCached) {
  report_cached(server, [](const completion&) { return 11; });
  settings.contexts = {0, 128, 8192};
  EXPECT_THAT(statuses(server.measure(settings).prefill), ElementsAre(valid, valid, valid));
}

TEST_F(ColdPrefill, ALongCachedTemplateIsLeftOutOfTheRate) {
  server.intercept = [](const completion&) { return false; };
  server.write = [](const reply_handle& reply, std::string data) {
    if (json event = json::parse(data, nullptr, false); event.contains("usage") && event["usage"].is_object()) {
      event["usage"]["prompt_tokens"] = event["usage"].value("prompt_tokens", 0) + 530;
      event["usage"]["prompt_tokens_details"]["cached_tokens"] = 530;
      data = event.dump();
    }
    reply->write_event(data);
  };
  const prefill_point point = server.measure(settings).prefill.at(0);
  ASSERT_EQ(point.status, valid) << point.reason;
  EXPECT_NEAR(*point.tokens_per_second * *point.ttft_ms / 1000, static_cast<double>(*point.prompt_tokens - 530), 0.01);
}

TEST_F(ColdPrefill, ALongPromptThatIsAnsweredFarSoonerThanTheShortestWasNotRead) {
  server.intercept = [this](const completion& request) {
    server.first_token = is_the_points(request) ? 2ms : 100ms;
    return false;
  };
  EXPECT_THAT(reason(), HasSubstr("after 2.0 ms, and the shortest prompt takes 100.0 ms"));
}

TEST_F(ColdPrefill, AServerThatWasOnlySlowToStartIsBelieved) {
  server.first_token = 2s;
  server.intercept = [this](const completion& request) {
    if (is_the_points(request)) server.first_token = 100ms;
    return false;
  };
  EXPECT_EQ(server.measure(settings).prefill.at(0).ttft_ms, 100.0);
}

TEST_F(ColdPrefill, ACountOfMoreTokensThanBytesIsNotBelieved) {
  server.count_prompt = [](const std::string& text) { return text.size() > 20'000 ? 1'000'000 : std::ssize(text) / 4; };
  EXPECT_THAT(reason(), HasSubstr("it counted 1,000,000 tokens"));

  server.count_prompt = [](const std::string& text) { return std::ssize(text) * 3; };
  const prefill_point point = server.measure(settings).prefill.at(0);
  EXPECT_EQ(point.prompt_tokens, std::nullopt);
  EXPECT_THAT(warning_codes(point), ElementsAre("estimated_tokens"));
}

TEST_F(ColdPrefill, ACountFarFromTheServersOwnTokenizersIsNotBelieved) {
  server.model["owned_by"] = "vllm";
  server.routes["/tokenize"] = [](const served_request& request, reply_writer& reply) {
    const std::string text = json::parse(request.body)["messages"][0]["content"];
    reply.send(200, json{{"count", text.size() / 4}}.dump());
  };
  server.count_prompt = [](const std::string& text) { return std::ssize(text) / (text.size() > 1000 ? 2 : 4); };
  EXPECT_THAT(reason(), HasSubstr("are implausible"));
}

TEST_F(ColdPrefill, ALaterSampleThatIsCutSpoilsThePoint) {
  settings.prefill_samples = 3;
  server.count_prompt = [seen = 0](const std::string& text) mutable {
    return text.size() > 20'000 && ++seen > 1 ? 2048 : std::ssize(text) / 4;
  };
  EXPECT_THAT(reason(), HasSubstr("and then 2,048 tokens"));
}

/// Sends these at once.
struct sender : workload {
  sender(load_shape its_shape, std::vector<request_spec> all) : workload(its_shape), requests(std::move(all)) {}
  void start(load_control& load) override {
    load.open_window(load.now());
    for (const request_spec& request : requests) load.send(request);
  }

  std::vector<request_spec> requests;
};

struct WarmedPrompts : Test {
  mock_server server;
  plan settings = small_plan({2});
  const std::vector<request_spec> cold{{.prompt = {{.id = 1, .tokens = 500}}}, {.prompt = {{.id = 2, .tokens = 500}}}};

  WarmedPrompts() {
    settings.max_tokens = 300;
    set_ranks(1);
  }

  void set_ranks(int ranks) {
    server.model["owned_by"] = "sglang";
    server.answer("/server_info", json{{"disable_radix_cache", false}, {"dp_size", ranks}}.dump());
  }

  sweep_result measure(const std::vector<request_spec>& requests, load_shape shape = {.streams = 2}) {
    const auto make = [=](const workload_setup&) { return std::make_unique<sender>(shape, requests); };
    server.completions.clear();
    return server.measure(settings, {.workloads = {{"mine", make}}});
  }
};

TEST_F(WarmedPrompts, CachedTtftFollowsWhatAWorkloadSends) {
  EXPECT_EQ(measure(cold).run.ttft_cached, std::nullopt) << "the sustained cell's were cached, and these were not";
  settings.sustained = false;
  EXPECT_EQ(measure(cold).run.ttft_cached, false);
  EXPECT_EQ(measure({{}, {}}).run.ttft_cached, true);
  EXPECT_EQ(measure({cold[0], cold[0]}).run.ttft_cached, std::nullopt);
  EXPECT_EQ(measure({{.prompt = {{.text = "Hi"}}}}).run.ttft_cached, std::nullopt);
}

TEST_F(WarmedPrompts, CachedTtftIsUnknownWithSeveralRanksUnlessTheServerReportsIt) {
  set_ranks(2);
  const sweep_result unreported = server.measure(settings);
  EXPECT_EQ(unreported.run.ttft_cached, std::nullopt);
  EXPECT_THAT(unreported.run.notes, Contains(HasSubstr("--enable-cache-report")));

  // The ranks take requests in turn, and each has been warmed.
  std::set<std::string> held;
  report_cached(server, [&](const completion& request) {
    return held.insert(std::to_string(server.completions.size() % 2) + request.prompt).second ? 0 : 1000;
  });
  const sweep_result reported = server.measure(settings);
  EXPECT_EQ(reported.run.ttft_cached, true);
  EXPECT_THAT(reported.run.notes, Not(Contains(HasSubstr("--enable-cache-report"))));
}

TEST_F(WarmedPrompts, NoMorePromptsAreWarmedThanTheCellsConcurrencyAndAWorkloadCanAskForNone) {
  settings.sustained = false;
  settings.prefix = prefix_mode::distinct;
  measure(cold, {.streams = 2, .warm_plan_prompts = false});
  const std::size_t unwarmed = server.completions.size();
  measure(cold, {.streams = 100'000});
  EXPECT_EQ(server.completions.size(), unwarmed + 2);
}

TEST_F(WarmedPrompts, MessagesForAServerWithoutChatFailWithTheReason) {
  settings.sustained = false;
  server.answer("/v1/chat/completions", R"({"error":"This model has no chat template."})", 400);
  const auto messages = std::make_shared<std::string>(R"([{"role":"user","content":"Hi"}])");
  const decode_cell cell = measure({{.messages = messages}, {}}).decode.at(0);
  EXPECT_EQ(cell.status, failed);
  EXPECT_THAT(cell.reason, HasSubstr("the server takes none"));
  EXPECT_FALSE(server.completions.back().is_of_a_cell());
}

}  // namespace speedmatrix::cold_prompts_test
