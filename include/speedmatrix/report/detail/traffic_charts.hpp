#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/evenly_spread.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/sweep_charts.hpp"

// TTFT by turn, and a cell's course in time. However large the result, a page has a few of each.

namespace speedmatrix::detail {

inline constexpr std::size_t most_traffic_charts = 6;
inline constexpr std::size_t most_turn_lines = 8;
inline constexpr std::size_t most_line_points = 200;

/// Where a page draws only some: " These are 6 of the 40 cells; the CSV has all."
inline std::string selection_remark(std::size_t all, std::size_t most, const std::string& noun) {
  return all <= most ? "" : " These are " + grouped(most) + " of the " + counted(all, noun) + "; the CSV has all.";
}

/// A line for each load of one row.
inline page_chart turn_chart(std::string title, const std::vector<const decode_cell*>& row, const mode_cells& mode) {
  page_chart chart{.title = std::move(title),
                   .caption = std::string(trimmed(selection_remark(row.size(), most_turn_lines, "load"))),
                   .x = {.title = "Turn", .whole = true},
                   .y = {"Milliseconds", true}};
  const auto loads = mode.loads();
  for (const decode_cell* cell : evenly_spread(row, most_turn_lines)) {
    const auto column = static_cast<std::size_t>(std::distance(loads.begin(), loads.find(load_of(*cell))));
    chart_series line{full_load_label(*cell), column};
    for (const turn_figures& each : evenly_spread(cell->turns, most_line_points))
      line.points.push_back({each.turn + 1.0, each.ttft_ms});
    line.marked = line.points.size() <= 30;
    chart.series.push_back(std::move(line));
  }
  return with_long_times_in_seconds(std::move(chart));
}

inline void add_turn_charts(page& report, mode_cells mode, const context_labels& label) {
  std::erase_if(mode.cells, [](const decode_cell* cell) { return !is_valid_row(*cell) || cell->turns.empty(); });
  std::vector<std::vector<const decode_cell*>> rows;
  for (auto& entry : mode.by_context()) rows.push_back(std::move(entry.second));
  page_section section{mode.title + ": TTFT by turn",
                       "The median time to the first token. Where the prefix cache holds the history, later turns are "
                       "faster than the first; where it does not, they slow as the history grows." +
                           selection_remark(rows.size(), most_traffic_charts, "row"),
                       {},
                       section_layout::lead_graphic};
  for (const auto& row : evenly_spread(rows, most_traffic_charts))
    section.add(turn_chart(mode.row_heading + ' ' + label(row_of(*row.front())), row, mode));
  report.add(std::move(section));
}

/// Each slice as a step. Neighbours are averaged where there are many.
inline page_chart timeline_chart(std::string title, std::string unit, std::size_t style,
                                 const std::vector<double>& slices, double slice_seconds) {
  page_chart chart{.title = std::move(title), .x = {"Seconds into the cell"}, .y = {std::move(unit)}};
  chart_series line{.style = style, .marked = false};
  const auto group = static_cast<std::ptrdiff_t>(slices.size() / most_line_points + 1);
  for (std::ptrdiff_t first = 0; first < std::ssize(slices); first += group) {
    const std::ptrdiff_t end = std::min(first + group, std::ssize(slices));
    const double mean =
        std::accumulate(slices.begin() + first, slices.begin() + end, 0.0) / static_cast<double>(end - first);
    for (const std::ptrdiff_t edge : {first, end})
      line.points.push_back({static_cast<double>(edge) * slice_seconds, mean});
  }
  if (!line.points.empty()) chart.series.push_back(std::move(line));
  return chart;
}

inline bool has_timeline(const decode_cell* cell) {
  return is_valid_row(*cell) && cell->slice_seconds && !cell->slice_requests_in_flight.empty();
}

inline void add_timelines(page& report, mode_cells mode, const context_labels& label) {
  std::erase_if(mode.cells, [](const decode_cell* cell) { return !has_timeline(cell); });
  std::string caption =
      "Requests in flight are those that were due and had not ended. If they keep rising, the server "
      "is falling behind." +
      selection_remark(mode.cells.size(), most_traffic_charts, "cell");
  for (const decode_cell* cell : evenly_spread(mode.cells, most_traffic_charts)) {
    const std::string name = cell->speed_up ? load_label(load_of(*cell)) : cell_label(*cell, label);
    page_section section{
        mode.title + " timeline: " + name, std::exchange(caption, {}), {}, section_layout::lead_graphic};
    const double step = *cell->slice_seconds;
    section.add(timeline_chart("Arrivals", "Requests a second", 1, cell->slice_arrivals_per_second, step));
    section.add(timeline_chart("Requests in flight", "Requests", 2, cell->slice_requests_in_flight, step));
    section.add(timeline_chart("Total speed", "Total tok/s", 0, cell->slice_tokens_per_second, step));
    report.add(std::move(section));
  }
}

}  // namespace speedmatrix::detail
