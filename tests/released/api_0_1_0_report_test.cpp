// report/ as released in 0.1.0. Never edited: see api_0_1_0_test.cpp.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/formats.hpp"
#include "speedmatrix/report/matrix_table.hpp"
#include "speedmatrix/report/result_file.hpp"

namespace speedmatrix::released_report_test {

using testing::HasSubstr;

/// A cell for each speed. One with none has failed.
sweep_result run_at(const std::vector<std::optional<double>>& speeds) {
  sweep_result run{.run = {.outcome = run_outcome::finished}};
  for (const std::optional<double>& speed : speeds) {
    run.decode.push_back({.context = 8192,
                          .concurrency = static_cast<int>(run.decode.size()) + 1,
                          .status = speed ? cell_status::valid : cell_status::failed,
                          .reason = speed ? "" : "It broke.",
                          .total_tokens_per_second = speed});
  }
  return run;
}

TEST(ReleasedReport, NumberStyles) {
  EXPECT_EQ(format_figure(1103.24), "1,103.2");
  EXPECT_EQ(format_figure(1103.24, 2), "1,103.24");
  EXPECT_EQ(format_count(8365), "8,365");
  EXPECT_EQ(format_short(16'100.0), "16.1K");
  EXPECT_EQ(format_milliseconds(38'534.0), "38,534 ms");
  EXPECT_EQ(format_milliseconds(12.5, 1), "12.5 ms");
  EXPECT_EQ(format_figure(std::nullopt), no_figure);
  static_assert(no_figure == "—");
}

TEST(ReleasedReport, MatrixTable) {
  matrix_table table({"Context", "One", "Note"});
  table.align_left(2);
  table.add_row({"8K", table_cell("278.9", "156 ms"), std::string("ok")});
  table_cell cell;
  cell.text = "16K";
  cell.detail = "long";
  table.add_row({cell});
  const matrix_table& seen = table;
  EXPECT_EQ(seen.to_text(),
            "Context     One  Note\n"
            "-------  ------  ----\n"
            "8K        278.9  ok\n"
            "         156 ms\n"
            "16K\n"
            "long\n");
  EXPECT_THAT(seen.to_text(16), HasSubstr("\nContext  Note\n"));
  EXPECT_THAT(seen.to_text(16, 0), HasSubstr("\nNote\n"));
  EXPECT_THAT(seen.to_markdown(), HasSubstr("|:--|--:|:--|\n| 8K | 278.9<br>156 ms | ok |\n"));
  EXPECT_THROW(table.add_row({"a", "b", "c", "d"}), std::invalid_argument);
  EXPECT_THROW(table.align_left(3), std::out_of_range);
}

TEST(ReleasedReport, ResultFile) {
  static_assert(result_format_version >= 1);
  const sweep_result run = run_at({278.5, {}});
  const std::string text = write_result(run);
  EXPECT_EQ(read_result(text).value(), run);
  EXPECT_EQ(read_result("{}").error().kind, error_kind::bad_input);
}

TEST(ReleasedReport, Formats) {
  const sweep_result run = run_at({278.5});
  const std::vector<std::string> formats{"text", "markdown", "csv", "html", "json", "llm-inference-bench"};
  EXPECT_THAT(report_format_names(), testing::IsSupersetOf(formats));
  for (const std::string& format : formats)
    EXPECT_THAT(render_report(run, format).value(), HasSubstr("278.5")) << format;
  EXPECT_EQ(render_report(run).value(), render_report(run, "text").value());
  EXPECT_EQ(render_report(run, "no such format").error().kind, error_kind::bad_input);

  const comparison both = compare_results(run, run_at({300.5})).value();
  const std::vector<std::string> pages{"text", "markdown", "html"};
  EXPECT_THAT(comparison_format_names(), testing::IsSupersetOf(pages));
  for (const std::string& format : pages)
    EXPECT_THAT(render_comparison(both, format).value(), HasSubstr("300.5")) << format;
  EXPECT_EQ(render_comparison(both).value(), render_comparison(both, "text").value());
}

TEST(ReleasedReport, AComparisonJudgesEachCell) {
  const sweep_result before = run_at({100, 100, 100, 100, {}, {}});
  sweep_result after = run_at({150, 50, 100, {}, 100, {}});
  EXPECT_FALSE(compare_results(before, after)->regressed());

  after.simulated = true;
  EXPECT_EQ(compare_results(before, after).error().kind, error_kind::bad_input);
  for (const comparison_options& options :
       {comparison_options{"old", "new", 0.05, true},
        comparison_options{
            .baseline_label = "old", .candidate_label = "new", .max_regression = 0.05, .allow_simulated = true}}) {
    const comparison both = compare_results(before, after, options).value();
    std::vector<change_verdict> verdicts;
    verdicts.reserve(both.changes.size());
    for (const figure_change& each : both.changes) verdicts.push_back(each.verdict);
    EXPECT_THAT(verdicts,
                testing::ElementsAre(change_verdict::faster, change_verdict::slower, change_verdict::within_noise,
                                     change_verdict::lost, change_verdict::gained, change_verdict::no_figures));
    EXPECT_EQ(both.changes.at(1).figure, compared_figure::total);
    EXPECT_EQ(both.changes.at(1).change, -0.5);
    EXPECT_EQ(both.options.baseline_label + both.options.candidate_label, "oldnew");
    EXPECT_TRUE(both.regressed());
  }
}

TEST(ReleasedReport, AComparisonIsPlainData) {
  static_assert(compared_figure::prefill < compared_figure::total &&
                compared_figure::total < compared_figure::per_request);
  const std::vector<figure_change> changes{{compared_figure::prefill, 1, 2, 3, 4, 5, 6, change_verdict::lost, true},
                                           {.figure = compared_figure::prefill,
                                            .baseline_row = 1,
                                            .candidate_row = 2,
                                            .baseline = 3,
                                            .candidate = 4,
                                            .change = 5,
                                            .noise = 6,
                                            .verdict = change_verdict::lost,
                                            .regression = true}};
  for (const figure_change& each : changes) {
    EXPECT_TRUE(each.figure == compared_figure::prefill && each.baseline_row == 1 && each.candidate_row == 2);
    EXPECT_TRUE(each.baseline == 3 && each.candidate == 4 && each.change == 5 && each.noise == 6);
    EXPECT_TRUE(each.verdict == change_verdict::lost && each.regression);
  }
  const sweep_result before = run_at({1});
  const sweep_result after = run_at({2});
  for (const comparison& both :
       {comparison{before, after, {"old"}, changes},
        comparison{.baseline = before, .candidate = after, .options = {"old"}, .changes = changes}}) {
    EXPECT_TRUE(both.baseline == before && both.candidate == after && both.options.baseline_label == "old");
    EXPECT_TRUE(both.regressed());
  }
}

}  // namespace speedmatrix::released_report_test
