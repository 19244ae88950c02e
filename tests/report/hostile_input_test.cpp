#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "report/sample_results.hpp"

namespace speedmatrix::hostile_input_test {

using namespace sample_results;
using testing::HasSubstr;
using testing::Not;

/// `text` in every place that a server or a file can fill.
sweep_result filled_with(const std::string& text) {
  auto document = nlohmann::json::parse(data_text("version_1.json")).flatten();
  for (const auto& item : document.items()) {
    const std::string key = item.key().substr(item.key().rfind('/') + 1);
    const bool is_name = key == "status" || key == "outcome" || key == "prefix" || key == "arrival";
    if (item.value().is_string() && !is_name) item.value() = text + item.value().get<std::string>();
  }
  return read_result(document.unflatten().dump()).value();
}

/// The report and a comparison.
std::string every_page(const sweep_result& measured, const std::string& format) {
  const comparison both = compare_results(measured, measured, {.max_regression = 0}).value();
  return drawn(measured, format) + render_comparison(both, format).value();
}

TEST(HostileText, CannotSteerATerminal) {
  const sweep_result measured = filled_with(
      "\x1b[2J\a\r\u009b\xE2\x80\xAE"
      "x\xE2\x80\xAC");
  for (const std::string& page : {every_page(measured, "text"), every_page(measured, "markdown"),
                                  every_page(measured, "html"), drawn(measured, "csv")}) {
    EXPECT_EQ(page.find_first_of("\x1b\a\r"), std::string::npos);
    EXPECT_THAT(page, Not(HasSubstr("\u009b")));
    EXPECT_THAT(page, Not(HasSubstr("\xE2\x80\xAC")));
  }
}

TEST(HostileText, AddsNoHtml) {
  const std::string page = every_page(filled_with("\"><img src=x>"), "html");
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, HasSubstr("&quot;&gt;&lt;img src=x&gt;"));
}

TEST(HostileText, AddsNoMarkdown) {
  sweep_result measured = filled_with("<b>![a](b) |\n# @c ");
  measured.engine.launch_command = "a\n```\n# b";
  measured.run.notes = {"1. one", "- two", "    three"};
  const std::string page = every_page(measured, "markdown");
  for (const char* markup : {"<b>", "![a]", "(b) |", "\n# @", "@c"}) EXPECT_THAT(page, Not(HasSubstr(markup)));
  EXPECT_THAT(page, HasSubstr("````text\na\n```\n# b\n````\n"));
  EXPECT_THAT(page, HasSubstr("- 1\\. one\n- \\- two\n- three\n"));
}

TEST(HostileText, IsNoFormulaInASpreadsheet) {
  const auto csv = [](const char* reason) {
    return drawn(result_of({cell_without_figures(0, 1, cell_status::failed, reason)}), "csv");
  };
  EXPECT_THAT(csv("=1+1"), HasSubstr(",'=1+1,"));
  EXPECT_THAT(csv("\t@SUM(A1)"), HasSubstr(",' @SUM(A1),"));
  EXPECT_THAT(csv("-a,\"b\"\n=c"), HasSubstr(",\"'-a,\"\"b\"\" =c\","));
}

TEST(AbsurdValues, LeaveEveryPageFiniteAndSmall) {
  for (const double value : {0.0, 5e-324, 1.7e308, -1.7e308, HUGE_VAL, std::nan("")}) {
    sweep_result measured = rich_result();
    measured.hardware.gpu_memory_gib = value;
    measured.engine.kv_budget = std::numeric_limits<std::int64_t>::min();
    measured.decode.back().context = std::numeric_limits<std::int64_t>::max();
    measured.decode.back().concurrency = std::numeric_limits<int>::max();
    measured.prefill[0].tokens_per_second = value;
    decode_cell& cell = measured.decode[3];
    cell.total_tokens_per_second = cell.per_request_tokens_per_second = cell.ttft_ms = cell.ttft_p99_ms = value;
    cell.slo_share = cell.slice_tokens_per_second[1] = value;
    for (const std::string& format : comparison_format_names()) {
      const std::string page = every_page(measured, format);
      EXPECT_LT(page.size(), 120'000U);
      EXPECT_THAT(page, Not(testing::ContainsRegex("[^a-z](nan|inf)[^a-z]"))) << value << ' ' << format;
    }
    EXPECT_LT(drawn(measured, "csv").size() + drawn(measured, "llm-inference-bench").size(), 100'000U);
  }
}

TEST(AbsurdValues, ScatteredCellsDoNotMakeAHugeMatrix) {
  std::vector<decode_cell> cells;
  for (int i = 1; i <= 200; ++i) cells.push_back(valid_cell(i, i, i));
  EXPECT_LT(every_page(result_of(cells), "html").size(), 250'000U);
}

}  // namespace speedmatrix::hostile_input_test
