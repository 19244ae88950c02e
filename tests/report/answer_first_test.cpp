#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/summary_format.hpp"

namespace speedmatrix::answer_first_test {

using namespace sample_results;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// The summary, once it is known to fit a screen.
std::string on_screen(const std::string& summary) {
  const std::vector<std::string> lines = lines_of(summary);
  EXPECT_LE(lines.size(), 40U) << summary;
  for (const std::string& line : lines) EXPECT_LE(detail::display_width(line), 80U) << line;
  EXPECT_THAT(summary, HasSubstr("For the full page"));
  return summary;
}

std::string summary_of(const sweep_result& measured) { return on_screen(drawn(measured, "summary")); }

sweep_result grid(int contexts, int loads) {
  std::vector<decode_cell> cells;
  for (std::int64_t row = 1; row <= contexts; ++row) {
    for (int load = 1; load <= loads; ++load) cells.push_back(valid_cell(1024 * row, load, 100.0 * load));
  }
  return result_of(std::move(cells));
}

/// The fastest cell misses the target.
sweep_result with_target() {
  sweep_result measured = grid(1, 3);
  measured.run.settings.slo = {.ttft = 2s};
  for (decode_cell& cell : measured.decode) cell.slo_share = cell.concurrency < 3 ? 1 : 0;
  measured.decode[2].ttft_ms = 82'829;
  return measured;
}

TEST(Summary, HoldsAWholePublishedMatrixWithItsTimes) {
  EXPECT_THAT(summary_of(published("lfm")),
              AllOf(HasSubstr("The server peaks at 2,702.4 tok/s in total, with 32 requests at once"),
                    ContainsRegex("\n64K +152 +230 +341 +518 +793 +1,096 +Over +Over\n +TTFT .* 39 s\n")));
  EXPECT_THAT(summary_of(published("ministral")), ContainsRegex("\n251K +21.6( +Over){7}\n +TTFT +62 ms\n"));
}

TEST(Summary, KeepsTheCornersOfAHugeMatrixAndSaysSo) {
  EXPECT_THAT(summary_of(grid(40, 30)),
              AllOf(ContainsRegex("\n1K +100 .* 3,000\n"), ContainsRegex("\n40K +100 .* 3,000\n"),
                    ContainsRegex(" of 40 rows, [0-9]+ of 30 columns")));
}

TEST(Summary, KeepsAFailureAndDropsWhatWasNotRun) {
  sweep_result measured = grid(40, 30);
  for (decode_cell& cell : measured.decode) {
    if (cell.concurrency > 20) cell.status = cell_status::not_run;
  }
  measured.decode[31].status = cell_status::failed;
  EXPECT_THAT(summary_of(measured), ContainsRegex("\n2K +100 +Failed [ ,0-9]* 2,000\n"));
}

TEST(Summary, OfASearchShowsTheCellsAtTheLimit) {
  sweep_result measured = with_target();
  measured.run.settings.search = true;
  EXPECT_THAT(summary_of(measured),
              AllOf(ContainsRegex("\n1K +2 +misses the target\n"), ContainsRegex("\n1K +2 +✓ 200.0"),
                    ContainsRegex("\n1K +3 +✗ 300.0"), Not(HasSubstr("✓ 100.0"))));
}

TEST(Summary, GivesEachWarningOnceHoweverManyThereAre) {
  for (const int codes : {1, 12, 30}) {
    sweep_result measured = grid(8, 4);
    for (decode_cell& cell : measured.decode) {
      for (int i = 0; i < codes; ++i)
        cell.warnings.push_back(
            {"doubt_" + std::to_string(10 + i), std::to_string(cell.context) + std::string(300, 'x')});
    }
    const std::string summary = summary_of(measured);
    for (int i = 0; i < codes; ++i) EXPECT_EQ(occurrences(summary, "doubt_" + std::to_string(10 + i)), 1U) << summary;
    EXPECT_THAT(summary, HasSubstr("\n8K "));
  }
}

TEST(Summary, FitsWhateverTheResultHolds) {
  std::string wide;
  for (int i = 0; i < 100; ++i) wide += "漢🙂";
  sweep_result measured = rich_result();
  measured.engine.model = measured.decode[0].reason = wide;
  measured.run.notes.assign(50, wide + "\x1b[2J");
  for (int i = 0; i < 50; ++i) {
    measured.decode.push_back(valid_cell(70'000, 1, 1e14));
    measured.decode.back().mode = std::to_string(i) + wide;
    measured.decode.back().warnings = {{std::to_string(i) + wide, wide}};
  }
  EXPECT_THAT(summary_of(measured), AllOf(HasSubstr("more tables"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(summary_of({}), HasSubstr("No row has a figure."));
  EXPECT_THAT(summary_of(read_result(data_text("traffic.json")).value()), HasSubstr("SIMULATED"));
}

TEST(Summary, ALongCommandCanStillBePasted) {
  const std::string command = "speedmatrix report " + std::string(57, 'a') + "\\ b" + std::string(90, 'c');
  std::string pasted;
  for (std::string line : lines_of(on_screen(detail::page_as_summary({.full_page_command = command})))) {
    if (pasted.empty() && !line.starts_with("  speedmatrix")) continue;
    EXPECT_FALSE(line.ends_with("\\\\")) << "the first would escape the second";
    if (line.ends_with('\\')) line.pop_back();
    pasted += line;
  }
  EXPECT_EQ(pasted, "  " + command);
}

TEST(Answer, SaysThatTheUsersCarriedHadCachedPrompts) {
  sweep_result measured = with_target();
  EXPECT_THAT(drawn(measured, "markdown"), Not(HasSubstr("were cached")));
  measured.run.ttft_cached = true;
  EXPECT_THAT(drawn(measured, "markdown"), HasSubstr("Their prompts were cached"));
}

TEST(Answer, WithATargetIsTheLoadCarriedAndNeverThePeakOfAMiss) {
  for (const char* format : {"summary", "text", "markdown", "html"}) {
    const std::string page = drawn(with_target(), format);
    const std::string head = page.substr(0, page.find("Sustained decode"));
    EXPECT_THAT(head, AllOf(HasSubstr("The server carries 2 users with 1K-token prompts"), Not(HasSubstr("300.0"))))
        << format;
    EXPECT_THAT(page,
                AllOf(HasSubstr("83 s"), Not(HasSubstr("82,829")), ContainsRegex("✓ ?200"), ContainsRegex("✗ ?300")))
        << format;
  }
  EXPECT_THAT(drawn(with_target(), "html"),
              AllOf(HasSubstr(R"(class="good">✓ 200.0)"), HasSubstr(R"(class="bad">✗ 300.0)")));
}

TEST(Answer, TellsAMissedTargetFromOneThatWasNotJudged) {
  sweep_result measured = with_target();
  for (decode_cell& cell : measured.decode) cell.slo_share = 0;
  EXPECT_THAT(drawn(measured),
              AllOf(HasSubstr("No load that was tried meets the target"), Not(HasSubstr("Peak total"))));
  for (decode_cell& cell : measured.decode) cell.slo_share.reset();
  EXPECT_THAT(drawn(measured), HasSubstr("No cell shows whether"));
}

TEST(Answer, GivesTheLongRunRateOfItsCellAndShowsAQueue) {
  sweep_result measured = grid(1, 2);
  measured.run.label = "FP8";
  measured.run.settings.allow_queueing = true;
  measured.decode[1].long_run_tokens_per_second = 150;
  measured.decode[1].average_waiting_requests = 0.5;
  EXPECT_THAT(drawn(measured), AllOf(HasSubstr("In the long run, expect about 150 tok/s"),
                                     HasSubstr("| 1K × 2 | 150.0 | 200.0 |\n"), HasSubstr("| 1K × 2 | 0.5 | ")));
  EXPECT_THAT(summary_of(measured), AllOf(testing::StartsWith("FP8: "), ContainsRegex("\n1K × 2 +0.5\n")));
}

TEST(Answer, TimesTurnToSecondsAtTen) {
  EXPECT_EQ(detail::format_time(9'999.4), "9,999 ms");
  EXPECT_EQ(detail::format_time(9'999.5), "10.0 s");
  EXPECT_EQ(detail::format_time(19'960), "20 s");
  EXPECT_EQ(detail::format_time({}), no_figure);
}

}  // namespace speedmatrix::answer_first_test
