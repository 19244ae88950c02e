#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/engines/detail/metric_set.hpp"

namespace speedmatrix::detail {

class llama_cpp final : public engine {
 public:
  task<bool> describe(server_api& api, const model_listing& model, server_facts& facts) override {
    if (model.owner() != "llamacpp" && model.server_header != "llama.cpp") co_return false;
    engine_info& info = facts.info;
    info.name = "llama.cpp";
    info.prompt_cache = true;
    facts.cache_block = 1;
    if (info.model.ends_with(".gguf")) info.model.erase(0, info.model.find_last_of("/\\") + 1);  // A path on its host.

    // A server of several models gives each a status. It wants the model named on every route, and loads it if need be.
    if (json_at(model.entry, "status").is_object()) query_ = "?model=" + query_value(model.name);
    const nanoseconds limit = query_.empty() ? server_api::usual_limit : model_load_limit;
    const result<http_response> reply = co_await api.get("/props" + query_, limit);
    const json props = reply ? parse_json(reply->body).value_or(json()) : json();
    // Only its own refusal counts: a proxy may guard this route and still pass completions.
    if (json_view(json_at(json_at(props, "error"), "type")) == "authentication_error")
      facts.key_refusal = api.refusal_text(*reply);
    const json& defaults = json_at(props, "default_generation_settings");
    info.version = json_string(json_at(props, "build_info"));
    info.running_limit = plausible_limit(json_at(props, "total_slots"));
    info.model_length = plausible_size(json_at(defaults, "n_ctx"));
    if (!info.model_length) info.model_length = plausible_size(json_at(json_at(model.entry, "meta"), "n_ctx"));

    // /props says "none" even with a draft model loaded. Only the slots know.
    const json slots = co_await api.get_json("/slots" + query_);
    const json& speculates = json_at(json_first(slots), "speculative");
    if (speculates.is_boolean()) info.speculation = speculates.get<bool>() ? "on" : "off";
    one_token_a_step_ = info.speculation == "off";

    if (info.model_length && info.running_limit) estimate_budget(*info.model_length, *info.running_limit, facts);
    co_return true;
  }

  std::vector<optional_field> request_fields() const override {
    return {stream_option("include_usage"), top_level_field("timings_per_token", true)};
  }

  task<std::optional<std::int64_t>> count_tokens(server_api& api, const request_builder& requests,
                                                 const encoded_prompt& prompt) const override {
    http_body body(R"({"model":)" + dump_json(json(requests.model)) + R"(,"add_special":true,"content":)");
    if (requests.chat) {
      const json templated = co_await api.post_json("/apply-template", requests.tokenize_body(prompt));
      if (!json_at(templated, "prompt").is_string()) co_return std::nullopt;
      body.append(dump_json(json_at(templated, "prompt")));
    } else {
      body.append(prompt.json_text);
    }
    body.append("}");
    const json reply = co_await api.post_json("/tokenize", body);
    const json& tokens = json_at(reply, "tokens");
    if (!tokens.is_array() || tokens.empty()) co_return std::nullopt;
    co_return static_cast<std::int64_t>(tokens.size());
  }

  std::string_view slot_field() const override { return "id_slot"; }

  std::vector<std::string> load_routes() const override { return {"/metrics" + query_}; }

  void read_load(std::string_view body, server_load& load) const override {
    const metric_set metrics(body, "llamacpp", "");
    load.running = metrics.total("requests_processing");
    load.queued = metrics.total("requests_deferred");
    metrics.read_draft_counters(load);

    // Its token counter moves only as a request ends, but steps × busy slots follows live tokens. The second factor
    // has six digits, so past a million steps their product is too coarse.
    const auto steps = metrics.total("n_decode_total");
    const auto busy_slots = metrics.total("n_busy_slots_per_decode");
    if (one_token_a_step_ && steps && busy_slots && *steps < 1e6) load.generated_tokens = *steps * *busy_slots;
  }

 private:
  /// Its replies are the same with `--kv-unified` and without. If the slots do share, the cell that fills them says so.
  static void estimate_budget(std::int64_t length, int slots, server_facts& facts) {
    facts.kv_pools = {length * slots};
    if (slots == 1) return;
    facts.kv_pools_doubt = "it is " + counted(slots, "slot") + " × " + counted(length, "token") +
                           ", but llama.cpp doesn't say whether its slots share one pool, which may hold as few as " +
                           grouped(length);
  }

  static std::string query_value(std::string_view text) {
    std::string encoded;
    for (const char c : text) {
      const bool is_syntax = contains("%&+#=", std::string_view(&c, 1));  // The transport encodes the rest.
      encoded += is_syntax ? '%' + hex_text(static_cast<unsigned char>(c), 2) : std::string(1, c);
    }
    return encoded;
  }

  std::string query_;
  bool one_token_a_step_{false};
};

}  // namespace speedmatrix::detail
