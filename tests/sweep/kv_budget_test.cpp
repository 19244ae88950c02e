// Which KV budgets are the server's own, and which only an estimate from what it tells.

#include <gmock/gmock.h>

#include "support/mock_server.hpp"

namespace speedmatrix::kv_budget_test {

using namespace test_support;
using namespace testing;

sweep_result planned(mock_server& server) { return server.measure(small_plan(), {.dry_run = true}); }

sweep_result tensorrt_with(const std::vector<std::pair<int, int>>& blocks_of_ranks) {
  json rows = json::array();
  for (const auto& [rank, blocks] : blocks_of_ranks) {
    const json cache = blocks > 0 ? json{{"maxNumBlocks", blocks}, {"tokensPerBlock", 32}} : json();
    rows.push_back({{"attentionDpRank", rank}, {"kvCacheStats", cache}});
  }
  mock_server server;
  server.model["owned_by"] = "tensorrt_llm";
  server.answer("/metrics", rows.dump());
  return planned(server);
}

TEST(KvBudget, TensorRtAddsEachAttentionRankOnce) {
  const sweep_result result = tensorrt_with({{0, 1000}, {1, 0}, {0, 1000}, {1, 1100}, {0, 1000}, {1, 0}});
  EXPECT_EQ(result.engine.kv_budget, 2100 * 32);
  EXPECT_EQ(result.engine.kv_budget_source, "server");
  EXPECT_EQ(tensorrt_with({{0, 1000}, {0, 1000}}).engine.kv_budget, 1000 * 32);
}

TEST(KvBudget, ATensorRtRankWithoutASizeMakesItAnEstimate) {
  const sweep_result result = tensorrt_with({{0, 0}, {1, 1000}});
  EXPECT_EQ(result.engine.kv_budget, 2000 * 32);
  EXPECT_EQ(result.engine.kv_budget_source, "estimate");
  EXPECT_EQ(tensorrt_with({{0, 0}}).engine.kv_budget, std::nullopt);
}

TEST(KvBudget, SeveralLlamaCppSlotsMayShareOnePool) {
  mock_server server;
  server.model["owned_by"] = "llamacpp";
  server.answer("/props", R"({"default_generation_settings":{"n_ctx":4096},"total_slots":4})");
  const sweep_result result = planned(server);
  EXPECT_EQ(result.engine.kv_budget, 4 * 4096);
  EXPECT_EQ(result.engine.kv_budget_source, "estimate");
  EXPECT_THAT(result.run.notes, ElementsAre(AllOf(HasSubstr("an estimate"), HasSubstr("share one pool"))));

  const sweep_result given = server.measure(small_plan(), {.engine = {.kv_budget = 4096}, .dry_run = true});
  EXPECT_EQ(given.engine.kv_budget_source, "given");
  EXPECT_THAT(given.run.notes, IsEmpty());

  server.answer("/props", R"({"default_generation_settings":{"n_ctx":4096},"total_slots":1})");
  EXPECT_EQ(planned(server).engine.kv_budget_source, "server");
}

TEST(KvBudget, VllmIsExactOnlyForOneKindOfLayer) {
  const std::map<std::string, std::string> sources{
      {R"(kv_cache_size_tokens="160000",mamba_block_size="None",sliding_window="None")", "server"},
      {R"(kv_cache_size_tokens="159930")", "server"},  // The model's length is no whole number of blocks.
      {R"(kv_cache_size_tokens="640000")", "server"},  // Decode context parallelism over 4 ranks.
      {R"(kv_cache_size_tokens="160000",mamba_block_size="32768")", "estimate"},
      {R"(kv_cache_size_tokens="160000",sliding_window="4096")", "estimate"},
      {R"(kv_cache_size_tokens="150000")", "estimate"},  // No label shows a window in only some layers.
      {R"(kv_cache_size_tokens="None")", "estimate"}};
  for (const auto& [labels, source] : sources) {
    mock_server server;
    server.model["owned_by"] = "vllm";
    server.answer("/metrics", R"(vllm:cache_config_info{block_size="16",num_gpu_blocks="10000",)" + labels + "} 1\n");
    const sweep_result result = planned(server);
    EXPECT_EQ(result.engine.kv_budget_source, source) << labels;
    EXPECT_THAT(result.run.notes, Contains(HasSubstr("hybrid")).Times(source == "estimate" ? 1 : 0)) << labels;
  }
}

}  // namespace speedmatrix::kv_budget_test
