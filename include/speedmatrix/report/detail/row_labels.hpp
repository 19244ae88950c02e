#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/load_labels.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/matrix_table.hpp"

// What reports call a result's contexts, loads, modes and statuses.

namespace speedmatrix::detail {

/// Short labels such as "8K", except that a context which would share one with another, and is no whole K, is
/// spelled out.
class context_labels {
 public:
  explicit context_labels(const sweep_result& measured) : context_labels(measured, measured) {}

  context_labels(const sweep_result& first, const sweep_result& second) {
    for (const sweep_result* measured : {&first, &second}) {
      for (const prefill_point& point : measured->prefill) sharers_[context_label(point.context)].insert(point.context);
      for (const decode_cell& cell : measured->decode) sharers_[context_label(cell.context)].insert(cell.context);
    }
  }

  std::string operator()(std::int64_t context) const {
    std::string label = context_label(context);
    const auto found = sharers_.find(label);
    if (found == sharers_.end() || found->second.size() == 1 || context % 1024 == 0) return label;
    return context < std::int64_t{1} << 53U ? grouped(context) : std::to_string(context);
  }

  std::string operator()(const matrix_row& row) const { return (*this)(row.context) + injection_label(row); }

 private:
  std::map<std::string, std::set<std::int64_t>> sharers_;
};

/// "8K × 16", "8K (32K injected) × 4" or "8,058 at 2× speed"
inline std::string cell_label(const decode_cell& cell, const context_labels& label) {
  return label(row_of(cell)) + load_link(load_of(cell)) + load_label(load_of(cell));
}

/// "573 ms", "12.4 s", "83 s"
inline std::string format_time(std::optional<double> milliseconds, int decimals = 0) {
  if (!(milliseconds >= 9'999.5) || !std::isfinite(*milliseconds)) return format_milliseconds(milliseconds, decimals);
  return format_figure(*milliseconds / 1000, *milliseconds < 19'950 ? 1 : 0) + " s";
}

inline std::string format_share(std::optional<double> share) {
  return share ? format_figure(*share * 100) + '%' : std::string(no_figure);
}

/// For a sentence or a narrow column: "573 ms", "2.1 s", "83 s"
inline std::string brief_time(std::optional<double> milliseconds) {
  if (milliseconds >= 999.5 && milliseconds < 9'999.5) return format_figure(*milliseconds / 1000) + " s";
  return format_time(milliseconds);
}

using time_format = std::string (*)(std::optional<double> milliseconds, int decimals);

/// "Open loop" for `open_loop`.
inline std::string mode_title(std::string_view mode) {
  if (mode == load_mode::sustained) return "Sustained decode";
  if (mode == load_mode::trace) return "Trace replay";
  std::string title = excerpt(mode, 40);
  std::ranges::replace(title, '_', ' ');
  return capitalized(std::move(title));
}

/// The cells of one mode, in the result's order. It points into that result.
struct mode_cells {
  std::string title{};
  std::string row_heading{"Context"};
  std::vector<const decode_cell*> cells{};

  const load_kind& kind() const { return cells.empty() ? load_kinds::requests : kind_of(*cells.front()); }

  /// What goes before a cell's name, where a page has several modes. Sustained decode needs none.
  std::string cell_prefix(std::size_t modes) const {
    return modes > 1 && title != mode_title(load_mode::sustained) ? title + ' ' : "";
  }

  std::string load_heading() const { return kind().heading; }

  std::set<load_level> loads() const {
    std::set<load_level> found;
    for (const decode_cell* cell : cells) found.insert(load_of(*cell));
    return found;
  }

  /// Each size of injected prompt has a row of its own.
  std::map<matrix_row, std::vector<const decode_cell*>> by_context() const {
    std::map<matrix_row, std::vector<const decode_cell*>> rows;
    for (const decode_cell* cell : cells) rows[row_of(*cell)].push_back(cell);
    return rows;
  }
};

/// What a cell's context is the length of.
inline std::string context_heading(const decode_cell& cell, const plan& settings) {
  if (cell.speed_up || settings.prompt_lengths) return "Median prompt";
  return &kind_of(cell) == &load_kinds::users ? "First prompt" : "Context";
}

/// Sustained decode first, then the other modes by name.
inline std::vector<mode_cells> cells_by_mode(const sweep_result& measured) {
  std::map<std::pair<bool, std::string>, mode_cells> modes;
  for (const decode_cell& cell : measured.decode) {
    mode_cells& mode = modes[{cell.mode != load_mode::sustained, cell.mode}];
    if (mode.cells.empty()) mode = {mode_title(cell.mode), context_heading(cell, measured.run.settings)};
    mode.cells.push_back(&cell);
  }
  std::vector<mode_cells> ordered;
  ordered.reserve(modes.size());
  for (auto& entry : modes) ordered.push_back(std::move(entry.second));
  return ordered;
}

template <class Row>
bool is_valid_row(const Row& row) {
  return row.status == cell_status::valid;
}

inline std::string status_title(cell_status status) {
  switch (status) {
    case cell_status::valid: return "Valid";
    case cell_status::looped: return "Looped";
    case cell_status::over_capacity: return "Over capacity";
    case cell_status::not_run: return "Not run";
    case cell_status::failed: break;
  }
  return "Failed";
}

inline page_tone status_tone(cell_status status) {
  if (status == cell_status::valid) return page_tone::plain;
  if (status == cell_status::failed) return page_tone::bad;
  return status == cell_status::looped ? page_tone::caution : page_tone::muted;
}

/// `text`, marked if the row carries a warning. The mark leads, so that figures stay aligned.
template <class Row>
std::string marked(const Row& row, const std::string& text) {
  return row.warnings.empty() ? text : "! " + text;
}

template <class Row>
page_cell status_cell(const Row& row) {
  return {marked(row, status_title(row.status)), {}, status_tone(row.status)};
}

}  // namespace speedmatrix::detail
