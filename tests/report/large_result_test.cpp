#include <cstddef>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"
#include "speedmatrix/json/detail/read.hpp"
#include "speedmatrix/report/detail/result_text.hpp"

namespace speedmatrix::large_result_test {

using namespace sample_results;
using testing::HasSubstr;

TEST(LargeResult, CellsAreLaidOutAsTheRestOfTheFile) {
  for (const sweep_result& measured : {rich_result(), sweep_result{}}) {
    const std::string text = write_result(measured);
    EXPECT_EQ(text, nlohmann::ordered_json::parse(text).dump(2) + '\n');
  }
}

TEST(LargeResult, ACompactCellLosesNothing) {
  for (const decode_cell& cell : rich_result().decode) {
    const std::string line = detail::compact_cell(cell);
    EXPECT_EQ(read_result(R"({"format_version": 1, "decode": [)" + line + "]}").value().decode.at(0), cell);
    EXPECT_LT(line.size() * 3, detail::indented_cell(cell).size() * 2);
  }
}

TEST(LargeResult, ValuesAreCountedWithoutBeingBuilt) {
  EXPECT_EQ(detail::count_json_values(R"({"a,[": [1, [ ], {}, [["\",\\"]]], "b": {"c": "{,"}})"), 9U);
  EXPECT_TRUE(detail::read_json("[0, 0, 0]", 2).fault);
  EXPECT_FALSE(detail::read_json("[0, 0, 0]", 3).fault);
}

TEST(LargeResult, TooManyValuesAreRefusedByTheLimit) {
  std::string text = R"({"format_version": 1, "decode": [)";
  for (std::size_t i = 0; i < detail::max_result_rows; ++i) text += "0,";
  EXPECT_THAT(refusal(text + "0]}"), HasSubstr("decode has more than 200,000 entries"));
  for (std::size_t i = detail::max_result_rows; i < detail::max_json_file_values; ++i) text += "0,";
  EXPECT_THAT(refusal(text + "0]}"), HasSubstr("more than 3,000,000 values"));
}

}  // namespace speedmatrix::large_result_test
