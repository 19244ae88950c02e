#include "frontend/display/progress_text.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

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

template <class Row>
std::string finished_line(const Row& row, const std::optional<double>& rate, int decimals) {
  const std::string name = row_name(key_of(row)) + ": ";
  if (row.status != cell_status::valid) {
    return name + std::string(status_text(row.status)) + ": " + detail::printable(row.reason);
  }
  std::vector<std::string> parts;
  if (rate) parts.push_back(detail::grouped(*rate, decimals) + " tok/s");
  if (row.ttft_ms) parts.push_back("TTFT " + detail::grouped(*row.ttft_ms, *row.ttft_ms < 10 ? 1 : 0) + " ms");
  for (const warning& doubt : row.warnings) parts.push_back("warning " + detail::printable(doubt.code));
  return name + detail::join(parts, ", ");
}

}  // namespace

row_key key_of(const prefill_point& point) { return {.context = point.context}; }

row_key key_of(const decode_cell& cell) { return {cell.context, cell.mode, cell.concurrency, cell.request_rate}; }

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
  return row.request_rate ? detail::compact(*row.request_rate) + "/s" : std::to_string(row.concurrency);
}

std::string row_name(const row_key& row) {
  const std::string context = detail::context_label(row.context);
  if (row.mode.empty()) return "prefill " + context;
  if (row.request_rate) return context + " at " + column_name(row);
  return context + " × " + column_name(row) + (row.mode == load_mode::sustained ? "" : ' ' + row.mode);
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

std::string row_line(const decode_cell& cell) { return finished_line(cell, cell.total_tokens_per_second, 1); }

}  // namespace speedmatrix::frontend
