#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"

namespace speedmatrix::sweep_page_test {

using namespace sample_results;
using testing::HasSubstr;
using testing::Not;

TEST(SweepPage, SaysSimulatedNearTheTopOfEveryFormatAndOnlyThen) {
  sweep_result real = rich_result();
  real.simulated = false;
  for (const std::string& format : report_format_names()) {
    const std::string label = format == "json" ? R"("simulated": true)" : "SIMULATED";
    EXPECT_THAT(drawn(rich_result(), format).substr(0, 1500), HasSubstr(label)) << format;
    EXPECT_THAT(drawn(real, format).substr(0, 1500), Not(HasSubstr(label))) << format;
  }
}

TEST(SweepPage, ShowsEveryWarningReasonAndNote) {
  for (const char* format : {"text", "markdown", "html", "csv"}) {
    const std::string page = drawn(rich_result(), format);
    for (const char* words : {"under_filled", "the server queued 4 of the 16 streams", "the queue grew from 2 to 14",
                              "HTTP 500: CUDA out of memory", "HTTP 400: the prompt is too long", "557,056",
                              "the run ended before this cell", "and so on"}) {
      EXPECT_THAT(page, HasSubstr(words)) << format;
    }
  }
  EXPECT_THAT(drawn(rich_result()), HasSubstr("made up, to fill every key"));
}

TEST(SweepPage, ListsTheWarmUpOnlyWhereACellHasOne) {
  sweep_result measured = result_of({valid_cell(8192, 1, 100)});
  measured.run.settings = {.contexts = {8192}, .burst = burst_plan{.requests = 4}};
  EXPECT_THAT(drawn(measured, "text"), HasSubstr("Warm-up"));
  measured.run.settings.sustained = false;
  EXPECT_THAT(drawn(measured, "text"), Not(HasSubstr("Warm-up")));
}

TEST(SweepPage, TellsLikeSkipsOnceAndFailuresApart) {
  const std::string page = drawn(result_of({cell_without_figures(8192, 1, cell_status::failed, "HTTP 429"),
                                            cell_without_figures(8192, 2, cell_status::failed, "HTTP 500"),
                                            cell_without_figures(8192, 4, cell_status::over_capacity, "needs 900"),
                                            cell_without_figures(8192, 8, cell_status::over_capacity, "needs 1,800")}));
  EXPECT_THAT(page, HasSubstr("**Over capacity:** 8K × 4, 8 — for example 8K × 4: needs 900"));
  EXPECT_EQ(occurrences(page, "needs"), 1U);
  EXPECT_THAT(page, HasSubstr("8K × 1 — HTTP 429"));
  EXPECT_THAT(page, HasSubstr("8K × 2 — HTTP 500"));
}

TEST(SweepPage, ExplainsOnlyTheStatusesThatOccur) {
  const std::string page = drawn(published("ministral"));
  EXPECT_THAT(page, HasSubstr("**Over capacity:** that many requests"));
  EXPECT_THAT(page, Not(testing::AnyOf(HasSubstr("Looped"), HasSubstr("Not run"), HasSubstr("Failed"))));
}

TEST(SweepPage, ItsNoteOnTtftFollowsTheRun) {
  EXPECT_THAT(drawn(published("lfm")), HasSubstr("so it includes prefill"));
  EXPECT_THAT(drawn(published("ministral")), HasSubstr("mostly leaves prefill out"));
  EXPECT_THAT(drawn(result_of({valid_cell(0, 1, 5)})), HasSubstr("does not show whether"));
}

TEST(SweepPage, SaysThatARunDidNotFinish) {
  sweep_result measured = result_of({valid_cell(0, 1, 5)});
  EXPECT_THAT(drawn(measured), Not(HasSubstr("INCOMPLETE")));
  for (const run_outcome outcome : {run_outcome::unfinished, run_outcome::interrupted, run_outcome::server_lost}) {
    measured.run.outcome = outcome;
    EXPECT_THAT(drawn(measured), HasSubstr("**INCOMPLETE:** this run"));
  }
}

TEST(SweepPage, ShowsFurtherFiguresOnlyWhereMeasured) {
  const std::string rich = drawn(rich_result());
  EXPECT_THAT(rich, HasSubstr("| 8K × 1 | 117.6–122.4 | 77 ms | 102 ms | 4,200 ms |"));
  EXPECT_THAT(rich, HasSubstr("| 8K × 1 | 9.0 ms | 10.6 ms |"));
  EXPECT_THAT(rich, HasSubstr("| 8K × 1 | 8,190 | 98.4% | 119.5 | 62.0% | 2.85 | 1.2% | 0.08 ms |"));
  EXPECT_THAT(rich, HasSubstr("| 8K × 1 | 300 | 0.40 | 70,120 | 64 | 1,980 | 2,619 |"));
  EXPECT_THAT(rich, HasSubstr("| 8K × 16 | 50.0% | 590.0 |"));
  EXPECT_THAT(rich, HasSubstr("| Open loop 8K × 2.5/s | 14 |"));
  EXPECT_THAT(rich, HasSubstr("300,000 tokens, from the server"));

  const std::string plain = drawn(result_of({valid_cell(0, 1, 5, rate_interval{4, 6})}));
  EXPECT_THAT(plain, HasSubstr("| 0 × 1 | 4.0–6.0 |\n"));
  for (const char* absent : {"p90", "Watts", "Goodput", "Client"}) EXPECT_THAT(plain, Not(HasSubstr(absent)));
}

TEST(SweepPage, ShowsNoFigureOfARowThatIsNotValid) {
  decode_cell looped = valid_cell(0, 1, 777);
  looped.status = cell_status::looped;
  EXPECT_THAT(drawn(result_of({looped})), Not(HasSubstr("777")));
}

TEST(SweepPage, HasAMatrixForEachMode) {
  const std::string page = drawn(rich_result());
  EXPECT_THAT(page, HasSubstr("| Context | 1 | 4 | 16 | 64 |"));
  EXPECT_THAT(page, HasSubstr("| 8K | ✓ 110.0<br>51 ms TTFT | ✓ 380.0<br>82 ms TTFT |\n"));
  EXPECT_THAT(page,
              HasSubstr("| Context | 1/s | 2.5/s |\n|:--|--:|--:|\n| 8K | ✓ 500.0<br>82 ms TTFT | ✗ ! 900.0<br>"));
}

TEST(SweepPage, ListsTheCellsOfASearch) {
  sweep_result measured = result_of({valid_cell(8192, 12, 500), valid_cell(16'384, 7, 300)});
  measured.run.settings.search = true;
  EXPECT_THAT(drawn(measured), HasSubstr("| 8K | 12 | 500.0 | — | — |\n| 16K | 7 | 300.0 | — | — |\n"));
}

TEST(SweepPage, GivesNoTwoContextsOneLabel) {
  const std::string page = drawn(result_of({valid_cell(4096, 1, 1), valid_cell(8128, 1, 2), valid_cell(8192, 1, 3)}));
  EXPECT_THAT(page, HasSubstr("| 4K | 1.0"));
  EXPECT_THAT(page, HasSubstr("| 8,128 | 2.0"));
  EXPECT_THAT(page, HasSubstr("| 8K | 3.0"));
}

TEST(SweepPage, DrawsItsChartsInHtml) {
  sweep_result measured = rich_result();
  measured.run.settings.slo.reset();
  const std::string page = drawn(measured, "html");
  for (const char* chart :
       {R"(class="heat" style="--heat:1.00">! 1,180.0)", "Prefill against context", "Total against per-request speed",
        "TTFT percentiles", "Mean time between tokens percentiles"}) {
    EXPECT_THAT(page, HasSubstr(chart));
  }
  EXPECT_EQ(occurrences(page, R"(<svg class="trend")"), 9U) << "one for each valid cell";
}

TEST(SweepPage, WritesACsvLineForEachRow) {
  const auto lines = lines_of(drawn(rich_result(), "csv"));
  ASSERT_EQ(lines.size(), 1U + 4 + 16);
  EXPECT_THAT(lines[0], testing::StartsWith("source,model,engine,context,concurrency,mode,request_rate,status,reason,"
                                            "warnings,total_tokens_per_second,"));
  EXPECT_THAT(lines[0], HasSubstr(",total_tokens_per_second_interval_low,"));
  EXPECT_THAT(lines[1],
              testing::StartsWith("SIMULATED,example/model-14B,sglang,8192,1,prefill,,valid,,,13081,,626.1,"));
  EXPECT_THAT(lines[5], testing::StartsWith("SIMULATED,example/model-14B,sglang,8192,,open_loop,1,valid,,,500,"));
  EXPECT_EQ(occurrences(lines[5], ","), occurrences(lines[0], ","));
  EXPECT_EQ(occurrences(lines[8], ","), occurrences(lines[0], ","));
}

TEST(SweepPage, NamesTheFormatsForAnUnknownOne) {
  EXPECT_THAT(render_report({}, "pdf").error().message,
              HasSubstr("text, markdown, csv, html, json, llm-inference-bench"));
}

TEST(SweepPage, ShowsHowEachCellOfASearchDid) {
  sweep_result measured = result_of({valid_cell(8192, 12, 500), valid_cell(8192, 13, 510)});
  measured.run.settings.search = true;
  measured.decode[1].slo_share = 0.5;
  EXPECT_THAT(drawn(measured), HasSubstr("1 context (8K) × a search of concurrency (12–13)"));
  EXPECT_THAT(drawn(measured), HasSubstr("| 8K | 13 | 510.0 | — | — | 50.0% |\n"));
}

TEST(SweepPage, SaysThatASimulatedServerHasNoHardwareAndWhichClockItRanOn) {
  sweep_result measured = result_of({valid_cell(0, 1, 5)});
  measured.run.elapsed_seconds = 1197;
  EXPECT_THAT(drawn(measured), testing::AllOf(HasSubstr("**Type:** not known"), HasSubstr("1,197 s\n")));
  measured.simulated = true;
  EXPECT_THAT(drawn(measured), HasSubstr("**Type:** None: the server is simulated"));
  EXPECT_THAT(drawn(measured), HasSubstr("1,197 s of virtual time"));
  measured.run.server = "http://127.0.0.1:8000";
  EXPECT_THAT(drawn(measured), HasSubstr("1,197 s\n"));
}

TEST(SweepPage, ItsTitleCreditsACpuOnlyIfThatIsTheHardwaresType) {
  sweep_result measured{.hardware = {.cpu = "AMD EPYC"}, .engine = {.model = "tiny"}};
  EXPECT_THAT(lines_of(drawn(measured)).front(), testing::EndsWith(": tiny"));
  measured.hardware.type = "CPU";
  EXPECT_THAT(lines_of(drawn(measured)).front(), testing::EndsWith(": tiny on AMD EPYC"));
}

TEST(SweepPage, ExplainsContextZeroWhereItOccurs) {
  EXPECT_THAT(drawn(result_of({valid_cell(0, 1, 5)})), HasSubstr("**Context 0:**"));
  EXPECT_THAT(drawn(result_of({valid_cell(512, 1, 5)})), Not(HasSubstr("Context 0")));
}

TEST(TextPage, FoldsAWideStatusInTheMatrix) {
  decode_cell first = valid_cell(8192, 1, 5);
  first.ttft_ms = 20;
  EXPECT_THAT(drawn(result_of({first, cell_without_figures(8192, 2, cell_status::not_run),
                               cell_without_figures(8192, 4, cell_status::over_capacity)}),
                    "text"),
              HasSubstr("8K         5.0  Not run      Over\n"
                        "  TTFT   20 ms           capacity\n"));
  EXPECT_THAT(drawn(result_of({cell_without_figures(8192, 4, cell_status::over_capacity)}), "text"),
              HasSubstr("8K           Over\n"
                        "         capacity\n"));
}

TEST(TextPage, EndsWithTheMatrixIfItIsLongAndAlwaysWithItsBanners) {
  sweep_result measured = published("lfm");
  measured.run.outcome = run_outcome::interrupted;
  const std::string page = drawn(measured, "text");
  const std::string end = page.substr(page.find("In brief"));
  EXPECT_LE(lines_of(end).size(), 26U) << "about one screen";
  EXPECT_THAT(end, HasSubstr("2,702.4 tok/s at 16K × 32"));
  EXPECT_THAT(end, testing::ContainsRegex("\n120K +113.1 +179.9"));
  EXPECT_THAT(end, testing::EndsWith(">> INCOMPLETE: this run was interrupted.\n"));
  EXPECT_THAT(drawn(result_of({valid_cell(0, 1, 5)}), "text"), Not(HasSubstr("In brief")));
}

TEST(SweepPage, ShowsGapsAndOutcomesAndSaysWhichPercentilesAreOfMeans) {
  const sweep_result measured = read_result(data_text("token_gaps.json")).value();
  std::string page = drawn(measured);
  page.erase(std::unique(page.begin(), page.end(), [](char a, char b) { return a == ' ' && b == ' '; }), page.end());
  EXPECT_THAT(page, HasSubstr("| Longest gap | p90 of request means | p99 of request means |"));
  EXPECT_THAT(page, HasSubstr("| 10.0 ms | 250.0 ms | 260.5 ms | 2,010.0 ms | 16.1 ms | 16.2 ms |"));
  EXPECT_THAT(page, HasSubstr("| Open loop 1K × 2.5/s | 2.40 | 2.60 | 3 | 0 | 2 |"));
  EXPECT_THAT(page, HasSubstr("| My load 1K × 4 | — | — | 0 | 1 | 0 |"));
  EXPECT_THAT(drawn(measured, "csv"), HasSubstr(",10,250,260.5,2010,3,0,2,2.4,2.6,"));
}

}  // namespace speedmatrix::sweep_page_test
