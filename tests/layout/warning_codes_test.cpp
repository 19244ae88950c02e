#include "speedmatrix/core/warning_codes.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>

namespace speedmatrix::warning_codes_test {

const std::filesystem::path root(SPEEDMATRIX_SOURCE_DIR);

std::string between(const std::string& line, std::string_view open, std::string_view close) {
  const std::size_t start = line.find(open) + open.size();
  return line.substr(start, line.find(close, start) - start);
}

std::multiset<std::string> codes_in_manual() {
  std::multiset<std::string> codes;
  std::ifstream page(root / "docs/method.md");
  bool in_warnings = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("## ")) in_warnings = line == "## Warnings";
    if (in_warnings && line.starts_with("| `")) codes.insert(between(line, "`", "`"));
  }
  return codes;
}

TEST(WarningCodes, EachInTheManualIsAConstantOfThatName) {
  std::multiset<std::string> constants;
  std::ifstream header(root / "include/speedmatrix/core/warning_codes.hpp");
  for (std::string line; std::getline(header, line);) {
    if (!line.starts_with("inline constexpr ")) continue;
    const std::string code = between(line, "\"", "\"");
    EXPECT_EQ(between(line, "char* ", " ="), code);
    constants.insert(code);
  }
  EXPECT_THAT(constants, testing::Contains(warning_code::under_filled));
  EXPECT_THAT(constants, testing::ContainerEq(codes_in_manual()));
}

}  // namespace speedmatrix::warning_codes_test
