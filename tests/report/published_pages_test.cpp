#include <cstddef>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"
#include "speedmatrix/report/detail/display_width.hpp"

namespace speedmatrix::published_pages_test {

using namespace sample_results;
using testing::HasSubstr;

/// `<name>_rows.txt` holds the rows of the published page's three tables. It departs from the page twice: a looped
/// cell's counts are dashes, not zeros, and 7,936 has one spelling.
void expect_published_rows(const std::string& name, std::size_t rows) {
  const std::vector<std::string> expected = lines_of(data_text(name + "_rows.txt"));
  ASSERT_EQ(expected.size(), rows);
  std::vector<std::string> found = lines_of(drawn(published(name)));
  std::erase_if(found, [](const std::string& line) {
    return !line.starts_with("| ") || line.starts_with("| Context") || line.starts_with("| Phase");
  });
  EXPECT_EQ(found, expected);
}

TEST(PublishedPages, LfmHasEveryFigureAsPrinted) { expect_published_rows("lfm", 6 + 5 + 6 + 40); }

TEST(PublishedPages, MinistralHasEveryFigureAsPrinted) { expect_published_rows("ministral", 7 + 6 + 7 + 48); }

TEST(PublishedPages, HaveTheirTitleAxesAndCredit) {
  const std::string page = drawn(published("ministral"), "text");
  EXPECT_THAT(page, HasSubstr("Ministral-3-14B-Base-2512 on RTX PRO 6000 Blackwell Server Edition 96GB\n"
                              "sglang · 0.5.22.dev220+gfa7784d14 · BF16\n"
                              "6 contexts (8K–251K) × 8 concurrency levels (1–128) · prefill at 8K, 16K, 32K"));
  EXPECT_THAT(page, HasSubstr("llm-inference-bench v0.7.6"));
  EXPECT_THAT(page, HasSubstr("--api-key <redacted> "));
}

TEST(PublishedPages, FitATerminal) {
  for (const char* name : {"lfm", "ministral"}) {
    bool in_last_table = false;
    for (const std::string& line : lines_of(drawn(published(name), "text"))) {
      in_last_table = (in_last_table || line == "All measurements") && line != "In brief";
      if (detail::contains(line, "--model-path")) continue;  // Kept whole, for pasting.
      EXPECT_LE(detail::display_width(line), in_last_table ? 132U : 100U) << line;
    }
  }
}

TEST(PublishedPages, AComparisonWithLfmExplainsItsPrefillTimes) {
  const auto both = compare_results(published("lfm"), published("lfm"), {"published", "measured"});
  EXPECT_THAT(render_comparison(both.value(), "markdown").value(),
              testing::AllOf(HasSubstr("About the published run"), HasSubstr("multiples of 510 ms")));
}

}  // namespace speedmatrix::published_pages_test
