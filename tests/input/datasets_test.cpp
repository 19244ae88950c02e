#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/input/prompt_file.hpp"
#include "support/refusal.hpp"

namespace speedmatrix::datasets_test {

using namespace testing;
using test_support::refusal_of;

prompt_set dataset(std::string_view bytes) { return parse_prompt_file(bytes, "d.json").value(); }

std::string asks(const std::string& text) { return R"([{"content":")" + text + R"(","role":"user"}])"; }

const std::string brief_and_a = R"([{"content":"Be brief.","role":"system"},{"content":"a","role":"user"}])";

TEST(datasets, sharegpt_gives_the_users_side_whatever_the_order_of_speakers) {
  const prompt_set prompts = dataset(R"([
    {"id": 1, "conversations": [{"from": "system", "value": "Be brief."}, {"from": "human", "value": "a"},
        {"from": "gpt", "value": ""}, {"from": "user", "value": "b"}, {"from": "chatgpt", "value": "x"}]},
    {"id": 2, "conversations": []},
    {"id": 3, "conversations": [{"from": "bing", "value": "x"}, {"from": "human", "value": "c"},
        {"from": "Human", "value": "d"}, {"from": "bard", "value": "x"}, {"from": "human", "value": " "}]},
    {"id": 4, "conversations": [{"from": "guest", "value": "x"}, {"from": "human", "value": null}]},
    {"conversation": [{"role": "user", "content": "half \ud83d of \\ud83d \ud83d\ude00"}, {"role": "assistant"}]}])");
  EXPECT_THAT(prompts.conversations, ElementsAre(brief_and_a, asks("c\\n\\nd"), asks("half \uFFFD of \\\\ud83d 😀")));
  EXPECT_THAT(prompts.extras, ElementsAre(conversation_extras{.follow_ups = {{.text = "b"}}}, conversation_extras{},
                                          conversation_extras{}));
  EXPECT_THAT(prompts.left_out, ElementsAre("2 without a user's message, the first at entry 2"));
  EXPECT_THAT(prompts.unsent_keys, ElementsAre("from: guest", "id"));
}

TEST(datasets, an_alpaca_input_is_part_of_the_prompt_and_its_output_is_not) {
  const prompt_set prompts = dataset(R"([{"instruction": "a", "input": "b", "output": "x", "text": "a b x"},
                                         {"instruction": "c", "input": "", "output": "x"}, {"instruction": ""}])");
  EXPECT_THAT(prompts.conversations, ElementsAre(asks("a\\n\\nb"), asks("c")));
  EXPECT_THAT(prompts.unsent_keys, ElementsAre("output", "text"));
  EXPECT_THAT(prompts.left_out, ElementsAre("1 without a user's message, at entry 3"));
}

TEST(datasets, a_batch_gives_the_bodies_of_its_chat_requests) {
  const std::string embedding = R"({"custom_id": "1", "url": "/v1/embeddings", "body": {"input": "x"}})";
  const prompt_set prompts = dataset(embedding + '\n' +
                                     R"({"custom_id": "2", "url": "/v1/chat/completions", "body": {"model": "m", )"
                                     R"("max_tokens": 40, "top_p": 0.5, "messages": )" +
                                     asks("a") + "}}");
  EXPECT_THAT(prompts.conversations, ElementsAre(asks("a")));
  EXPECT_THAT(prompts.extras, ElementsAre(conversation_extras{.fields = R"({"top_p":0.5})", .max_tokens = 40}));
  EXPECT_THAT(prompts.unsent_keys, ElementsAre("model"));
  EXPECT_EQ(refusal_of(parse_prompt_file(embedding, "b.jsonl")),
            "b.jsonl: no entry can be used: 1 for another endpoint than chat completions, at line 1");
}

TEST(datasets, the_lines_of_other_benchmarks_say_the_same_in_their_own_words) {
  for (const char* line :
       {R"({"prompt": "a", "system": "Be brief.", "output_tokens": 40})",
        R"({"text": "a", "system": "Be brief.", "output_length": 40, "timestamp": 5})",
        R"({"texts": [{"contents": ["a"]}], "system": "Be brief.", "extra": {"max_tokens": 40}})",
        R"({"turns": [{"role": "system", "text": "Be brief."}, {"texts": ["a"], "output_length": 40}]})",
        R"({"question": "a", "system_prompt": "Be brief.", "output_tokens_count": 40})",
        R"({"content": "a", "prefix": "Be brief.", "completion_tokens_count": "40"})"}) {
    const prompt_set prompts = dataset(line);
    EXPECT_THAT(prompts.conversations, ElementsAre(brief_and_a)) << line;
    EXPECT_THAT(prompts.extras, ElementsAre(conversation_extras{.max_tokens = 40})) << line;
  }
}

TEST(datasets, each_turn_keeps_its_own_length_and_fields_and_changes_the_digest) {
  const prompt_set prompts =
      dataset(R"({"turns": [{"text": "a", "extra": {"top_k": 5.0}}, {"text": "b", "output_length": 7, "delay": 9}]})");
  EXPECT_THAT(prompts.extras,
              ElementsAre(conversation_extras{.fields = R"({"top_k":5})", .follow_ups = {{"b", 7, std::string()}}}));
  EXPECT_THAT(prompts.unsent_keys, ElementsAre("delay"));
  EXPECT_NE(dataset(R"({"turns": ["a", "b"]})").digest, dataset(R"({"turns": ["a", "c"]})").digest);
}

TEST(datasets, the_answers_of_a_fine_tuning_file_go_unless_they_are_dropped) {
  const std::string history = R"([{"content":"a","role":"user"},{"content":"x","role":"assistant"},)"
                              R"({"content":"b","role":"user"})";
  const std::string answered = history + R"(,{"role":"assistant","tool_calls":[]}])";
  const std::string greeting = R"({"messages": [{"role": "assistant", "content": "x"}]})";
  const prompt_set prompts = dataset(greeting + "\n{\"messages\":" + answered + '}');
  EXPECT_EQ(prompts.conversations.at(1), answered);
  const prompt_set dropped = drop_answers(prompts).value();
  EXPECT_THAT(dropped.conversations, ElementsAre(history + ']'));
  EXPECT_EQ(dropped.digest, dataset(history + ']').digest);
  EXPECT_THAT(dropped.left_out, ElementsAre("1 without a user's message, at line 1"));
  EXPECT_THAT(refusal_of(drop_answers(dataset(greeting))), HasSubstr("no entry has a user's message"));
}

TEST(datasets, a_fault_in_an_array_on_one_line_is_placed) {
  EXPECT_EQ(refusal_of(parse_prompt_file(R"([{"text": "a"}, {"text": b}])", "d.json")),
            "d.json: line 1 is not valid JSON, near its byte 26");
  EXPECT_EQ(refusal_of(parse_prompt_file(R"([{"text": "a"}, {"conversations": [{"value": "b"}]}])", "d.json")),
            R"(d.json: entry 2, message 1 has no "from")");
}

}  // namespace speedmatrix::datasets_test
