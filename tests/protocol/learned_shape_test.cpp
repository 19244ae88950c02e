#include "speedmatrix/protocol/detail/learned_shape.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "event_shapes.hpp"
#include "speedmatrix/core/detail/random.hpp"
#include "support/token_reference.hpp"

namespace speedmatrix::learned_shape_test {

using namespace std::literals;
using benchmarks::token_event_json;
using detail::learned_shape;
using wire_checks::agrees_with_reference;

TEST(learned_shape, a_stream_settles_on_the_fast_path_and_so_do_new_replies) {
  std::vector<char> scratch(learned_shape::max_event_bytes);
  for (const auto server : benchmarks::server_shapes) {
    auto shape = learned_shape::learn(token_event_json(server, 1), scratch.data());
    ASSERT_TRUE(shape);
    const auto misses = [&](std::uint64_t reply) {
      int count = 0;
      for (std::uint64_t token = 1; token <= 120; ++token) {
        const std::string event = token_event_json(server, token, reply);
        if (shape->match(event, scratch.data())) continue;
        EXPECT_TRUE(shape->adapt(event, scratch.data())) << event;
        ++count;
      }
      return count;
    };
    EXPECT_LE(misses(0), 12);
    for (std::uint64_t reply = 1; reply <= 8; ++reply) EXPECT_LE(misses(reply), 3);
    EXPECT_EQ(misses(9), 0);
  }
}

TEST(learned_shape, escapes_and_other_scripts_stay_on_the_fast_path) {
  std::vector<char> scratch(200);
  auto shape = learned_shape::learn(R"({"choices":[{"text":""}]})", scratch.data());
  ASSERT_TRUE(shape->match(R"({"choices":[{"text":"\n\"\u00e9\ud83d\ude42語"}]})", scratch.data()));
  EXPECT_EQ(shape->fields().texts[detail::event_fields::completion_text], "\n\"é🙂語");
}

void expect_agreement(const std::vector<std::string>& events) {
  token_decoder decoder;
  for (const std::string& event : events) EXPECT_TRUE(agrees_with_reference(decoder, event)) << event;
}

TEST(learned_shape, an_error_cannot_hide_in_a_known_shape) {
  expect_agreement({R"({"object":"a","message":"x"})", R"({"object":"b","message":"x"})",
                    R"({"object":"c","message":"x"})", R"({"object":"error","message":"x"})"});
  expect_agreement({R"({"error":"","id":1})", R"({"error":"","id":1})", R"({"error":"x","id":1})"});
}

TEST(learned_shape, repeated_and_escaped_keys_mean_what_they_do_to_the_reference) {
  expect_agreement({R"({"choices":[{"text":"a","te\u0078t":"a"}]})", R"({"choices":[{"text":"b","te\u0078t":"c"}]})"});
  expect_agreement({R"({"choices":[{"text":"a"}],"choices":[]})", R"({"choices":[{"text":"b"}],"choices":[]})"});
}

TEST(learned_shape, more_shapes_than_are_kept_may_take_turns) {
  std::vector<std::string> events;
  for (int turn = 0; turn < 60; ++turn) {
    const std::string key = std::to_string(turn * turn % 23);
    events.push_back(R"({"choices":[{"text":")" + std::to_string(turn) + R"("}],")" + key + R"(":0})");
  }
  expect_agreement(events);
}

TEST(learned_shape, a_failed_match_leaves_no_count_behind) {
  const std::string known = R"({"usage":{"prompt_tokens":9},"a":1})";
  expect_agreement({known, R"({"usage":{"prompt_tokens":7},"b":1})", known});
}

TEST(learned_shape, every_kind_of_value_in_a_hole_agrees_with_the_reference) {
  const auto event = [](const std::string& text, const std::string& count, const std::string& number) {
    return R"({"choices":[{"text":")" + text + R"("}],"usage":{"completion_tokens":)" + count + R"(},"t":)" + number +
           '}';
  };
  std::vector<std::string> events;
  for (char digit = '0'; digit <= '9'; ++digit) events.push_back(event("a", {digit}, {digit}));
  for (const char* number :
       {"",    "0",    "-0",   "00",    "01",    "-",  "1.",  ".5", "1.50",       "1e",
        "1e5", "1E+5", "1e-5", "1e+-5", "1e400", "+1", "0x1", "1 ", "1234567890", "1234567.12345678901234567"}) {
    events.insert(events.end(), {event("a", number, "1"), event("a", "1", number)});
  }
  for (const char* text : {"\\", "\\x", "\\u12", "\\u12g4", "\\ud83d", "\\ude42", "\\ud83d\\u0041", "\t", "\x7F",
                           "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE8\xAA",
                           "\\u007f\\u0080\\u07ff\\u0800\\uffff\\udbff\\udfff", "1234567\\\"", "a\",\"text\":\"b"}) {
    events.push_back(event(text, "1", "1"));
  }
  expect_agreement(events);
}

std::string mutated(std::string event, detail::random_source& random) {
  constexpr std::array parts{"\""sv, "\\"sv,   "\\n"sv, "\\u"sv,  "\\ud83d"sv, "\\ude42"sv, "0"sv, "9"sv,
                             "-"sv,  "."sv,    "e"sv,   ","sv,    ":"sv,       " "sv,       "{"sv, "}"sv,
                             "]"sv,  "null"sv, "é"sv,   "\xC3"sv, "\0"sv,      "\n"sv,      ""sv,  ""sv};
  // Most changes fall just inside a value, where the holes are.
  const std::size_t colon = event.find(':', random.below(event.size()));
  const std::size_t at = std::min(colon == std::string::npos ? event.size() : colon + random.below(5), event.size());
  return event.replace(at, random.below(3), parts[random.below(parts.size())]);
}

TEST(learned_shape, mutated_streams_agree_with_the_reference) {
  detail::random_source random(3);
  for (const auto server : benchmarks::server_shapes) {
    token_decoder decoder;
    for (std::uint64_t token = 1; token <= 500; ++token) {
      std::string event = token_event_json(server, token, token / 40);
      if (random.below(3) != 0) event = mutated(event, random);
      ASSERT_TRUE(agrees_with_reference(decoder, event)) << event;
    }
  }
}

}  // namespace speedmatrix::learned_shape_test
