#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/measure/detail/load_rules.hpp"
#include "speedmatrix/measure/detail/plan_requests.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// Tells when each of so many streams has delivered a token.
class streams_heard {
 public:
  explicit streams_heard(int streams) : missing_(streams) {}

  /// True for the token that completes them.
  bool add(std::size_t stream) {
    if (stream >= heard_.size()) heard_.resize(stream + 1);
    if (heard_[stream]) return false;
    heard_[stream] = true;
    return --missing_ == 0;
  }

  bool has_all() const { return missing_ <= 0; }

 private:
  std::vector<bool> heard_;
  int missing_;
};

/// Every stream starts a new request as its last one ends. The warm-up begins when all have delivered a token.
class sustained_workload final : public workload {
 public:
  sustained_workload(int streams, nanoseconds warmup, nanoseconds duration, std::optional<double> precision,
                     const plan_requests& requests = {})
      : workload({.streams = streams, .precision = precision, .warm_plan_prompts = !requests.makes_prompts()}),
        requests_(requests),
        warmup_(bounded(warmup)),
        duration_(bounded(duration)),
        heard_(streams) {}

  std::vector<prompt_segment> prefixes() const override { return requests_.prefixes(); }

  void start(load_control& load) override {
    for (int stream = 0; stream < shape().streams; ++stream) load.send(requests_.next());
  }

  void on_first_token(const request_result& request, load_control& load) override {
    if (!heard_.add(static_cast<std::size_t>(*request.stream))) return;
    load.open_window(load.now() + warmup_);
    load.close_window(load.now() + warmup_ + duration_);
  }

  void on_result(const request_result& /*request*/, std::string_view /*reply*/, load_control& load) override {
    load.send(requests_.next());
  }

 private:
  plan_requests requests_;
  nanoseconds warmup_;
  nanoseconds duration_;
  streams_heard heard_;
};

inline workload_recipe sustained_recipe() {
  const auto make = [](const workload_setup& setup) {
    const plan& p = setup.settings;
    return std::make_unique<sustained_workload>(setup.cell.concurrency, p.warmup, p.duration, p.precision,
                                                plan_requests(setup));
  };
  return {std::string(load_mode::sustained), make, [](const plan& p) { return concurrency_columns(p, p.sustained); }};
}

}  // namespace speedmatrix::detail
