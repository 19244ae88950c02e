#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/engines/detail/metric_set.hpp"

namespace speedmatrix::detail {

class vllm final : public engine {
 public:
  task<bool> describe(server_api& api, const model_listing& model, server_facts& facts) override {
    if (!model.owner().starts_with("vllm")) co_return false;
    facts.info.name = "vllm";
    if (const auto root = json_view(json_at(model.entry, "root")); !root.empty()) facts.info.model = root;

    const json version = co_await api.get_json("/version");
    facts.info.version = json_string(json_at(version, "version"));

    const result<http_response> metrics = co_await api.get("/metrics");
    if (metrics && metrics->ok()) read_cache_config(metric_set(metrics->body, "vllm", "engine"), facts);

    // Only a server in development mode has this route, and nothing else tells the running limit.
    const json settings = co_await api.get_json("/server_info?config_format=json");
    const json& scheduler = json_at(json_at(settings, "vllm_config"), "scheduler_config");
    const auto limit = plausible_limit(json_at(scheduler, "max_num_seqs"));
    if (limit && engines_ <= 1024) facts.info.running_limit = *limit * static_cast<int>(engines_);
    co_return true;
  }

  /// It counts special tokens either way, but only as text can a run of them be seen to loop.
  std::vector<optional_field> request_fields() const override {
    std::vector<optional_field> fields = engine::request_fields();
    fields.push_back(top_level_field("skip_special_tokens", false));
    return fields;
  }

  task<std::optional<std::int64_t>> count_tokens(server_api& api, const request_builder& requests,
                                                 const encoded_prompt& prompt) const override {
    const json reply = co_await api.post_json("/tokenize", requests.tokenize_body(prompt));
    co_return plausible_size(json_at(reply, "count"));
  }

  std::string_view cached_tokens_flag() const override { return "--enable-prompt-tokens-details"; }

  std::vector<std::string> load_routes() const override { return {"/metrics"}; }

  void read_load(std::string_view body, server_load& load) const override {
    const metric_set metrics(body, "vllm", "engine");
    load.running = metrics.total("num_requests_running");
    load.queued = metrics.total("num_requests_waiting");
    load.generated_tokens = metrics.total("generation_tokens_total");
    metrics.read_draft_counters(load);
    // Older releases count only the look-ups in the GPU's own cache, in tokens too.
    const auto cached = metrics.total("prompt_tokens_cached_total");
    load.prompt_tokens = metrics.total(cached ? "prompt_tokens_total" : "prefix_cache_queries_total");
    load.cached_tokens = cached.value_or(metrics.total("prefix_cache_hits_total").value_or(0));
  }

 private:
  static std::optional<std::int64_t> size_label(const metric_sample& config, std::string_view name) {
    return plausible_size(parse_json(label_of(config, name)).value_or(json()));
  }

  void read_cache_config(const metric_set& metrics, server_facts& facts) {
    const std::vector<const metric_sample*> configs = metrics.by_rank("cache_config_info");
    if (configs.empty()) return;
    engines_ = static_cast<std::int64_t>(configs.size());
    facts.ranks = static_cast<int>(engines_);
    const metric_sample& first = *configs.front();
    if (const std::string caching = lower_case(label_of(first, "enable_prefix_caching"));
        caching == "true" || caching == "false") {
      facts.info.prompt_cache = caching == "true";
    }
    facts.info.speculation = metrics.total("spec_decode_num_drafts_total") ? "on" : "off";

    for (const metric_sample* config : configs) {
      if (const auto pool = size_label(*config, "kv_cache_size_tokens")) facts.kv_pools.push_back(*pool);
    }
    const auto blocks = size_label(first, "num_gpu_blocks");
    const auto block_size = size_label(first, "block_size");
    const bool has_blocks = blocks && block_size && *block_size <= 1 << 20;
    if (has_blocks) facts.cache_block = static_cast<int>(*block_size);
    if (facts.kv_pools.empty() && has_blocks) {
      // Every engine's series repeats the total of them all.
      facts.kv_pools.assign(configs.size(), *blocks * *block_size / engines_);
      facts.kv_pools_doubt =
          "it is vLLM's blocks × block size, which is wrong for a hybrid model or under decode context parallelism";
    } else if (size_label(first, "mamba_block_size") || size_label(first, "mamba_page_size_padded") ||
               size_label(first, "sliding_window") || (has_blocks && !fills_blocks(facts, *blocks, *block_size))) {
      facts.kv_pools_doubt =
          "this is a hybrid or sliding-window model, and vLLM's figure holds only for requests of its full length. "
          "Shorter ones may fit fewer tokens in all";
    }
  }

  /// vLLM gives full-length requests that fit × the model's length. With one kind of layer that is its blocks' size,
  /// times any decode context parallelism, less the unused end of each request's last blocks.
  static bool fills_blocks(const server_facts& facts, std::int64_t blocks, std::int64_t block_size) {
    const double tokens = std::accumulate(facts.kv_pools.begin(), facts.kv_pools.end(), 0.0);
    const double ratio = tokens / static_cast<double>(blocks * block_size);
    const double ranks = std::max(std::round(ratio), 1.0);
    const auto length = static_cast<double>(facts.info.model_length.value_or(32 * block_size));
    return std::abs(ratio / ranks - 1) <= 0.005 + 2 * ranks * static_cast<double>(block_size) / length;
  }

  std::int64_t engines_{1};
};

}  // namespace speedmatrix::detail
