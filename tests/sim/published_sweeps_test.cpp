#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/report/result_file.hpp"
#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"
#include "speedmatrix/sweep/sweep.hpp"
#include "support/golden_table.hpp"

namespace speedmatrix::published_sweeps_test {

sweep_result published(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(SPEEDMATRIX_SOURCE_DIR "/examples/published/" + name + ".json").rdbuf();
  return read_result(bytes.str()).value();
}

sweep_result simulate(const engine_profile& profile, const plan& settings, const sweep_options& options = {},
                      const simulation_options& behaviour = {}) {
  virtual_transport link;
  simulated_engine engine(link, profile, behaviour);
  link.serve(engine.service());
  std::optional<result<sweep_result>> outcome;
  sweep measurement(link, settings, options);
  measurement.start([&](result<sweep_result> done) { outcome = std::move(done); });
  link.run();
  return outcome.value().value();
}

std::string name_of(const decode_cell& cell) {
  return std::to_string(cell.context) + " x " + std::to_string(cell.concurrency);
}

/// The cells whose planned status is not the published one. A cell that is left to be measured counts as valid.
std::vector<std::string> misjudged_cells(const engine_profile& profile, const sweep_result& page) {
  const sweep_result planned = simulate(profile, {}, {.dry_run = true});
  EXPECT_EQ(planned.decode.size(), page.decode.size());
  std::vector<std::string> names;
  for (std::size_t i = 0; i < page.decode.size(); ++i) {
    const decode_cell& ours = planned.decode.at(i);
    EXPECT_EQ(name_of(ours), name_of(page.decode[i]));
    if ((ours.pending ? cell_status::valid : ours.status) != page.decode[i].status) names.push_back(name_of(ours));
  }
  return names;
}

/// Judges the golden table of that name, which `Golden.TheFull*Sweep` ties to a run of the default plan.
void expect_a_close_fit(const std::string& name, double median_limit, double worst_limit) {
  std::vector<test_support::golden_row> ours = test_support::golden_table(name);
  std::erase_if(ours, [](const auto& row) { return row.at("mode") == "prefill"; });
  const sweep_result page = published(name);
  ASSERT_EQ(ours.size(), page.decode.size());

  std::vector<double> errors;
  for (std::size_t i = 0; i < page.decode.size(); ++i) {
    const decode_cell& theirs = page.decode[i];
    ASSERT_EQ(ours[i].at("context") + " x " + ours[i].at("load"), name_of(theirs));
    if (theirs.status != cell_status::valid) continue;
    ASSERT_EQ(ours[i].at("status"), "valid") << name_of(theirs);
    EXPECT_EQ(ours[i].at("warnings"), "-") << name_of(theirs);
    errors.push_back(std::abs(std::stod(ours[i].at("tok/s")) / theirs.total_tokens_per_second.value() - 1));
  }
  std::ranges::sort(errors);
  const double median = (errors.at(errors.size() / 2) + errors.at((errors.size() - 1) / 2)) / 2;
  testing::Test::RecordProperty("median_error", std::to_string(median));
  testing::Test::RecordProperty("worst_error", std::to_string(errors.back()));
  EXPECT_LE(median, median_limit);
  EXPECT_LE(errors.back(), worst_limit);
}

TEST(PublishedSweeps, CapacityAndRunningLimitGiveEveryStatusButTheLoopedOne) {
  const sweep_result lfm = published("lfm");
  const sweep_result ministral = published("ministral");
  EXPECT_EQ(lfm.decode.size() + ministral.decode.size(), 88);
  EXPECT_EQ(misjudged_cells(lfm_profile(), lfm), std::vector<std::string>{"8192 x 32"});
  EXPECT_EQ(misjudged_cells(ministral_profile(), ministral), std::vector<std::string>{});
}

TEST(PublishedSweeps, AnEngineThatLoopsAt8KTimes32IsFoundLooped) {
  const auto there = [](std::int64_t prompt_tokens, int running) { return prompt_tokens < 9000 && running == 32; };
  const sweep_result ours = simulate(lfm_profile(), {.contexts = {8192}, .concurrency = {16, 32}, .skip_prefill = true},
                                     {}, {.loops_when = there});
  EXPECT_EQ(ours.decode.at(0).status, cell_status::valid);
  EXPECT_EQ(ours.decode.at(1).status, cell_status::looped);
  EXPECT_FALSE(ours.decode.at(1).loop_excerpt.empty());
  EXPECT_FALSE(ours.decode.at(1).total_tokens_per_second);
}

TEST(PublishedSweeps, TheFullLfmSweepFitsItsPage) { expect_a_close_fit("lfm", 0.05, 0.18); }

TEST(PublishedSweeps, TheFullMinistralSweepFitsItsPage) { expect_a_close_fit("ministral", 0.016, 0.057); }

TEST(SimulatedSweeps, GiveTheSameFiguresEachTimeThoughTheirPromptsAreNew) {
  const plan settings{.contexts = {1024, 3000},
                      .concurrency = {1, 8},
                      .burst = burst_plan{.requests = 9},
                      .open_loop = open_loop_plan{.rates = {4}},
                      .duration = std::chrono::seconds(2),
                      .max_tokens = 40,
                      .prefix = prefix_mode::distinct};
  for (const engine_profile& profile : {lfm_profile(), ministral_profile()}) {
    const sweep_result first = simulate(profile, settings);
    for (const decode_cell& cell : first.decode) EXPECT_EQ(cell.status, cell_status::valid) << cell.reason;
    EXPECT_EQ(write_result(simulate(profile, settings)), write_result(first));
  }
}

}  // namespace speedmatrix::published_sweeps_test
