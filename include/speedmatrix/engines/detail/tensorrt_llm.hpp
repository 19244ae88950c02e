#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "speedmatrix/engines/detail/engine.hpp"

namespace speedmatrix::detail {

class tensorrt_llm final : public engine {
 public:
  task<bool> describe(server_api& api, const model_listing& model, server_facts& facts) override {
    if (model.owner() != "tensorrt_llm") co_return false;
    facts.info.name = "tensorrt-llm";
    const json version = co_await api.get_json("/version");
    facts.info.version = json_string(json_at(version, "version"));

    // Reading /metrics takes the figures from whoever else watches them, so it is read once and never polled.
    const json iterations = co_await api.get_json("/metrics");
    read_pools(iterations, facts);
    co_return true;
  }

 private:
  /// Under attention data parallelism each rank has a pool, and a row of its own for each iteration.
  static void read_pools(const json& iterations, server_facts& facts) {
    std::map<std::int64_t, std::optional<std::int64_t>> pools;
    std::optional<std::int64_t> any_pool;
    for (const json& row : iterations) {
      auto& pool = pools[json_integer(json_at(row, "attentionDpRank")).value_or(0)];
      const json& cache = json_at(row, "kvCacheStats");
      const auto blocks = plausible_size(json_at(cache, "maxNumBlocks"));
      const auto block_size = plausible_limit(json_at(cache, "tokensPerBlock"));
      if (blocks && block_size) any_pool = pool = *blocks * *block_size;
    }
    facts.ranks = std::max(static_cast<int>(pools.size()), 1);
    if (!any_pool) return;
    for (const auto& [rank, pool] : pools) {
      facts.kv_pools.push_back(pool.value_or(*any_pool));
      if (!pool) facts.kv_pools_doubt = "not every rank gave the size of its pool, so they are taken to be equal";
    }
  }
};

}  // namespace speedmatrix::detail
