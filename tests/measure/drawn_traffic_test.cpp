#include <chrono>
#include <cmath>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "speedmatrix/measure/detail/open_loop_workload.hpp"
#include "speedmatrix/measure/detail/plan_requests.hpp"
#include "support/scheduler_bench.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::drawn_traffic_test {

using namespace std::chrono_literals;
using namespace test_support;

void expect_moments(const std::function<double()>& next, double mean, double deviation) {
  constexpr int draws = 50'000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < draws; ++i) {
    const double value = next();
    sum += value / draws;
    squares += value * value / draws;
  }
  EXPECT_NEAR(sum, mean, 0.02 * mean);
  EXPECT_NEAR(std::sqrt(squares - sum * sum), deviation, 0.03 * deviation);
}

TEST(Draws, HaveTheMeanAndDeviationThatWereAskedFor) {
  detail::random_source random(1);
  const auto of = [&random](distribution values) {
    return [&random, values] { return static_cast<double>(detail::draw(values, random)); };
  };
  expect_moments(of(distribution::lognormal(4000, 2500)), 4000, 2500);
  expect_moments(of(distribution::normal(300, 50)), 300, 50);
  expect_moments(of(distribution::uniform(1, 6)), 3.5, std::sqrt(35.0 / 12));
  for (const double shape : {0.25, 1.0, 4.0})
    expect_moments([&] { return random.gamma(shape); }, 1, 1 / std::sqrt(shape));
}

TEST(Draws, AreCutToOneAndToTheMost) {
  detail::random_source random(1);
  for (int i = 0; i < 100; ++i)
    EXPECT_THAT(detail::draw(distribution::normal(5, 1e6), random, 9), testing::AnyOf(1, 9));
}

/// Has each request ready so long after it was due.
struct slow_client : workload_scheduler {
  slow_client(const plan& settings, std::function<nanoseconds(std::size_t)> how_late)
      : workload_scheduler(std::make_unique<detail::open_loop_workload>(settings, 10)), delay(std::move(how_late)) {}

  void on_sent(std::size_t request, time_point at) {
    on_ready(static_cast<std::size_t>(log().requests[request].stream), at + delay(request));
    workload_scheduler::on_sent(request, at);
  }

  std::function<nanoseconds(std::size_t)> delay;
};

TEST(LateRequests, AreTheClientsLimitAndNotTheServersQueue) {
  const plan settings{.open_loop = open_loop_plan{.arrival = arrival_process::constant}, .duration = 9s, .warmup = 1s};
  const auto growing = [](std::size_t request) { return nanoseconds(static_cast<int>(request) * 40ms); };
  const auto reply = [&](std::size_t request, time_point) { return paced_reply{100ms + growing(request), 10ms, 3}; };
  EXPECT_THAT(warning_codes(play(slow_client(settings, growing), reply)), testing::ElementsAre("client_limited"));
  const auto punctual = [](std::size_t) { return nanoseconds{}; };
  EXPECT_THAT(warning_codes(play(slow_client(settings, punctual), reply)), testing::ElementsAre("falling_behind"));
}

}  // namespace speedmatrix::drawn_traffic_test
