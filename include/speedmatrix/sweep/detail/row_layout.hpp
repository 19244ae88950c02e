#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/plan_settings.hpp"
#include "speedmatrix/core/detail/sort_unique.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/measure/detail/replica_dealer.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"
#include "speedmatrix/measure/workload.hpp"
#include "speedmatrix/sweep/detail/load_search.hpp"
#include "speedmatrix/sweep/detail/recipe_rules.hpp"

// Lays out the rows of a plan that has been fitted to its server: pending, or skipped with the reason.

namespace speedmatrix::detail {

struct skip {
  cell_status status;
  std::string reason;
};

/// Why so many requests of this size are not worth sending, if they aren't.
inline std::optional<skip> why_skipped(const server_facts& facts, std::int64_t context, int max_tokens, int streams) {
  const engine_info& info = facts.info;
  double room = 0;  // In streams.
  for (const std::int64_t pool : facts.kv_pools)
    room += static_cast<double>(kv_capacity(pool).streams_at(context, max_tokens));
  const std::string size = grouped(context) + " + " + grouped(max_tokens);
  if (info.kv_budget && streams > room) {
    const std::string ranks =
        facts.kv_pools.size() > 1 ? ", split over " + grouped(facts.kv_pools.size()) + " ranks" : "";
    return skip{cell_status::over_capacity,
                grouped(streams) + " × (" + size + ") = " + grouped(streams * (context + max_tokens)) +
                    " tokens don't fit the KV budget of " + grouped(*info.kv_budget) + ranks + '.'};
  }
  if (info.model_length && context + max_tokens > *info.model_length) {
    return skip{cell_status::not_run,
                size + " tokens don't fit the model's length of " + grouped(*info.model_length) + '.'};
  }
  if (facts.longest_prompt && context > *facts.longest_prompt) {
    return skip{cell_status::not_run,
                "The server takes prompts of at most " + counted(*facts.longest_prompt, "token") + '.'};
  }
  if (info.running_limit && streams > *info.running_limit) {
    return skip{cell_status::not_run,
                "The server runs at most " + counted(*info.running_limit, "request") + " at once."};
  }
  return std::nullopt;
}

/// Why a cell's streams, which fit, leave no room for its injected prompt.
inline std::optional<skip> why_none_is_injected(const server_facts& facts, const decode_cell& cell, int streams,
                                                int max_tokens, int injected_max_tokens) {
  if (auto why = why_skipped(facts, *cell.injected_tokens, injected_max_tokens, 1)) return why;
  const engine_info& info = facts.info;
  const std::int64_t tokens = streams * (cell.context + max_tokens) + *cell.injected_tokens + injected_max_tokens;
  if (info.kv_budget && tokens > *info.kv_budget) {
    return skip{cell_status::over_capacity, "With the injected prompt, " + counted(tokens, "token") +
                                                " don't fit the KV budget of " + grouped(*info.kv_budget) + '.'};
  }
  if (info.running_limit && streams >= *info.running_limit) {
    return skip{cell_status::not_run, "The server runs at most " + counted(*info.running_limit, "request") +
                                          " at once, which leaves no place for an injected prompt."};
  }
  return std::nullopt;
}

/// Asks `why_not(facts, streams, is_first)` of each server, with its share of the streams.
/// A server without a share still gets the cell's prompts, to warm its cache.
std::optional<skip> why_any_server_skips(const server_facts& facts, int streams, const auto& why_not) {
  const std::size_t count = facts.servers.size();
  if (count == 0) return why_not(facts, streams, true);
  for (std::size_t i = 0; i < count; ++i) {
    const int share = streams_on(i, count, streams);
    std::optional<skip> why = why_not(facts.servers[i], share, i == 0);
    if (!why) continue;
    if (share > 1) why->reason.insert(0, "It would get " + grouped(share) + " of " + grouped(streams) + " streams. ");
    why->reason.insert(0, facts.servers[i].label);
    return why;
  }
  return std::nullopt;
}

/// The most streams of which none waits. Where replicas' limits differ, an even deal reaches the lowest first.
inline std::optional<int> most_running(const server_facts& facts) {
  std::optional<int> most = facts.info.running_limit;
  const auto count = std::ssize(facts.servers);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::optional<int> limit = facts.servers[static_cast<std::size_t>(i)].info.running_limit;
    if (!limit) continue;
    most = static_cast<int>(std::min<std::int64_t>(most.value_or(std::numeric_limits<int>::max()), *limit * count + i));
  }
  return most;
}

template <class Row>
void set_skipped(Row& row, const skip& why) {
  row.status = why.status;
  row.reason = why.reason;
  row.pending = false;
}

template <class Row>
void set_pending(Row& row, std::string reason = "The run ended before this measurement.") {
  row.status = cell_status::not_run;
  row.reason = std::move(reason);
  row.pending = true;
}

/// The plan's contexts and the further sizes of its prefill points, in order.
inline std::vector<std::int64_t> all_contexts(const plan& p) {
  std::vector<std::int64_t> contexts = p.contexts;
  contexts.insert(contexts.end(), p.prefill_contexts->begin(), p.prefill_contexts->end());
  sort_unique(contexts);
  return contexts;
}

/// With that of any interference streams, which has no prefill point.
inline std::vector<std::int64_t> measured_contexts(const plan& p) {
  std::vector<std::int64_t> contexts = all_contexts(p);
  if (p.interference && p.interference->streams) contexts.push_back(p.interference->streams->context);
  sort_unique(contexts);
  return contexts;
}

inline bool has_cells(const plan& p, const std::vector<workload_recipe>& recipes) {
  return std::ranges::any_of(recipes,
                             [&](const auto& recipe) { return !recipe.columns || !recipe.columns(p).empty(); });
}

/// Which cells a plan and its workloads ask of one server.
class row_layout {
 public:
  row_layout(const server_facts& facts, const plan& settings, const std::vector<workload_recipe>& recipes)
      : facts_(facts), settings_(settings), recipes_(recipes) {}

  const std::vector<workload_recipe>& recipes() const { return recipes_; }

  std::vector<decode_cell> columns(const workload_recipe& recipe) const {
    return recipe.columns ? recipe.columns(settings_) : concurrency_columns(settings_);
  }

  /// Those at which this load has cells.
  std::vector<std::int64_t> contexts(const workload_recipe& recipe) const {
    const interference_streams* own = own_streams(recipe);
    return own != nullptr ? std::vector{own->context} : settings_.contexts;
  }

  bool has_row(const workload_recipe& recipe, std::int64_t context) const {
    return std::ranges::binary_search(contexts(recipe), context);
  }

  /// Whether a search picks this load's cells, and adds their rows as it goes.
  bool is_searched(const workload_recipe& recipe) const {
    return settings_.search && own_streams(recipe) == nullptr && !columns(recipe).empty();
  }

  /// Once the plan is fitted.
  void plan_searches() {
    for (const workload_recipe& recipe : recipes_) {
      if (!is_searched(recipe)) continue;
      for (const std::int64_t context : contexts(recipe))
        searches_[{recipe.mode, context}] = new_searches(recipe, context);
    }
  }

  /// As they stand before their first step: one for each size of injected prompt, and else just one.
  const std::vector<load_search>& searches(const workload_recipe& recipe, std::int64_t context) const {
    return searches_.at({recipe.mode, context});
  }

  std::unique_ptr<workload> workload_of(const workload_recipe& recipe, const decode_cell& cell) const {
    return make_workload(recipe, {settings_, cell, longest_request(facts_), most_running(facts_)});
  }

  decode_cell planned_cell(const workload_recipe& recipe, const decode_cell& column, std::int64_t context) const {
    decode_cell cell{.context = context,
                     .concurrency = column.concurrency,
                     .mode = recipe.mode,
                     .request_rate = column.request_rate,
                     .speed_up = column.speed_up,
                     .injected_tokens = column.injected_tokens};
    set_pending(cell);
    if (const auto why = why_skipped(recipe, cell)) set_skipped(cell, *why);
    return cell;
  }

  /// For one request alone.
  std::optional<skip> why_skipped(std::int64_t context, int max_tokens) const {
    return why_any_server_skips(facts_, 1, [&](const server_facts& server, int, bool) {
      return detail::why_skipped(server, context, max_tokens, 1);
    });
  }

  std::vector<prefill_point> prefill_points() const {
    std::vector<prefill_point> points;
    if (settings_.skip_prefill) return points;
    for (const std::int64_t context : all_contexts(settings_)) {
      prefill_point& point = points.emplace_back(prefill_point{.context = context});
      set_pending(point);
      if (const auto why = why_skipped(context, 1)) set_skipped(point, *why);
    }
    return points;
  }

  std::vector<decode_cell> cells() const {
    std::vector<decode_cell> all;
    for (const workload_recipe& recipe : recipes_) {
      if (is_searched(recipe)) continue;
      for (const decode_cell& column : columns(recipe)) {
        for (const std::int64_t context : contexts(recipe)) all.push_back(planned_cell(recipe, column, context));
      }
    }
    std::ranges::sort(all, in_row_order);
    const auto is_same_row = [](const auto& a, const auto& b) { return a.identity() == b.identity(); };
    all.erase(std::unique(all.begin(), all.end(), is_same_row), all.end());
    return all;
  }

 private:
  const interference_streams* own_streams(const workload_recipe& recipe) const {
    if (recipe.mode != load_mode::interference || !settings_.interference) return nullptr;
    return value_if_set(settings_.interference->streams);
  }

  std::optional<skip> why_skipped(const workload_recipe& recipe, const decode_cell& cell) const {
    // A trace skips single requests, and its context is that of those that are left.
    if (cell.speed_up && settings_.trace) {
      if (cell.context > 0) return std::nullopt;
      return skip{cell_status::not_run, "No request of the trace both has tokens and fits the model."};
    }
    const int streams = recipe.runs_all_at_once ? std::max(cell.concurrency, 1) : 1;
    const interference_streams* own = own_streams(recipe);
    const int max_tokens = own != nullptr ? own->max_tokens : *settings_.max_tokens;
    return why_any_server_skips(facts_, streams, [&](const server_facts& server, int share, bool is_first) {
      const int running = settings_.allow_queueing ? std::min(share, server.info.running_limit.value_or(share)) : share;
      std::optional<skip> why = detail::why_skipped(server, cell.context, max_tokens, std::max(running, 1));
      if (why || !is_first || !cell.injected_tokens || !settings_.interference) return why;
      return why_none_is_injected(server, cell, share, max_tokens, settings_.interference->max_tokens);
    });
  }

  std::vector<load_search> new_searches(const workload_recipe& recipe, std::int64_t context) const {
    const std::vector<decode_cell> cells = columns(recipe);
    const auto [first, last] = std::ranges::minmax(cells, {}, load_search::size_of);
    if (!load_search::is_count(first)) {
      // Less would take too long to replay, or leave a window with too few requests.
      const double lowest = first.speed_up ? *first.speed_up / 8 : 5 / to_seconds(settings_.duration);
      return {load_search::of_rates(first, lowest, load_search::size_of(last))};
    }
    std::vector<load_search> found;
    for (const decode_cell& column : cells) {
      if (column.concurrency == first.concurrency)
        found.push_back(load_search::of_counts(column, highest_runnable(recipe, column, context, last.concurrency)));
    }
    return found;
  }

  /// The highest concurrency up to `most` that is not skipped, or 0. A load can show no more users than it has
  /// requests.
  int highest_runnable(const workload_recipe& recipe, decode_cell column, std::int64_t context, int most) const {
    column.context = context;
    int runs = 0;
    for (int skipped = most + 1; skipped - runs > 1;) {
      column.concurrency = runs + (skipped - runs) / 2;
      (why_skipped(recipe, column) ? skipped : runs) = column.concurrency;
    }
    if (runs == 0) return 0;
    column.concurrency = runs;
    return std::min(runs, workload_of(recipe, planned_cell(recipe, column, context))->shape().requests.value_or(runs));
  }

  const server_facts& facts_;
  const plan& settings_;
  const std::vector<workload_recipe>& recipes_;
  std::map<std::pair<std::string, std::int64_t>, std::vector<load_search>> searches_;  ///< By mode and context.
};

}  // namespace speedmatrix::detail
