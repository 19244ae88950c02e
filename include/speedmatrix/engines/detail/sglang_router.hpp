#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/engines/detail/sglang.hpp"

namespace speedmatrix::detail {

/// SGLang's load balancer. It hides its workers' limits and gauges, and they are never asked behind its back.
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
      ++serving;
      const std::string path = json_string(json_at(json_at(worker, "metadata"), "model_path"));
      if (!path.empty()) facts.info.model = path;
    }
    facts.replicas = std::max(static_cast<int>(serving), 1);
    if (serving > 1) facts.notes.push_back("A router shares the requests among " + counted(serving, "worker") + '.');

    const json worker_info = co_await api.get_json("/get_model_info");
    facts.simulated = json_at(worker_info, "simulated") == true;
    co_return true;
  }

  std::vector<optional_field> request_fields() const override { return sglang().request_fields(); }
};

}  // namespace speedmatrix::detail
