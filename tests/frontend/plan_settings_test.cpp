#include "speedmatrix/core/detail/plan_settings.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/settings.hpp"

namespace speedmatrix::detail::plan_settings_test {

using namespace std::chrono_literals;
using testing::ElementsAre;

std::vector<std::string> changes(const plan& before, const plan& after) {
  std::vector<std::string> lines;
  for (const auto& [name, first, second] : differences(plan_settings(before), plan_settings(after))) {
    lines.push_back(name + ": " + first + " to " + second);
  }
  return lines;
}

TEST(plan_settings, a_changed_setting_is_named_with_both_values) {
  EXPECT_THAT(changes({}, {.contexts = {8192}, .duration = 5s, .precision = 0.02, .temperature = 0.5}),
              ElementsAre("contexts: none to 8192", "duration: 30 s to 5 s", "precision: off to 2%",
                          "temperature: the server's to 0.5"));
}

TEST(plan_settings, the_models_name_and_the_timeouts_may_change) {
  EXPECT_THAT(changes({}, {.model = "m", .limits = {.stall = 1s}}), testing::IsEmpty());
}

TEST(plan_settings, a_changed_load_is_named_once) {
  const plan twenty{.burst = burst_plan{.requests = 20}};
  EXPECT_THAT(changes({}, twenty), ElementsAre("burst: off to 20 requests after 0 to warm up"));
  EXPECT_THAT(changes(twenty, {.burst = burst_plan{.requests = 9, .warmup_requests = 1}}),
              ElementsAre("burst: 20 requests after 0 to warm up to 9 requests after 1 to warm up"));
}

TEST(plan_settings, a_setting_that_its_loads_summary_leaves_out_is_still_compared) {
  EXPECT_THAT(
      changes({.burst = burst_plan{.requests = 20}}, {.burst = burst_plan{.requests = 20, .requests_per_stream = 2}}),
      ElementsAre("requests for each stream: 5 to 2"));
}

}  // namespace speedmatrix::detail::plan_settings_test
