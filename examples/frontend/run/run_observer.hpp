#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/display/progress_display.hpp"
#include "frontend/host/gpu_monitor.hpp"
#include "frontend/run/request_store.hpp"
#include "frontend/run/result_store.hpp"
#include "frontend/run/save_pace.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::frontend {

/// Passes a running sweep on to the display and the files, and answers for the GPUs.
class run_observer final : public sweep_observer {
 public:
  using plan_handler = std::function<void(const sweep_result& planned, nanoseconds expected_time)>;

  run_observer(progress_display& display, result_store& store, request_store& requests, plan_handler on_plan)
      : display_(display), store_(store), requests_(requests), on_plan_(std::move(on_plan)) {}

  void monitor(const std::vector<gpu_reading>& gpus) { monitor_.emplace(gpus); }

  /// Those about the GPUs of this host, which the sweep knows nothing of.
  void add_notes_to(sweep_result& measured) const;

  void on_plan(const sweep_result& planned, nanoseconds expected_time) override;
  void on_progress(const sweep_progress& progress) override;
  void on_note(std::string_view note) override;
  void on_prefill(const prefill_point& point, const sweep_result& so_far) override;
  void on_cell(const decode_cell& cell, const sweep_result& so_far) override;
  std::optional<gpu_usage> gpu_usage_between(time_point start, time_point end) override;
  void on_request(const request_result& request, const decode_cell& row, time_point window_start) override;

 private:
  void add_note(const std::string& note);
  void on_row(const std::string& line, bool clean, const sweep_result& so_far);

  progress_display& display_;
  result_store& store_;
  request_store& requests_;
  plan_handler on_plan_;
  std::optional<gpu_monitor> monitor_;
  std::vector<std::string> own_notes_;
  save_pace pace_;
  time_point row_began_{std::chrono::steady_clock::now()};
  int steps_done_{0};
  int steps_{0};
  bool saving_fails_{false};
};

}  // namespace speedmatrix::frontend
