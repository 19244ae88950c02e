#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/plan_requests.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// Cold prompts arrive one at a time while streams decode. The first goes alone, before the streams start. The window
/// opens and closes with a pause, so it holds whole prefills, and may be longer than planned.
class interference_workload final : public workload {
 public:
  explicit interference_workload(const workload_setup& setup)
      : workload({.streams = setup.cell.concurrency + 1,
                  .warm_plan_prompts = !plan_requests(setup).makes_prompts(),
                  .timeline = true,
                  .longest_prompt = *setup.cell.injected_tokens}),
        requests_(setup),
        max_tokens_(setup.settings.interference->max_tokens),
        pause_(setup.settings.interference->pause),
        warmup_(setup.settings.warmup),
        duration_(setup.settings.duration),
        heard_(setup.cell.concurrency) {}

  std::vector<prompt_segment> prefixes() const override { return requests_.prefixes(); }

  void start(load_control& load) override { inject(load); }

  void on_first_token(const request_result& request, load_control& load) override {
    if (request.injected || !heard_.add(request.tag)) return;
    load.open_window(load.now() + warmup_);
    planned_end_ = load.now() + warmup_ + duration_;
    load.set_timer(load.now() + warmup_ + pause_, 0);
  }

  void on_timer(time_point at, std::uint32_t /*tag*/, load_control& load) override {
    if (at >= planned_end_ && injected_ > 1) return load.close_window(at);
    inject(load);
  }

  void on_result(const request_result& request, std::string_view /*reply*/, load_control& load) override {
    if (!request.injected) return decode(request.tag, load);
    if (injected_ == 1) {
      for (int stream = 1; stream < shape().streams; ++stream) decode(static_cast<std::uint32_t>(stream), load);
      return;
    }
    const nanoseconds pause = std::max(pause_, request.ttft.value_or(pause_));
    load.set_timer(std::max(load.now(), request.first_token.value_or(load.now()) + pause), 0);
  }

 private:
  void inject(load_control& load) {
    ++injected_;
    load.send({.prompt = {requests_.new_text(shape().longest_prompt)}, .max_tokens = max_tokens_, .injected = true});
  }

  void decode(std::uint32_t stream, load_control& load) {
    request_spec request = requests_.next();
    request.tag = stream;
    load.send(std::move(request));
  }

  plan_requests requests_;
  int max_tokens_;
  nanoseconds pause_;
  nanoseconds warmup_;
  nanoseconds duration_;
  streams_heard heard_;
  time_point planned_end_{};
  std::size_t injected_{0};
};

/// The plan as a cell of interference sees it. Without a duration, its window holds one prompt.
inline plan with_own_streams(const plan& p) {
  if (!p.interference || !p.interference->streams) return p;
  const interference_streams& streams = *p.interference->streams;
  return {.concurrency = {streams.concurrency},
          .duration = {},
          .warmup = streams.warmup,
          .max_tokens = streams.max_tokens,
          .seed = p.seed,
          .prompt_lengths = distribution::fixed(static_cast<double>(streams.context)),
          .interference = p.interference};
}

inline workload_recipe interference_recipe() {
  const auto make = [](const workload_setup& setup) {
    const plan settings = with_own_streams(setup.settings);
    return std::make_unique<interference_workload>(workload_setup{settings, setup.cell, setup.model_length});
  };
  const auto columns = [](const plan& p) {
    std::vector<decode_cell> cells;
    for (decode_cell cell : concurrency_columns(with_own_streams(p), p.interference.has_value())) {
      for (const std::int64_t size : p.interference->sizes) {
        cell.injected_tokens = size;
        cells.push_back(cell);
      }
    }
    return cells;
  };
  return {std::string(load_mode::interference), make, columns};
}

}  // namespace speedmatrix::detail
