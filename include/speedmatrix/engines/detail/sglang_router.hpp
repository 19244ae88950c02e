#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/engines/detail/sglang.hpp"

namespace speedmatrix::detail {

/// SGLang's load balancer. It hides its workers' limits but passes on their load. They are never asked behind its back.
class sglang_router final : public engine {
 public:
  task<bool> describe(server_api& api, const model_listing& model, server_facts& facts) override {
    if (model.owner() != "local") co_return false;
    const json listing = co_await api.get_json("/workers");
    const json& workers = json_at(listing, "workers");
    if (!json_first(workers).contains("worker_type")) co_return false;

    facts.info.name = "sglang-router";
    std::size_t serving = 0;
    for (const json& worker : workers) {
      if (json_view(json_at(worker, "model_id")) != model.name) continue;
      if (json_view(json_at(worker, "worker_type")) != "prefill")
        decoding_workers_.insert(json_string(json_at(worker, "url")));
      ++serving;
      const std::string path = json_string(json_at(json_at(worker, "metadata"), "model_path"));
      if (!path.empty()) facts.info.model = path;
    }
    facts.ranks = std::max(static_cast<int>(serving), 1);
    if (serving > 1) facts.notes.push_back("A router shares the requests among " + counted(serving, "worker") + '.');

    const json worker_info = co_await api.get_json("/get_model_info");
    facts.simulated = json_at(worker_info, "simulated") == true;
    co_return true;
  }

  std::vector<optional_field> request_fields() const override { return sglang().request_fields(); }

  /// It has no route to abort a request, and drops the id that we would name it by.
  bool may_outlive_connection() const override { return true; }

  /// The first needs workers with --enable-metrics. Router 0.3.2 can read neither from SGLang 1.0.1.
  std::vector<std::string> load_routes() const override { return {"/engine_metrics", "/get_loads"}; }

  std::string_view cached_tokens_flag() const override { return "--enable-cache-report"; }

  void read_load(std::string_view body, server_load& load) const override {
    if (trimmed(body).starts_with('{')) {
      read_worker_tokens(parse_json(body).value_or(json()), load);
      return;
    }
    metric_set metrics(body, "sglang", "dp_rank");
    metrics.drop_if(
        [this](const metric_sample& sample) { return !decoding_workers_.contains(label_of(sample, worker_label)); });
    read_sglang_metrics(std::move(metrics), load);
  }

 private:
  void read_worker_tokens(const json& reply, server_load& load) const {
    std::optional<double> tokens;
    for (const json& worker : json_at(reply, "workers")) {
      if (!decoding_workers_.contains(json_view(json_at(worker, "worker")))) continue;
      const double held = json_number(json_at(worker, "load")).value_or(-1);
      if (held < 0) return;
      tokens = tokens.value_or(0) + held;
    }
    load.kv_tokens = tokens;
    // The workers' gauges lag behind this, at both ends of a request.
    if (tokens == 0.0 && load.running) load.running = load.queued = 0;
    if (tokens > 0.0 && load.running == 0.0) load.running = load.queued = std::nullopt;
  }

  std::set<std::string, std::less<>> decoding_workers_;  ///< The URLs of those that serve our model.
};

}  // namespace speedmatrix::detail
