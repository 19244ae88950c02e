#include "speedmatrix/core/detail/read_number.hpp"

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "speedmatrix/core/detail/random.hpp"

namespace speedmatrix::read_number_test {

using detail::read_number;
using detail::take_number;

TEST(ReadNumber, TakesAFiniteDecimalAndLeavesTheRest) {
  std::string_view text = "-1.25e+2em";
  EXPECT_EQ(take_number<double>(text), -125);
  EXPECT_EQ(text, "em");
  text = "2.e-x";
  EXPECT_EQ(take_number<double>(text), 2);
  EXPECT_EQ(text, "e-x");
  EXPECT_EQ(read_number<double>(".1"), 0.1);
  EXPECT_EQ(read_number<double>("0e99999999999"), 0);
  for (const char* bad : {"", ".", "-", "+1", " 1", "1 ", "1,5", "0x10", "inf", "nan", "1e999", "1e-999", "e5"})
    EXPECT_EQ(read_number<double>(bad), std::nullopt) << bad;
}

#if defined(__cpp_lib_to_chars)
TEST(ReadNumber, AgreesWithFromChars) {
  constexpr std::string_view alphabet = "00112345678899..eE+-";
  detail::random_source random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string text(1 + random.below(24), ' ');
    for (char& c : text) c = alphabet[random.below(alphabet.size())];
    double expected = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), expected);
    std::string_view rest = text;
    const std::optional<double> value = take_number<double>(rest);
    ASSERT_EQ(value, failure == std::errc{} ? std::optional(expected) : std::nullopt) << text;
    ASSERT_TRUE(!value || rest.data() == end) << text;
  }
}
#endif

}  // namespace speedmatrix::read_number_test
