#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "speedmatrix/measure/detail/open_loop_workload.hpp"
#include "support/scheduler_bench.hpp"
#include "support/warning_codes.hpp"

// How often `falling_behind` is raised, on both sides of a server's capacity. SPEEDMATRIX_SEEDS=20000 prints the rates.

namespace speedmatrix::falling_behind_test {

using namespace std::chrono_literals;
using namespace test_support;

/// `slots` requests at a time, in order of arrival, and 30 s of Poisson arrivals at a share of what that can carry.
struct queue_model {
  int slots;
  nanoseconds service;
  double load;
  double spread{0};  ///< Service times vary by up to this share.
};

decode_cell cell_of(const queue_model& model, std::uint64_t seed) {
  const plan settings{.open_loop = open_loop_plan{}, .seed = seed};
  const double rate = model.load * model.slots / to_seconds(model.service);
  std::multiset<time_point> free_at;
  for (int slot = 0; slot < model.slots; ++slot) free_at.emplace();
  detail::random_source random(~seed);
  return play(workload_scheduler(std::make_unique<detail::open_loop_workload>(settings, rate)),
              [&](std::size_t, time_point now) {
                const time_point begins = std::max(free_at.extract(free_at.begin()).value(), now);
                const nanoseconds fifth =
                    from_seconds(to_seconds(model.service) * (1 + model.spread * (2 * random.uniform() - 1)) / 5);
                free_at.insert(begins + 5 * fifth);
                return paced_reply{.first_token = begins + fifth - now, .gap = fifth, .tokens = 5};
              });
}

/// The share of seeds with that warning, or with any.
double share_warned(const queue_model& model, const std::string& code = "") {
  const char* wanted = std::getenv("SPEEDMATRIX_SEEDS");
  const std::uint64_t seeds = wanted != nullptr ? std::stoul(wanted) : 100;
  double warned = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const decode_cell cell = cell_of(model, seed);
    warned += (code.empty() ? !cell.warnings.empty() : detail::has_warning(cell, code)) ? 1 : 0;
  }
  const double share = warned / static_cast<double>(seeds);
  if (wanted != nullptr) {
    std::cout << model.slots << " slots of " << detail::seconds_text(model.service) << " at " << model.load << ": "
              << detail::percent_text(share, 2) << '\n';
  }
  return share;
}

TEST(FallingBehind, AServerUnderHalfItsCapacityGetsNoWarning) {
  const std::vector<queue_model> models{
      {1, 1s, 0.49}, {1, 100ms, 0.49}, {8, 2s, 0.49}, {8, 2s, 0.49, 0.9}, {64, 2500ms, 0.1, 0.9}};
  double share = 0;
  for (const queue_model& model : models) share += share_warned(model) / static_cast<double>(models.size());
  EXPECT_LE(share, 0.005);
}

TEST(FallingBehind, ABusyServerThatKeepsUpRarelyGetsIt) { EXPECT_LE(share_warned({8, 800ms, 0.8}), 0.03); }

TEST(FallingBehind, AServerOverItsCapacityGetsItTheMoreSurelyTheFurtherOver) {
  EXPECT_GE(share_warned({8, 800ms, 1.1}, "falling_behind"), 0.6);
  EXPECT_GE(share_warned({8, 800ms, 1.25}, "falling_behind"), 0.95);
  EXPECT_GE(share_warned({8, 800ms, 1.5}, "falling_behind"), 0.995);
}

TEST(FallingBehind, ConstantArrivalsShowEvenASmallExcess) {
  for (const double rate : {9.9, 10.5}) {
    const plan settings{.open_loop = open_loop_plan{.arrival = arrival_process::constant}};
    time_point free_at;
    const decode_cell cell = play(workload_scheduler(std::make_unique<detail::open_loop_workload>(settings, rate)),
                                  [&](std::size_t, time_point now) {
                                    free_at = std::max(free_at, now) + 100ms;
                                    return paced_reply{.first_token = free_at - now, .tokens = 1};
                                  });
    EXPECT_EQ(detail::has_warning(cell, "falling_behind"), rate > 10);
  }
}

}  // namespace speedmatrix::falling_behind_test
