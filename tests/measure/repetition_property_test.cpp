#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/measure/repetition_detector.hpp"
#include "support/naive_repetition.hpp"

namespace speedmatrix::repetition_property_test {

using alphabet = std::vector<std::string_view>;

const std::vector<alphabet> alphabets{
    {"a", "b"},
    {"a", "b", "c", "d", "e", "f", "g", " "},
    {" ", "\n", "\u3000", " ", "x"},
    {"\u4E2D", "\u4F2D", "\u00AD", "a", "\U0001F62D"},  // Many end with the same byte.
};

/// Noise, cycles that stop just short of a loop or just past it, and copies of earlier text, which nest the cycles.
std::string nearly_looping(detail::random_source& random, const alphabet& letters, const repetition_options& rule,
                           std::size_t size) {
  std::vector<std::string_view> points{letters[0]};
  while (points.size() < size) {
    for (std::size_t noise = random.below(2) == 0 ? 1 : random.below(rule.max_period + 1); noise > 0; --noise)
      points.push_back(letters[random.below(letters.size())]);
    const std::size_t longest = random.below(3) == 0 ? 4 : rule.max_period + 2;
    const std::size_t period = 1 + random.below(std::min(longest, points.size()));
    const std::size_t needed = std::max(rule.min_length, rule.min_cycles * period) - period;
    const std::size_t copied = random.below(4) == 0 ? needed + 1 - random.below(3) : random.below(needed);
    for (std::size_t i = 0; i < copied; ++i) points.push_back(points[points.size() - period]);
  }
  std::string text;
  for (const std::string_view point : points) text += point;
  return text;
}

/// Checks verdict, evidence and the very piece that brings them, and says whether there was a loop.
bool expect_agreement(std::string_view text, const repetition_options& rule, detail::random_source& random) {
  const auto expected = test_support::naive_repetition(text, rule);
  repetition_detector detector(rule);
  for (const std::size_t longest_piece : {std::size_t{1}, std::size_t{20}, text.size()}) {
    detector.reset();
    for (std::size_t at = 0; at < text.size();) {
      const std::string_view piece = text.substr(at, 1 + random.below(longest_piece));
      at += piece.size();
      if (detector.feed(piece) == (expected && at >= expected->end)) continue;
      ADD_FAILURE() << "the wrong verdict at byte " << at;
      return false;
    }
    EXPECT_TRUE(!expected || detector.found() == expected->evidence);
  }
  return expected.has_value();
}

/// The number of texts that looped.
int check_texts(std::uint64_t texts, std::size_t longest_length, std::size_t longest_period, std::size_t size) {
  int loops = 0;
  for (std::uint64_t seed = 0; seed < texts; ++seed) {
    SCOPED_TRACE(seed);
    detail::random_source random(seed);
    const repetition_options rule{2 + random.below(4), 1 + random.below(longest_length),
                                  1 + random.below(longest_period)};
    loops += expect_agreement(nearly_looping(random, alphabets[seed % alphabets.size()], rule, size), rule, random);
  }
  return loops;
}

TEST(repetition_property, agrees_with_brute_force_at_tiny_thresholds) {
  const int loops = check_texts(1500, 40, 12, 80);
  EXPECT_GT(loops, 300);
  EXPECT_LT(loops, 1200);
}

TEST(repetition_property, agrees_with_brute_force_where_periods_are_skipped) {
  const int loops = check_texts(400, 400, 150, 700);
  EXPECT_GT(loops, 80);
  EXPECT_LT(loops, 320);
}

TEST(repetition_property, agrees_with_brute_force_at_the_default_cycles_and_length) {
  int loops = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    detail::random_source random(seed);
    const repetition_options shape{.max_period = 1500};
    const std::string text = nearly_looping(random, alphabets[seed % alphabets.size()], shape, 8000);
    loops += expect_agreement(text, seed == 0 ? repetition_options{} : shape, random);
  }
  EXPECT_GT(loops, 0);
}

TEST(repetition_property, agrees_with_brute_force_on_bytes_that_are_not_utf8) {
  const alphabet fragments{"\xE4", "\xB8", "\xAD", "\xF0\x9F", "\xFF", "a", "?"};
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    detail::random_source random(seed);
    const repetition_options rule{2 + random.below(3), 1 + random.below(30), 1 + random.below(8)};
    // A character that is cut short is known to be bad only at the next byte.
    const std::string text = nearly_looping(random, fragments, rule, 60) + '.';
    const auto expected = test_support::naive_repetition(text, rule);
    repetition_detector detector(rule);
    for (std::size_t at = 0, step = 1 + random.below(4); at < text.size(); at += step)
      detector.feed(text.substr(at, step));
    ASSERT_EQ(detector.found().has_value(), expected.has_value());
    EXPECT_TRUE(!expected || detector.found() == expected->evidence);
  }
}

}  // namespace speedmatrix::repetition_property_test
