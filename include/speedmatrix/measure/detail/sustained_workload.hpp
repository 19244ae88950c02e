#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/measure/detail/load_rules.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// Every stream starts a new request as its last one ends. The warm-up begins when all have delivered a token.
class sustained_workload final : public workload {
 public:
  sustained_workload(int streams, nanoseconds warmup, nanoseconds duration, std::optional<double> precision)
      : workload({.streams = streams, .precision = precision}),
        warmup_(bounded(warmup)),
        duration_(bounded(duration)) {}

  void start(load_control& load) override {
    for (int stream = 0; stream < shape().streams; ++stream) load.send({});
  }

  void on_first_token(const request_result& request, load_control& load) override {
    const auto stream = static_cast<std::size_t>(*request.stream);
    if (stream >= has_streamed_.size()) has_streamed_.resize(stream + 1);
    if (has_streamed_[stream]) return;
    has_streamed_[stream] = true;
    if (++streaming_ < shape().streams) return;
    load.open_window(load.now() + warmup_);
    load.close_window(load.now() + warmup_ + duration_);
  }

  void on_result(const request_result& /*request*/, std::string_view /*reply*/, load_control& load) override {
    load.send({});
  }

 private:
  nanoseconds warmup_;
  nanoseconds duration_;
  std::vector<bool> has_streamed_;
  int streaming_{0};
};

inline workload_recipe sustained_recipe() {
  const auto make = [](const workload_setup& setup) {
    const plan& p = setup.settings;
    return std::make_unique<sustained_workload>(setup.cell.concurrency, p.warmup, p.duration, p.precision);
  };
  return {std::string(load_mode::sustained), make, [](const plan& p) { return concurrency_columns(p, p.sustained); }};
}

}  // namespace speedmatrix::detail
