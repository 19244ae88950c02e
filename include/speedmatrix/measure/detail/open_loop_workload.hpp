#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/measure/detail/load_rules.hpp"
#include "speedmatrix/measure/detail/plan_requests.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// Requests arrive on a schedule, whatever the server does. After the window, those still waiting get as long again
/// to deliver a first token, so that the slowest are measured and not dropped.
///
/// A search needs a verdict at each rate, so there the warm-up lasts twice as long as the first reply took to end.
class open_loop_workload final : public workload {
 public:
  open_loop_workload(const plan& settings, double rate, const plan_requests& requests = {})
      : workload({.streams = settings.open_loop->max_in_flight,
                  .open = true,
                  .grace = settings.duration,
                  .warm_plan_prompts = !requests.makes_prompts(),
                  .longest_prompt = requests.longest_prompt(),
                  .sends_segments = requests.makes_prompts()}),
        requests_(requests),
        rate_(rate),
        arrival_(settings.open_loop->arrival),
        burstiness_(settings.open_loop->burstiness),
        random_(settings.seed),
        warmup_(settings.warmup),
        duration_(settings.duration),
        finds_warmup_(settings.search) {}

  std::vector<prompt_segment> prefixes() const override { return requests_.prefixes(); }

  void start(load_control& load) override {
    began_ = load.now();
    if (!finds_warmup_) place_window(warmup_, load);
    schedule_arrival(load);
  }

  void on_due(const request_result& /*request*/, load_control& load) override {
    // Ten seconds of arrivals without a token are an overload, which needs no steady state to show.
    const nanoseconds elapsed = load.now() - began_;
    if (++unanswered_ > 10 * rate_ + 10 || elapsed >= longest_warmup * duration_) place_window(elapsed, load);
    elapsed_gaps_ += arrival_ == arrival_process::poisson ? random_.gamma(burstiness_) : 1.0;
    schedule_arrival(load);
  }

  void on_first_token(const request_result& /*request*/, load_control& /*load*/) override { --unanswered_; }

  void on_result(const request_result& /*request*/, std::string_view /*reply*/, load_control& load) override {
    place_window(std::min(2 * (load.now() - began_), longest_warmup * duration_), load);
  }

 private:
  static constexpr int longest_warmup = 10;  ///< In durations.

  /// The first call stands. The window opens after every arrival that has been marked as warm-up.
  void place_window(nanoseconds warmup, load_control& load) {
    if (std::exchange(is_placed_, true)) return;
    warmup_ = std::max({warmup_, warmup, last_offset_ + nanoseconds(1)});
    load.open_window(began_ + warmup_);
    load.close_window(began_ + warmup_ + duration_);
  }

  void schedule_arrival(load_control& load) {
    const double seconds = elapsed_gaps_ / rate_;
    if (is_placed_ && seconds >= to_seconds(warmup_ + duration_)) return;
    last_offset_ = from_seconds(std::min(seconds, to_seconds(forever)));
    request_spec request = requests_.next();
    request.due = began_ + last_offset_;
    request.warmup = !is_placed_ || last_offset_ < warmup_;
    load.send(std::move(request));
  }

  plan_requests requests_;
  double rate_;
  arrival_process arrival_;
  double burstiness_;
  random_source random_;
  nanoseconds warmup_;
  nanoseconds duration_;
  bool finds_warmup_;
  bool is_placed_{false};
  double unanswered_{0};
  time_point began_{};
  nanoseconds last_offset_{-1};
  double elapsed_gaps_{0};  ///< In mean gaps, so that constant arrivals gather no rounding error.
};

inline workload_recipe open_loop_recipe() {
  const auto make = [](const workload_setup& setup) {
    return std::make_unique<open_loop_workload>(setup.settings, *setup.cell.request_rate, plan_requests(setup));
  };
  const auto columns = [](const plan& p) {
    std::vector<decode_cell> cells;
    if (!p.open_loop) return cells;
    for (const double rate : p.open_loop->rates) cells.push_back({.request_rate = rate});
    return cells;
  };
  return {std::string(load_mode::open_loop), make, columns};
}

}  // namespace speedmatrix::detail
