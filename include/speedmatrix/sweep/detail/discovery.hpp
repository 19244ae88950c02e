#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/engines/detail/known_engines.hpp"
#include "speedmatrix/measure/detail/load_rules.hpp"
#include "speedmatrix/sweep/detail/each_replica.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/replica_facts.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"
#include "speedmatrix/sweep/options.hpp"

// Finds out which server this is and what it can hold, without asking for a completion.

namespace speedmatrix::detail {

inline constexpr nanoseconds poll_interval = std::chrono::milliseconds(500);

inline bool is_key_refusal(int status) { return status == 401 || status == 403; }

/// Nobody answers, or only a proxy, or a server that is loading.
inline bool is_down(const result<http_response>& reply) {
  return !reply || (reply->status >= 502 && reply->status <= 504);
}

inline error key_error(const server_api& api, const std::string& refusal) {
  return {error_kind::refused,
          api.link().address() + " needs an API key, and got none or a wrong one (" + refusal + ')'};
}

inline error redirect_error(const server_api& api, const std::string& refusal) {
  return {error_kind::refused, api.link().address() +
                                   " sends requests elsewhere, and redirects are not followed: give the new URL (" +
                                   refusal + ')'};
}

/// The reply to /v1/models, once the server is up or `patience` has run out.
inline task<result<http_response>> await_model_list(server_api& api, nanoseconds patience) {
  const time_point give_up = api.now() + patience;
  while (true) {
    result<http_response> reply = co_await api.get("/v1/models");
    if (!is_down(reply) || api.interrupted() || api.now() >= give_up) co_return reply;
    co_await api.sleep(poll_interval);
  }
}

/// SGLang lists its model before it can serve it. A server that lacks /health, or guards it, counts as ready.
inline task<result<void>> await_health(server_api& api, time_point give_up) {
  while (true) {
    // It may generate a token to answer, so a slow answer is awaited and not asked for again.
    const result<http_response> reply =
        co_await api.get("/health", std::max(server_api::usual_limit, give_up - api.now()));
    if (!is_down(reply)) co_return result<void>();
    if (api.interrupted() || api.now() >= give_up) {
      if (!reply) co_return reply.error();
      co_return error{error_kind::refused, api.link().address() + " is not ready after the wait (/health gives " +
                                               api.refusal_text(*reply) + ')'};
    }
    co_await api.sleep(poll_interval);
  }
}

/// Why the server is no longer there, if it isn't. It gets a second chance, in case a proxy only hiccuped.
inline task<std::optional<std::string>> why_server_is_gone(server_api& api) {
  const result<http_response> reply = co_await await_model_list(api, std::chrono::milliseconds(400));
  if (!is_down(reply) || api.interrupted()) co_return std::nullopt;
  co_return reply ? api.refusal_text(*reply) : reply.error().message;
}

/// An array, or null.
inline json models_in(const http_response& reply) {
  json list = reply.ok() ? parse_json(reply.body).value_or(json()) : json();
  if (!list.is_array()) list = json(json_at(list, "data"));
  return list.is_array() ? list : json();
}

/// Null if it is not listed.
inline json entry_of(const json& models, std::string_view name) {
  for (const json& entry : models) {
    if (json_view(json_at(entry, "id")) == name) return entry;
  }
  return {};
}

/// Waits for a server that is starting, if the user asked for that, and tries the URL as the API's base too.
inline task<result<http_response>> fetch_model_list(endpoint& server, nanoseconds patience) {
  server_api& api = server.api;
  const time_point give_up = api.now() + patience;
  result<http_response> reply = co_await await_model_list(api, patience);
  if (patience > nanoseconds{} && !is_down(reply) && reply->status != 401) {
    const result<void> healthy = co_await await_health(api, give_up);
    if (!healthy) co_return healthy.error();
    reply = co_await await_model_list(api, give_up - api.now());  // It may have been incomplete.
  }
  if (!reply || reply->status != 404) co_return reply;
  result<http_response> at_base = co_await api.get("/models");
  if (!at_base || !json_first(models_in(*at_base)).contains("id")) co_return reply;
  server.requests.base.clear();
  co_return at_base;
}

/// A key may be good for completions and not for the list.
inline bool forbids_only_the_list(const http_response& reply) {
  return reply.status == 403 || (reply.status == 401 && contains(lower_case(reply.body), "scope"));
}

inline error no_model_error(const server_api& api, const http_response& reply) {
  if (is_redirect(reply.status)) return redirect_error(api, api.refusal_text(reply));
  const std::string cause = reply.ok() ? "" : " (" + api.refusal_text(reply) + ')';
  return {error_kind::refused, api.link().address() + " lists no model at /v1/models" + cause + ": check the " +
                                   (is_key_refusal(reply.status) ? "API key" : "URL") + ", or name the model"};
}

inline result<model_listing> choose_model(const server_api& api, run_record& record, const http_response& reply,
                                          const std::string& wanted) {
  if (is_key_refusal(reply.status) && !forbids_only_the_list(reply)) return key_error(api, api.refusal_text(reply));
  if (is_down(reply))
    return error{error_kind::refused, api.link().address() + " is not ready (" + api.refusal_text(reply) + ')'};

  const json entries = models_in(reply);
  model_listing model{.name = wanted, .server_header = std::string(reply.header("server"))};
  if (wanted.empty()) model.name = json_string(json_at(json_first(entries), "id"));
  if (model.name.empty()) return no_model_error(api, reply);
  if (!reply.ok() && reply.status != 404)
    record.note("The server did not list its models, so the name was taken as given. " +
                sentence(api.refusal_text(reply)));
  model.entry = entry_of(entries, model.name);
  // A server of one model may answer to any name, and the report must not repeat a wrong one.
  if (model.entry.is_null() && entries.size() == 1) {
    model.entry = entries.front();
    record.note("The server lists only the model " + api.quoted(json_view(json_at(model.entry, "id"))) + ", and not " +
                api.quoted(wanted) + '.');
  }
  model.listed_name = json_string(json_at(model.entry.is_null() ? json_first(entries) : model.entry, "id"));
  if (model.listed_name.empty()) model.listed_name = model.name;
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

inline task<result<void>> describe_server(endpoint& server, const model_listing& model, const sweep_options& options) {
  server.facts = facts_from_listing(model);
  std::vector<std::unique_ptr<engine>> candidates = known_engines();
  for (std::unique_ptr<engine>& candidate : candidates) {
    const bool recognised = co_await candidate->describe(server.api, model, server.facts);
    if (!recognised) continue;
    server.kind = std::move(candidate);
    break;
  }
  if (server.api.interrupted()) co_return server_api::interruption();
  if (server.facts.key_refusal) co_return key_error(server.api, *server.facts.key_refusal);
  apply_given_facts(server, options);
  server.requests.model = model.name;
  co_return result<void>();
}

/// One for each replica.
inline task<result<std::vector<model_listing>>> find_models(endpoint& server, run_record& record, const plan& wanted) {
  std::vector<http_response> lists(server.replicas.size());
  const fallible_replica_step fetch = [&](endpoint& replica, std::size_t i) -> task<result<void>> {
    result<http_response> reply = co_await fetch_model_list(replica, bounded(wanted.limits.server_start));
    if (!reply) co_return reply.error();
    lists[i] = std::move(*reply);
    co_return result<void>();
  };
  const result<void> fetched = co_await try_on_each_replica(server, fetch);
  if (!fetched) co_return fetched.error();
  std::vector<model_listing> models;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    // Replicas of several models may list them in any order.
    const bool lists_the_first = i > 0 && !entry_of(models_in(lists[i]), models[0].name).is_null();
    result<model_listing> model =
        choose_model(server.replicas[i]->api, record, lists[i], lists_the_first ? models[0].name : wanted.model);
    if (!model) co_return model.error();
    models.push_back(std::move(*model));
  }
  co_return models;
}

inline void combine_replicas(endpoint& server, run_record& record, const sweep_options& options) {
  for (endpoint* replica : server.replicas) replica->facts.label = replica_label({replica->api.link().address()});
  server.kind = server.replicas.front()->kind;
  server.requests = server.replicas.front()->requests;
  server.facts = combined_facts(server);
  note_unlike_replicas(server, record);
  if (options.engine.kv_budget || options.engine.running_limit || server.facts.info.kv_budget_source == "geometry")
    record.note("A given KV budget or running limit is that of one replica, so the totals are " +
                grouped(server.replicas.size()) + " times as much.");
}

inline task<result<void>> discover(endpoint& server, run_record& record, const plan& wanted,
                                   const sweep_options& options) {
  if (auto distinct = check_replica_addresses(record.data.run.replicas); !distinct) co_return distinct;
  const result<std::vector<model_listing>> models = co_await find_models(server, record, wanted);
  if (!models) co_return models.error();
  const fallible_replica_step describe = [&](endpoint& replica, std::size_t i) {
    return describe_server(replica, (*models)[i], options);
  };
  result<void> step = co_await try_on_each_replica(server, describe);
  if (step) step = check_same_model(server, *models);
  if (!step) co_return step;

  if (server.replicas.size() > 1) combine_replicas(server, record, options);
  for (const endpoint* replica : server.replicas) {
    for (const std::string& note : replica->facts.notes) record.note(note);
  }
  server.caches_prompts = server.facts.info.prompt_cache;
  record.data.engine = server.facts.info;
  record.data.simulated = server.facts.simulated;
  co_return result<void>();
}

/// Sets `lost_because` if the server, or any replica, is no longer there.
inline task<> look_for_loss(endpoint& server, run_record& record) {
  const replica_step ask = [](endpoint& replica, std::size_t) -> task<> {
    replica.lost_because = co_await why_server_is_gone(replica.api);
  };
  co_await on_each_replica(server, ask);
  if (server.replicas.size() == 1) co_return;
  for (const endpoint* replica : server.replicas) {
    if (!replica->lost_because) continue;
    record.data.run.lost_replicas.push_back(replica->api.link().address());
    if (!server.lost_because) server.lost_because = replica->lost_because;
  }
}

inline std::string loss_reason(const endpoint& server, const run_info& run) {
  return replica_label(run.lost_replicas) + sentence("the server was gone: " + *server.lost_because);
}

}  // namespace speedmatrix::detail
