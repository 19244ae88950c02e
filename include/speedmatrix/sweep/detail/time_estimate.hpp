#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "speedmatrix/sweep/detail/row_layout.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::detail {

/// How much of a sweep is left.
struct work_left {
  int steps{0};
  double seconds{0};

  work_left operator+(const work_left& more) const {
    return {steps + more.steps, std::min(seconds + more.seconds, 1e9)};
  }
};

/// Prefill takes the speed of the longest prompt measured so far, and 10,000 tok/s before there is one.
inline double expected_prefill_seconds(const sweep_result& record, std::int64_t context) {
  double speed = 10'000;
  for (const prefill_point& point : record.prefill) {
    if (point.context <= context && point.tokens_per_second >= 1.0) speed = *point.tokens_per_second;
  }
  return static_cast<double>(context) / speed;
}

/// A burst is taken to last as long as a sustained cell, and the server to keep up with a trace.
inline double load_seconds(const sweep_result& record, const decode_cell& cell) {
  const plan& p = record.run.settings;
  if (cell.speed_up && record.run.trace) return record.run.trace->capped_span_seconds / *cell.speed_up;
  const double injected = cell.injected_tokens ? 2 * expected_prefill_seconds(record, *cell.injected_tokens) : 0;
  if (cell.injected_tokens && p.interference && p.interference->streams)
    return injected + to_seconds(p.interference->streams->warmup + 2 * p.interference->pause);
  return injected + to_seconds(p.warmup + p.duration + (p.conversation ? p.conversation->think_time : nanoseconds{}));
}

/// Of one context.
inline work_left estimate_row_work(const sweep_result& record, const row_layout& layout,
                                   std::optional<bool> caches_prompts, std::int64_t context) {
  const plan& p = record.run.settings;
  const double prefill = expected_prefill_seconds(record, context);
  const bool prefills_each_stream =
      caches_prompts == false || p.prefix == prefix_mode::distinct || p.prompt_lengths || p.conversation;
  work_left left;
  const auto add_cells = [&](int count, const decode_cell& like) {
    left.steps += count;
    left.seconds += count * ((prefills_each_stream ? like.concurrency * prefill : 0) + load_seconds(record, like));
  };

  const auto point = std::ranges::find(record.prefill, context, &prefill_point::context);
  if (point != record.prefill.end() && point->pending) left = {1, p.prefill_samples * prefill};

  const auto begin = std::ranges::lower_bound(record.decode, context, {}, &decode_cell::context);
  const std::span cells(begin, std::ranges::upper_bound(record.decode, context, {}, &decode_cell::context));
  for (const workload_recipe& recipe : layout.recipes()) {
    if (!layout.has_row(recipe, context)) continue;
    if (layout.is_searched(recipe)) {
      const std::vector<load_search> searches = layout.searches(recipe, context);
      const auto tried = std::ranges::count_if(cells, [&](const decode_cell& cell) {
        return cell.mode == recipe.mode && !cell.pending && cell.unanswered_requests.has_value();
      });
      int needed = 0;
      for (const load_search& loads : searches) needed += loads.expected_steps();
      if (const auto usual = searches.front().next()) add_cells(std::max(needed - static_cast<int>(tried), 0), *usual);
      continue;
    }
    for (const decode_cell& cell : cells) {
      if (cell.pending && cell.mode == recipe.mode) add_cells(1, cell);
    }
  }
  return left;
}

/// Of the contexts from `first_context` on.
inline work_left estimate_work_left(const sweep_result& record, const row_layout& layout,
                                    std::optional<bool> caches_prompts, std::int64_t first_context) {
  work_left left;
  for (const std::int64_t context : measured_contexts(record.run.settings)) {
    if (context >= first_context) left = left + estimate_row_work(record, layout, caches_prompts, context);
  }
  return left;
}

inline void show_work_left(const work_left& left, sweep_progress& progress) {
  progress.steps = progress.steps_done + left.steps;
  progress.time_left = from_seconds(left.seconds);
}

}  // namespace speedmatrix::detail
