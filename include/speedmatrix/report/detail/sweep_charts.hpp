#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/sweep_tables.hpp"
#include "speedmatrix/report/matrix_table.hpp"

namespace speedmatrix::detail {

/// Adds the valid prefill points of `measured` as one line.
inline void add_prefill_series(page_chart& chart, const sweep_result& measured, std::string name, std::size_t style,
                               const context_labels& label) {
  chart_series line{std::move(name), style};
  for (const prefill_point& point : measured.prefill) {
    if (!is_valid_row(point) || !point.tokens_per_second) continue;
    // Context 0 is the shortest prompt, which a logarithmic axis has to place somewhere.
    const auto x = static_cast<double>(point.context > 0 ? point.context : point.prompt_tokens.value_or(1));
    line.points.push_back({x, *point.tokens_per_second, format_short(point.tokens_per_second)});
    chart.x.ticks.push_back({x, label(point.context)});
  }
  std::sort(chart.x.ticks.begin(), chart.x.ticks.end(), [](auto& a, auto& b) { return a.value < b.value; });
  if (!line.points.empty()) chart.series.push_back(std::move(line));
}

inline page_chart empty_prefill_chart() {
  return {.title = "Prefill against context", .x = {"Context", true}, .y = {"Prompt tok/s"}};
}

/// One line a context, through `point_of(cell)` for each valid cell that gives a point.
template <class Point>
std::vector<chart_series> context_series(const mode_cells& mode, const context_labels& label, Point point_of) {
  std::vector<chart_series> lines;
  std::size_t style = 0;
  for (const auto& [context, cells] : mode.by_context()) {
    chart_series line{label(context), style++};
    for (const decode_cell* cell : cells) {
      const std::optional<chart_point> point = is_valid_row(*cell) ? point_of(*cell) : std::nullopt;
      if (point) line.points.push_back(*point);
    }
    if (!line.points.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

inline chart_axis load_axis(const mode_cells& mode) {
  chart_axis axis{mode.load_heading(), true};
  for (const load_level& load : mode.loads()) axis.ticks.push_back({load.size(), load_label(load)});
  return axis;
}

inline page_chart trade_off_chart(const mode_cells& mode, const context_labels& label) {
  const auto point_of = [](const decode_cell& cell) -> std::optional<chart_point> {
    if (!cell.total_tokens_per_second || !cell.per_request_tokens_per_second) return std::nullopt;
    return chart_point{*cell.per_request_tokens_per_second, *cell.total_tokens_per_second, load_label(load_of(cell))};
  };
  return {"Total against per-request speed",
          "A line for each context; each point is labelled with its load. Up and to the right is better.",
          {"Per request tok/s"},
          {"Total tok/s"},
          context_series(mode, label, point_of)};
}

/// For a chart in milliseconds.
inline page_chart with_long_times_in_seconds(page_chart chart) {
  const auto is_long = [](const chart_point& point) { return std::max(point.y, point.p99.value_or(0)) >= 10'000; };
  if (std::ranges::none_of(chart.series, [&](auto& line) { return std::ranges::any_of(line.points, is_long); }))
    return chart;
  chart.y.title = "Seconds";
  for (chart_series& line : chart.series) {
    for (chart_point& point : line.points) {
      point.y /= 1000;
      if (point.p90) *point.p90 /= 1000;
      if (point.p99) *point.p99 /= 1000;
    }
  }
  return chart;
}

using cell_figure = std::optional<double> decode_cell::*;

inline page_chart percentile_chart(const mode_cells& mode, const context_labels& label, const std::string& name,
                                   cell_figure median, cell_figure p90, cell_figure p99, const std::string& over = {}) {
  bool tails = false;
  auto lines = context_series(mode, label, [&](const decode_cell& cell) -> std::optional<chart_point> {
    if (!(cell.*median)) return std::nullopt;
    tails = tails || cell.*p90 || cell.*p99;
    return chart_point{load_size(cell), *(cell.*median), {}, cell.*p90, cell.*p99};
  });
  return with_long_times_in_seconds(
      {name + (tails ? " percentiles" : ""),
       over + (tails ? "Points are medians. A thick whisker reaches p90, and a thin one p99."
                     : "Points are medians; this result has no higher percentiles."),
       load_axis(mode),
       {"Milliseconds", true},
       std::move(lines)});
}

inline page_chart gap_chart(const mode_cells& mode, const context_labels& label) {
  const auto point_of = [](const decode_cell& cell) -> std::optional<chart_point> {
    if (!cell.token_gap_p50_ms) return std::nullopt;
    return chart_point{load_size(cell), *cell.token_gap_p50_ms, {}, cell.token_gap_p99_ms, cell.token_gap_max_ms};
  };
  return with_long_times_in_seconds(
      {"Gaps between tokens",
       "The pauses that a reader sees. Points are medians. A thick whisker reaches p99, and a thin one the longest.",
       load_axis(mode),
       {"Milliseconds", true},
       context_series(mode, label, point_of)});
}

/// Each cell's rate from the start of its window to the end. No rows if no cell has slices.
inline page_table window_table(const mode_cells& mode, const context_labels& label) {
  mode_cells sliced = mode;
  std::erase_if(sliced.cells,
                [](auto* cell) { return !is_valid_row(*cell) || cell->slice_tokens_per_second.size() < 2; });
  const auto draw = [](const decode_cell& cell) {
    const auto [low, high] =
        std::minmax_element(cell.slice_tokens_per_second.begin(), cell.slice_tokens_per_second.end());
    return page_cell{.detail = format_short(*low) + "–" + format_short(*high), .trend = cell.slice_tokens_per_second};
  };
  return is_sparse(sliced) ? load_list(sliced, label, "Total tok/s", draw) : load_matrix(sliced, label, draw);
}

inline void add_mode_charts(page& report, const mode_cells& mode, const context_labels& label) {
  using cell = decode_cell;
  page_section charts{mode.title + ": speed and latency", {}, {}, section_layout::graphic};
  charts.add(trade_off_chart(mode, label));
  charts.add(percentile_chart(mode, label, "TTFT", &cell::ttft_ms, &cell::ttft_p90_ms, &cell::ttft_p99_ms));
  charts.add(percentile_chart(mode, label, "Mean time between tokens", &cell::time_between_tokens_ms,
                              &cell::time_between_tokens_p90_ms, &cell::time_between_tokens_p99_ms,
                              "Each request counts once, with its mean, which hides a pause. "));
  charts.add(gap_chart(mode, label));
  report.add(std::move(charts));
  report.add(mode.title + ": rate over each window",
             "Total tok/s in each slice of the window, from zero to the cell's own peak, with its lowest and highest.",
             window_table(mode, label), section_layout::graphic);
}

}  // namespace speedmatrix::detail
