#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/sort_unique.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"
#include "speedmatrix/measure/workload.hpp"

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

/// Every context that has a prefill point or cells, in order.
inline std::vector<std::int64_t> all_contexts(const plan& p) {
  std::vector<std::int64_t> contexts = p.contexts;
  contexts.insert(contexts.end(), p.prefill_contexts->begin(), p.prefill_contexts->end());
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

  /// Whether a search picks this load's cells, and adds their rows as it goes.
  bool is_searched(const workload_recipe& recipe) const {
    if (!settings_.search) return false;
    const std::vector<decode_cell> cells = columns(recipe);
    return !cells.empty() && !cells.front().request_rate;
  }

  decode_cell planned_cell(const workload_recipe& recipe, const decode_cell& column, std::int64_t context) const {
    decode_cell cell{context, column.concurrency, recipe.mode, column.request_rate};
    set_pending(cell);
    if (const auto why = why_skipped(context, std::max(cell.concurrency, 1))) set_skipped(cell, *why);
    return cell;
  }

  std::optional<skip> why_skipped(std::int64_t context, int streams) const {
    return detail::why_skipped(facts_, context, *settings_.max_tokens, streams);
  }

  /// The highest concurrency up to the plan's highest that is not skipped at this context, or 0.
  int highest_runnable(std::int64_t context) const {
    int runs = 0;
    for (int skipped = settings_.concurrency.back() + 1; skipped - runs > 1;) {
      const int middle = runs + (skipped - runs) / 2;
      (why_skipped(context, middle) ? skipped : runs) = middle;
    }
    return runs;
  }

  std::vector<prefill_point> prefill_points() const {
    std::vector<prefill_point> points;
    if (settings_.skip_prefill) return points;
    for (const std::int64_t context : all_contexts(settings_)) {
      prefill_point& point = points.emplace_back(prefill_point{.context = context});
      set_pending(point);
      if (const auto why = detail::why_skipped(facts_, context, 1, 1)) set_skipped(point, *why);
    }
    return points;
  }

  std::vector<decode_cell> cells() const {
    std::vector<decode_cell> all;
    for (const workload_recipe& recipe : recipes_) {
      if (is_searched(recipe)) continue;
      for (const decode_cell& column : columns(recipe)) {
        for (const std::int64_t context : settings_.contexts) all.push_back(planned_cell(recipe, column, context));
      }
    }
    std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.identity() < b.identity(); });
    const auto is_same_row = [](const auto& a, const auto& b) { return a.identity() == b.identity(); };
    all.erase(std::unique(all.begin(), all.end(), is_same_row), all.end());
    return all;
  }

 private:
  const server_facts& facts_;
  const plan& settings_;
  const std::vector<workload_recipe>& recipes_;
};

}  // namespace speedmatrix::detail
