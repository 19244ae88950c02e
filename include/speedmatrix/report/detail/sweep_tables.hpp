#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/users_carried.hpp"
#include "speedmatrix/report/matrix_table.hpp"

// The tables of the published pages.

namespace speedmatrix::detail {

/// Whether most of a matrix would be blank, as after a search.
inline bool is_sparse(const mode_cells& mode) {
  return mode.by_context().size() * mode.loads().size() > 2 * mode.cells.size();
}

inline bool was_searched(const sweep_result& measured, const mode_cells& mode) {
  return measured.run.settings.search && !mode.cells.empty();
}

/// Contexts × loads, with `draw(cell)` in each place that has one.
template <class Draw>
page_table load_matrix(const mode_cells& mode, const context_labels& label, Draw draw) {
  page_table table{.columns = {{mode.row_heading, true}}, .matrix = true};
  std::map<load_level, std::size_t> column_of;
  for (const load_level& load : mode.loads()) {
    column_of[load] = table.columns.size();
    table.columns.push_back({load_label(load)});
  }
  for (const auto& [context, cells] : mode.by_context()) {
    auto& row = table.rows.emplace_back(table.columns.size());
    row.front().text = label(context);
    for (const decode_cell* cell : cells) {
      const std::size_t column = column_of.at(load_of(*cell));
      table.columns[column].full_heading = full_load_label(*cell);
      row[column] = draw(*cell);
    }
  }
  return table;
}

/// The same cells, one a row.
template <class Draw>
page_table load_list(const mode_cells& mode, const context_labels& label, std::string heading, Draw draw) {
  page_table table{.columns = {{mode.row_heading, true}, {mode.load_heading()}, {std::move(heading)}},
                   .label_columns = 2};
  for (const decode_cell* cell : mode.cells) {
    table.rows.push_back({{label(row_of(*cell))}, {load_label(load_of(*cell))}, draw(*cell)});
  }
  return table;
}

/// A cell's total with its marks, or its status.
inline page_cell total_cell(const decode_cell& cell, const plan& settings) {
  if (!is_valid_row(cell)) return status_cell(cell);
  page_cell total = target_mark(cell, settings);
  total.text += (total.text.empty() ? "" : " ") + marked(cell, format_figure(cell.total_tokens_per_second));
  return total;
}

/// Total tok/s and TTFT, coloured by the target or else by speed. Speeds span orders of magnitude, so their heat is
/// logarithmic.
inline page_table speed_matrix(const mode_cells& mode, const plan& settings, const context_labels& label,
                               time_format time) {
  std::set<double> levels;
  const auto level_of = [](const decode_cell& cell) { return std::log1p(cell.total_tokens_per_second.value_or(0)); };
  for (const decode_cell* cell : mode.cells) {
    if (is_valid_row(*cell) && std::isfinite(level_of(*cell))) levels.insert(level_of(*cell));
  }
  page_table table = load_matrix(mode, label, [&](const decode_cell& cell) -> page_cell {
    if (!is_valid_row(cell)) return status_cell(cell);
    const double span = levels.size() > 1 ? *levels.rbegin() - *levels.begin() : 0;
    page_cell shown = total_cell(cell, settings);
    shown.detail = time(cell.ttft_ms, 0);
    if (!settings.slo) shown.heat = span > 0 ? (level_of(cell) - *levels.begin()) / span : 0.5;
    return shown;
  });
  table.detail_name = "TTFT";
  table.headline = true;
  return table;
}

/// What stands in for the matrix where few of its places have a cell.
inline page_table tried_cells_table(const mode_cells& mode, const plan& settings, const context_labels& label) {
  page_table table =
      load_list(mode, label, "Total tok/s", [&](const decode_cell& cell) { return total_cell(cell, settings); });
  table.columns.insert(table.columns.end(), {{"Per request tok/s"}, {"TTFT", false, "Time to first token"}});
  const bool judged =
      std::any_of(mode.cells.begin(), mode.cells.end(), [](auto* cell) { return cell->slo_share.has_value(); });
  if (judged) table.columns.push_back({"Met the target", false, "Requests that met the target"});
  for (std::size_t i = 0; i < mode.cells.size(); ++i) {
    const decode_cell shown = is_valid_row(*mode.cells[i]) ? *mode.cells[i] : decode_cell{};
    table.rows[i].push_back({format_figure(shown.per_request_tokens_per_second)});
    table.rows[i].push_back({format_time(shown.ttft_ms)});
    if (judged) table.rows[i].push_back({format_share(shown.slo_share)});
  }
  return table;
}

inline page_table prefill_table(const sweep_result& measured, const context_labels& label, time_format time) {
  const bool counted_by_server = std::any_of(measured.prefill.begin(), measured.prefill.end(), [](const auto& point) {
    return is_valid_row(point) && point.prompt_tokens;
  });
  page_table table{.columns = {{"Context", true}, {"Prompt tok/s"}, {"Time to first token"}}};
  if (counted_by_server) table.columns.push_back({"Prompt tokens"});
  for (const prefill_point& point : measured.prefill) {
    const bool valid = is_valid_row(point);
    const prefill_point shown = valid ? point : prefill_point{};
    table.rows.push_back({{label(point.context)},
                          valid ? page_cell{marked(point, format_short(point.tokens_per_second))} : status_cell(point),
                          {time(shown.ttft_ms, 0)}});
    if (counted_by_server) table.rows.back().push_back({format_count(shown.prompt_tokens)});
  }
  return table;
}

/// The figures of a row of "All measurements", after its total.
inline void append_measurements(std::vector<page_cell>& row, const decode_cell& cell, time_format time) {
  row.insert(row.end(), {{format_figure(cell.per_request_tokens_per_second)},
                         {time(cell.ttft_ms, 0)},
                         {time(cell.time_between_tokens_ms, 1)},
                         {format_figure(cell.average_active_requests)},
                         {format_count(cell.completed_requests)},
                         {format_count(cell.output_tokens)},
                         {format_figure(cell.measured_seconds) + (cell.measured_seconds ? " s" : "")}});
}

inline page_table all_measurements_table(const sweep_result& measured, const context_labels& label, time_format time) {
  page_table table{.label_columns = 3};
  table.columns = {{"Phase", true},
                   {"Context"},
                   {"Requests at once"},
                   {"Status", true},
                   {"Total tok/s"},
                   {"Per request tok/s"},
                   {"Time to first token"},
                   {"Time between tokens"},
                   {"Average active requests"},
                   {"Completed requests"},
                   {"Output tokens"},
                   {"Measured for"}};
  for (const prefill_point& point : measured.prefill) {
    const prefill_point shown = is_valid_row(point) ? point : prefill_point{};
    table.rows.push_back(
        {{"Prefill"}, {label(point.context)}, {"1"}, status_cell(point), {format_short(shown.tokens_per_second)}});
    append_measurements(table.rows.back(), {.ttft_ms = shown.ttft_ms, .completed_requests = shown.samples}, time);
  }
  std::vector<std::string> loads;
  for (const mode_cells& mode : cells_by_mode(measured)) {
    if (std::ranges::count(loads, mode.load_heading()) == 0) loads.push_back(mode.load_heading());
    for (const decode_cell* cell : mode.cells) {
      const decode_cell shown = is_valid_row(*cell) ? *cell : decode_cell{};
      table.rows.push_back({{mode.title},
                            {label(row_of(*cell))},
                            {load_label(load_of(*cell))},
                            status_cell(*cell),
                            {format_figure(shown.total_tokens_per_second)}});
      append_measurements(table.rows.back(), shown, time);
    }
  }
  if (!loads.empty()) table.columns[2].heading = capitalized(lower_case(join(loads, " or ")));
  return table;
}

}  // namespace speedmatrix::detail
