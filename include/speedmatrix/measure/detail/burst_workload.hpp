#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/plan_requests.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// A fixed number of requests, after the warm-up ones have all ended. The window runs from first send to last token.
class burst_workload final : public workload {
 public:
  burst_workload(int streams, int warmup_requests, int requests, const plan_requests& source = {}, bool queues = false)
      : workload({.streams = streams,
                  .requests = requests,
                  .warm_plan_prompts = !source.makes_prompts(),
                  .longest_prompt = source.longest_prompt(),
                  .queues = queues,
                  .sends_segments = source.makes_prompts()}),
        source_(source),
        warmups_(warmup_requests) {}

  std::vector<prompt_segment> prefixes() const override { return source_.prefixes(); }

  void start(load_control& load) override { fill_streams(load); }

  void on_sent(const request_result& request, load_control& load) override {
    if (!request.warmup) load.open_window(*request.sent);
  }

  void on_result(const request_result& /*request*/, std::string_view /*reply*/, load_control& load) override {
    ++ended_;
    fill_streams(load);
  }

 private:
  void fill_streams(load_control& load) {
    const int allowed = ended_ < warmups_ ? warmups_ : warmups_ + *shape().requests;
    for (; sent_ < allowed && sent_ - ended_ < shape().streams; ++sent_) {
      request_spec request = source_.next();
      request.warmup = sent_ < warmups_;
      load.send(std::move(request));
    }
  }

  plan_requests source_;
  int warmups_;
  int sent_{0};
  int ended_{0};
};

inline workload_recipe burst_recipe() {
  const auto make = [](const workload_setup& setup) {
    const burst_plan& burst = *setup.settings.burst;
    const int streams = setup.cell.concurrency;
    return std::make_unique<burst_workload>(streams, burst.warmup_requests.value_or(streams),
                                            burst.requests.value_or(burst.requests_per_stream * streams),
                                            plan_requests(setup), streams > setup.running_limit.value_or(streams));
  };
  return {std::string(load_mode::burst), make,
          [](const plan& p) { return concurrency_columns(p, p.burst.has_value()); }};
}

}  // namespace speedmatrix::detail
