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

inline page_table brief_matrix(const mode_cells& mode, const plan& settings, const context_labels& label) {
  page_table table = load_matrix(mode, label, [&](const decode_cell& cell) -> page_cell {
    if (!is_valid_row(cell)) return {status_title(cell.status), {}, status_tone(cell.status)};
    return {target_mark(cell, settings).text + (cell.warnings.empty() ? "" : "!") +
                format_short(cell.total_tokens_per_second),
            brief_time(cell.ttft_ms)};
  });
  // With more than four loads the whole name is too wide. The remarks give it.
  for (auto& row : table.rows) {
    for (page_cell& cell : row) {
      if (table.columns.size() > 5 && cell.text == status_title(cell_status::over_capacity)) cell.text = "Over";
    }
  }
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
    const bool is_over = row.status == cell_status::over_capacity;
    add({status_title(row.status), is_over ? "too many tokens for the KV cache" : full_reason(row),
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
                (warned ? "; ! marks a figure with a warning." : ".")}}};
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

inline void add_brief_long_run(page& report, const sweep_result& measured, const context_labels& label) {
  std::vector<std::string> estimates;
  for (const decode_cell& cell : measured.decode) {
    if (is_valid_row(cell) && cell.long_run_tokens_per_second)
      estimates.push_back(format_short(cell.long_run_tokens_per_second) + " at " + cell_label(cell, label));
  }
  if (estimates.empty()) return;
  report.highlights.push_back({"Long-run tok/s, estimated", join(evenly_spread(estimates, 2), ", "),
                               estimates.size() > 2 ? "(2 of " + grouped(estimates.size()) + ')' : ""});
}

/// Of each row of a search, the highest load that met the target and the next one that missed it, or else was tried.
inline mode_cells cells_at_the_limit(const sweep_result& measured, mode_cells mode) {
  std::vector<const decode_cell*> kept;
  for (const auto& [place, row] : mode.by_context()) {
    const auto best = std::ranges::find(row, load_carried(measured, row).best);
    const auto above = best == row.end() ? row.begin() : best + 1;
    if (best != row.end()) kept.push_back(*best);
    const auto miss = std::find_if(above, row.end(), [&](const decode_cell* cell) {
      return !cause_of_miss(*cell, *measured.run.settings.slo).empty();
    });
    if (above != row.end()) kept.push_back(miss != row.end() ? *miss : *above);
  }
  mode.cells = std::move(kept);
  return mode;
}

inline void add_brief_list(page& report, const mode_cells& mode, std::string caption, const plan& settings,
                           const context_labels& label) {
  page_table list = tried_cells_table(mode, settings, label);
  // The share that met a target says why a cell missed it, and takes the place of the speed of one request.
  if (list.columns.size() > 5) {
    list.columns.erase(list.columns.begin() + 3);
    for (auto& row : list.rows) row.erase(row.begin() + 3);
  }
  list.headline = true;
  // A miss is no fault that should crowd out the cells that met the target.
  for (auto& row : list.rows) row[2].tone = page_tone::plain;
  report.add(mode.title, std::move(caption), std::move(list));
}

inline void add_brief_mode(page& report, const sweep_result& measured, const mode_cells& mode,
                           const context_labels& label) {
  const plan& settings = measured.run.settings;
  if (was_searched(measured, mode) && settings.slo) {
    page_table carried = users_carried_table(measured, mode, label);
    carried.columns.resize(3);
    report.add(carried_title(mode), {}, std::move(carried));
    add_brief_list(report, cells_at_the_limit(measured, mode), "The cells on either side of that limit.", settings,
                   label);
  } else if (is_sparse(mode)) {
    add_brief_list(report, mode, "The cells that were tried.", settings, label);
  } else {
    report.add(mode.title, "Total tok/s; columns are " + std::string(mode.kind().columns) + '.',
               brief_matrix(mode, settings, label));
  }
}

/// The full page's tables of real traffic as one, with short headings.
inline figure_topic brief_traffic_topic(const sweep_result& measured) {
  using cell = decode_cell;
  figure_topic topic{.title = "In detail",
                     .columns = {{"First turn TTFT", milliseconds_of<&cell::first_turn_ttft_ms>},
                                 {"Later TTFT", milliseconds_of<&cell::later_turn_ttft_ms>},
                                 {"Decode speed kept", share_of<&cell::decode_share_during_prefill>},
                                 {"Injected TTFT", milliseconds_of<&cell::injected_ttft_ms>},
                                 {"TTFT when idle", milliseconds_of<&cell::alone_ttft_ms>}}};
  if (asks_about_the_cache(measured)) {
    topic.columns.insert(topic.columns.end(), {{"Cache hits", share_of<&cell::cache_hit_share>},
                                               {"Ideal hits", share_of<&cell::ideal_cache_hit_share>}});
  }
  if (measured.run.settings.allow_queueing)
    topic.columns.push_back({"Requests queued", figure_of<&cell::average_waiting_requests>});
  if (std::ranges::any_of(measured.decode, [](const cell& each) { return each.skipped_requests > 0; }))
    topic.columns.push_back({"Skipped", count_of<&cell::skipped_requests>});
  return topic;
}

inline page sweep_summary_page(const sweep_result& measured) {
  const context_labels label(measured);
  const std::vector<mode_cells> modes = cells_by_mode(measured);
  page report{.title = join_known({labelled_title(measured), measured.engine.name}, " · "),
              .answer = sweep_answer(measured, modes, label)};
  add_sweep_banners(report, measured);
  add_brief_prefill(report, measured, label);
  add_brief_long_run(report, measured, label);
  add_brief_replicas(report, measured, label);
  for (const mode_cells& mode : modes) add_brief_mode(report, measured, mode, label);
  add_topic(report, brief_traffic_topic(measured), modes, label, section_layout::lead);
  report.add("Key", {}, brief_key(measured), section_layout::lead);
  report.add("Remarks", {}, brief_remarks(measured, label), section_layout::lead);
  report.add("Notes", {}, run_notes(measured.run), section_layout::lead);
  return report;
}

inline std::string sweep_summary(const sweep_result& measured) { return page_as_summary(sweep_summary_page(measured)); }

}  // namespace speedmatrix::detail
