#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/request_results.hpp"
#include "speedmatrix/sweep/detail/cache_verdict.hpp"
#include "speedmatrix/sweep/detail/cell_measurement.hpp"
#include "speedmatrix/sweep/detail/discovery.hpp"
#include "speedmatrix/sweep/detail/row_layout.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"
#include "speedmatrix/sweep/detail/server_drain.hpp"
#include "speedmatrix/sweep/detail/time_estimate.hpp"

namespace speedmatrix::detail {

/// One round of one context: its prefill point, and then its cells, which share the prompt that the point has warmed.
class row_run {
 public:
  /// What rows are measured with, and where they go.
  struct tools {
    endpoint& server;
    const server_gauges& gauges;
    replica_drains& drain;
    prompt_source& source;
    prompt_sizer& sizer;
    cache_verdict& cached;
    const row_layout& layout;
    run_record& record;
    progress_reporter& progress;
    sweep_observer& observer;
  };

  row_run(const tools& with, std::int64_t context, int round) : with_(with), context_(context), round_(round) {}

  task<> run() {
    has_cells_ = std::ranges::count(settings().contexts, context_) > 0;
    const prefill_point* point = with_.record.point_of(context_);
    if (point != nullptr && is_due(*point)) co_await prepare_prompt();

    for (const workload_recipe& recipe : with_.layout.recipes()) {
      if (!with_.layout.has_row(recipe, context_)) continue;
      if (with_.layout.is_searched(recipe)) {
        const std::vector<load_search>& searches = with_.layout.searches(recipe, context_);
        for (const load_search& loads : searches) co_await search(recipe, loads);
        continue;
      }
      const std::vector<decode_cell> columns = with_.layout.columns(recipe);
      for (const decode_cell& column : columns) {
        const decode_cell planned = with_.layout.planned_cell(recipe, column, context_);
        if (is_due(with_.record.row_of(planned))) co_await measure_or_skip(recipe, planned);
      }
    }
  }

 private:
  const plan& settings() const { return with_.record.settings(); }

  /// After resuming, a row may have had this round already.
  bool is_due(const auto& row) const { return rounds_left(row, settings()) > 0 && rounds_done(row) <= round_; }

  std::optional<int> round_after(const auto& row) const {
    return settings().repeat ? std::optional(rounds_done(row)) : std::nullopt;
  }

  /// Sends the prompt cold. It is the prefill point, if that is still to be measured.
  task<> prepare_prompt() {
    prefill_point* planned = with_.record.point_of(context_);
    const bool is_a_row = planned != nullptr && is_due(*planned);
    update_work_left();
    with_.progress.state.point = is_a_row ? planned : nullptr;
    const bool leaves_room = has_cells_ && !with_.layout.why_skipped(context_, *settings().max_tokens);
    prefill_measurement measurement(with_.server, settings().limits, with_.source, with_.sizer, with_.progress,
                                    context_, leaves_room ? *settings().max_tokens : 1);
    row_ = co_await measurement.run(is_a_row ? settings().prefill_samples : 1);
    with_.progress.state.point = nullptr;
    if (row_->point.status == cell_status::failed)
      row_->point.reason.insert(0, with_.server.replicas.front()->facts.label);
    if (is_a_row) report_prefill_requests(measurement.requests(), round_after(*planned));
    if (with_.server.api.interrupted()) co_return;

    if (is_a_row) {
      prefill_point point = row_->point;
      with_.drain.warn_of_leftovers(point);
      *planned = as_point(with_round(as_cell(*planned), as_cell(point), settings()));
      other_work_.reset();
      finish_step();
      with_.observer.on_prefill(*planned, with_.record.data);
    }
    if (row_->point.status == cell_status::failed || with_.drain.left_work_behind()) co_await recover();
  }

  /// Gives a cell its next round, unless the sweep ends first.
  task<> measure_or_skip(const workload_recipe& recipe, decode_cell planned) {
    if (with_.server.is_closed()) co_return;
    std::optional<skip> why = reason_to_skip(planned);
    if (!why && !row_) co_await prepare_prompt();
    if (with_.server.is_closed()) co_return;
    if (!why && !row_->has_prompt && with_.source.conversations().empty())
      why = skip{cell_status::not_run, row_->point.reason};

    update_work_left();
    sweep_progress& progress = with_.progress.state;
    progress.cell = &planned;
    with_.progress.load_time = from_seconds(std::min(load_seconds(with_.record.data, planned), longest_estimate));
    if (why) {
      with_.progress.enter(sweep_phase::preparing);  // It is a step too, and observers count them.
      progress.cell = nullptr;
      set_skipped(planned, *why);
      add_row(planned);
      co_return;
    }
    const decode_cell cell = co_await measure(recipe, planned);
    progress.cell = nullptr;
    if (cell.pending) co_return;
    add_row(cell);

    progress.cell = &planned;
    if (cell.status == cell_status::failed) {
      co_await recover();
    } else if (!with_.server.lost_because) {
      co_await with_.drain.wait();
    }
    progress.cell = nullptr;
  }

  /// A cell that was interrupted stays pending. Its requests are reported all the same.
  task<decode_cell> measure(const workload_recipe& recipe, const decode_cell& planned) {
    note_uneven_deal(planned, with_.record);  // A search's cells are in no plan.
    cell_measurement measurement(with_.server, with_.record, with_.source, with_.sizer, *row_, recipe.mode,
                                 with_.layout.workload_of(recipe, planned));
    decode_cell cell = co_await measurement.run(planned, with_.gauges, with_.progress);
    const load_log& log = measurement.log();
    if (with_.server.api.interrupted() && cell.status == cell_status::not_run) cell = planned;
    if (with_.server.replicas.size() > 1) co_await fail_if_a_replica_is_lost(cell, planned, log);
    with_.drain.warn_of_leftovers(cell);
    if (cell.status == cell_status::valid) add_gpu_usage(cell, log.window);
    with_.cached.update(cell, measurement.history(), with_.server, with_.record);

    const bool buffered = has_warning(cell, warning_code::buffered);
    const std::optional<int> round = round_after(with_.record.row_of(planned));
    for_each_result(log, [&](request_result& request) {
      request.round = round;
      if (buffered) request.ttft = request.longest_gap = std::nullopt;
      with_.observer.on_request(request, cell, time_origin(log));
    });
    co_return cell;
  }

  /// The others carry a cell on, within an error budget. But its figure is not that of the replicas that it is named
  /// for, and a resumed run must measure it again.
  task<> fail_if_a_replica_is_lost(decode_cell& cell, const decode_cell& planned, const load_log& log) {
    const bool is_valid = cell.status == cell_status::valid;
    if (cell.pending || (is_valid && !has_warning(cell, warning_code::replica_errors))) co_return;
    co_await look_for_loss(with_.server, with_.record);
    const bool fell_after_the_window = is_valid && log.errors.failed == 0 && cell.failed_requests > 0;
    if (!with_.server.lost_because || fell_after_the_window) co_return;
    cell = planned;
    set_skipped(cell, {cell_status::failed, {}});
    add_outcome_counts(log, cell);
    judge_replicas(log, with_.record.data.run.replicas, cell);
    cell.reason = loss_reason(with_.server, with_.record.data.run);
  }

  /// Once a cell has been found over capacity, those that ask at least as much are skipped.
  std::optional<skip> reason_to_skip(const decode_cell& cell) const {
    const decode_cell* tried = with_.record.over_capacity_within(cell);
    if (tried == nullptr) return std::nullopt;
    const std::string load = tried->speed_up ? "a speed-up of " + compact(*tried->speed_up)
                             : tried->request_rate
                                 ? context_label(tried->context) + " × " + compact(*tried->request_rate) + " req/s"
                                 : context_label(tried->context) + " × " + grouped(tried->concurrency);
    return skip{cell_status::over_capacity, "Not tried, because " + load + " was over capacity."};
  }

  /// A resumed run retraces the same steps.
  task<> search(const workload_recipe& recipe, load_search loads) {
    if (std::optional<decode_cell> top = loads.highest_count_cell()) {
      ++top->concurrency;
      const decode_cell above = with_.layout.planned_cell(recipe, *top, context_);
      if (!above.pending && above.concurrency <= settings().concurrency.back())
        with_.record.row_of(above);  // It shows the bound.
    }
    for (auto column = loads.next(); column && !with_.server.is_closed(); column = loads.next()) {
      const decode_cell planned = with_.layout.planned_cell(recipe, *column, context_);
      co_await measure_all_rounds(recipe, planned);
      loads.learn(with_.record.row_of(planned), *settings().slo);
    }
  }

  /// A search takes its next step by the mean of all rounds, so they follow one another, each with a new prompt.
  task<> measure_all_rounds(const workload_recipe& recipe, const decode_cell& planned) {
    while (rounds_left(with_.record.row_of(planned), settings()) > 0 && !with_.server.is_closed()) {
      const int done = rounds_done(with_.record.row_of(planned));
      if (done > 0) row_.reset();
      co_await measure_or_skip(recipe, planned);
      if (rounds_done(with_.record.row_of(planned)) == done) break;
    }
  }

  task<> recover() {
    if (!with_.server.lost_because) co_await look_for_loss(with_.server, with_.record);
    if (!with_.server.lost_because) co_await with_.drain.wait();
  }

  void report_prefill_requests(const std::vector<request_result>& requests, std::optional<int> round) const {
    decode_cell row = as_cell(row_->point);
    if (with_.server.api.interrupted()) set_pending(row);
    for (request_result request : requests) {
      request.round = round;
      with_.observer.on_request(request, row, requests.front().sent.value_or(requests.front().due));
    }
  }

  void add_gpu_usage(decode_cell& cell, time_window window) const {
    cell.gpu = with_.observer.gpu_usage_between(window.start, window.end);
    if (cell.gpu && cell.gpu->mean_watts > 0.0)
      cell.tokens_per_joule = *cell.total_tokens_per_second / *cell.gpu->mean_watts;
  }

  void add_row(const decode_cell& round) {
    const decode_cell cell = with_round(with_.record.row_of(round), round, settings());
    with_.record.finish(cell);
    finish_step();
    with_.observer.on_cell(cell, with_.record.data);
  }

  void finish_step() {
    with_.record.update_elapsed();
    with_.record.update_timestamps();
    const int planned_steps = with_.progress.state.steps;
    update_work_left();
    // The observer hears of a new total, as when a search ends early, while this step is still the current one.
    if (++with_.progress.state.steps != planned_steps) with_.progress.report();
    ++with_.progress.state.steps_done;
  }

  void update_work_left() {
    const sweep_result& record = with_.record.data;
    const std::optional<bool> caches = with_.server.caches_prompts;
    if (std::exchange(caches_prompts_, caches) != caches || !other_work_)
      other_work_ = estimate_work_left(record, with_.layout, caches, context_);
    show_work_left(estimate_row_work(record, with_.layout, caches, context_) + *other_work_, with_.progress.state);
  }

  tools with_;
  std::int64_t context_;
  int round_;
  bool has_cells_{false};
  std::optional<prepared_row> row_;

  /// Of the other contexts. It changes only with our prefill point, and with what is known of the cache.
  std::optional<work_left> other_work_;
  std::optional<bool> caches_prompts_;
};

}  // namespace speedmatrix::detail
