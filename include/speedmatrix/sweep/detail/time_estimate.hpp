#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "speedmatrix/sweep/detail/row_layout.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::detail {

/// How much of a sweep is left.
struct work_left {
  int steps{0};
  double seconds{0};
};

/// Prefill takes the speed of the longest prompt measured so far, and 10,000 tok/s before there is one.
inline double expected_prefill_seconds(const sweep_result& record, std::int64_t context) {
  double speed = 10'000;
  for (const prefill_point& point : record.prefill) {
    if (point.context <= context && point.tokens_per_second >= 1.0) speed = *point.tokens_per_second;
  }
  return static_cast<double>(context) / speed;
}

/// Of the contexts from `first_context` on. A burst is taken to last as long as a sustained cell.
inline work_left estimate_work_left(const sweep_result& record, const row_layout& layout,
                                    std::optional<bool> caches_prompts, std::int64_t first_context) {
  const plan& p = record.run.settings;
  const bool prefills_each_stream = caches_prompts == false || p.prefix == prefix_mode::distinct;
  work_left left;
  const auto add_cells = [&](int cells, std::int64_t context, int streams) {
    const double prefill = prefills_each_stream ? streams * expected_prefill_seconds(record, context) : 0;
    left.steps += cells;
    left.seconds += cells * (prefill + to_seconds(p.warmup + p.duration));
  };

  for (const prefill_point& point : record.prefill) {
    if (!point.pending) continue;
    ++left.steps;
    left.seconds += p.prefill_samples * expected_prefill_seconds(record, point.context);
  }
  for (const workload_recipe& recipe : layout.recipes()) {
    const bool searched = layout.is_searched(recipe);
    for (const decode_cell& cell : record.decode) {
      if (!searched && cell.pending && cell.mode == recipe.mode) add_cells(1, cell.context, cell.concurrency);
    }
    for (const std::int64_t context : p.contexts) {
      if (!searched || context < first_context) continue;
      const int highest = layout.highest_runnable(context);
      const auto tried = std::ranges::count_if(record.decode, [&](const decode_cell& cell) {
        return cell.context == context && cell.mode == recipe.mode && cell.concurrency <= highest && !cell.pending;
      });
      const auto needed = static_cast<int>(std::bit_width(static_cast<unsigned>(highest)));
      add_cells(std::max(needed - static_cast<int>(tried), 0), context, highest / 2);
    }
  }
  left.seconds = std::min(left.seconds, 1e9);
  return left;
}

inline void show_work_left(const work_left& left, sweep_progress& progress) {
  progress.steps = progress.steps_done + left.steps;
  progress.time_left = from_seconds(left.seconds);
}

}  // namespace speedmatrix::detail
