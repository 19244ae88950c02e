#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/engines/detail/metric_set.hpp"

namespace speedmatrix::detail {

/// SGLang's gauges and counters, of one server or of a router's workers. Gauges from a fresher route are kept.
inline void read_sglang_metrics(metric_set metrics, server_load& load) {
  // Those with a priority are parts of a total.
  metrics.drop_if([](const metric_sample& sample) { return !label_of(sample, "priority").empty(); });
  if (!load.running) {
    load.running = metrics.total("num_running_reqs");
    load.queued = metrics.total("num_queue_reqs");
  }
  load.generated_tokens = metrics.total("realtime_tokens_total", "decode");
  load.omits_first_tokens = true;
  load.cached_tokens = metrics.total("realtime_tokens_total", "prefill_cache").value_or(0);  // Absent until a hit.
  if (const auto computed = metrics.total("realtime_tokens_total", "prefill_compute"))
    load.prompt_tokens = *computed + load.cached_tokens;
  if (metrics.mean("spec_accept_length").value_or(0) > 0) {  // Both read 0 without speculation.
    load.accept_length = metrics.mean("spec_accept_length");
    load.accept_rate = metrics.mean("spec_accept_rate");
  }
}

class sglang final : public engine {
 public:
  task<bool> describe(server_api& api, const model_listing& model, server_facts& facts) override {
    if (model.owner() != "sglang") co_return false;
    facts.info.name = "sglang";
    const bool ready = co_await wait_until_ready(api);
    if (!ready) facts.notes.emplace_back("SGLang still reported that it was not ready after a minute's wait.");
    json server = co_await api.get_json("/server_info");
    if (server.is_null()) server = co_await api.get_json("/get_server_info");
    read_settings(server, facts);
    read_capacity(server, facts);
    co_return true;
  }

  /// Its chat route sends nothing for a token without text, so special tokens are asked for as text.
  std::vector<optional_field> request_fields() const override {
    std::vector<optional_field> fields = engine::request_fields();
    fields.push_back(top_level_field("skip_special_tokens", false));
    return fields;
  }

  task<std::optional<std::int64_t>> count_tokens(server_api& api, const request_builder& requests,
                                                 const encoded_prompt& prompt) const override {
    const json reply = co_await api.post_json("/v1/tokenize", requests.tokenize_body(prompt));
    co_return plausible_size(json_at(reply, "count"));
  }

  /// 0.5.19 decodes to the limit after a disconnect.
  bool may_outlive_connection() const override { return true; }

  /// Ids match by prefix, so all of ours have one length.
  std::string_view request_id_field() const override { return "rid"; }

  std::optional<http_request> abort_request(const std::string& id) const override {
    if (id.empty()) return std::nullopt;  // It would match every user's requests.
    return post_request("/abort_request", dump_json(json::object({{"rid", id}})));
  }

  std::string_view cached_tokens_flag() const override { return "--enable-cache-report"; }

  /// /v1/loads comes first, because the gauges of /metrics can be 30 s old on an idle server.
  std::vector<std::string> load_routes() const override { return {"/v1/loads", "/metrics"}; }

  void read_load(std::string_view body, server_load& load) const override {
    if (trimmed(body).starts_with('{')) {
      read_loads_route(parse_json(body).value_or(json()), load);
    } else {
      read_sglang_metrics(metric_set(body, "sglang", "dp_rank"), load);
    }
  }

 private:
  using release = std::array<int, 3>;

  /// It lists its model while its own warm-up request is still running, which would stall our first cell. /health would
  /// say so too, but generates a token. A release without /ready counts as ready.
  static task<bool> wait_until_ready(server_api& api) {
    const time_point give_up = api.now() + std::chrono::minutes(1);
    while (api.now() < give_up) {
      const result<http_response> reply = co_await api.get("/ready");
      if (!reply || reply->status != 503) co_return true;
      co_await api.sleep(std::chrono::milliseconds(500));
    }
    co_return false;
  }

  /// The numbers that open a version such as "0.5.21.post1". Those that are missing are 0.
  static release release_of(std::string_view version) {
    release numbers{};
    for (int& number : numbers) {
      std::from_chars(version.data(), version.data() + version.size(), number);
      const std::size_t dot = version.find('.');
      if (dot == std::string_view::npos) break;
      version.remove_prefix(dot + 1);
    }
    return numbers;
  }

  static void read_settings(const json& server, server_facts& facts) {
    const auto text = [&server](std::string_view key) { return json_string(json_at(server, key)); };
    engine_info& info = facts.info;
    info.version = text("version");
    info.backend = text("device");
    info.revision = text("revision");
    if (!text("model_path").empty()) info.model = text("model_path");
    info.quantization = text("quantization").empty() && text("dtype") != "auto" ? text("dtype") : text("quantization");
    if (!info.model_length) info.model_length = plausible_size(json_at(server, "context_length"));
    if (const json& off = json_at(server, "disable_radix_cache"); off.is_boolean())
      info.prompt_cache = !off.get<bool>();
    facts.cache_block = plausible_limit(json_at(server, "page_size"));
    facts.reports_cached_tokens = json_at(server, "enable_cache_report") == true;
    if (server.contains("speculative_algorithm")) {
      info.speculation = text("speculative_algorithm").empty() ? "off" : text("speculative_algorithm");
    }
    facts.longest_prompt = plausible_size(json_at(server, "max_req_input_len"));
    // That is 5 or 6 tokens short of what a request may hold, with EAGLE's draft slots already taken off.
    if (facts.longest_prompt) facts.longest_request = *facts.longest_prompt + 5;
  }

  static void read_capacity(const json& server, server_facts& facts) {
    const auto pool_of_a_rank = plausible_size(json_at(server, "max_total_num_tokens"));
    bool hybrid = false;
    for (const json& rank : json_at(server, "internal_states")) {
      const json& memory = json_at(rank, "memory_usage");
      const auto pool = plausible_size(json_at(memory, "token_capacity"));
      if (pool || pool_of_a_rank) facts.kv_pools.push_back(pool ? *pool : *pool_of_a_rank);
      if (const auto limit = plausible_limit(json_at(rank, "effective_max_running_requests_per_dp"))) {
        facts.info.running_limit = facts.info.running_limit.value_or(0) + *limit;
      }
      hybrid = hybrid || plausible_size(json_at(memory, "token_capacity_swa"));
    }
    const int ranks = plausible_limit(json_at(server, "dp_size")).value_or(1);
    if (facts.kv_pools.empty() && pool_of_a_rank)
      facts.kv_pools.assign(static_cast<std::size_t>(ranks), *pool_of_a_rank);

    facts.ranks = std::max(ranks, static_cast<int>(facts.kv_pools.size()));

    // Decode context parallelism spreads each request over its ranks. Before 0.5.21 each reported only its own share.
    if (release_of(facts.info.version) < release{0, 5, 21}) {
      for (std::int64_t& pool : facts.kv_pools) pool *= plausible_limit(json_at(server, "dcp_size")).value_or(1);
    }

    const auto launch_limit = plausible_limit(json_at(server, "max_running_requests"));
    if (!facts.info.running_limit && launch_limit && ranks <= 1024) {
      facts.info.running_limit = *launch_limit * (json_at(server, "enable_dp_attention") == true ? 1 : ranks);
    }
    if (hybrid)
      facts.notes.emplace_back("This model has a second, sliding-window pool, which can fill before the KV budget.");
  }

  static void read_loads_route(const json& reply, server_load& load) {
    for (const json& rank : json_at(reply, "loads")) {
      if (const auto running = json_number(json_at(rank, "num_running_reqs"))) {
        load.running = load.running.value_or(0) + *running;
        load.queued = load.queued.value_or(0) + json_number(json_at(rank, "num_waiting_reqs")).value_or(0);
      }
      if (const auto tokens = json_number(json_at(rank, "num_used_tokens")))
        load.kv_tokens = load.kv_tokens.value_or(0) + *tokens;
    }
  }
};

}  // namespace speedmatrix::detail
