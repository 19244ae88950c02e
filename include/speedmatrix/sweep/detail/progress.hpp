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
  nanoseconds load_time{};  ///< The part of `state.time_left` that is put down to the current cell's load.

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

/// Works out a running load's phase, rate and share done: at each change of phase, and four times a second.
class load_progress {
 public:
  load_progress(progress_reporter& progress, const dispatcher& load, time_point now, nanoseconds warmup)
      : progress_(progress),
        load_(load),
        warmup_(warmup),
        time_after_load_(std::max(progress.state.time_left - progress.load_time, nanoseconds{})),
        totals_{{now, 0}} {}

  /// True if there is something to report.
  bool update(time_point now) {
    const sweep_phase phase = load_.phase() == scheduler_phase::starting     ? sweep_phase::starting
                              : load_.phase() == scheduler_phase::warming_up ? sweep_phase::warming_up
                                                                             : sweep_phase::measuring;
    sweep_progress& state = progress_.state;
    if (phase == state.phase && now - totals_.back().first < std::chrono::milliseconds(250)) return false;
    totals_.emplace_back(now, load_.meters().tokens());
    if (totals_.size() > 5) totals_.pop_front();
    const auto counted = static_cast<double>(totals_.back().second - totals_.front().second);

    state.phase = phase;
    state.tokens_per_second = counted * tokens_per_event() / to_seconds(now - totals_.front().first);
    state.cell_fraction = std::clamp(fraction_done(now), 0.0, 1.0);
    state.time_left = time_after_load_ + time_to_end(now, state.cell_fraction);
    return true;
  }

 private:
  double tokens_per_event() const { return load_.log().options.counting.tokens_per_event.value_or(1); }

  /// A load that has not named its window's end goes on for the planned time, and for at least a warm-up more.
  time_point window_end(time_point now) const {
    const time_window& window = load_.log().window;
    if (window.has_end()) return window.end;
    return std::max(window.start + progress_.load_time - warmup_, now + warmup_);
  }

  double fraction_done(time_point now) const {
    const load_log& log = load_.log();
    if (!log.window.has_start() || now <= log.window.start) return 0;
    const double elapsed = to_seconds(now - log.window.start);
    if (log.window.has_end() || !log.shape.requests)
      return elapsed / to_seconds(std::max(window_end(now), now) - log.window.start);
    if (log.shape.open) {  // A trace's requests may come in bursts, and its replies after its last arrival.
      const auto ended = static_cast<double>(log.requests.size() - load_.streams().busy());
      return std::min(ended / std::max(*log.shape.requests, 1),
                      elapsed / std::max(to_seconds(progress_.load_time), elapsed));
    }
    const double expected = static_cast<double>(*log.shape.requests) * log.options.max_tokens.value_or(0);
    return expected > 0 ? static_cast<double>(load_.meters().window_tokens()) * tokens_per_event() / expected : 0;
  }

  nanoseconds time_to_end(time_point now, double fraction) const {
    const load_log& log = load_.log();
    if (!log.window.has_start()) return progress_.load_time;
    if (log.window.has_end() || !log.shape.requests) return std::max(window_end(now) - now, nanoseconds{});
    return from_seconds((1 - fraction) * to_seconds(progress_.load_time));
  }

  progress_reporter& progress_;
  const dispatcher& load_;
  nanoseconds warmup_;
  nanoseconds time_after_load_;
  std::deque<std::pair<time_point, std::int64_t>> totals_;  ///< Of tokens, over the last second or so.
};

}  // namespace speedmatrix::detail
