#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/sweep/detail/row_layout.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::detail {

inline constexpr double longest_estimate = 1e9;  ///< In seconds. It fits `nanoseconds`.

/// How much of a sweep is left.
struct work_left {
  int steps{0};
  double seconds{0};

  work_left operator+(const work_left& more) const {
    return {steps + more.steps, std::min(seconds + more.seconds, longest_estimate)};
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

/// Takes the steps of a search that `record` has finished, and gives the row of the next one.
inline std::optional<decode_cell> retrace(load_search& loads, const sweep_result& record, const row_layout& layout,
                                          const workload_recipe& recipe, std::int64_t context) {
  while (const std::optional<decode_cell> column = loads.next()) {
    const decode_cell planned = layout.planned_cell(recipe, *column, context);
    const auto found = std::ranges::lower_bound(record.decode, planned.identity(), {}, &decode_cell::identity);
    const decode_cell& row = found != record.decode.end() && found->identity() == planned.identity() ? *found : planned;
    if (rounds_left(row, record.run.settings) > 0) return row;
    loads.learn(row, *record.run.settings.slo);
  }
  return std::nullopt;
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
  const int points = point == record.prefill.end() ? 0 : rounds_left(*point, p);
  left = {points, points * p.prefill_samples * prefill};

  const auto begin = std::ranges::lower_bound(record.decode, context, {}, &decode_cell::context);
  const std::span cells(begin, std::ranges::upper_bound(record.decode, context, {}, &decode_cell::context));
  for (const workload_recipe& recipe : layout.recipes()) {
    if (!layout.has_row(recipe, context)) continue;
    if (layout.is_searched(recipe)) {
      for (load_search loads : layout.searches(recipe, context)) {
        if (const auto next = retrace(loads, record, layout, recipe, context))
          add_cells(loads.steps_left() * p.repeat.value_or(1) - rounds_done(*next), *next);
      }
      continue;
    }
    for (const decode_cell& cell : cells) {
      if (cell.mode == recipe.mode) add_cells(rounds_left(cell, p), cell);
    }
  }
  return left;
}

/// Of all contexts but `left_out`.
inline work_left estimate_work_left(const sweep_result& record, const row_layout& layout,
                                    std::optional<bool> caches_prompts, std::optional<std::int64_t> left_out = {}) {
  work_left left;
  for (const std::int64_t context : measured_contexts(record.run.settings)) {
    if (context != left_out) left = left + estimate_row_work(record, layout, caches_prompts, context);
  }
  return left;
}

inline void show_work_left(const work_left& left, sweep_progress& progress) {
  progress.steps = progress.steps_done + left.steps;
  progress.time_left = from_seconds(left.seconds);
}

}  // namespace speedmatrix::detail
