#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <utility>

#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::detail {

/// Where the sweep stands, for the observer.
class progress_reporter {
 public:
  explicit progress_reporter(sweep_observer& observer) : observer_(observer) {}

  sweep_progress state;

  void report() const { observer_.on_progress(state); }

  void enter(sweep_phase phase) {
    state.phase = phase;
    state.cell_fraction = phase == sweep_phase::draining ? 1 : 0;
    state.tokens_per_second.reset();
    report();
  }

 private:
  sweep_observer& observer_;
};

/// Reports a running load's phase, rate and share done: at each change of phase, and four times a second.
class load_progress {
 public:
  load_progress(progress_reporter& progress, const dispatcher& load, time_point now, nanoseconds planned_time)
      : progress_(progress),
        load_(load),
        began_(now),
        planned_time_(planned_time),
        time_left_at_start_(progress.state.time_left),
        totals_{{now, 0}} {}

  void update(time_point now) {
    const sweep_phase phase = load_.phase() == scheduler_phase::starting     ? sweep_phase::starting
                              : load_.phase() == scheduler_phase::warming_up ? sweep_phase::warming_up
                                                                             : sweep_phase::measuring;
    sweep_progress& state = progress_.state;
    if (phase == state.phase && now - totals_.back().first < std::chrono::milliseconds(250)) return;
    totals_.emplace_back(now, load_.meter().tokens());
    if (totals_.size() > 5) totals_.pop_front();
    const auto counted = static_cast<double>(totals_.back().second - totals_.front().second);

    state.phase = phase;
    state.tokens_per_second = counted * tokens_per_event() / to_seconds(now - totals_.front().first);
    state.cell_fraction = std::clamp(fraction_done(now), 0.0, 1.0);
    state.time_left = std::max(time_left_at_start_ - std::min(now - began_, planned_time_), nanoseconds{});
    progress_.report();
  }

 private:
  double tokens_per_event() const { return load_.log().options.counting.tokens_per_event.value_or(1); }

  double fraction_done(time_point now) const {
    const load_log& log = load_.log();
    if (log.window.has_end() && log.window.end > log.window.start)
      return to_seconds(now - log.window.start) / to_seconds(log.window.length());
    if (log.shape.requests > 0 && log.shape.open)
      return static_cast<double>(log.requests.size() - load_.streams().busy()) / *log.shape.requests;
    const double expected = static_cast<double>(log.shape.requests.value_or(0)) * log.options.max_tokens.value_or(0);
    return expected > 0 ? static_cast<double>(load_.meter().window_tokens()) * tokens_per_event() / expected : 0;
  }

  progress_reporter& progress_;
  const dispatcher& load_;
  time_point began_;
  nanoseconds planned_time_;
  nanoseconds time_left_at_start_;
  std::deque<std::pair<time_point, std::int64_t>> totals_;  ///< Of tokens, over the last second or so.
};

}  // namespace speedmatrix::detail
