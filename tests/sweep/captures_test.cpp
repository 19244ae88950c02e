// Replies recorded from vLLM 0.32.0, Ollama 0.24.0 and sglang-router 0.3.2 (in front of two simulated engines).

#include <gmock/gmock.h>

#include "speedmatrix/engines/detail/vllm.hpp"
#include "speedmatrix/measure/detail/token_tally.hpp"
#include "speedmatrix/sweep/detail/reply_reader.hpp"
#include "support/mock_server.hpp"
#include "support/wire_checks.hpp"

namespace speedmatrix::captures_test {

using namespace test_support;
using namespace testing;

std::string bytes_of(const std::string& name) { return wire_checks::read_bytes(SPEEDMATRIX_TEST_DATA "/wire/" + name); }

wire_checks::decoded_reply capture(const std::string& name) {
  wire_checks::decoded_reply reply = wire_checks::decode_reply({bytes_of(name + ".http")});
  EXPECT_EQ(reply.failure, "") << name;
  return reply;
}

void replay(mock_server& server, const std::map<std::string, std::string>& capture_of_route) {
  for (const auto& [route, name] : capture_of_route) server.answer(route, capture(name).response.body);
}

struct counted_reply {
  std::string text{};
  detail::token_tally tally{};
};

counted_reply read_stream(const std::string& name) {
  mock_server server;
  const detail::server_api api(server.link);
  token_decoder decoder;
  detail::reply_reader reader(decoder, true);
  reader.reset(api, 4096, false);
  const wire_checks::decoded_reply recorded = capture(name);
  counted_reply reply;
  const auto count = [&reply](const token_event& event) {
    reply.text += event.content;
    reply.tally.add(event);
  };
  for (const std::string& data : recorded.events) EXPECT_FALSE(reader.read(data, count)) << data;
  EXPECT_FALSE(reader.end(recorded.response));
  return reply;
}

TEST(VllmCaptures, GiveItsLengthAndBudget) {
  mock_server server;
  replay(server, {{"/v1/models", "vllm/models"}, {"/version", "vllm/version"}});
  server.answer("/metrics", bytes_of("vllm/metrics.txt"));
  const std::string model = "HuggingFaceTB/SmolLM2-135M-Instruct";
  EXPECT_EQ(server.measure(small_plan(), {.dry_run = true}).engine, (engine_info{.name = "vllm",
                                                                                 .version = "0.32.0",
                                                                                 .model = model,
                                                                                 .served_model = model,
                                                                                 .model_length = 2048,
                                                                                 .kv_budget = 46'592,
                                                                                 .kv_budget_source = "server",
                                                                                 .prompt_cache = true,
                                                                                 .speculation = "off"}));
}

TEST(VllmCaptures, GiveItsLoad) {
  detail::server_load load;
  detail::vllm().read_load(bytes_of("vllm/metrics.txt"), load);
  EXPECT_EQ(load.running, 0.0);
  EXPECT_EQ(load.queued, 0.0);
  EXPECT_EQ(load.generated_tokens, 6.0);
}

TEST(VllmCaptures, CountSpecialTokensWithOrWithoutTheirText) {
  const counted_reply skipped = read_stream("vllm/chat_special_skipped");
  const counted_reply shown = read_stream("vllm/chat_special_as_text");
  EXPECT_EQ(skipped.text, "");
  EXPECT_EQ(shown.text, "<|im_end|><|im_end|><|im_end|>");
  for (const counted_reply& reply : {skipped, shown}) {
    EXPECT_TRUE(reply.tally.has_running_count());
    EXPECT_EQ(reply.tally.tokens(), 3);
  }
}

TEST(VllmCaptures, ARefusalForLengthIsKnownAsOne) {
  mock_server server;
  const detail::server_api api(server.link);
  token_decoder decoder;
  detail::reply_reader reader(decoder, false);
  reader.reset(api, 16, false);
  const auto fault = reader.end(capture("vllm/error_too_long").response);
  EXPECT_TRUE(fault && fault->too_long);
}

TEST(OllamaCaptures, GiveTheLoadedLengthAndOnlyAFinalCount) {
  mock_server server;
  replay(server, {{"/v1/models", "ollama/models"}, {"/api/version", "ollama/version"}, {"/api/ps", "ollama/ps"}});
  EXPECT_EQ(server.measure(small_plan(), {.dry_run = true}).engine, (engine_info{.name = "ollama",
                                                                                 .version = "0.24.0",
                                                                                 .quantization = "F16",
                                                                                 .model = "tiny:latest",
                                                                                 .served_model = "tiny:latest",
                                                                                 .model_length = 2048}));
  const counted_reply reply = read_stream("ollama/chat_stream");
  EXPECT_FALSE(reply.tally.has_running_count());
  EXPECT_EQ(reply.tally.final_count(), 2);  // One with text, and the one that ended the reply.
}

TEST(RouterCaptures, ASimulatedEngineBehindItIsStillLabelled) {
  mock_server server;
  replay(server, {{"/v1/models", "sglang-router/models"},
                  {"/workers", "sglang-router/workers"},
                  {"/get_model_info", "sglang-router/model_info"}});
  const sweep_result result = server.measure(small_plan(), {.dry_run = true});
  EXPECT_TRUE(result.simulated);
  EXPECT_EQ(result.engine,
            (engine_info{
                .name = "sglang-router", .model = "mistralai/Ministral-3-14B-Base-2512", .served_model = "mistral"}));
  EXPECT_THAT(result.run.notes, ElementsAre(HasSubstr("among 2 workers")));
}

TEST(RouterCaptures, ItLeavesOnlyAFinalCountThoughARunningOneWasAskedFor) {
  const counted_reply reply = read_stream("sglang-router/chat_stream");
  EXPECT_FALSE(reply.tally.has_running_count());
  EXPECT_EQ(reply.tally.final_count(), 2);
}

}  // namespace speedmatrix::captures_test
