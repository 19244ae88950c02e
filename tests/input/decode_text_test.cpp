#include "speedmatrix/core/detail/decode_text.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "support/refusal.hpp"

namespace speedmatrix::decode_text_test {

using detail::decode_text;
using test_support::refusal_of;
using testing::StartsWith;

template <class Unit>
std::string saved(const Unit* text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : std::basic_string_view<Unit>(text)) {
    for (std::size_t i = 0; i < sizeof unit; ++i)
      bytes += static_cast<char>(unit >> (8 * (big_endian ? sizeof unit - 1 - i : i)));
  }
  return bytes;
}

TEST(decode_text, every_unicode_encoding_gives_the_same_text) {
  const std::string clean = "a é\n好 😀\n";
  EXPECT_EQ(decode_text(clean).value(), clean);
  EXPECT_EQ(decode_text("\uFEFFa é\r\n\uFEFF好 😀\r").value(), clean);
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(decode_text(saved(u"\uFEFFa é\r\n好 😀\r\n", big_endian)).value(), clean);
    EXPECT_EQ(decode_text(saved(u"a é\n好 😀\n", big_endian)).value(), clean);
    EXPECT_EQ(decode_text(saved(U"\uFEFFa é\n好 😀\n", big_endian)).value(), clean);
  }
  EXPECT_EQ(decode_text("").value(), "");
}

TEST(decode_text, what_is_not_unicode_text_is_refused_by_line) {
  EXPECT_THAT(refusal_of(decode_text("one\r\ncaf\xE9")), StartsWith("line 2 is not UTF-8"));
  EXPECT_THAT(refusal_of(decode_text(std::string("GGUF\0\0", 6))), StartsWith("line 1 has a zero byte"));
  const std::string whole = saved(u"\uFEFFa\n😀", false);
  for (const std::size_t cut : {1U, 2U, 3U})
    EXPECT_THAT(refusal_of(decode_text(whole.substr(0, whole.size() - cut))), StartsWith("line 2 is cut short"));
}

}  // namespace speedmatrix::decode_text_test
