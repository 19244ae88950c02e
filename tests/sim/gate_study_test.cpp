// The regression gate on results of the simulated engine: slowdowns that it must catch, and the study in
// docs/compare.md.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/report/formats.hpp"
#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sweep/sweep.hpp"
#include "support/mock_server.hpp"

namespace speedmatrix::gate_study_test {

using namespace std::chrono_literals;
using test_support::completion;
using test_support::mock_server;
using test_support::small_plan;
using testing::HasSubstr;

sweep_result run_on(const engine_profile& profile, const plan& settings, double speed = 1) {
  virtual_transport link;
  simulated_engine engine(link, profile, {.speed = speed});
  link.serve(engine.service());
  std::optional<result<sweep_result>> outcome;
  sweep measurement(link, settings);
  measurement.start([&](result<sweep_result> done) { outcome = std::move(done); });
  link.run();
  return outcome.value().value();
}

TEST(GateCases, ABurstThatTakesHalfAsLongAgainIsARegression) {
  const plan burst{.contexts = {8192},
                   .concurrency = {4},
                   .skip_prefill = true,
                   .sustained = false,
                   .burst = burst_plan{.requests = 8},
                   .max_tokens = 32};
  const comparison both =
      compare_results(run_on(lfm_profile(), burst), run_on(lfm_profile(), burst, 1 / 1.5), {.max_regression = 0.05})
          .value();
  const decode_cell& before = both.baseline.decode.at(0);
  EXPECT_LT(before.total_tokens_per_second_interval->low,
            both.candidate.decode.at(0).total_tokens_per_second_interval->high)
      << "waves of prefill make the intervals overlap";
  EXPECT_NEAR(both.changes.at(0).change.value(), -1.0 / 3, 0.01);
  EXPECT_TRUE(both.changes.at(0).regression);
}

TEST(GateCases, AFreezeWidensItsOwnIntervalButNeverPasses) {
  plan p = small_plan({1});
  p.duration = 30s;
  p.max_tokens = 4000;
  mock_server steady;
  mock_server freezing;
  steady.gap = freezing.gap = 100ms;
  freezing.intercept = [&](const completion& request) {
    if (!request.is_of_a_cell()) return false;
    freezing.after(10'050ms, [&] { freezing.gap = 9100ms; });
    freezing.after(11s, [&] { freezing.gap = 100ms; });
    return false;
  };
  const comparison both = compare_results(steady.measure(p), freezing.measure(p), {.max_regression = 0.05}).value();
  EXPECT_NEAR(both.changes.at(1).change.value(), -0.3, 0.01);
  EXPECT_EQ(both.verdict(), gate_verdict::inconclusive);
  EXPECT_THAT(render_comparison(both).value(),
              testing::AllOf(HasSubstr("server_paused"), testing::Not(HasSubstr("PASSED"))));
}

TEST(GateCases, ALongerTtftFailsTheGateOnLatency) {
  plan p = small_plan({1});
  p.skip_prefill = true;
  mock_server slow;
  slow.first_token = 5400ms;
  const sweep_result before = mock_server().measure(p);
  const sweep_result after = slow.measure(p);
  const comparison speeds = compare_results(before, after, {.max_regression = 0.05}).value();
  EXPECT_EQ(speeds.verdict(), gate_verdict::pass);
  EXPECT_THAT(render_comparison(speeds, "markdown").value(), HasSubstr("A TTFT is 54.0 times as long"));
  EXPECT_TRUE(compare_results(before, after, {.max_regression = 0.05, .max_latency_regression = 0.2})->regressed());
}

/// What draws its own noise. The variances add up to that of 3%.
struct noise_shares {
  const char* name;
  double figure{0};
  double cell{0};
  double round{0};
  double run{0};          ///< The same in all rounds of a side, so that its repeats can't show it.
  bool is_uneven{false};  ///< A cell's own deviation rises with its concurrency, from 0.4 to 1.5 times the usual.
};

constexpr std::array kinds_of_noise{noise_shares{"Each figure its own", 1},
                                    noise_shares{"Each cell its own", 0, 1},
                                    noise_shares{"Half a cell's, half a round's", 0, 0.5, 0.5},
                                    noise_shares{"Common to a round", 0, 0, 1},
                                    noise_shares{"Common to all rounds of a side", 0, 0, 0, 1},
                                    noise_shares{"Each cell its own, from 1.2% to 4.5%", 0, 1, 0, 0, true},
                                    noise_shares{"A quarter a cell's, the rest a round's", 0, 0.25, 0.75}};

/// Adds noise to a simulated matrix of 40 cells and 5 prefill points, and counts the verdicts of a 5% gate.
class study {
 public:
  struct shares {
    double regression{0};
    double inconclusive{0};
  };

  /// For a gate on the speeds alone, and for one on the latencies too. With `slowed`, one cell of each candidate is 15%
  /// slower.
  std::array<shares, 2> run(const noise_shares& noise, int repeats, bool slowed, int trials) {
    std::array<shares, 2> found{};
    for (int trial = 0; trial < trials; ++trial) {
      const std::size_t slow_cell = slowed ? random_.below(truth_.decode.size()) : truth_.decode.size();
      comparison both{
          side(noise, repeats, truth_.decode.size()), side(noise, repeats, slow_cell), {.max_regression = 0.05}};
      for (shares& gate : found) {
        both = compare_results(std::move(both.baseline), std::move(both.candidate), both.options).value();
        gate.regression += both.verdict() == gate_verdict::regression ? 1.0 / trials : 0;
        gate.inconclusive += both.verdict() == gate_verdict::inconclusive ? 1.0 / trials : 0;
        both.options.max_latency_regression = 0.05;
      }
    }
    return found;
  }

  const sweep_result& truth() const { return truth_; }

 private:
  double factor(double share) { return share > 0 ? 1 + 0.03 * std::sqrt(share) * random_.normal() : 1; }

  decode_cell measured(const decode_cell& cell, const noise_shares& noise, const std::vector<double>& round_speeds,
                       double slowdown) {
    std::vector<decode_cell> rounds(round_speeds.size(), cell);
    const double scale = noise.is_uneven && cell.concurrency > 0 ? 0.4 + 1.1 * (cell.concurrency - 1) / 7 : 1;
    for (std::size_t i = 0; i < rounds.size(); ++i) {
      const double speed = slowdown * round_speeds[i] * factor(noise.cell * scale * scale);
      using enum compared_figure;
      for (const compared_figure figure : {total, per_request, ttft, ttft_p90, token_gap_p99}) {
        const detail::figure_kind& kind = detail::kind_of(figure);
        if (std::optional<double>& value = rounds[i].*kind.member)
          *value *= std::pow(speed * factor(noise.figure), kind.is_latency ? -1 : 1);
      }
      if (auto& range = rounds[i].total_tokens_per_second_interval) range = {range->low * speed, range->high * speed};
    }
    return detail::pooled_row(rounds, {});
  }

  sweep_result side(const noise_shares& noise, int repeats, std::size_t slow_cell) {
    std::vector<double> speeds(static_cast<std::size_t>(repeats), factor(noise.run));
    for (double& speed : speeds) speed *= factor(noise.round);
    sweep_result run;
    for (const prefill_point& point : truth_.prefill)
      run.prefill.push_back(detail::as_point(measured(detail::as_cell(point), noise, speeds, 1)));
    for (const decode_cell& cell : truth_.decode)
      run.decode.push_back(measured(cell, noise, speeds, run.decode.size() == slow_cell ? 0.85 : 1));
    return run;
  }

  static sweep_result simulated_matrix() {
    sweep_result run = run_on(ministral_profile(), {.contexts = {256, 512, 1024, 2048, 4096},
                                                    .concurrency = {1, 2, 3, 4, 5, 6, 7, 8},
                                                    .prefill_contexts = std::vector<std::int64_t>(),
                                                    .duration = 500ms,
                                                    .warmup = 100ms});
    for (decode_cell& cell : run.decode)
      cell.slice_tokens_per_second.clear();  // The gate reads none, and they are slow to average.
    return run;
  }

  sweep_result truth_{simulated_matrix()};
  detail::random_source random_{1};
};

TEST(GateStudy, ThreeRepeatsTellASlowCellFromNoise) {
  study trials;
  ASSERT_EQ(compare_results(trials.truth(), trials.truth(), {.max_latency_regression = 0})->changes.size(),
            5U + 40 * 5);
  for (const noise_shares& noise : {kinds_of_noise[1], kinds_of_noise[3]}) {
    for (const study::shares& gate : trials.run(noise, 3, false, 20)) EXPECT_LE(gate.regression, 0.051) << noise.name;
    for (const study::shares& gate : trials.run(noise, 3, true, 20)) EXPECT_GE(gate.regression, 0.949) << noise.name;
  }
}

// It takes minutes, so it runs only when asked for.
TEST(GateStudy, DISABLED_TheTableOfTheManual) {
  study trials;
  std::array<std::string, 2> tables;
  for (const auto& [kind, repeats] :
       {std::pair(0U, 3), {1, 3}, {2, 3}, {3, 3}, {6, 3}, {5, 3}, {4, 3}, {1, 1}, {1, 2}, {1, 5}, {1, 10}}) {
    const noise_shares& noise = kinds_of_noise.at(kind);
    const int count = repeats == 3 ? 2000 : 500;
    const auto same = trials.run(noise, repeats, false, count);
    const auto slowed = trials.run(noise, repeats, true, count);
    for (const std::size_t gate : {0U, 1U}) {
      tables[gate] += "| " + std::string(noise.name) + " | " + std::to_string(repeats);
      for (const double share :
           {same[gate].regression, same[gate].inconclusive, slowed[gate].regression, slowed[gate].inconclusive})
        tables[gate] += " | " + detail::percent_text(share, 1);
      tables[gate] += " |\n";
    }
    if (repeats < 3 || kind > 3) continue;  // The manual names the others as limits.
    EXPECT_LE(std::max(same[0].regression, same[1].regression), 0.02) << noise.name;
    EXPECT_GE(slowed[0].regression, 0.99) << noise.name;
    EXPECT_GE(slowed[1].regression, 0.98) << noise.name;
  }
  std::cout << "Speeds alone\n" << tables[0] << "Speeds and latencies\n" << tables[1];
}

}  // namespace speedmatrix::gate_study_test
