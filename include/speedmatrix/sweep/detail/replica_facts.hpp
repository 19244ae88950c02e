#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/measure/detail/replica_checks.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"

// Whether some servers can share a load, and what they are as a whole.

namespace speedmatrix::detail {

inline result<void> check_replica_addresses(const std::vector<std::string>& addresses) {
  if (addresses.size() > max_replicas)
    return error{error_kind::bad_input, "there are more than " + grouped(max_replicas) + " replicas, the limit"};
  std::set<std::string> seen;
  for (const std::string& address : addresses) {
    std::string place = address;
    if (const std::size_t name = place.find("//localhost:"); name != std::string::npos)
      place.replace(name + 2, 9, "127.0.0.1");
    if (!seen.insert(place).second) return error{error_kind::bad_input, "the replica " + address + " is given twice"};
  }
  return {};
}

/// Each host may keep the same weights in a folder of its own.
inline bool is_same_model(std::string_view one, std::string_view other) {
  const auto is_path = [](std::string_view name) {
    return name.find_first_of("/.~") == 0 || contains(name, "\\") || name.ends_with(".gguf");
  };
  const auto last_part = [](std::string_view name) {
    name = name.substr(0, name.find_last_not_of("/\\") + 1);
    return name.substr(name.find_last_of("/\\") + 1);
  };
  return is_path(one) || is_path(other) ? last_part(one) == last_part(other) : one == other;
}

inline result<void> check_same_model(const endpoint& server, const std::vector<model_listing>& models) {
  const endpoint& first = *server.replicas.front();
  const auto size_of = [](const model_listing& model) {
    return plausible_size(json_at(json_at(model.entry, "meta"), "n_params"));
  };
  for (std::size_t i = 1; i < models.size(); ++i) {
    const endpoint& other = *server.replicas[i];
    const auto refusal = [&](const std::string& its, const std::string& others, const char* advice = "") {
      return error{error_kind::refused, "the replicas serve different models: " + first.api.link().address() + " has " +
                                            first.api.quoted(its) + ", and " + other.api.link().address() + " has " +
                                            other.api.quoted(others) + advice};
    };
    if (!is_same_model(models[0].listed_name, models[i].listed_name))
      return refusal(models[0].listed_name, models[i].listed_name);
    const auto [size, other_size] = std::pair(size_of(models[0]), size_of(models[i]));
    if (size && other_size && size != other_size)
      return refusal(counted(*size, "parameter"), counted(*other_size, "parameter"));
    // Engines differ in what they tell of their weights.
    const engine_info& info = first.facts.info;
    if (info.name == other.facts.info.name && !is_same_model(info.model, other.facts.info.model))
      return refusal(info.model, other.facts.info.model,
                     "; if those are the same weights, name them with --model-path");
  }
  return {};
}

/// One note for each setting, which names the first replica that differs in it.
inline void note_unlike_replicas(const endpoint& server, run_record& record) {
  const auto settings_of = [](const endpoint& replica) {
    return server_settings({.simulated = replica.facts.simulated, .engine = replica.facts.info});
  };
  const endpoint& first = *server.replicas.front();
  const std::map<std::string, std::string> effects{
      {"model length", "The shortest is used for all."},
      {"KV budget", "Each gets an even share of a cell, which must fit it."},
      {"running limit", "Each gets an even share of a cell, which must fit it."}};
  std::set<std::string> told{"model", "served model"};
  for (const endpoint* other : server.replicas) {
    // Equal servers find a little more or less free memory.
    const std::int64_t budget = first.facts.info.kv_budget.value_or(0);
    const bool has_a_like_budget = std::abs(other->facts.info.kv_budget.value_or(0) - budget) <= budget / 50;
    for (const auto& [name, its, others] : differences(settings_of(first), settings_of(*other))) {
      if ((name == "KV budget" && has_a_like_budget) || !told.insert(name).second) continue;
      record.note("The replicas differ in " + name + ": " + its + " at " + first.api.link().address() + ", and " +
                  others + " at " + other->api.link().address() + ". " +
                  (effects.contains(name) ? effects.at(name) : "The figures are of that mix."));
    }
  }
}

inline void note_uneven_deal(const decode_cell& planned, run_record& record) {
  const auto replicas = std::ssize(record.data.run.replicas);
  if (!planned.pending || replicas < 2) return;
  if (planned.injected_tokens) {
    record.note(
        "Injected prompts go to the first replica and hold up only its streams, but a cell's figures are over the "
        "streams of all. To see their whole effect on one server, measure it alone with --url.");
  }
  if (planned.concurrency < 1 || planned.concurrency >= replicas) return;
  record.note("A cell of fewer than " + counted(replicas, "stream") +
              " uses only the first replicas, one for each stream.");
}

/// Budgets and limits add up, where all are known, and the shortest length holds. The rest is the first replica's.
inline server_facts combined_facts(const endpoint& server) {
  const auto keep_least = [](std::optional<std::int64_t>& least, std::optional<std::int64_t> value) {
    if (value) least = std::min(*value, least.value_or(*value));
  };
  const auto add = []<class T>(std::optional<T>& sum, std::optional<T> value) {
    sum = sum && value ? std::optional(*sum + std::min(*value, std::numeric_limits<T>::max() - *sum)) : std::nullopt;
  };
  server_facts all = server.replicas.front()->facts;
  engine_info& info = all.info;
  all.label.clear();
  all.kv_pools.clear();
  info.kv_budget = info.running_limit = 0;
  for (const endpoint* replica : server.replicas) {
    const server_facts& one = all.servers.emplace_back(replica->facts);
    add(info.kv_budget, one.info.kv_budget);
    add(info.running_limit, one.info.running_limit);
    keep_least(info.model_length, one.info.model_length);
    keep_least(all.longest_prompt, one.longest_prompt);
    keep_least(all.longest_request, longest_request(one));
    if (one.info.kv_budget_source != info.kv_budget_source) info.kv_budget_source = "estimate";
    if (one.info.prompt_cache != info.prompt_cache) info.prompt_cache.reset();
    info.launch_command = replica->api.link().redact(info.launch_command);
    all.ranks = std::max(all.ranks, one.ranks);
    all.simulated = all.simulated || one.simulated;
    all.reports_cached_tokens = all.reports_cached_tokens && one.reports_cached_tokens;
  }
  if (!info.kv_budget) info.kv_budget_source.clear();
  return all;
}

/// Once each has been negotiated with. Their requests may differ, but prompts are made and tokens counted one way.
inline result<void> combine_terms(endpoint& server, run_record& record) {
  if (server.replicas.size() == 1) return {};
  const endpoint& first = *server.replicas.front();
  server.requests = first.requests;
  server.probing = first.probing;
  const auto need_for_a_scale = [](const endpoint* replica) {
    return std::pair(replica->counting.miscounts, replica->counting.tokens_per_event.has_value());
  };
  server.counting = (*std::ranges::max_element(server.replicas, {}, need_for_a_scale))->counting;
  for (const endpoint* other : server.replicas) {
    const std::string address = other->api.link().address();
    if (other->requests.chat != first.requests.chat) {
      return error{error_kind::refused, "of the replicas " + first.api.link().address() + " and " + address +
                                            ", only one takes chat messages: give them the same chat template"};
    }
    const std::optional<double> its = other->counting.tokens_per_event;
    if (its && std::abs(*its / server.counting.tokens_per_event.value_or(*its) - 1) > 0.25) {
      record.note("The replica " + address +
                  " puts a different number of tokens in each event than the others, and gives no running count. So "
                  "unfinished replies may be miscounted. Use --request-count, which lets all finish.");
    }
  }
  return {};
}

}  // namespace speedmatrix::detail
