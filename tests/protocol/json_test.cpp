#include "speedmatrix/protocol/detail/json.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "speedmatrix/protocol/detail/error_message.hpp"

namespace speedmatrix::json_test {

using namespace std::literals;
using namespace detail;
using testing::HasSubstr;

std::string fault_of(std::string_view text) { return parse_json(text).error().message; }

TEST(parse_json, says_where_the_text_is_wrong_without_quoting_it) {
  EXPECT_EQ(fault_of("{\n  \"key\": secret}"), "not valid JSON at line 2, column 10");
  EXPECT_EQ(fault_of("{\"key\": \"secret"), "not valid JSON: it ends too early");
  EXPECT_EQ(fault_of(" \n"), "not valid JSON: it is empty");
  EXPECT_EQ(fault_of("1e999"), "not valid JSON: a number is out of range");
  EXPECT_THAT(fault_of("{}\0x"sv), HasSubstr("NUL"));
}

TEST(parse_json, limits_depth_but_not_brackets_in_strings) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(max_json_depth)));
  EXPECT_THAT(fault_of(nested(max_json_depth + 1)), HasSubstr("more than 128 levels"));
  EXPECT_TRUE(parse_json("\"\\\"" + nested(1000) + '"'));
}

TEST(parse_json, limits_the_number_of_values) {
  std::string zeros = "[";
  for (std::size_t i = 0; i <= limits::json_values; ++i) zeros += "0,";
  EXPECT_THAT(fault_of(zeros), HasSubstr("5,000,000 values"));
}

TEST(read_json, counts_the_values_inside_the_outermost) {
  const std::string_view four = R"({"a": [1, {}], "b": "[,,]"})";
  EXPECT_FALSE(read_json(four, 4).fault);
  EXPECT_EQ(read_json(four, 3).fault.value().kind, json_fault_kind::too_many_values);
}

TEST(read_json, builds_what_nlohmann_builds) {
  for (const char* text : {"null", "-1", "18446744073709551615", "2.5", R"("\u00e9")", "[]", "{}", "[[],[[1],2],{},3]",
                           R"({"a":{"b":[true,{"c":null}],"d":1},"e":[],"":0})", R"({"a":[1],"b":2,"a":{"c":3}})"}) {
    const json_reading reading = read_json(text);
    EXPECT_FALSE(reading.fault) << text;
    EXPECT_EQ(reading.value.dump(), json::parse(text).dump());
  }
}

TEST(read_json, places_a_fault) {
  const json_fault fault = read_json("[1,\n 2] x").fault.value();
  EXPECT_EQ(fault.kind, json_fault_kind::syntax);
  EXPECT_EQ(fault.offset, 8U);
  EXPECT_EQ(fault.line, 2U);
  EXPECT_EQ(fault.column, 5U);
  EXPECT_EQ(read_json("[\n\n1e999]").fault.value().line, 3U);
  EXPECT_EQ(read_json("").fault.value().kind, json_fault_kind::cut_short);
}

TEST(parse_json, takes_what_python_and_javascript_write) {
  EXPECT_EQ(dump_json(*parse_json(R"([NaN,Infinity,-Infinity,"NaN","\ude42\ud83d\ude42","\\ud83d"])")),
            R"([null,null,null,"NaN","�🙂","\\ud83d"])");
  EXPECT_EQ(fault_of("[NaN, 1"), "not valid JSON: it ends too early");
  EXPECT_TRUE(read_json("[NaN]").fault);
}

TEST(dump_json, replaces_bad_utf8) { EXPECT_EQ(dump_json("a\xE8\xAA"), "\"a�\""); }

TEST(json_readers, give_nothing_for_a_value_of_another_type) {
  const json value = *parse_json(R"({"n":4096.0,"half":0.5,"huge":1e30,"wide":9223372036854775808,"s":"x","a":[-7]})");
  EXPECT_EQ(json_integer(json_at(value, "n")), 4096);
  EXPECT_EQ(json_integer(json_first(json_at(value, "a"))), -7);
  for (const char* key : {"half", "huge", "wide", "s", "missing"})
    EXPECT_EQ(json_integer(json_at(value, key)), std::nullopt) << key;
  EXPECT_EQ(json_number(json_at(value, "half")), 0.5);
  EXPECT_EQ(json_number(json_at(value, "s")), std::nullopt);
  EXPECT_EQ(json_string(json_at(value, "s")), "x");
  EXPECT_EQ(json_string(json_at(value, "n")), "");
  EXPECT_TRUE(json_at(json_at(value, "a"), "x").is_null());
  EXPECT_TRUE(json_first(value).is_null());
}

TEST(server_error_message, reads_every_shape) {
  for (const char* body :
       {R"({"error":{"message":"no room","code":null}})", R"({"object":"error","message":"no room"})",
        R"({"error":"no room"})", R"({"detail":"no room"})", R"({"error":"Bad Request","message":"no room"})",
        R"("no room")", " no room\r\n"}) {
    EXPECT_EQ(server_error_message(body), "no room") << body;
  }
  EXPECT_EQ(server_error_message(R"({"detail":[{"loc":["body",0,"rid"],"msg":"not allowed"},{"msg":"too big"}]})"),
            "body.0.rid: not allowed; too big");
  EXPECT_EQ(server_error_message(R"({"error": {"code": 7}})"), R"({"error":{"code":7}})");
  EXPECT_EQ(server_error_message(""), "");
}

TEST(server_error_message, keeps_only_the_words_of_a_page) {
  EXPECT_EQ(server_error_message("<!DOCTYPE html><STYLE>a>b{}</STYLE>\r\n<h1>502  Bad Gateway</h1><hr><p>1 < 2<br"),
            "502 Bad Gateway 1 < 2");
  EXPECT_EQ(server_error_message("unknown token <eos>"), "unknown token <eos>");
}

}  // namespace speedmatrix::json_test
