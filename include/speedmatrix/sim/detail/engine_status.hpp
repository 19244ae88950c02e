#pragma once

#include <string>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/version.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/sim/detail/batcher.hpp"
#include "speedmatrix/sim/detail/completion_request.hpp"
#include "speedmatrix/sim/detail/toy_tokenizer.hpp"
#include "speedmatrix/sim/engine_profile.hpp"

// What the simulated engine says about itself, in SGLang's shapes.

namespace speedmatrix::detail {

inline json text_or_null(const std::string& text) { return text.empty() ? json() : json(text); }

inline json simulated_model_list(const engine_profile& profile) {
  const json model = {{"id", profile.served_model},
                      {"object", "model"},
                      {"created", 0},
                      {"owned_by", "sglang"},
                      {"root", profile.served_model},
                      {"max_model_len", profile.model_length},
                      {"simulated", true}};
  return {{"object", "list"}, {"data", json::array({model})}};
}

inline json simulated_model_info(const engine_profile& profile) {
  return {
      {"model_path", profile.model}, {"tokenizer_path", profile.model}, {"is_generation", true}, {"simulated", true}};
}

/// It echoes the key as SGLang does, so that a client's handling of that can be tested.
inline json simulated_server_info(const engine_profile& profile, const std::string& api_key) {
  const json arguments = {{"model_path", profile.model},
                          {"served_model_name", profile.served_model},
                          {"dtype", "bfloat16"},
                          {"context_length", profile.model_length},
                          {"disable_radix_cache", !profile.prompt_cache},
                          {"enable_cache_report", true},
                          {"page_size", kv_pool::block_tokens},
                          {"speculative_algorithm", text_or_null(profile.speculation)},
                          {"api_key", text_or_null(api_key)}};
  json state = arguments;
  state["memory_usage"] = {{"token_capacity", profile.kv_budget}};
  state["effective_max_running_requests_per_dp"] = profile.running_limit;

  json info = arguments;
  info["version"] = "simulated-" + std::string(version);
  info["simulated"] = true;
  info["max_total_num_tokens"] = profile.kv_budget;
  info["max_req_input_len"] = longest_prompt_of(profile);
  info["internal_states"] = json::array({state});
  return info;
}

/// Written as text, since a JSON tree of 256K ids is slow to build.
inline std::string simulated_token_list(const engine_profile& profile, const token_ids& tokens) {
  std::string text = R"({"tokens":[)";
  for (const auto id : tokens) text.append(text.back() == '[' ? "" : ",").append(std::to_string(id));
  return text + R"(],"count":)" + std::to_string(tokens.size()) + R"(,"max_model_len":)" +
         std::to_string(profile.model_length) + '}';
}

inline json simulated_loads(const engine_profile& profile, const batch_load& load) {
  const json rank = {{"dp_rank", 0},
                     {"num_running_reqs", load.running},
                     {"num_waiting_reqs", load.queued},
                     {"num_used_tokens", load.used_tokens},
                     {"max_total_num_tokens", profile.kv_budget},
                     {"max_running_requests", profile.running_limit}};
  return {{"loads", json::array({rank})}};
}

inline std::string simulated_metrics(const engine_profile& profile, const batch_load& load) {
  std::string text;
  const auto add = [&](const std::string& name, const std::string& value, const std::string& labels = "") {
    text += "# TYPE sglang:" + name + (name.ends_with("_total") ? " counter\n" : " gauge\n");
    text += "sglang:" + name + '{' + labels + "model_name=" + dump_json(profile.served_model) + R"(,tp_rank="0"} )" +
            value + '\n';
  };
  add("num_running_reqs", std::to_string(load.running));
  add("num_queue_reqs", std::to_string(load.queued));
  add("max_total_num_tokens", std::to_string(profile.kv_budget));
  add("token_usage", compact(static_cast<double>(load.used_tokens) / static_cast<double>(profile.kv_budget)));
  add("realtime_tokens_total", std::to_string(load.decoded_tokens), R"(mode="decode",)");
  const bool speculates = profile.draft_tokens > 0;
  add("spec_accept_length", compact(speculates ? profile.tokens_per_step : 0));
  add("spec_accept_rate", compact(speculates ? (profile.tokens_per_step - 1) / profile.draft_tokens : 0));
  return text;
}

}  // namespace speedmatrix::detail
