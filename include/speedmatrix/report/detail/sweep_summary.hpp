#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/evenly_spread.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/summary_format.hpp"
#include "speedmatrix/report/detail/sweep_page.hpp"

// The short page of one sweep. Its figures have at most seven characters, so that eight loads fit 80 columns.

namespace speedmatrix::detail {

inline std::string brief_status(cell_status status) {
  return status == cell_status::over_capacity ? "No room" : status_title(status);
}

inline page_table brief_matrix(const mode_cells& mode, const plan& settings, const context_labels& label) {
  page_table table = load_matrix(mode, label, [&](const decode_cell& cell) -> page_cell {
    if (!is_valid_row(cell)) return {brief_status(cell.status)};
    return {target_verdict(cell, settings).text + (cell.warnings.empty() ? "" : "!") +
                format_short(cell.total_tokens_per_second),
            brief_time(cell.ttft_ms)};
  });
  table.detail_name = "TTFT";
  table.headline = true;
  return table;
}

/// One note for each warning's code and each status: its first row, the number of the others, and the first one's
/// words.
inline page_notes brief_remarks(const sweep_result& measured, const context_labels& label) {
  struct remark {
    page_entry first{};
    std::string place{};
    std::size_t others{0};
  };
  std::vector<remark> remarks;
  std::map<std::string, std::size_t> index;
  for_each_placed_row(measured, label, [&](const remark_groups::place& where, const auto& row) {
    const auto add = [&](page_entry entry) {
      const auto [found, fresh] = index.try_emplace(entry.term, remarks.size());
      if (fresh) remarks.push_back({std::move(entry), where.row + where.link + where.column});
      remarks[found->second].others += fresh ? 0 : 1;
    };
    for (const warning& doubt : row.warnings) add({doubt.code, doubt.message, page_tone::caution});
    if (is_valid_row(row)) return;
    const bool no_room = row.status == cell_status::over_capacity;
    add({brief_status(row.status), no_room ? "over the KV cache's capacity" : full_reason(row),
         status_tone(row.status)});
  });
  page_notes notes;
  for (const remark& each : remarks) {
    const std::string rows = each.place + (each.others > 0 ? " and " + grouped(each.others) + " more" : "");
    notes.entries.push_back({each.first.term, join_known({rows, each.first.text}, " — "), each.first.tone});
  }
  return notes;
}

inline page_notes brief_key(const sweep_result& measured) {
  if (std::ranges::none_of(measured.decode, is_valid_row<decode_cell>)) return {};
  const bool warned = count_rows_if(measured, [](const auto& row) { return !row.warnings.empty(); }) > 0;
  return {{{{},
            std::string("TTFT is the time to first token") +
                (measured.run.settings.slo ? "; ✓ met the target, ✗ missed it" : "") +
                (warned ? "; ! has a warning." : ".")}}};
}

/// A line among the headline figures, or a table where there is nothing else to show.
inline void add_brief_prefill(page& report, const sweep_result& measured, const context_labels& label) {
  if (measured.decode.empty()) {
    page_table table = prefill_table(measured, label, format_time);
    table.headline = true;
    return report.add("Prefill", {}, std::move(table));
  }
  std::vector<std::string> points;
  for (const prefill_point& point : measured.prefill) {
    if (!is_valid_row(point)) continue;
    points.push_back((point.warnings.empty() ? "" : "!") + format_short(point.tokens_per_second) + " at " +
                     label(point.context));
  }
  if (!points.empty()) report.highlights.push_back({"Prefill tok/s", join(evenly_spread(points, 4), ", ")});
}

inline void add_brief_mode(page& report, const sweep_result& measured, const mode_cells& mode,
                           const context_labels& label) {
  const plan& settings = measured.run.settings;
  const bool searched = was_searched(measured, mode);
  if (searched && settings.slo) report.add(carried_title(mode), {}, users_carried_table(measured, mode, label));
  if (searched || is_sparse(mode)) {
    page_table tried = tried_cells_table(mode, settings, label);
    tried.headline = true;
    return report.add(mode.title, "The cells that were tried.", std::move(tried));
  }
  report.add(mode.title, "Total tok/s; columns are " + std::string(mode.kind().columns) + '.',
             brief_matrix(mode, settings, label));
}

inline page sweep_summary_page(const sweep_result& measured) {
  const context_labels label(measured);
  const std::vector<mode_cells> modes = cells_by_mode(measured);
  page report{.title = join_known({sweep_title(measured), measured.engine.name}, " · "),
              .answer = sweep_answer(measured, modes, label)};
  add_sweep_banners(report, measured);
  add_brief_prefill(report, measured, label);
  for (const mode_cells& mode : modes) add_brief_mode(report, measured, mode, label);
  add_traffic_tables(report, measured, modes, label);
  for (page_section& section : report.sections) {
    if (section.layout == section_layout::lead) section.caption.clear();
  }
  report.add("Key", {}, brief_key(measured), section_layout::lead);
  report.add("Remarks", {}, brief_remarks(measured, label), section_layout::lead);
  report.add("Notes", {}, run_notes(measured.run), section_layout::lead);
  return report;
}

inline std::string sweep_summary(const sweep_result& measured) { return page_as_summary(sweep_summary_page(measured)); }

}  // namespace speedmatrix::detail
