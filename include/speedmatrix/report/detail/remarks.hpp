#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"

// The words beside the figures: legends, warnings, and the reasons why a row has none.

namespace speedmatrix::detail {

/// Gathers rows that say the same thing, and names them briefly: "8K × 32, 64; 16K × 64".
class remark_groups {
 public:
  /// `row` is "8K" or "Prefill", and `column` follows it after `link`.
  struct place {
    std::string row;
    std::string link;
    std::string column;
  };

  /// Rows with the same term and `likeness` are one group, which shows the text of the first.
  void add(const place& where, const page_entry& remark, const std::string& likeness) {
    const auto [found, fresh] = index_.try_emplace({remark.term, likeness}, groups_.size());
    if (fresh) groups_.push_back({remark, where.row + where.link + where.column});
    group& rows = groups_[found->second];
    if (fresh || rows.last_row != where.row) {
      rows.places.append(fresh ? "" : "; ").append(where.row).append(where.link).append(where.column);
    } else {
      rows.places.append(", ").append(where.column);
    }
    rows.last_row = where.row;
    rows.varies = rows.varies || remark.text != rows.first.text;
  }

  /// The gravest first, and otherwise in the order of the rows.
  page_notes notes() const {
    std::multimap<page_tone, page_entry, std::greater<>> by_tone;
    for (const group& rows : groups_) {
      std::string text = rows.places;
      const std::string example = rows.varies ? "for example " + rows.first_place + ": " : "";
      if (!rows.first.text.empty()) text += " — " + example + rows.first.text;
      by_tone.emplace(rows.first.tone, page_entry{rows.first.term, text, rows.first.tone});
    }
    page_notes all;
    for (auto& entry : by_tone) all.entries.push_back(std::move(entry.second));
    return all;
  }

 private:
  struct group {
    page_entry first{};
    std::string first_place{};
    std::string places{};
    std::string last_row{};
    bool varies{false};
  };

  std::vector<group> groups_;
  std::map<std::pair<std::string, std::string>, std::size_t> index_;
};

/// Calls `visit(place, row)` for each prefill point and cell, in the order of the page.
template <class Visit>
void for_each_placed_row(const sweep_result& measured, const context_labels& label, Visit visit) {
  for (const prefill_point& point : measured.prefill) visit({"Prefill", " ", label(point.context)}, point);
  const std::vector<mode_cells> modes = cells_by_mode(measured);
  for (const mode_cells& mode : modes) {
    const std::string prefix = mode.cell_prefix(modes.size());
    for (const decode_cell* cell : mode.cells) {
      visit({prefix + label(row_of(*cell)), load_link(load_of(*cell)), load_label(load_of(*cell))}, *cell);
    }
  }
}

inline page_notes warning_notes(const sweep_result& measured, const context_labels& label) {
  remark_groups groups;
  for_each_placed_row(measured, label, [&](const remark_groups::place& where, const auto& row) {
    for (const warning& doubt : row.warnings) {
      groups.add(where, {doubt.code, doubt.message, page_tone::caution}, doubt.message);
    }
  });
  return groups.notes();
}

inline std::string full_reason(const prefill_point& point) { return point.reason; }

inline std::string full_reason(const decode_cell& cell) {
  if (cell.loop_excerpt.empty() || contains(cell.reason, cell.loop_excerpt)) return cell.reason;
  return cell.reason + " (repeating “" + excerpt(cell.loop_excerpt, 200) + "”)";
}

/// Skipped rows follow from a rule, so those that differ only in their numbers are told once. A failure's numbers, such
/// as its HTTP status, are its substance.
inline std::string reason_likeness(cell_status status, std::string reason) {
  if (status == cell_status::over_capacity || status == cell_status::not_run) {
    std::erase_if(reason, [](char c) { return (c >= '0' && c <= '9') || c == ',' || c == '.' || c == 's'; });
  }
  return reason;
}

inline page_notes reason_notes(const sweep_result& measured, const context_labels& label) {
  remark_groups groups;
  for_each_placed_row(measured, label, [&](const remark_groups::place& where, const auto& row) {
    if (is_valid_row(row)) return;
    const std::string reason = full_reason(row);
    groups.add(where, {status_title(row.status), reason, status_tone(row.status)}, reason_likeness(row.status, reason));
  });
  return groups.notes();
}

inline std::string status_meaning(cell_status status) {
  switch (status) {
    case cell_status::looped:
      return "a reply kept repeating the same text, which distorts its speed, so no figure is kept.";
    case cell_status::over_capacity: return "that many requests of that length do not fit in the KV cache together.";
    case cell_status::not_run: return "left out, for the reason given below.";
    case cell_status::failed: return "a request was refused, broke off or stalled, so there is no figure.";
    case cell_status::valid: break;
  }
  return "measured.";
}

inline std::string ttft_meaning(std::optional<bool> cached) {
  if (!cached) return "time to the first token. This run does not show whether the server had cached the prompts.";
  return *cached ? "time to the first token. The prompts came from the server's cache, so it mostly leaves prefill out."
                 : "time to the first token. The prompts did not come from a cache, so it includes prefill.";
}

/// Explains what occurs in one matrix, and nothing else.
inline page_notes matrix_legend(const mode_cells& mode, const run_info& run) {
  std::set<cell_status> statuses;
  bool warned = false;
  for (const decode_cell* cell : mode.cells) {
    statuses.insert(cell->status);
    warned = warned || !cell->warnings.empty();
  }
  page_notes legend;
  if (statuses.erase(cell_status::valid) > 0) {
    // Such prompts are cached in part, as the table of the prefix cache shows.
    const bool mixed = mode.row_heading != "Context" || run.settings.shared_prefix > 0;
    legend.entries.push_back({"TTFT", mixed ? "time to the first token, with the prefill of all that was not cached."
                                            : ttft_meaning(run.ttft_cached)});
  }
  if (mode.cells.front()->context == 0)
    legend.entries.push_back({"Context 0", "the shortest prompt, not an empty one."});
  for (const cell_status status : statuses) {
    legend.entries.push_back({status_title(status), status_meaning(status), status_tone(status)});
  }
  if (run.settings.slo) {
    legend.entries.push_back({"Marked ✓ or ✗", "the cell met or missed the target. One with neither gave no verdict."});
  }
  if (warned) legend.entries.push_back({"Marked !", "the figure carries a warning, given below.", page_tone::caution});
  return legend;
}

/// What to say of a run that did not finish. Empty if it did.
inline std::string outcome_text(run_outcome outcome) {
  switch (outcome) {
    case run_outcome::unfinished: return "was still going, or was killed, when its file was saved";
    case run_outcome::interrupted: return "was interrupted";
    case run_outcome::server_lost: return "ended early because the server stopped answering";
    case run_outcome::finished: break;
  }
  return {};
}

}  // namespace speedmatrix::detail
