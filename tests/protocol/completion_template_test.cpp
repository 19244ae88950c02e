#include "speedmatrix/protocol/detail/completion_template.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <string>

namespace speedmatrix::completion_template_test {

using detail::completion_template;
using detail::encoded_prompt;
using detail::json;
using detail::request_builder;

const encoded_prompt greeting{.json_text = {R"("Hi")"}};

/// As text, because a parser would hide a member that comes twice.
std::string body_of(const request_builder& requests, const encoded_prompt& prompt, const json& own = json::object()) {
  return completion_template(requests).request(prompt, 7, own).body.joined();
}

TEST(completion_template, a_request_has_its_own_members_the_common_ones_and_its_prompt) {
  const request_builder requests{.model = "a\"b",
                                 .optional_fields = {detail::stream_option("usage"), detail::stream_option("more")}};
  EXPECT_EQ(body_of(requests, greeting, {{"rid", "r\n"}, {"id_slot", 2}}),
            R"({"max_tokens":7,"id_slot":2,"rid":"r\n","model":"a\"b","stream":true,)"
            R"("stream_options":{"more":true,"usage":true},"messages":[{"role":"user","content":"Hi"}]})");
}

TEST(completion_template, the_users_fields_replace_and_remove_ours) {
  const request_builder requests{
      .model = "m",
      .chat = false,
      .optional_fields = {detail::stream_option("usage"), detail::top_level_field("ignore_eos", true)},
      .user_fields = json::parse(R"({"id_slot":5,"ignore_eos":null,"rid":null,"stream_options":{"usage":false}})")};
  EXPECT_EQ(body_of(requests, greeting, {{"rid", "r"}, {"id_slot", 2}}),
            R"({"max_tokens":7,"id_slot":5,"model":"m","stream":true,"stream_options":{"usage":false},"prompt":"Hi"})");
}

TEST(completion_template, a_conversation_brings_its_own_list_and_fields) {
  const encoded_prompt conversation{
      .json_text = {"[]"}, .is_conversation = true, .fields = std::make_shared<const std::string>(R"("seed":1,)")};
  EXPECT_EQ(body_of({.model = "m", .limit_field = "max_completion_tokens"}, conversation),
            R"({"max_completion_tokens":7,"model":"m","stream":true,"seed":1,"messages":[]})");
}

}  // namespace speedmatrix::completion_template_test
