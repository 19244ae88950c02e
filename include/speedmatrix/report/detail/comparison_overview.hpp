#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/report/detail/comparison_tables.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/sweep_charts.hpp"
#include "speedmatrix/report/run_comparison.hpp"

// The parts of a comparison that show all its runs at once.

namespace speedmatrix::detail {

/// Calls `visit(label, result, place)` for the baseline, which has place 0, and then for each later run.
void for_each_run(const run_comparison& all, auto visit) {
  std::size_t place = 0;
  visit(all.pairs.front().options.baseline_label, all.pairs.front().baseline, place);
  for (const comparison& both : all.pairs) visit(both.options.candidate_label, both.candidate, ++place);
}

inline context_labels labels_of_contexts(const run_comparison& all) {
  sweep_result contexts;
  for_each_run(all, [&](const std::string&, const sweep_result& measured, std::size_t) {
    for (const prefill_point& point : measured.prefill) contexts.prefill.push_back({point.context});
    for (const decode_cell& cell : measured.decode) contexts.prefill.push_back({cell.context});
  });
  return context_labels(contexts);
}

/// A later run's figure, with its change below it.
inline page_cell changed_figure(const comparison& both, const figure_change& each) {
  const decode_cell row = rows_of(both, each).second;
  if (!is_valid_row(row)) return {status_cell(row).text, each.regression ? "REGRESSION" : "", verdict_cell(each).tone};
  const std::string detail = each.change ? change_text(each.change) + ' ' + short_verdict(each) : "";
  return {marked(row, figure_text(each.figure, each.candidate)), detail, verdict_cell(each).tone};
}

/// One figure, with a row for each of the baseline's and a column for each run.
inline page_table side_by_side(const run_comparison& all, compared_figure figure, const context_labels& label) {
  page_table table{.columns = {{figure == compared_figure::prefill ? "Context" : "Cell", true}}};
  table.headline = figure == compared_figure::total;
  for_each_run(all,
               [&](const std::string& name, const sweep_result&, std::size_t) { table.columns.push_back({name}); });
  std::map<std::pair<std::string, std::size_t>, std::vector<page_cell>> rows;
  const bool has_several_modes = cells_by_mode(all.pairs.front().baseline).size() > 1;
  for (std::size_t i = 0; i < all.pairs.size(); ++i) {
    for (const figure_change& each : all.pairs[i].changes) {
      if (each.figure != figure || (!each.baseline && !each.candidate)) continue;
      const decode_cell before = rows_of(all.pairs[i], each).first;
      const std::string mode =
          has_several_modes && before.mode != load_mode::sustained ? mode_title(before.mode) + ' ' : "";
      std::vector<page_cell>& row = rows[{mode, each.baseline_row}];
      row.resize(table.columns.size(), {std::string(no_figure)});
      row[0] = {figure == compared_figure::prefill ? label(before.context) : mode + cell_label(before, label)};
      row[1] =
          is_valid_row(before) ? page_cell{marked(before, figure_text(figure, each.baseline))} : status_cell(before);
      row[i + 2] = changed_figure(all.pairs[i], each);
    }
  }
  for (auto& entry : rows) table.rows.push_back(std::move(entry.second));
  return table;
}

inline void add_side_by_side(page& report, const run_comparison& all, const context_labels& label) {
  using enum compared_figure;
  const std::string caption = "Each change is against " + all.pairs.front().options.baseline_label + '.';
  for (const auto& [figure, title] : {std::pair(total, "Total tok/s"),
                                      {per_request, "Per-request tok/s"},
                                      {prefill, "Prompt tok/s"},
                                      {ttft, "Median TTFT"},
                                      {ttft_p90, "p90 TTFT"},
                                      {token_gap_p99, "p99 gap between tokens"}}) {
    report.add(title + std::string(" side by side"), caption, side_by_side(all, figure, label));
  }
  if (all.pairs.front().options.max_latency_regression) return;
  // A choice between runs needs their TTFT, even where nothing judges it.
  run_comparison unjudged = all;
  for (comparison& both : unjudged.pairs) {
    both.options.max_latency_regression = HUGE_VAL;
    both.changes = changes_between(both);
    for (figure_change& each : both.changes) each.inconclusive = false;
  }
  report.add("Median TTFT side by side", caption, side_by_side(unjudged, ttft, label));
}

inline chart_series trade_off_line(chart_series line, const std::vector<const decode_cell*>& cells) {
  for (const decode_cell* cell : cells) {
    if (!is_valid_row(*cell) || !cell->total_tokens_per_second || !cell->per_request_tokens_per_second) continue;
    line.points.push_back(
        {*cell->per_request_tokens_per_second, *cell->total_tokens_per_second, load_label(load_of(*cell))});
  }
  return line;
}

/// For each mode and context, a chart with a line for each run.
inline void add_trade_off_overlays(page& report, const run_comparison& all, const context_labels& label) {
  constexpr std::size_t most_charts = 24;
  std::map<std::string, std::map<matrix_row, std::vector<chart_series>>> modes;
  for_each_run(all, [&](const std::string& name, const sweep_result& measured, std::size_t place) {
    for (const mode_cells& mode : cells_by_mode(measured)) {
      for (const auto& [context, cells] : mode.by_context()) {
        chart_series line = trade_off_line({name, place}, cells);
        if (!line.points.empty()) modes[mode.title][context].push_back(std::move(line));
      }
    }
  });
  for (auto& [title, contexts] : modes) {
    page_section section{title + ": total against per-request speed",
                         "A line for each run; each point is labelled with its load. Up and to the right is better.",
                         {},
                         section_layout::graphic};
    if (contexts.size() > most_charts)
      section.caption += " Only the first " + counted(most_charts, "context") + " are drawn.";
    for (auto& [context, lines] : contexts) {
      if (section.blocks.size() < most_charts)
        section.add(
            page_chart{"Context " + label(context), {}, {"Per request tok/s"}, {"Total tok/s"}, std::move(lines)});
    }
    report.add(std::move(section));
  }
}

inline page_chart prefill_overlay(const run_comparison& all, const context_labels& label) {
  page_chart chart = empty_prefill_chart();
  for_each_run(all, [&](const std::string& name, const sweep_result& measured, std::size_t place) {
    add_prefill_series(chart, measured, name, place, label);
  });
  return chart;
}

}  // namespace speedmatrix::detail
