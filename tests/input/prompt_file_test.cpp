#include "speedmatrix/input/prompt_file.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "support/refusal.hpp"

namespace speedmatrix::prompt_file_test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string hello = R"([{"content":"你好","role":"user"}])";
const std::string good_line = "{\"prompt\": \"你好\"}\n";

std::vector<std::string> conversations_in(std::string_view bytes, const std::string& name = "p.jsonl") {
  return parse_prompt_file(bytes, name).value().conversations;
}

std::string refusal(std::string_view bytes, const std::string& name = "p.jsonl") {
  return test_support::refusal_of(parse_prompt_file(bytes, name));
}

TEST(prompt_file, plain_text_is_kept_whole) {
  const prompt_set prompts = parse_prompt_file("Привет.\n\n  مرحبا\n", "book.txt").value();
  EXPECT_EQ(prompts.name, "book.txt");
  EXPECT_EQ(prompts.text, "Привет.\n\n  مرحبا");
  EXPECT_TRUE(prompts.conversations.empty());
}

TEST(prompt_file, text_may_open_with_a_bracket) {
  for (const char* text : {"[1] A note.", "{{title}} of a page", "[\"Quoted\" aside]", R"({"log": 1})"})
    EXPECT_EQ(parse_prompt_file(text, "notes.txt").value().text, text);
}

TEST(prompt_file, every_form_of_line_gives_the_same_conversation) {
  EXPECT_THAT(conversations_in(R"({"id": 1, "messages": [{"role": "user", "content": "你好"}]}
                                  [{"role": "user", "content": "\u4f60\u597d"}]

                                  {"role": "user", "content": "你好"}
                                  {"prompt": [{"role": "user", "content": "你好"}]}
                                  {"prompt": "你好"})"),
              ElementsAre(hello, hello, hello, hello, hello));
}

TEST(prompt_file, messages_go_as_they_are) {
  const std::string turns = R"([{"content":[{"text":"a","type":"text"}],"name":"n","role":"user"},)"
                            R"({"content":null,"role":"assistant","tool_calls":[]}])";
  EXPECT_THAT(conversations_in(turns), ElementsAre(turns));
}

TEST(prompt_file, a_whole_file_may_be_one_json_value) {
  EXPECT_THAT(conversations_in("[\n" + good_line + ",\n" + hello + ", \"你好\"]", "p.json"),
              ElementsAre(hello, hello, hello));
  EXPECT_THAT(conversations_in("{\n \"messages\":\n" + hello + "\n}\n", "p.json"), ElementsAre(hello));
}

TEST(prompt_file, conversations_are_known_under_any_name) {
  for (const char* name : {"-", "prompts.txt", "P.JSONL"})
    EXPECT_THAT(conversations_in(good_line + good_line, name), ElementsAre(hello, hello));
}

TEST(prompt_file, a_file_saved_on_windows_is_the_same_prompt_set) {
  EXPECT_EQ(parse_prompt_file("\uFEFFone\r\ntwo\r\n", "a").value(), parse_prompt_file("one\ntwo", "a").value());
  EXPECT_EQ(parse_prompt_file(std::string("\xFF\xFEh\0i\0\r\0\n\0", 10), "a").value(),
            parse_prompt_file("hi", "a").value());
  EXPECT_EQ(parse_prompt_file("\uFEFF\r\n{\"prompt\":\"你好\"}\r\n\r\n", "a").value(),
            parse_prompt_file(good_line, "a").value());
}

TEST(prompt_file, other_content_has_another_digest) {
  EXPECT_NE(parse_prompt_file("one", "a")->digest, parse_prompt_file("two", "a")->digest);
  EXPECT_NE(parse_prompt_file(good_line, "a")->digest, parse_prompt_file(good_line + good_line, "a")->digest);
}

TEST(prompt_file, a_bad_line_is_named_by_its_number) {
  const std::string start = "\n" + good_line + "\r\n";
  EXPECT_EQ(refusal(start + "{\"prompt\": oops}\n"), "p.jsonl: line 4 is not valid JSON, near its byte 12");
  EXPECT_EQ(refusal(start + "{\"prompt\": \"cut"), "p.jsonl: line 4 is not valid JSON: it ends too soon");
  EXPECT_EQ(refusal(start + R"([{"role":"user","content":"a"},{"content":"b"}])"),
            "p.jsonl: line 4, message 2 has no \"role\"");
  for (const char* line : {R"({"title": "a"})", R"({"messages": []})", R"({"messages": "a"})", R"({"prompt": 5})",
                           R"({"role": "user"})", "null", "[]", "[1e999]", "{\"prompt\": \"\xFF\"}"})
    EXPECT_THAT(refusal(start + line), StartsWith("p.jsonl: line 4")) << line;
}

TEST(prompt_file, the_usual_slips_are_named) {
  EXPECT_THAT(refusal(R"({"prompt": "a", })"), HasSubstr("remove the comma"));
  EXPECT_THAT(refusal("{'prompt': 'a'}"), HasSubstr("double quotes"));
  EXPECT_THAT(refusal(R"({"prompt": "a", "system": NaN})"), HasSubstr("write null"));
  EXPECT_THAT(refusal("// Prompts\n" + good_line), HasSubstr("no comments"));
  EXPECT_THAT(refusal("```json\n" + good_line), HasSubstr("Markdown fence"));
}

TEST(prompt_file, a_broken_first_line_does_not_turn_json_into_text) {
  EXPECT_THAT(refusal("prompt: a\n" + good_line), StartsWith("p.jsonl: line 1 "));
  EXPECT_THAT(refusal("{\"messages\": [\n" + good_line, "-"), StartsWith("-: line 1 "));
}

TEST(prompt_file, a_fault_in_an_indented_document_is_placed) {
  EXPECT_THAT(refusal("[\n" + good_line + good_line + "]", "p.json"), StartsWith("p.json: line 3 "));
  EXPECT_THAT(refusal("[\n" + good_line + ", {}]", "p.json"), StartsWith("p.json: entry 2 "));
}

TEST(prompt_file, nothing_in_a_line_is_lost) {
  const prompt_set prompts =
      parse_prompt_file(R"({"messages": [{"role": "user", "content": "a"}], "system": "s", "max_tokens": 20.0, "id": 1}

                           {"role": "user", "content": "b", "tools": [{}], "max_completion_tokens": "30"}
                           {"prompt": "你好", "messages": null, "system": "", "tools": [], "note": null, "n": 2})",
                        "p.jsonl")
          .value();
  EXPECT_THAT(prompts.conversations, ElementsAre(R"([{"content":"s","role":"system"},{"content":"a","role":"user"}])",
                                                 R"([{"content":"b","role":"user"}])", hello));
  EXPECT_THAT(prompts.extras,
              ElementsAre(conversation_extras{.max_tokens = 20},
                          conversation_extras{.fields = R"({"tools":[{}]})", .max_tokens = 30}, conversation_extras{}));
  EXPECT_EQ(prompts.extras[1].line, 3U);
  EXPECT_THAT(prompts.unsent_keys, ElementsAre("id", "n"));
}

TEST(prompt_file, what_is_sent_beside_the_messages_is_checked_and_changes_the_digest) {
  for (const std::string member : {R"("max_tokens": 5)", R"("tools": [{}])", R"("system": "s")"})
    EXPECT_NE(parse_prompt_file(R"({"prompt": "你好", )" + member + '}', "a")->digest,
              parse_prompt_file(good_line, "a")->digest);
}

TEST(prompt_file, a_key_without_the_type_that_the_api_takes_is_named_and_not_sent) {
  for (const std::string member :
       {R"("max_tokens": 0)", R"("max_tokens": -1)", R"("max_tokens": "many")", R"("tools": "[]")", R"("tools": "")",
        R"("system": 1)", R"("seed": "def f")", R"("top_k": 0.5)"}) {
    const prompt_set prompts = parse_prompt_file(R"({"prompt": "你好", )" + member + '}', "a").value();
    EXPECT_EQ(prompts.digest, parse_prompt_file(good_line, "a")->digest) << member;
    EXPECT_THAT(prompts.unsent_keys, ElementsAre(member.substr(1, member.find('"', 1) - 1)));
  }
}

TEST(prompt_file, only_so_many_unsent_keys_are_kept) {
  std::string file;
  for (int i = 0; i < 1100; ++i) file += R"({"prompt": "a", "k)" + std::to_string(i) + "\": 1}\n";
  EXPECT_EQ(parse_prompt_file(file, "a")->unsent_keys.size(), 1000U);
}

TEST(prompt_file, a_trace_is_refused_under_any_name) {
  for (const char* name : {"t.csv", "t.txt", "-"}) {
    for (const char* trace :
         {"TIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-02 10:00:00.5,480,10\n",
          "Monday\r\n\r\nTime;Model;Request tokens\r\n;;\r\n\"0,5\";big;\"472\"\r\n7;small;18\r\n",
          "t\tinput_len\toutput_len\n0\t100\t20\n", R"({"timestamp": 0, "input_length": 700, "output_length": 50})"})
      EXPECT_THAT(refusal(trace, name), AllOf(HasSubstr("looks like a trace"), HasSubstr("--prompts takes"))) << trace;
  }
}

TEST(prompt_file, another_table_is_text_only_under_a_name_for_text) {
  const std::string table = "topic,prompt\nsea,Describe a wave.\n";
  EXPECT_THAT(refusal(table, "P.CSV"), HasSubstr("name the file .txt"));
  EXPECT_TRUE(parse_prompt_file(table, "p.txt"));
  EXPECT_TRUE(parse_prompt_file("Well, the sea was calm that day.\nLater, it rose.\n", "p.csv"));
  EXPECT_TRUE(parse_prompt_file("Tokens, at length.\nIn 1990, 20, or 30, were known.\n", "p.txt"));
}

TEST(prompt_file, empty_and_bottomless_files_are_refused) {
  EXPECT_EQ(refusal("\uFEFF \r\n"), "p.jsonl: the file is empty");
  EXPECT_THAT(refusal(std::string(200'000, '[') + std::string(200'000, ']')), HasSubstr("deeper than 128"));
}

}  // namespace speedmatrix::prompt_file_test
