#include "speedmatrix/report/comparison.hpp"

#include <optional>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"

namespace speedmatrix::comparison_test {

using namespace sample_results;
using testing::HasSubstr;
using testing::Not;

decode_cell speed(double total, std::optional<double> half_width = std::nullopt) {
  if (!half_width) return valid_cell(8192, 4, total);
  return valid_cell(8192, 4, total, rate_interval{total - *half_width, total + *half_width});
}

comparison gated(const decode_cell& before, const decode_cell& after, double limit = 0.05) {
  return compare_results(result_of({before}), result_of({after}), {.max_regression = limit}).value();
}

std::string page_of(const comparison& both) { return render_comparison(both, "markdown").value(); }

TEST(Comparison, TellsChangeFromNoise) {
  const figure_change overlapping = gated(speed(100, 4), speed(93, 4)).changes.at(0);
  EXPECT_EQ(overlapping.verdict, change_verdict::within_noise);
  EXPECT_DOUBLE_EQ(overlapping.change.value(), -0.07);
  EXPECT_DOUBLE_EQ(overlapping.noise.value(), 0.08);
  EXPECT_EQ(gated(speed(100, 4), speed(91, 4)).changes.at(0).verdict, change_verdict::slower);
  EXPECT_EQ(gated(speed(100, 4), speed(109, 4)).changes.at(0).verdict, change_verdict::faster);
}

TEST(Comparison, ARegressionIsBeyondBothThePercentageAndTheNoise) {
  EXPECT_TRUE(gated(speed(100, 1), speed(94, 1)).regressed());
  EXPECT_FALSE(gated(speed(100, 1), speed(96, 1)).regressed()) << "beyond the noise only";
  EXPECT_FALSE(gated(speed(100, 4), speed(94, 4)).regressed()) << "beyond the percentage only";
  EXPECT_FALSE(gated(speed(100, 1), speed(95, 1)).regressed()) << "exactly the percentage";
  EXPECT_FALSE(gated(speed(100, 1), speed(200, 1)).regressed());
  EXPECT_FALSE(gated(speed(100), speed(100), 0).regressed());
  EXPECT_FALSE(compare_results(result_of({speed(100)}), result_of({speed(1)}))->regressed()) << "no gate was asked for";
}

TEST(Comparison, AValidCellThatNoLongerIsIsARegression) {
  for (const auto status :
       {cell_status::failed, cell_status::looped, cell_status::over_capacity, cell_status::not_run}) {
    const decode_cell other = cell_without_figures(8192, 4, status);
    EXPECT_TRUE(gated(speed(100), other).regressed());
    EXPECT_FALSE(gated(other, speed(100)).regressed());
    EXPECT_THAT(compare_results(result_of({other}), result_of({other}), {.max_regression = 0}).error().message,
                HasSubstr("nothing to gate on"));
  }
}

TEST(Comparison, TheBannerTellsSlowerFiguresFromLostOnes) {
  EXPECT_THAT(page_of(gated(speed(100, 1), speed(94, 1))),
              HasSubstr("1 figure got worse by more than 5%, beyond the noise."));
  EXPECT_THAT(page_of(gated(speed(100, 4), speed(94, 4))),
              HasSubstr("1 figure got worse by more than 5%, but within the noise."));
  EXPECT_THAT(page_of(gated(speed(100), cell_without_figures(8192, 4, cell_status::failed))),
              testing::AllOf(HasSubstr("1 figure became invalid."), Not(HasSubstr("got worse"))));
}

TEST(Comparison, SaysWhereItCannotJudgeTheNoise) {
  const comparison both = gated(speed(100), speed(90, 1));
  EXPECT_TRUE(both.regressed());
  EXPECT_FALSE(both.changes.at(0).noise);
  EXPECT_THAT(page_of(both), HasSubstr("| 8K × 4 | 100.0 | 90.0 | -10.0% | — | REGRESSION: slower ? |"));
  EXPECT_THAT(page_of(both), HasSubstr("has no interval"));
  EXPECT_THAT(page_of(both), HasSubstr("**Slower:** 1 figure (1 may be noise)\n"));
  EXPECT_FALSE(gated(speed(100), speed(90, 12)).regressed()) << "the one interval already covers it";
  EXPECT_THAT(page_of(gated(speed(100, 1), speed(99, 1))),
              testing::AllOf(HasSubstr("PASSED"), Not(HasSubstr("no interval"))));
}

TEST(Comparison, GatesPrefillBeyondTheClocksJitter) {
  const auto regressed = [](double before_ms, double after_ms) {
    const auto with_prefill = [](double ms) {
      return sweep_result{
          .prefill = {{.context = 1000, .status = cell_status::valid, .ttft_ms = ms, .tokens_per_second = 1e6 / ms}}};
    };
    return compare_results(with_prefill(before_ms), with_prefill(after_ms), {.max_regression = 0.05})->regressed();
  };
  EXPECT_TRUE(regressed(500, 600));
  EXPECT_TRUE(regressed(10, 16));
  EXPECT_FALSE(regressed(10, 14));
}

TEST(Comparison, SeesASlowerServerBehindAnOpenLoopsFixedTotal) {
  decode_cell before = valid_cell(8192, 0, 500);
  before.mode = load_mode::open_loop;
  before.request_rate = 2;
  before.per_request_tokens_per_second = 80;
  decode_cell after = before;
  after.per_request_tokens_per_second = 40;
  EXPECT_TRUE(gated(before, after).regressed());
  EXPECT_THAT(page_of(gated(before, after)), HasSubstr("| 8K × 2/s, per request | 80.0 | 40.0 | -50.0% |"));
  EXPECT_THAT(page_of(gated(before, after)), HasSubstr("| 8K | -50.0% per request<br>REGRESSION |"));
}

TEST(Comparison, MatchesCellsByContextLoadAndMode) {
  const comparison same = compare_results(rich_result(), rich_result(), {.max_regression = 0}).value();
  EXPECT_EQ(same.changes.size(), 4U + 16 + 9) << "points, totals, and the valid cells' per-request speeds";
  for (const figure_change& each : same.changes) EXPECT_EQ(each.baseline_row, each.candidate_row);
  EXPECT_FALSE(same.regressed());

  decode_cell burst = speed(100);
  burst.mode = load_mode::burst;
  EXPECT_THAT(compare_results(result_of({speed(100)}), result_of({burst})).error().message,
              HasSubstr("no cell in common"));
  EXPECT_FALSE(compare_results({}, {}));
}

TEST(Comparison, ListsTheCellsOfOneSideOnly) {
  const auto both = compare_results(result_of({valid_cell(8192, 1, 9), speed(9)}),
                                    result_of({speed(9), valid_cell(8192, 8, 9)}), {"published", "measured"});
  EXPECT_THAT(page_of(*both), HasSubstr("**Only in published:** 8K × 1\n"));
  EXPECT_THAT(page_of(*both), HasSubstr("**Only in measured:** 8K × 8\n"));
}

TEST(Comparison, NamesTheSettingsThatDiffer) {
  sweep_result changed = rich_result();
  changed.engine.version = "0.6.0";
  changed.run.settings.prefix = prefix_mode::shared;
  EXPECT_THAT(page_of(*compare_results(rich_result(), changed)),
              HasSubstr("\n\n- **engine version:** 0.5.6 → 0.6.0\n- **prefix:** distinct → shared\n\n"));
}

TEST(Comparison, SetsSimulatedAgainstRealOnlyWhenAllowedAndThenSaysSo) {
  sweep_result real = rich_result();
  real.simulated = false;
  EXPECT_THAT(compare_results(real, rich_result()).error().message, HasSubstr("the candidate is simulated"));
  const comparison both = compare_results(real, rich_result(), {.allow_simulated = true}).value();
  for (const char* format : {"text", "markdown", "html"}) {
    EXPECT_THAT(render_comparison(both, format).value(), HasSubstr("SIMULATED AGAINST REAL")) << format;
  }
  EXPECT_THAT(render_comparison(both, "csv").value(), HasSubstr("\nSIMULATED,baseline,candidate,"));
  EXPECT_THAT(render_comparison(both, "llm-inference-bench").error().message,
              HasSubstr("text, markdown, csv, html, json"));
}

TEST(Comparison, GivesAFitsErrorWithoutLettingSignsCancel) {
  const sweep_result real = result_of({valid_cell(0, 1, 100), valid_cell(0, 2, 100)});
  sweep_result fit = result_of({valid_cell(0, 1, 90), valid_cell(0, 2, 110)});
  EXPECT_THAT(page_of(*compare_results(real, fit)), Not(HasSubstr("Median error")));
  fit.simulated = true;
  EXPECT_THAT(page_of(*compare_results(real, fit, {.allow_simulated = true})),
              testing::AllOf(HasSubstr("**Median change:** 0.0%"), HasSubstr("**Median error:** 10.0%")));
}

TEST(Comparison, AGateSaysWhatItCouldNotJudgeAndEndsTheText) {
  const sweep_result whole = result_of({valid_cell(8192, 1, 9), valid_cell(8192, 2, 9), speed(9)});
  const comparison both = compare_results(whole, result_of({speed(9)}), {.max_regression = 0.05}).value();
  EXPECT_THAT(page_of(both), HasSubstr("Not judged: 2 valid rows that the candidate run does not have."));
  const std::string text = render_comparison(gated(speed(100), speed(50))).value();
  EXPECT_THAT(lines_of(text).back(), testing::StartsWith(">> REGRESSION: 1 figure"));
  EXPECT_THAT(text, Not(HasSubstr("Not judged")));
}

TEST(Comparison, LeavesOutWhatExplainsNoChange) {
  sweep_result before = result_of({speed(9), cell_without_figures(8192, 8, cell_status::over_capacity, "too big"),
                                   cell_without_figures(8192, 16, cell_status::not_run, "past the limit")});
  sweep_result after = before;
  after.decode[2] = valid_cell(8192, 16, 9);
  before.engine.quantization = "BF16";
  after.engine.quantization = "bfloat16";
  const std::string page = page_of(*compare_results(before, after));
  EXPECT_THAT(page, HasSubstr("past the limit"));
  for (const char* absent : {"too big", "quantization", "Marked ?"}) EXPECT_THAT(page, Not(HasSubstr(absent)));
}

/// A search that found `most` users at 8K.
sweep_result search_finding(int most) {
  sweep_result measured = result_of({valid_cell(8192, most, 100), valid_cell(8192, most + 1, 100)});
  measured.decode[0].slo_share = 1;
  measured.decode[1].slo_share = 0;
  measured.run.settings.search = true;
  measured.run.settings.slo = {.tokens_per_second = 20};
  return measured;
}

TEST(Comparison, ShowsTheUsersThatEachSideCarries) {
  EXPECT_THAT(
      page_of(*compare_results(search_finding(12), search_finding(11), {.max_regression = 0.05})),
      testing::AllOf(HasSubstr("| 8K | 12 | misses the target | 11 | misses the target |"), HasSubstr("not these")));
}

TEST(Comparison, TwoSearchesNeedACommonCellOnlyForAGate) {
  EXPECT_THAT(page_of(compare_results(search_finding(12), search_finding(30)).value()),
              HasSubstr("| 8K | 12 | misses the target | 30 | misses the target |"));
  EXPECT_THAT(compare_results(search_finding(12), search_finding(30), {.max_regression = 0.05}).error().message,
              HasSubstr("no cell in common"));
  sweep_result elsewhere = search_finding(12);
  for (decode_cell& cell : elsewhere.decode) cell.context = 1024;
  EXPECT_FALSE(compare_results(search_finding(12), elsewhere));
}

}  // namespace speedmatrix::comparison_test
