#include "frontend/run/run_observer.hpp"

#include <algorithm>

#include "frontend/display/progress_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

/// A repeated row's line gives the means so far.
std::string round_prefix(std::optional<int> repeats) {
  return repeats ? "after round " + std::to_string(*repeats) + ": " : "";
}

}  // namespace

void run_observer::on_plan(const sweep_result& planned, nanoseconds expected_time) { on_plan_(planned, expected_time); }

void run_observer::on_progress(const sweep_progress& progress) {
  steps_done_ = progress.steps_done;
  steps_ = progress.steps;
  display_.show(progress);
}

void run_observer::on_note(std::string_view note) { display_.write_lines("note: " + detail::printable(note) + '\n'); }

void run_observer::on_prefill(const prefill_point& point, const sweep_result& so_far) {
  on_row(round_prefix(point.repeats) + row_line(point), point.status == cell_status::valid && point.warnings.empty(),
         so_far);
}

void run_observer::on_cell(const decode_cell& cell, const sweep_result& so_far) {
  on_row(round_prefix(cell.repeats) + row_line(cell), cell.status == cell_status::valid && cell.warnings.empty(),
         so_far);
}

std::optional<gpu_usage> run_observer::gpu_usage_between(time_point start, time_point end) {
  if (!monitor_) return std::nullopt;
  const std::optional<gpu_usage> usage = monitor_->usage_between(start, end);
  if (const std::string note = missing_figures_note(usage); !note.empty()) add_note(note);
  return usage;
}

void run_observer::add_note(const std::string& note) {
  if (std::ranges::count(own_notes_, note) > 0) return;
  own_notes_.push_back(note);
  on_note(note);
}

void run_observer::add_notes_to(sweep_result& measured) const {
  for (const std::string& note : own_notes_) {
    if (std::ranges::count(measured.run.notes, note) == 0) measured.run.notes.push_back(note);
  }
}

void run_observer::on_request(const request_result& request, const decode_cell& row, time_point window_start) {
  requests_.add(request, row, window_start);
}

void run_observer::on_row(const std::string& line, bool clean, const sweep_result& so_far) {
  // Saved first, so that the line comes after the save. And a row that is saved has its requests.
  const result<void> recorded = requests_.end_row();
  const bool is_due =
      pace_.is_due((so_far.prefill.size() + so_far.decode.size()) * copies_of_a_row(so_far.run.settings),
                   std::chrono::steady_clock::now() - row_began_);
  const result<void> saved = is_due ? store_.save(so_far, false) : result<void>();
  if (display_.is_live()) {
    if (is_due) display_.show(so_far);              // It copies every row too.
    if (!clean) display_.write_lines(line + '\n');  // The matrix has no room for reasons.
  } else {
    display_.write_lines('[' + std::to_string(std::min(steps_done_ + 1, steps_)) + '/' + std::to_string(steps_) + "] " +
                         line + '\n');
  }
  if (!saved && !saving_fails_) {
    display_.write_lines("warning: " + saved.error().message + ". The last save is whole, and the sweep goes on.\n");
  }
  if (is_due) saving_fails_ = !saved;
  if (!recorded && requests_.lost_rows() == 1) {
    display_.write_lines("warning: " + recorded.error().message +
                         ". The row's requests are left out, and the sweep goes on.\n");
  }
  row_began_ = std::chrono::steady_clock::now();
}

}  // namespace speedmatrix::frontend
