// The decoders look at many bytes at once. These tests put each kind of byte at each place in a block, and near the
// end.

#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

#include "speedmatrix/json/detail/byte_block.hpp"
#include "speedmatrix/protocol/detail/line_scan.hpp"
#include "speedmatrix/protocol/detail/plain_chunk.hpp"
#include "support/token_reference.hpp"

namespace speedmatrix::block_edges_test {

/// Has no byte to spare, so that a sanitizer sees a read past either end.
struct exact_copy {
  explicit exact_copy(const std::string& text) : bytes(text.begin(), text.end()) {}
  std::string_view view() const { return {bytes.data(), bytes.size()}; }

  std::vector<char> bytes;
};

TEST(block_edges, marks_give_the_same_bits_on_any_processor) {
  for (unsigned bits = 0; bits <= detail::all_bytes_marked; bits += 51) {
    std::string bytes;
    for (std::size_t at = 0; at < detail::byte_block_size; ++at) bytes += (bits >> at & 1U) != 0 ? '\x80' : 'a';
    const detail::byte_block marks = detail::block_at(bytes.data()) < 0;
    ASSERT_EQ(detail::bits_of(marks), bits);
    ASSERT_EQ(detail::portable_bits_of(marks), bits);
  }
}

TEST(block_edges, a_comparison_overlooks_no_byte) {
  for (std::size_t size = 0; size <= 40; ++size) {
    const exact_copy known(std::string(size, 'a'));
    for (std::size_t at = 0; at <= size; ++at) {
      exact_copy other = known;
      if (at < size) other.bytes[at] = 'b';
      ASSERT_EQ(detail::same_bytes(known.bytes.data(), other.bytes.data(), size), at == size) << size << ' ' << at;
    }
  }
}

TEST(block_edges, a_line_end_or_a_bad_byte_is_found_anywhere) {
  for (const std::size_t size : {63U, 64U, 65U, 128U, 150U}) {
    for (std::size_t at = 0; at < size; ++at) {
      for (const char byte : {'\n', '\r', '\t', '\xFF'}) {
        exact_copy text("é" + std::string(size - 2, 'a'));
        text.bytes[at] = byte;
        const auto [found, valid_utf8] = detail::scan_line(text.view());
        const bool ends_line = byte == '\n' || byte == '\r';
        ASSERT_EQ(found, ends_line ? at : size);
        ASSERT_EQ(valid_utf8, at < 2 ? at == 0 && ends_line : byte != '\xFF') << size << ' ' << at;
      }
    }
  }
}

/// Makes the value between `before` and `after` a hole, and then tries each of `parts` after more and more `filler`.
void expect_agreement(const std::string& before, char filler, const std::vector<std::string>& parts,
                      const std::string& after) {
  token_decoder taught;
  for (int value = 0; value < 20; ++value) ASSERT_TRUE(taught.decode(before + std::to_string(value) + after));
  for (const std::string& part : parts) {
    for (const std::size_t size : {0U, 1U, 8U, 9U, 14U, 15U, 16U, 17U, 32U}) {
      for (const std::string& end : {after, std::string()}) {
        token_decoder decoder = taught;
        const exact_copy event(before + std::string(size, filler) + part + end);
        ASSERT_TRUE(wire_checks::agrees_with_reference(decoder, event.view())) << event.view();
      }
    }
  }
}

TEST(block_edges, a_string_of_any_length_agrees_with_the_reference) {
  const std::vector<std::string> parts{"", "\"", "\\", "\\\\\\/\\b", "\\u00E9語", "\\u00g9", "\xE8\xAA", "語\x1F"};
  expect_agreement(R"({"choices":[{"text":")", 'a', parts, R"("}]})");
  expect_agreement(R"({"choices":[{"text":")", 'a', parts, R"(","finish_reason":null}]})");
  expect_agreement(R"({"choices":[],"id":")", 'a', parts, R"("})");
}

TEST(block_edges, a_number_of_any_length_agrees_with_the_reference) {
  const std::vector<std::string> parts{"", "0", "/", ":", ".5", "e2"};
  expect_agreement(R"({"usage":{"completion_tokens":)", '9', parts, "}}");
  expect_agreement(R"({"choices":[],"created":)", '9', parts, "}");
}

TEST(block_edges, a_plain_chunk_has_a_size_in_hex_of_either_case) {
  const auto data_of = [](const std::string& size) {
    const exact_copy chunk(size + "\r\n" + std::string(0xAB, 'x') + "\r\n");
    std::string_view bytes = chunk.view();
    return detail::take_plain_chunk(bytes).size();
  };
  for (const char* size : {"ab", "AB", "00000aB"}) EXPECT_EQ(data_of(size), 0xABU) << size;
  for (const char* size : {"", "ac", "ag", "ab ", "-ab", "100000000000000ab"}) EXPECT_EQ(data_of(size), 0U) << size;
}

}  // namespace speedmatrix::block_edges_test
