#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/engines/detail/known_engines.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"
#include "speedmatrix/sweep/options.hpp"

// Finds out which server this is and what it can hold, without asking for a completion.

namespace speedmatrix::detail {

inline bool is_key_refusal(int status) { return status == 401 || status == 403; }

/// Nobody answers, or only a proxy, or a server that is loading.
inline bool is_down(const result<http_response>& reply) {
  return !reply || (reply->status >= 502 && reply->status <= 504);
}

inline error key_error(const server_api& api, const std::string& refusal) {
  return {error_kind::refused,
          api.link().address() + " wants another API key, or one where none was given (" + refusal + ')'};
}

inline task<result<http_response>> await_model_list(server_api& api, nanoseconds patience) {
  const time_point give_up = api.now() + patience;
  while (true) {
    result<http_response> reply = co_await api.get("/v1/models");
    if (!is_down(reply) || api.interrupted() || api.now() >= give_up) co_return reply;
    co_await api.sleep(std::chrono::milliseconds(500));
  }
}

/// Why the server is no longer there, if it isn't. It gets a second chance, in case a proxy only hiccuped.
inline task<std::optional<std::string>> why_server_is_gone(server_api& api) {
  const result<http_response> reply = co_await await_model_list(api, std::chrono::milliseconds(400));
  if (!is_down(reply) || api.interrupted()) co_return std::nullopt;
  co_return reply ? api.refusal_text(*reply) : reply.error().message;
}

inline result<model_listing> choose_model(const server_api& api, run_record& record, const http_response& reply,
                                          const std::string& wanted) {
  const std::string address = api.link().address();
  if (is_key_refusal(reply.status)) return key_error(api, api.refusal_text(reply));
  if (is_down(reply)) return error{error_kind::refused, address + " is not ready (" + api.refusal_text(reply) + ')'};

  const json list = reply.ok() ? parse_json(reply.body).value_or(json()) : json();
  const json& entries = list.is_array() ? list : json_at(list, "data");
  model_listing model{.name = wanted, .server_header = std::string(reply.header("server"))};
  if (wanted.empty()) model.name = json_string(json_at(json_first(entries), "id"));
  if (model.name.empty()) {
    return error{error_kind::refused, address + " lists no model at /v1/models" +
                                          (reply.ok() ? "" : " (" + api.refusal_text(reply) + ')') +
                                          ": check the URL, or name the model"};
  }
  for (const json& entry : entries) {
    if (json_view(json_at(entry, "id")) == model.name) model.entry = entry;
  }
  // A server of one model may answer to any name, and the report must not repeat a wrong one.
  if (model.entry.is_null() && entries.is_array() && entries.size() == 1) {
    model.entry = entries.front();
    record.note("The server lists only the model " + api.quoted(json_view(json_at(model.entry, "id"))) + ", and not " +
                api.quoted(wanted) + '.');
  }
  return model;
}

inline server_facts facts_from_listing(const model_listing& model) {
  server_facts facts;
  facts.simulated = json_at(model.entry, "simulated") == true;
  facts.info.served_model = model.name;
  facts.info.model = model.entry.contains("id") ? json_string(json_at(model.entry, "id")) : model.name;
  for (const char* key : {"max_model_len", "context_length", "context_window", "max_input_tokens"}) {
    if (!facts.info.model_length) facts.info.model_length = plausible_size(json_at(model.entry, key));
  }
  return facts;
}

/// Lets what the user gave win, picks the KV budget's source, and makes every text safe to store.
inline void apply_given_facts(endpoint& server, const sweep_options& options) {
  engine_info& info = server.facts.info;
  const engine_info& given = options.engine;
  for (const auto field : {&engine_info::name, &engine_info::version, &engine_info::quantization, &engine_info::backend,
                           &engine_info::repository, &engine_info::build, &engine_info::commit, &engine_info::model,
                           &engine_info::served_model, &engine_info::revision, &engine_info::speculation}) {
    info.*field = server.api.quoted((given.*field).empty() ? info.*field : given.*field);
  }
  info.launch_command = server.api.link().redact(given.launch_command);
  if (given.model_length) info.model_length = given.model_length;
  if (given.running_limit) info.running_limit = given.running_limit;
  if (given.prompt_cache) info.prompt_cache = given.prompt_cache;

  auto& pools = server.facts.kv_pools;
  if (given.kv_budget) {
    pools = {*given.kv_budget};
    info.kv_budget_source = "given";
  } else if (!pools.empty()) {
    const std::string& doubt = server.facts.kv_pools_doubt;
    info.kv_budget_source = doubt.empty() ? "server" : "estimate";
    if (!doubt.empty())
      server.facts.notes.push_back("The KV budget is an estimate: " + doubt + ". Give --kv-budget if you know it.");
  } else if (options.estimated_kv_budget) {
    pools = {*options.estimated_kv_budget};
    info.kv_budget_source = "geometry";
  }
  double budget = 0;  // A sum of absurd pools must not overflow.
  for (std::int64_t& pool : pools) budget += static_cast<double>(pool = std::max<std::int64_t>(pool, 0));
  if (!pools.empty()) info.kv_budget = static_cast<std::int64_t>(std::min(budget, 1e18));
}

inline task<result<void>> discover(endpoint& server, run_record& record, const plan& wanted,
                                   const sweep_options& options) {
  const result<http_response> reply = co_await await_model_list(server.api, wanted.limits.server_start);
  if (!reply) co_return reply.error();
  const result<model_listing> model = choose_model(server.api, record, *reply, wanted.model);
  if (!model) co_return model.error();

  server.facts = facts_from_listing(*model);
  std::vector<std::unique_ptr<engine>> candidates = known_engines();
  for (std::unique_ptr<engine>& candidate : candidates) {
    const bool recognised = co_await candidate->describe(server.api, *model, server.facts);
    if (!recognised) continue;
    server.kind = std::move(candidate);
    break;
  }
  if (server.api.interrupted()) co_return server_api::interruption();
  if (server.facts.key_refusal) co_return key_error(server.api, *server.facts.key_refusal);

  apply_given_facts(server, options);
  for (const std::string& note : server.facts.notes) record.note(note);
  server.requests.model = model->name;
  server.caches_prompts = server.facts.info.prompt_cache;
  record.data.engine = server.facts.info;
  record.data.simulated = server.facts.simulated;
  co_return result<void>();
}

}  // namespace speedmatrix::detail
