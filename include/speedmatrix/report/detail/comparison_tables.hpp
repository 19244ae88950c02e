#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/report/detail/comparison_verdict.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/sweep_tables.hpp"
#include "speedmatrix/report/detail/users_carried.hpp"
#include "speedmatrix/report/matrix_table.hpp"

namespace speedmatrix::detail {

inline page_cell verdict_cell(const figure_change& each) {
  if (each.inconclusive) return {"inconclusive", {}, page_tone::caution};
  const std::string doubt = each.noise ? "" : " ?";
  const auto worse = [&](const std::string& text) {
    return page_cell{each.regression ? "REGRESSION: " + text : text, {}, page_tone::bad};
  };
  switch (each.verdict) {
    case change_verdict::faster: return {"faster" + doubt, {}, page_tone::good};
    case change_verdict::slower: return worse("slower" + doubt);
    case change_verdict::lost: return worse("no longer valid");
    case change_verdict::gained: return {"newly valid", {}, page_tone::good};
    case change_verdict::within_noise: return {"within noise"};
    case change_verdict::no_figures: break;
  }
  return {"no figures", {}, page_tone::muted};
}

inline std::string short_verdict(const figure_change& each) {
  if (each.regression) return "REGRESSION";
  return each.verdict == change_verdict::within_noise && !each.inconclusive ? "in noise" : verdict_cell(each).text;
}

/// Beside a row's first figure, a page lists those that did not pass, and an open load's per-request speed.
inline bool is_listed(const comparison& both, const figure_change& each) {
  if (each.figure <= compared_figure::total || each.regression || each.inconclusive) return true;
  return each.figure == compared_figure::per_request && both.baseline.decode.at(each.baseline_row).concurrency == 0;
}

inline page_table empty_change_table(const comparison& both, std::string first_heading) {
  return {.columns = {{std::move(first_heading), true},
                      {both.options.baseline_label},
                      {both.options.candidate_label},
                      {"Change"},
                      {"Noise"},
                      {"Verdict", true},
                      {both.options.baseline_label + " TTFT"},
                      {both.options.candidate_label + " TTFT"}}};
}

template <class Row>
std::vector<page_cell> change_row(std::string name, const figure_change& each, const Row& before, const Row& after) {
  const auto speed = [&](const Row& row, std::optional<double> value) -> page_cell {
    if (!is_valid_row(row)) return status_cell(row);
    return {marked(row, figure_text(each.figure, value))};
  };
  const auto ttft = [](const Row& row) { return format_time(is_valid_row(row) ? row.ttft_ms : std::nullopt); };
  return {{std::move(name)},
          speed(before, each.baseline),
          speed(after, each.candidate),
          {change_text(each.change)},
          {(each.noise ? "±" : "") + format_share(each.noise)},
          verdict_cell(each),
          {ttft(before)},
          {ttft(after)}};
}

inline page_table prefill_change_table(const comparison& both, const context_labels& label) {
  page_table table = empty_change_table(both, "Context");
  for (const figure_change& each : both.changes) {
    if (each.figure != compared_figure::prefill) continue;
    const prefill_point& before = both.baseline.prefill.at(each.baseline_row);
    table.rows.push_back(
        change_row(label(before.context), each, before, both.candidate.prefill.at(each.candidate_row)));
  }
  return table;
}

/// One place of the matrix of changes.
inline page_cell change_summary(const figure_change& each, const decode_cell& before, const decode_cell& after) {
  if (each.change) return {change_text(each.change), short_verdict(each), verdict_cell(each).tone};
  page_cell summary = status_cell(after);
  if (before.status != after.status) summary.detail = "was " + lower_case(status_title(before.status));
  if (each.verdict != change_verdict::no_figures) summary.tone = verdict_cell(each).tone;
  return summary;
}

/// The changes of each baseline cell that both results have. Its total comes first.
using changes_by_cell = std::map<const decode_cell*, std::vector<const figure_change*>>;

inline page_table change_matrix(const comparison& both, const mode_cells& mode, const changes_by_cell& changes_of,
                                const context_labels& label) {
  page_table matrix = load_matrix(mode, label, [&](const decode_cell& cell) -> page_cell {
    const figure_change& total = *changes_of.at(&cell).front();
    const auto rank = [](const figure_change* each) { return std::pair(each->regression, each->inconclusive); };
    const figure_change& worst = **std::ranges::max_element(changes_of.at(&cell), {}, rank);
    if (&worst != &total)
      return {change_text(worst.change) + ' ' + kind_of(worst.figure).name, short_verdict(worst),
              verdict_cell(worst).tone};
    return change_summary(total, cell, both.candidate.decode.at(total.candidate_row));
  });
  matrix.headline = true;
  return matrix;
}

/// The matrix of changes, and then the figures behind it.
inline page_section change_section(const comparison& both, mode_cells mode, const changes_by_cell& changes_of,
                                   const context_labels& label) {
  std::erase_if(mode.cells, [&](const decode_cell* cell) { return !changes_of.contains(cell); });
  page_section section{mode.title, "Change in total tok/s, by context and load."};
  const bool listed = is_sparse(mode) || was_searched(both.baseline, mode) || was_searched(both.candidate, mode);
  if (!listed) section.add(change_matrix(both, mode, changes_of, label));
  page_table table = empty_change_table(both, "Cell");
  for (const decode_cell* cell : mode.cells) {
    for (const figure_change* each : changes_of.at(cell)) {
      if (!each->baseline && each->verdict == change_verdict::no_figures && !listed)
        continue;  // The matrix has said it.
      const std::string suffix =
          each->figure == compared_figure::total ? "" : std::string(", ") + kind_of(each->figure).name;
      table.rows.push_back(
          change_row(cell_label(*cell, label) + suffix, *each, *cell, both.candidate.decode.at(each->candidate_row)));
    }
  }
  section.add(std::move(table));
  return section;
}

/// The load that each side carries at the contexts that both have. Both results have a service target.
inline page_section carried_section(const comparison& both, const mode_cells& before, const mode_cells& after,
                                    const context_labels& label) {
  const std::string& first = both.options.baseline_label;
  const std::string& second = both.options.candidate_label;
  page_table table{.headline = true};
  table.columns = {{"Context", true}, {first, true}, {"A higher load", true}, {second, true}, {"A higher load", true}};
  const auto later_rows = after.by_context();
  for (const auto& [context, row] : before.by_context()) {
    if (!later_rows.contains(context)) continue;
    const carried_load was = load_carried(both.baseline, row);
    const carried_load now = load_carried(both.candidate, later_rows.at(context));
    table.rows.push_back(
        {{label(context)}, {carried_text(was)}, {bound_text(was)}, {carried_text(now)}, {bound_text(now)}});
  }
  const std::string target = target_text(*both.baseline.run.settings.slo);
  const bool same = target == target_text(*both.candidate.run.settings.slo);
  page_section section{carried_title(before), same ? "The target is " + target + '.'
                                                   : "The two runs have different targets: see the settings."};
  if (is_gate(both.options)) section.caption += " The gate judges speeds, not these.";
  section.add(std::move(table));
  return section;
}

inline void add_change_sections(page& report, const comparison& both, const context_labels& label) {
  changes_by_cell changes_of;
  for (const figure_change& each : both.changes) {
    if (each.figure == compared_figure::prefill || !is_listed(both, each)) continue;
    changes_of[&both.baseline.decode.at(each.baseline_row)].push_back(&each);
  }
  for (const mode_cells& mode : cells_by_mode(both.baseline)) report.add(change_section(both, mode, changes_of, label));
}

inline void add_carried_sections(page& report, const comparison& both, const context_labels& label) {
  if (!both.baseline.run.settings.slo || !both.candidate.run.settings.slo) return;
  const std::vector<mode_cells> later_modes = cells_by_mode(both.candidate);
  for (const mode_cells& mode : cells_by_mode(both.baseline)) {
    for (const mode_cells& later : later_modes) {
      if (later.title == mode.title) report.add(carried_section(both, mode, later, label));
    }
  }
}

}  // namespace speedmatrix::detail
