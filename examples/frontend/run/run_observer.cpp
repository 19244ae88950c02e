#include "frontend/run/run_observer.hpp"

#include <algorithm>

#include "frontend/display/progress_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {

void run_observer::on_plan(const sweep_result& planned, nanoseconds expected_time) { on_plan_(planned, expected_time); }

void run_observer::on_progress(const sweep_progress& progress) {
  steps_done_ = progress.steps_done;
  steps_ = progress.steps;
  display_.show(progress);
}

void run_observer::on_note(std::string_view note) { display_.write_lines("note: " + detail::printable(note) + '\n'); }

void run_observer::on_prefill(const prefill_point& point, const sweep_result& so_far) {
  on_row(row_line(point), point.status == cell_status::valid && point.warnings.empty(), so_far);
}

void run_observer::on_cell(const decode_cell& cell, const sweep_result& so_far) {
  on_row(row_line(cell), cell.status == cell_status::valid && cell.warnings.empty(), so_far);
}

std::optional<gpu_usage> run_observer::gpu_usage_between(time_point start, time_point end) {
  return monitor_ ? monitor_->usage_between(start, end) : std::nullopt;
}

void run_observer::on_request(const request_result& request, const decode_cell& row, time_point window_start) {
  requests_.add(request, row, window_start);
}

void run_observer::on_row(const std::string& line, bool clean, const sweep_result& so_far) {
  // Saved first: whoever sees the line can count on the row. And a row that is saved has its requests.
  const result<void> recorded = requests_.end_row();
  const result<void> saved = store_.save(so_far, false);
  if (display_.is_live()) {
    display_.show(so_far);
    if (!clean) display_.write_lines(line + '\n');  // The matrix has no room for reasons.
  } else {
    display_.write_lines('[' + std::to_string(std::min(steps_done_ + 1, steps_)) + '/' + std::to_string(steps_) + "] " +
                         line + '\n');
  }
  if (!saved && !saving_fails_) {
    display_.write_lines("warning: " + saved.error().message + ". The last save is whole, and the sweep goes on.\n");
  }
  saving_fails_ = !saved;
  if (!recorded && requests_.lost_rows() == 1) {
    display_.write_lines("warning: " + recorded.error().message +
                         ". The row's requests are left out, and the sweep goes on.\n");
  }
}

}  // namespace speedmatrix::frontend
