#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/sample_results.hpp"
#include "speedmatrix/report/detail/comparison_page.hpp"
#include "speedmatrix/report/run_comparison.hpp"

namespace speedmatrix::gate_test {

using namespace sample_results;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const comparison_options five_percent{.max_regression = 0.05};

/// One cell, measured once for each total.
sweep_result repeated(const std::vector<double>& totals) {
  std::vector<decode_cell> rounds;
  rounds.reserve(totals.size());
  for (const double total : totals) rounds.push_back(valid_cell(8192, 4, total));
  return result_of({rounds.size() > 1 ? detail::pooled_row(rounds, {}) : rounds.front()});
}

figure_change judged(const std::vector<double>& before, const std::vector<double>& after) {
  return compare_results(repeated(before), repeated(after), five_percent).value().changes.at(0);
}

named_result file_of(std::string name, std::string label, double total) {
  sweep_result measured = repeated({total});
  measured.decode[0].per_request_tokens_per_second = total / 4;
  if (!label.empty()) measured.decode[0].ttft_ms = total;
  measured.run.label = std::move(label);
  return {std::move(name), std::move(measured)};
}

TEST(Gate, StudentsQuantilesAreThoseOfTheTables) {
  for (const auto& [degrees, quantile] :
       {std::pair(1, 12.706), {2, 4.303}, {3, 3.182}, {4, 2.776}, {9, 2.262}, {120, 1.980}})
    EXPECT_NEAR(detail::student_quantile(0.025, degrees), quantile, 0.001);
  EXPECT_NEAR(detail::student_quantile(0.0005, 30), 3.646, 0.001);
}

TEST(Gate, ARunThatDidNotFinishOrRefusedRequestsDoesNotPass) {
  const auto gated = [](const sweep_result& after) {
    return compare_results(repeated({100}), after, five_percent).value();
  };
  sweep_result after = repeated({100});
  after.decode[0].completed_requests = 97;
  after.decode[0].failed_requests = 3;
  EXPECT_EQ(gated(after).verdict(), gate_verdict::pass);
  after.decode[0].failed_requests = 30;
  EXPECT_EQ(gated(after).verdict(), gate_verdict::inconclusive);
  EXPECT_THAT(render_comparison(gated(after), "text").value(),
              testing::AllOf(HasSubstr("More requests failed"), Not(HasSubstr("PASS")), Not(HasSubstr("passes"))));

  after = repeated({100});
  after.run.outcome = run_outcome::server_lost;
  EXPECT_EQ(gated(after).doubt, "The run lost its server.");
}

TEST(Gate, TheAnswerNamesTheFastestOfSeveralRuns) {
  const auto all = compare_runs({file_of("a", "a", 100), file_of("b", "b", 150), file_of("c", "c", 120)}, {});
  EXPECT_THAT(render_comparison(all.value(), "summary").value(), HasSubstr("“b” is the fastest (+50.0%)."));
}

TEST(Gate, AChangeWithinTheWindowsNoiseIsNoPassAndNamesADuration) {
  decode_cell before = valid_cell(8192, 4, 100, rate_interval{90, 110});
  before.measured_seconds = 30;
  const comparison both =
      compare_results(result_of({before}), result_of({valid_cell(8192, 4, 90, rate_interval{81, 99})}), five_percent)
          .value();
  EXPECT_EQ(both.verdict(), gate_verdict::inconclusive);
  EXPECT_FALSE(both.regressed());
  EXPECT_THAT(
      render_comparison(both, "html").value(),
      testing::AllOf(HasSubstr("INCONCLUSIVE"), HasSubstr("--repeat 3 or --duration 109 "), Not(HasSubstr("PASS"))));
}

TEST(Gate, WithRepeatsTheNoiseIsThatBetweenThem) {
  // The deviation is 1%, with 4 degrees of freedom, at which 1.5% of Student's t lie above 3.298.
  const figure_change steady = judged({99, 100, 101}, {89.1, 90, 90.9});
  EXPECT_NEAR(steady.noise.value(), -std::expm1(-3.298 * 0.01 * std::sqrt(2.0 / 3)), 1e-5);
  EXPECT_TRUE(steady.regression);

  const figure_change noisy = judged({94, 100, 106}, {84.6, 90, 95.4});
  EXPECT_TRUE(noisy.inconclusive);
  EXPECT_EQ(noisy.repeats_needed, 5);
  EXPECT_TRUE(judged({94, 94, 100, 106, 106}, {84.6, 84.6, 90, 95.4, 95.4}).regression);
  EXPECT_TRUE(judged({100, 100}, {94, 94}).regression) << "no noise at all";
}

TEST(Gate, ASideWithoutRepeatsIsAsNoisyAsTheOther) {
  EXPECT_TRUE(judged({99, 100, 101}, {90}).regression);
  EXPECT_TRUE(judged({94, 100, 106}, {90}).inconclusive);
  EXPECT_TRUE(judged({100}, {84, 90, 96}).inconclusive);
}

TEST(Gate, SteadyCellsDoNotVouchForAnErraticOne) {
  sweep_result before;
  for (int load = 1; load <= 40; ++load) {
    before.decode.push_back(repeated({99, 100, 101}).decode[0]);
    before.decode.back().concurrency = load;
  }
  sweep_result after = before;
  after.decode[3] = repeated({100, 70, 100}).decode[0];
  EXPECT_EQ(compare_results(before, after, five_percent)->verdict(), gate_verdict::inconclusive);
}

TEST(Gate, AFigureThatTheCandidateLacksIsNoPass) {
  const sweep_result before = file_of("", "", 100).measured;
  EXPECT_EQ(compare_results(before, repeated({100}), five_percent)->verdict(), gate_verdict::inconclusive);
  EXPECT_EQ(compare_results(repeated({100}), before, five_percent)->verdict(), gate_verdict::pass);
  EXPECT_THAT(compare_results(before, before, {.max_latency_regression = 0.1}).error().message,
              HasSubstr("nothing to gate on"));
}

TEST(Gate, TellsTracesAndInterferenceApartByTheirWholeIdentity) {
  const auto rows = [](double total) {
    return result_of({{.mode = "trace", .status = cell_status::valid, .total_tokens_per_second = 10, .speed_up = 1},
                      {.mode = "trace", .status = cell_status::valid, .total_tokens_per_second = total, .speed_up = 2},
                      {.concurrency = 4,
                       .mode = "interference",
                       .status = cell_status::valid,
                       .total_tokens_per_second = total,
                       .injected_tokens = 8192},
                      {.concurrency = 4,
                       .mode = "interference",
                       .status = cell_status::valid,
                       .total_tokens_per_second = 10,
                       .injected_tokens = 32768}});
  };
  const comparison both = compare_results(rows(20), rows(10), five_percent).value();
  EXPECT_THAT(detail::changes_in(both, compared_figure::total), ElementsAre(0, -0.5, -0.5, 0));
  EXPECT_THAT(render_comparison(both, "markdown").value(),
              testing::AllOf(HasSubstr("at 2× speed, total"), HasSubstr("(8K injected) × 4, total")));
}

TEST(CompareRuns, PoolsByLabelAndSetsEachRunAgainstTheFirst) {
  const run_comparison all =
      compare_runs({file_of("a1", "old", 99), file_of("b1", "new", 80), file_of("c", "", 120),
                    file_of("a2", "old", 101), file_of("b2", "new", 80), file_of("a3", "old", 100)},
                   five_percent)
          .value();
  EXPECT_THAT(all.pairs.at(0).baseline.decode.at(0).repeat_tokens_per_second, ElementsAre(99, 101, 100));
  const auto json = nlohmann::json::parse(render_comparison(all, "json").value());
  EXPECT_EQ(json.at("verdict"), "regression");
  EXPECT_EQ(json.at("runs").at(0).at("files"), (nlohmann::json{"a1", "a2", "a3"}));
  EXPECT_EQ(json.at("runs").at(2).at("label"), "c");
  EXPECT_EQ(json.at("runs").at(2).at("verdict"), "pass");
  EXPECT_EQ(json.at("rows").at(1).at("figure"), "per_request_tokens_per_second");
  EXPECT_EQ(json.at("rows").at(1).at("change"), -0.2);
  EXPECT_THAT(lines_of(render_comparison(all, "csv").value()).at(1),
              testing::StartsWith("measured,old,new,sustained,8192,4,,,,total_tokens_per_second,100,80,-0.2,"));
  EXPECT_THAT(render_comparison(all, "markdown").value(),
              HasSubstr("| 8K × 4 | 100.0 | 80.0<br>-20.0% REGRESSION | 120.0<br>+20.0% faster |"));
  EXPECT_EQ(detail::comparison_page(all).answer,
            "Regression. “c” is the fastest (+20.0%). Against “old”, “new” has regressed, most of all at 8K × 4, total "
            "(-20.0%); “c” passes, and is "
            "20.0% faster in total tok/s.");
  EXPECT_THAT(render_comparison(all, "markdown").value(), HasSubstr("| 8K × 4 | 100 ms | 80.0 ms<br>-20.0% faster |"));
}

TEST(CompareRuns, AFileThatFailedARowSpoilsItButOneThatNeverReachedItDoesNot) {
  std::vector<named_result> files{file_of("a", "old", 100), file_of("b", "new", 100), file_of("c", "new", 100)};
  files[2].measured.decode[0] = cell_without_figures(8192, 4, cell_status::failed, "It broke.");
  EXPECT_EQ(compare_runs(files, five_percent)->verdict(), gate_verdict::regression);
  files[2].measured.decode[0].status = cell_status::not_run;
  files[2].measured.decode[0].pending = true;
  EXPECT_EQ(compare_runs(files, five_percent)->verdict(), gate_verdict::pass);
}

TEST(CompareRuns, TheRoundsOfAPooledFileAreOneRepeat) {
  // Starts of the server differ by 6%, and the rounds of one start hardly at all.
  std::vector<named_result> files;
  for (const double total : {94.0, 100.0, 106.0, 86.0, 92.0, 98.0}) {
    files.push_back({std::to_string(total), repeated({total - 0.1, total, total + 0.1})});
    files.back().measured.run.label = files.size() <= 3 ? "old" : "new";
  }
  files[1].measured.decode[0].warnings = {{"server_paused", "In 1 of 3 rounds: It stood still."}};
  const comparison both = compare_runs(files, five_percent).value().pairs.at(0);
  EXPECT_EQ(both.verdict(), gate_verdict::inconclusive);
  EXPECT_EQ(both.baseline.decode.at(0).repeats, 3);
  EXPECT_EQ(both.baseline.decode[0].warnings.at(0).message, "In 1 of 3 files: In 1 of 3 rounds: It stood still.");

  for (const std::size_t file : {3U, 4U})
    files[file].measured.decode[0] = cell_without_figures(8192, 4, cell_status::failed, "It broke.");
  EXPECT_EQ(compare_runs(files)->pairs.at(0).candidate.decode.at(0).reason, "In 2 of 3 files: It broke.");
}

TEST(CompareRuns, NamesWhatShouldNotBePooled) {
  std::vector<named_result> files{file_of("a", "x", 1), file_of("b", "x", 1)};
  EXPECT_EQ(compare_runs(files)->runs.at(1).label, "x #2") << "two files are always compared";
  files.push_back(file_of("c", "x", 1));
  EXPECT_THAT(compare_runs(files).error().message, HasSubstr("only one run"));
  files.push_back(file_of("d", "y", 1));
  files[1].measured.engine.version = "2";
  EXPECT_THAT(compare_runs(files)->pairs.at(0).baseline.run.notes,
              ElementsAre("b is pooled as a repeat of a, but differs in: engine version."));
  files[1].name = "a";
  EXPECT_THAT(compare_runs(files).error().message, HasSubstr("given twice"));
  files[1].measured.simulated = true;
  EXPECT_THAT(compare_runs(files).error().message, HasSubstr("can't be pooled"));
}

TEST(CompareRuns, OtherRunsCrowdNeitherARegressionNorTheAnswerOutOfTheSummary) {
  std::vector<named_result> files{file_of("a", "a", 100)};
  for (const char* label : {"b", "c", "d", "e", "f", "g", "h"}) {
    files.push_back(file_of(label, label, 100));
    files.back().measured.decode[0].per_request_tokens_per_second.reset();  // Which is inconclusive.
  }
  files.push_back(file_of("slow", "slow", 50));
  EXPECT_THAT(render_comparison(compare_runs(files, five_percent).value(), "summary").value(),
              testing::AllOf(HasSubstr(">> REGRESSION: in “slow”"), HasSubstr("\nRegression. "),
                             HasSubstr(" more on the full page")));
}

TEST(CompareRuns, ALabelStaysText) {
  const std::string label = "=<b>\x1b[2J|";
  const run_comparison all =
      compare_runs({file_of("a", label + '1', 9), file_of("b", label + '2', 5), file_of("c", label, 9)}, five_percent)
          .value();
  for (const std::string& format : comparison_format_names())
    EXPECT_THAT(render_comparison(all, format).value(), Not(HasSubstr("\x1b"))) << format;
  EXPECT_THAT(render_comparison(all, "html").value() + render_comparison(all, "markdown").value(),
              Not(HasSubstr("=<b>")));
  EXPECT_THAT(render_comparison(all, "csv").value(), Not(HasSubstr(",=")));
}

}  // namespace speedmatrix::gate_test
