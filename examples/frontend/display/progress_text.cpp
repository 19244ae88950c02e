#include "frontend/display/progress_text.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"

namespace speedmatrix::frontend {
namespace {

std::string_view phase_words(sweep_phase phase) {
  switch (phase) {
    case sweep_phase::connecting: return "waiting for the server";
    case sweep_phase::calibrating: return "sizing prompts";
    case sweep_phase::prefilling: return "waiting for the first token";
    case sweep_phase::preparing: return "preparing";
    case sweep_phase::starting: return "waiting for first tokens";
    case sweep_phase::warming_up: return "warming up";
    case sweep_phase::measuring: return "measuring";
    case sweep_phase::draining: return "draining";
  }
  return {};
}

std::string wait_text(double milliseconds) {
  if (milliseconds >= 9'999.5) return detail::format_time(milliseconds);
  return detail::grouped(milliseconds, milliseconds < 10 ? 1 : 0) + " ms";
}

/// What a conversation, a trace or interference is run for.
std::vector<std::string> traffic_figures(const decode_cell& cell) {
  std::vector<std::string> parts;
  if (cell.first_turn_ttft_ms) parts.push_back("first turn " + wait_text(*cell.first_turn_ttft_ms));
  if (cell.later_turn_ttft_ms) parts.push_back("later turns " + wait_text(*cell.later_turn_ttft_ms));
  if (cell.cache_hit_share && cell.ideal_cache_hit_share && (cell.speed_up || cell.later_turn_ttft_ms)) {
    parts.push_back("cache hits " + detail::format_share(cell.cache_hit_share) + " of an ideal " +
                    detail::format_share(cell.ideal_cache_hit_share));
  }
  if (cell.injected_ttft_ms) {
    parts.push_back("injected TTFT " + wait_text(*cell.injected_ttft_ms) +
                    (cell.alone_ttft_ms ? " (alone " + wait_text(*cell.alone_ttft_ms) + ')' : ""));
  }
  if (cell.decode_share_during_prefill)
    parts.push_back(detail::percent_text(*cell.decode_share_during_prefill) + " of decode kept");
  if (cell.skipped_requests > 0) parts.push_back(detail::grouped(*cell.skipped_requests) + " skipped");
  return parts;
}

template <class Row>
std::string finished_line(const Row& row, const std::optional<double>& rate, int decimals,
                          const std::vector<std::string>& more = {}) {
  const std::string name = row_name(key_of(row)) + ": ";
  if (row.status != cell_status::valid) {
    return name + std::string(status_text(row.status)) + ": " + detail::printable(row.reason);
  }
  std::vector<std::string> parts;
  if (rate) parts.push_back(detail::grouped(*rate, decimals) + " tok/s");
  if (row.ttft_ms) parts.push_back("TTFT " + wait_text(*row.ttft_ms));
  parts.insert(parts.end(), more.begin(), more.end());
  for (const warning& doubt : row.warnings) parts.push_back("warning " + detail::printable(doubt.code));
  return name + detail::join(parts, ", ");
}

}  // namespace

row_key key_of(const prefill_point& point) { return {.place = {point.context}}; }

row_key key_of(const decode_cell& cell) { return {detail::row_of(cell), cell.mode, detail::load_of(cell)}; }

progress_snapshot snapshot_of(const sweep_progress& progress) {
  progress_snapshot snapshot{.phase = progress.phase,
                             .fraction = std::clamp(progress.cell_fraction, 0.0, 1.0),
                             .tokens_per_second = progress.tokens_per_second,
                             .steps_done = progress.steps_done,
                             .steps = progress.steps,
                             .time_left = progress.time_left};
  if (progress.phase == sweep_phase::starting && progress.tokens_per_second == 0) snapshot.tokens_per_second.reset();
  if (progress.point != nullptr) snapshot.row = key_of(*progress.point);
  if (progress.cell != nullptr) snapshot.row = key_of(*progress.cell);
  return snapshot;
}

std::string rounded_time_text(nanoseconds span) {
  const double seconds = to_seconds(span);
  if (seconds < 99) return std::to_string(std::max(1L, std::lround(seconds))) + " s";
  const long minutes = std::lround(seconds / 60);
  if (minutes < 60) return std::to_string(minutes) + " min";
  return std::to_string(minutes / 60) + (minutes % 60 < 10 ? " h 0" : " h ") + std::to_string(minutes % 60) + " min";
}

std::string column_name(const row_key& row) {
  return row.load.concurrency > 0 ? std::to_string(row.load.concurrency) : detail::load_label(row.load);
}

std::string place_name(const detail::matrix_row& place) {
  return detail::context_label(place.context) + detail::injection_label(place);
}

std::string row_name(const row_key& row) {
  const std::string place = place_name(row.place);
  if (row.mode.empty()) return "prefill " + place;
  if (row.load.concurrency == 0) return (row.load.speed_up ? "trace" : place) + " at " + column_name(row);
  if (row.mode == load_mode::conversation) return place + " × " + detail::counted(row.load.concurrency, "user");
  const bool is_plain = row.mode == load_mode::sustained || row.place.injected_tokens;
  return place + " × " + column_name(row) + (is_plain ? "" : ' ' + row.mode);
}

std::string_view status_text(cell_status status) {
  switch (status) {
    case cell_status::valid: return "valid";
    case cell_status::looped: return "looped";
    case cell_status::over_capacity: return "over capacity";
    case cell_status::not_run: return "not run";
    case cell_status::failed: return "failed";
  }
  return {};
}

std::string activity_text(const progress_snapshot& progress) {
  return (progress.row ? row_name(*progress.row) + ": " : "") + std::string(phase_words(progress.phase));
}

std::string time_left_text(const progress_snapshot& progress) {
  if (progress.steps == 0) return {};
  return "step " + std::to_string(std::min(progress.steps_done + 1, progress.steps)) + " of " +
         std::to_string(progress.steps) + ", about " + rounded_time_text(progress.time_left) + " left";
}

std::string row_line(const prefill_point& point) { return finished_line(point, point.tokens_per_second, 0); }

std::string row_line(const decode_cell& cell) {
  return finished_line(cell, cell.total_tokens_per_second, 1, traffic_figures(cell));
}

}  // namespace speedmatrix::frontend
