#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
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

/// How a sustained cell starts, and how long it lasts.
struct sustained_timing {
  nanoseconds warmup{};
  nanoseconds duration{};
  std::optional<double> precision{};
  bool stagger{false};
  std::optional<int> running_limit{};  ///< Of the server. Streams beyond it wait in its queue.
};

/// Every stream starts a new request as its last one ends. The warm-up begins when all have delivered a token.
///
/// Staggered streams start spread through their replies, so they restart one at a time. The warm-up begins just after
/// a prefill, and the window ends as long after another: it holds whole restarts.
class sustained_workload final : public workload {
 public:
  sustained_workload(int streams, const sustained_timing& timing, const plan_requests& requests = {})
      : workload({.streams = streams,
                  .precision = timing.precision,
                  .warm_plan_prompts = !requests.makes_prompts(),
                  .longest_prompt = requests.longest_prompt(),
                  .restarts_together = !timing.stagger && !requests.draws_output_limits() &&
                                       streams <= timing.running_limit.value_or(streams),
                  .queues = streams > timing.running_limit.value_or(streams),
                  .sends_segments = requests.makes_prompts() || timing.stagger}),
        requests_(requests),
        warmup_(bounded(timing.warmup)),
        duration_(bounded(timing.duration)),
        running_(std::min(streams, timing.running_limit.value_or(streams))),
        stagger_(timing.stagger),
        heard_(streams) {}

  std::vector<prompt_segment> prefixes() const override { return requests_.prefixes(); }

  void start(load_control& load) override {
    for (int stream = 0; stream < shape().streams; ++stream) {
      const bool is_under_way = stagger_ && stream > 0 && stream < running_;
      request_spec request =
          is_under_way ? requests_.next_under_way(static_cast<double>(stream) / running_) : requests_.next();
      // No later request waits as these do: behind all the staggered prompts, or in a queue that is still short.
      request.warmup = (stagger_ && running_ > 1) || shape().queues;
      load.send(std::move(request));
    }
  }

  void on_first_token(const request_result& request, load_control& load) override {
    heard_.add(static_cast<std::size_t>(*request.stream));
    if (!steady_since_ && heard_.has_all() && !(shape().queues && request.warmup)) {
      steady_since_ = load.now();
      load.open_window(load.now() + warmup_);
      if (stagger_) load.set_timer(load.now() + longest_window * duration_, 0);
      if (!stagger_) load.close_window(load.now() + warmup_ + duration_);
    } else if (steady_since_ && ends_whole_restarts(request, load.now() - *steady_since_)) {
      load.close_window(load.now() + warmup_);
    }
  }

  void on_timer(time_point at, std::uint32_t /*tag*/, load_control& load) override { load.close_window(at + warmup_); }

  void on_result(const request_result& /*request*/, std::string_view /*reply*/, load_control& load) override {
    load.send(requests_.next());
  }

 private:
  static constexpr int longest_window = 3;  ///< In durations.

  /// Restarts come evenly where each prefill holds up the others. Where prefills overlap, restarts come in a run and
  /// then pause, so the window must hold as many of each stream's.
  bool ends_whole_restarts(const request_result& restart, nanoseconds elapsed) {
    ++restarts_;
    const bool overlap = !shape().queues && *restart.ttft > elapsed / restarts_;
    return elapsed >= duration_ && (!overlap || restarts_ % running_ == 0);
  }

  plan_requests requests_;
  nanoseconds warmup_;
  nanoseconds duration_;
  int running_;
  bool stagger_;
  streams_heard heard_;
  std::optional<time_point> steady_since_;
  std::int64_t restarts_{0};  ///< Since then.
};

inline workload_recipe sustained_recipe() {
  const auto make = [](const workload_setup& setup) {
    const plan& p = setup.settings;
    const sustained_timing timing{p.warmup, p.duration, p.precision, p.stagger, setup.running_limit};
    return std::make_unique<sustained_workload>(setup.cell.concurrency, timing, plan_requests(setup));
  };
  return {std::string(load_mode::sustained), make, [](const plan& p) { return concurrency_columns(p, p.sustained); }};
}

}  // namespace speedmatrix::detail
