#include <gmock/gmock.h>

#include <set>

#include "speedmatrix/engines/detail/sglang.hpp"
#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::engines_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

engine_info discovered(mock_server& server) { return server.measure(small_plan(), {.dry_run = true}).engine; }

constexpr std::string_view two_sglang_ranks = R"({
  "version": "0.5.6", "model_path": "org/model", "dtype": "bfloat16", "quantization": null, "api_key": "sk-of-the-server",
  "disable_radix_cache": true, "speculative_algorithm": "EAGLE", "max_total_num_tokens": 3000, "dp_size": 2,
  "max_running_requests": null, "max_req_input_len": 2994, "internal_states": [
    {"memory_usage": {"token_capacity": 3000, "token_capacity_swa": 500}, "effective_max_running_requests_per_dp": 24},
    {"memory_usage": {"token_capacity": 3100}, "effective_max_running_requests_per_dp": 24}]})";

TEST(Sglang, AddsItsRanksUpButFitsEachRequestInOne) {
  for (const std::string route : {"/server_info", "/get_server_info"}) {
    mock_server server;
    server.model["owned_by"] = "sglang";
    server.answer(route, std::string(two_sglang_ranks));
    const sweep_result result = server.measure(small_plan({2, 3}), {.dry_run = true});
    EXPECT_EQ(result.engine, (engine_info{.name = "sglang",
                                          .version = "0.5.6",
                                          .quantization = "bfloat16",
                                          .model = "org/model",
                                          .served_model = "mock",
                                          .model_length = 32768,
                                          .kv_budget = 6100,
                                          .kv_budget_source = "server",
                                          .running_limit = 48,
                                          .prompt_cache = false,
                                          .speculation = "EAGLE"}));
    EXPECT_TRUE(result.decode[0].pending);
    EXPECT_THAT(result.decode[1].reason, HasSubstr("split over 2 ranks"));  // Though 3 × 2,024 is under 6,100.
    EXPECT_THAT(result.run.notes, ElementsAre(HasSubstr("sliding-window pool")));
  }
}

TEST(Sglang, OnlyOlderReleasesLeaveContextParallelismOutOfThePool) {
  const std::map<std::string, int> budgets{
      {"0.5.6.post2", 40'000}, {"0.5.20", 40'000},   {"0.0.0.dev1", 40'000}, {"", 40'000},
      {"0.5.21", 10'000},      {"0.6.0rc1", 10'000}, {"1.0.1", 10'000}};
  for (const auto& [version, budget] : budgets) {
    mock_server server;
    server.model["owned_by"] = "sglang";
    server.answer("/server_info", json{{"version", version}, {"dcp_size", 4}, {"max_total_num_tokens", 10'000}}.dump());
    EXPECT_EQ(discovered(server).kv_budget, budget) << version;
  }
}

TEST(Sglang, GetsNoRequestWhileItWarmsItselfUp) {
  mock_server server;
  server.model["owned_by"] = "sglang";
  server.answer("/ready", "", 503);
  server.after(10s, [&] { server.answer("/ready", ""); });
  server.answer("/abort_request", "");
  EXPECT_THAT(server.measure(small_plan()).run.notes, IsEmpty());
  EXPECT_THAT(server.completions.at(0).at, AllOf(Ge(time_point(10s)), Lt(time_point(11s))));
}

TEST(Sglang, OneThatIsNeverReadyIsMeasuredWithANote) {
  mock_server server;
  server.model["owned_by"] = "sglang";
  server.answer("/ready", "", 503);
  server.answer("/abort_request", "");
  const sweep_result result = server.measure(small_plan());
  EXPECT_THAT(statuses(result.decode), ElementsAre(valid));
  EXPECT_THAT(result.run.notes, ElementsAre(HasSubstr("not ready")));
}

TEST(Sglang, APromptLeavesRoomForTheDraftSlots) {
  constexpr std::int64_t draft_slots = 16;
  mock_server server;
  server.model["owned_by"] = "sglang";
  server.answer("/server_info", json{{"max_req_input_len", 32768 - 6 - draft_slots}}.dump());
  server.routes["/v1/tokenize"] = [&](const served_request& request, reply_writer& reply) {
    reply.send(200, json{{"count", server.count_prompt(json::parse(request.body)["messages"][0]["content"])}}.dump());
  };
  server.intercept = [](const completion& request) {
    const bool too_long = request.prompt_tokens + draft_slots + request.max_tokens > 32768;
    if (too_long) request.reply->send(400, R"({"message":"exceeds the model's maximum context length"})");
    return too_long;
  };
  plan p = small_plan();
  p.contexts = {32768 - 1000};
  EXPECT_THAT(statuses(server.measure(p).decode), ElementsAre(valid));
}

TEST(Sglang, APromptPastItsKvMemoryIsOverCapacity) {
  mock_server server;
  server.intercept = [](const completion& request) {
    if (!request.is_of_a_cell()) return false;
    request.reply->open_events();
    request.reply->write_event(R"({"error":{"message":"Request prompt exceeds the KV memory budget: input_len=9."}})");
    request.reply->end();
    return true;
  };
  EXPECT_THAT(statuses(server.measure(small_plan()).decode), ElementsAre(over_capacity));
}

TEST(Sglang, AbortsEachOfOurRequestsByItsIdBeforeClosingIt) {
  mock_server server;
  server.model["owned_by"] = "sglang";
  std::vector<std::string> aborted;
  server.routes["/abort_request"] = [&](const served_request& request, reply_writer& reply) {
    const json body = json::parse(request.body);
    EXPECT_EQ(body.size(), 1U);
    for (const completion& sent : server.completions) {
      if (!sent.body["rid"].get<std::string>().starts_with(body["rid"].get<std::string>())) continue;
      EXPECT_TRUE(sent.reply->is_open());
      aborted.push_back(sent.body["rid"]);
      sent.reply->write_event(R"({"choices":[{"delta":{},"finish_reason":"abort"}]})");
      sent.reply->end();
    }
    reply.send(200, "");
  };
  server.gap = 500ms;
  EXPECT_THAT(statuses(server.measure(small_plan({70})).decode), ElementsAre(valid));
  EXPECT_EQ(aborted.size(), 70U);
  EXPECT_EQ(server.completions.back().body["skip_special_tokens"], false);
}

TEST(Sglang, CountsEachDataParallelRankOnceAndNoPriorityTwice) {
  detail::server_load load;
  detail::sglang().read_load(R"(
sglang:num_running_reqs{dp_rank="0",tp_rank="0",priority=""} 3
sglang:num_running_reqs{dp_rank="0",tp_rank="1",priority=""} 3
sglang:num_running_reqs{dp_rank="0",tp_rank="0",priority="1"} 9
sglang_num_running_reqs{dp_rank="1",tp_rank="2"} 2
sglang:realtime_tokens_total{mode="decode"} 1.5e3
sglang:realtime_tokens_total{mode="prefill_compute"} 90000
sglang:spec_accept_length 0
)",
                             load);
  EXPECT_EQ(load.running, 5.0);
  EXPECT_EQ(load.generated_tokens, 1500.0);
  EXPECT_EQ(load.accept_length, std::nullopt);
}

TEST(Vllm, PrefersTheSizeInTokensWhichIsForEachEngine) {
  mock_server server;
  server.model["owned_by"] = "vllm";
  server.answer("/version", R"({"version":"0.25.0"})");
  const auto metrics = [](const std::string& size) {
    const std::string labels =
        R"(block_size="16",num_gpu_blocks="1000",enable_prefix_caching="True",kv_cache_size_tokens=")" + size;
    return "vllm:cache_config_info{engine=\"0\"," + labels + "\"} 1.0\nvllm:cache_config_info{engine=\"1\"," + labels +
           "\"} 1.0\n";
  };
  server.answer("/metrics", metrics("50000"));
  EXPECT_EQ(discovered(server).kv_budget, 100'000);
  EXPECT_EQ(discovered(server).version, "0.25.0");
  EXPECT_EQ(discovered(server).prompt_cache, true);
  server.answer("/metrics", metrics("None"));
  EXPECT_EQ(discovered(server).kv_budget, 16'000);  // The block count is already a total.
  server.answer("/server_info", R"({"vllm_config":{"scheduler_config":{"max_num_seqs":8}}})");
  EXPECT_EQ(discovered(server).running_limit, 16);
}

TEST(LlamaCpp, HasSlotsThatAreEachWarmed) {
  mock_server server;
  server.model = {{"id", "/home/me/tiny.gguf"}, {"owned_by", "llamacpp"}, {"meta", {{"n_ctx_train", 131072}}}};
  server.answer("/props", R"({"default_generation_settings":{"n_ctx":4096},"total_slots":3,"build_info":"b1"})");
  const sweep_result result = server.measure(small_plan({3, 4}));
  EXPECT_EQ(result.engine.model, "tiny.gguf");
  EXPECT_EQ(result.engine.model_length, 4096);
  EXPECT_EQ(result.engine.kv_budget, 3 * 4096);
  EXPECT_THAT(statuses(result.decode), ElementsAre(valid, not_run));
  std::vector<int> slots;
  for (const completion& request : server.completions) {
    if (request.body.contains("id_slot")) slots.push_back(request.body["id_slot"]);
  }
  EXPECT_THAT(slots, ElementsAre(0, 1, 2));
  EXPECT_EQ(server.completions.back().body["timings_per_token"], true);
}

TEST(LlamaCpp, StepsStandForTokensOnlyWhereItsSlotsDoNotSpeculate) {
  const std::map<std::string, std::string> speculation_of_slots{
      {R"([{"speculative":false}])", "off"}, {R"([{"speculative":true}])", "on"}, {R"({"error":"disabled"})", ""}};
  for (const auto& [slots, speculation] : speculation_of_slots) {
    mock_server server;
    server.model["owned_by"] = "llamacpp";
    server.answer("/props", R"({"default_generation_settings":{"params":{"speculative.types":"none"}}})");
    server.answer("/slots", slots);
    server.routes["/metrics"] = [&server](const served_request&, reply_writer& reply) {
      const auto steps = (server.link.now() - time_point{}) / 10ms;
      reply.send(200, "llamacpp:n_busy_slots_per_decode 2\nllamacpp:n_decode_total " + std::to_string(steps) + '\n');
    };
    const sweep_result result = server.measure(small_plan());
    EXPECT_EQ(result.engine.speculation, speculation);
    EXPECT_EQ(result.decode.at(0).server_tokens_per_second.has_value(), speculation == "off");
  }
}

TEST(LlamaCpp, AServerOfSeveralModelsIsAskedAboutOursByName) {
  mock_server server;
  server.model = {{"id", "org/c++:Q4"}, {"owned_by", "llamacpp"}, {"status", {{"value", "unloaded"}}}};
  std::set<std::string> targets;
  for (const char* route : {"/props", "/slots", "/metrics"}) {
    server.routes[route] = [&targets](const served_request& request, reply_writer& reply) {
      targets.insert(request.target);
      reply.send(200, R"({"default_generation_settings":{"n_ctx":4096},"total_slots":3})");
    };
  }
  const sweep_result result = server.measure(small_plan());
  EXPECT_EQ(result.engine.model, "org/c++:Q4");
  EXPECT_EQ(result.engine.running_limit, 3);
  EXPECT_THAT(targets, AllOf(SizeIs(3), Each(EndsWith("?model=org/c%2b%2b:Q4"))));
}

TEST(LlamaCpp, AWrongKeyIsNamedBeforeAnyPlanIsMadeWithoutItsLimits) {
  mock_server server;
  server.model["owned_by"] = "llamacpp";
  server.answer("/props", R"({"error":{"message":"Invalid API Key","type":"authentication_error"}})", 401);
  EXPECT_THAT(server.try_sweep(small_plan(), {.dry_run = true}).error().message, HasSubstr("needs an API key"));
  server.answer("/props", "<h1>401 Authorization Required</h1>", 401);  // A proxy's, for this route alone.
  EXPECT_THAT(statuses(server.measure(small_plan()).decode), ElementsAre(valid));
}

TEST(TensorRtLlm, ReadsItsMetricsOnlyOnce) {
  mock_server server;
  server.model["owned_by"] = "tensorrt_llm";
  server.answer("/metrics", R"([{"kvCacheStats":{"maxNumBlocks":1000,"tokensPerBlock":32}}])");
  EXPECT_EQ(server.measure(small_plan()).engine.kv_budget, 32'000);
  EXPECT_EQ(std::count(server.paths.begin(), server.paths.end(), "/metrics"), 1);
}

TEST(Ollama, GivesTheLengthOfTheLoadedModel) {
  mock_server server;
  server.model = {{"id", "mock"}, {"owned_by", "library"}};
  server.answer("/api/version", R"({"version":"0.12.0"})");
  EXPECT_EQ(discovered(server).name, "openai-compatible");
  server.answer("/api/ps",
                R"({"models":[{"name":"other","context_length":9},{"name":"mock:latest","context_length":4096}]})");
  EXPECT_EQ(discovered(server).name, "ollama");
  EXPECT_EQ(discovered(server).model_length, 4096);
}

TEST(Ollama, LoadsTheModelToLearnItsLength) {
  mock_server server;
  server.answer("/api/version", R"({"version":"0.24.0"})");
  server.answer("/api/ps", R"({"models":[]})");
  server.routes["/api/generate"] = [&](const served_request& request, reply_writer& reply) {
    EXPECT_EQ(request.body, R"({"model":"mock"})");
    server.answer("/api/ps", R"({"models":[{"name":"mock:latest","context_length":4096}]})");
    reply.send(200, R"({"done":true,"done_reason":"load"})");
  };
  EXPECT_EQ(discovered(server).model_length, 4096);
  EXPECT_EQ(discovered(server).model_length, 4096);
  EXPECT_EQ(std::count(server.paths.begin(), server.paths.end(), "/api/generate"), 1);
}

TEST(LmStudio, GivesTheLoadedLengthAndNotTheCeiling) {
  mock_server server;
  server.answer("/api/v1/models", R"({"models":[{"max_context_length":131072,
    "loaded_instances":[{"id":"mock","config":{"context_length":8192,"parallel":4}}]}]})");
  EXPECT_EQ(discovered(server).model_length, 8192);
  EXPECT_EQ(discovered(server).running_limit, 4);
}

TEST(AnyEngine, SurvivesAnswersOfTheWrongShape) {
  for (const std::string owner : {"sglang", "vllm", "llamacpp", "tensorrt_llm", "local", "someone"}) {
    for (const std::string body :
         {"7", "[[1]]", "{\"count\":-1,\"internal_states\":3,\"models\":\"x\",\"version\":[]}", "{"}) {
      mock_server server;
      server.gap = 500ms;
      server.model["owned_by"] = owner;
      server.model["max_model_len"] = 1e30;
      for (const char* route :
           {"/server_info", "/version", "/metrics", "/props", "/tokenize", "/v1/tokenize", "/v1/loads",
            "/apply-template", "/api/version", "/api/ps", "/api/v1/models", "/workers", "/slots"}) {
        server.answer(route, body);
      }
      EXPECT_THAT(statuses(server.measure(small_plan()).decode), ElementsAre(valid)) << owner << ' ' << body;
    }
  }
}

}  // namespace speedmatrix::engines_test
