#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/measure/detail/plan_requests.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// Requests arrive on a schedule, whatever the server does. After the window, those still waiting get as long again
/// to deliver a first token, so that the slowest are measured and not dropped.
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
        duration_(settings.duration) {}

  std::vector<prompt_segment> prefixes() const override { return requests_.prefixes(); }

  void start(load_control& load) override {
    began_ = load.now();
    load.open_window(began_ + warmup_);
    load.close_window(began_ + warmup_ + duration_);
    schedule_arrival(load);
  }

  void on_due(const request_result& /*request*/, load_control& load) override {
    elapsed_gaps_ += arrival_ == arrival_process::poisson ? random_.gamma(burstiness_) : 1.0;
    schedule_arrival(load);
  }

 private:
  void schedule_arrival(load_control& load) {
    const double seconds = elapsed_gaps_ / rate_;
    if (seconds >= to_seconds(warmup_ + duration_)) return;
    const nanoseconds offset = from_seconds(seconds);
    request_spec request = requests_.next();
    request.due = began_ + offset;
    request.warmup = offset < warmup_;
    load.send(std::move(request));
  }

  plan_requests requests_;
  double rate_;
  arrival_process arrival_;
  double burstiness_;
  random_source random_;
  nanoseconds warmup_;
  nanoseconds duration_;
  time_point began_{};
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
