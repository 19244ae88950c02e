#include "frontend/cli/plan_file.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend::plan_file_test {

/// Such as "1:key=a|b;", or the error.
std::string reading_of(const std::string& bytes) {
  const auto entries = parse_plan_file(bytes);
  if (!entries) return entries.error().message;
  std::string text;
  for (const plan_file_entry& entry : *entries)
    text += std::to_string(entry.line) + ':' + entry.key + '=' + detail::join(entry.values, "|") + ';';
  return text;
}

using cases = std::vector<std::pair<std::string, std::string>>;

TEST(plan_file, values_are_read_as_toml_defines_them) {
  for (const auto& [text, reading] : cases{
           {R"(a = "x # y, z" # it's a comment)", "1:a=x # y, z;"},
           {R"(a = '{"b": "\"c\"", "d": [1, 2]}')", R"(1:a={"b": "\"c\"", "d": [1, 2]};)"},
           {R"("a" = "\"b\"\t\u00e9\\")", "1:a=\"b\"\té\\;"},
           {"a = '''\nit's\n'b''''\nc = \"\"\"\n\"d\" \\\n   e\"\"\"", "1:a=it's\n'b';4:c=\"d\" e;"},
           {"a = [ # one]\n  \"1,k\" , # two\n  2,\n]\nb = []\nc = ''", "1:a=1,k|2;5:b=;6:c=;"},
           {"a\u00A0= 4_096\nb = '4_096'", "1:a=4096;2:b=4_096;"},
           {"\xEF\xBB\xBF# plan\r\n[run] # all of it\r\n\r\n\ta=true \r\n", "4:a=true;"},
           {"a = 8k, 16k\nb = ttft=2s,tps=20", "1:a=8k,16k;2:b=ttft=2s,tps=20;"},
       }) {
    EXPECT_EQ(reading_of(text), reading) << text;
  }
}

TEST(plan_file, what_could_be_misread_is_refused_by_its_line_and_not_repeated) {
  for (const auto& [text, reason] : cases{
           {"secret", "is not key = value"},
           {"secret==", "has no value"},
           {"a = my secret", "is not key = value"},
           {"a = “secret”", "straight quotes"},
           {"a = {b = 'secret'}", "has an inline table"},
           {"a = [{b = 'secret'}]", "has an inline table"},
           {R"({"a": "secret"})", "starts JSON"},
           {"a = 'my' 'secret'", "is not key = value"},
           {"a = \"secret\nb = \"", "quote that is not closed"},
           {"a = ['secret'\nb = 1", "array that is not closed"},
           {"a = [secret, 2\nb = [1]", "array that is not closed"},
           {"a = [secret,\nb = [1]", "array that is not closed"},
           {"a = [secret\n 2]", "lacks a comma"},
           {"a = ['my' 'secret']", "lacks a comma"},
           {"a = [[secret], [2]]", "array inside an array"},
           {"[[secret]]", "section"},
           {"[my secret]", "section"},
           {"a = ['secret',", "array that is not closed"},
           {R"(a = "C:\secret")", "escape"},
           {R"(a = "secret\u0000")", "escape"},
           {"[secret]", "section"},
           {std::string("secret\0secret", 13), "not a text file"},
           {"a = [" + std::string(2000, ',') + ']', "more than 1,000 values"},
       }) {
    const std::string message = reading_of("first = 1\n" + text);
    EXPECT_THAT(message, testing::StartsWith("line 2 ")) << text;
    EXPECT_THAT(message, testing::HasSubstr(reason)) << text;
    EXPECT_THAT(message, testing::Not(testing::HasSubstr("secret")));
  }
}

}  // namespace speedmatrix::frontend::plan_file_test
