// input/ and protocol/ as released in 0.1.0. Never edited: see api_0_1_0_test.cpp.

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "speedmatrix/input/model_config.hpp"
#include "speedmatrix/input/prompt_file.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/protocol/sse_decoder.hpp"
#include "speedmatrix/protocol/token_decoder.hpp"

namespace speedmatrix::released_input_test {

using namespace std::chrono_literals;

TEST(ReleasedInput, Quantities) {
  EXPECT_EQ(parse_token_count("8K").value(), 8192);
  EXPECT_EQ(parse_count("12").value(), 12);
  EXPECT_EQ(parse_duration("500ms").value(), 500ms);
  EXPECT_EQ(parse_bytes("2GiB").value(), 0x1p31);
  EXPECT_EQ(parse_percent("25%").value(), 0.25);
  EXPECT_EQ(parse_fraction("0.75").value(), 0.75);
  EXPECT_EQ(parse_contexts("8K,max").value(), (std::vector<std::int64_t>{8192, max_context}));
  EXPECT_EQ(parse_counts("1,2,4").value(), (std::vector<int>{1, 2, 4}));
  EXPECT_EQ(parse_rates("0.5,2").value(), (std::vector<double>{0.5, 2}));
  EXPECT_EQ(parse_service_target("ttft=2s,tps=20,share=50%").value(), (service_target{2s, 20, 0.5}));
  EXPECT_EQ(parse_count("many").error().kind, error_kind::bad_input);
}

TEST(ReleasedInput, ModelConfig) {
  const result<model_config> config = parse_model_config(R"({
      "model_type": "llama", "num_hidden_layers": 4, "num_attention_heads": 8, "num_key_value_heads": 2,
      "hidden_size": 512, "max_position_embeddings": 4096, "torch_dtype": "bfloat16"})");
  EXPECT_EQ(config.value(), (model_config{"llama", {4, 2, 64}, 4, 4096, "bfloat16"}));
  EXPECT_EQ(
      config.value(),
      (model_config{
          .model_type = "llama", .geometry = {4, 2, 64}, .layers = 4, .model_length = 4096, .dtype = "bfloat16"}));
  EXPECT_EQ(parse_model_config("[]").error().kind, error_kind::bad_input);
}

TEST(ReleasedInput, PromptFile) {
  const result<prompt_set> text = parse_prompt_file("Some notes.\n", "notes.txt");
  EXPECT_EQ(text->name, "notes.txt");
  EXPECT_EQ(text->text, "Some notes.");
  const result<prompt_set> chats = parse_prompt_file("{\"prompt\": \"a\"}\n{\"prompt\": \"b\"}\n", "chats.jsonl");
  EXPECT_EQ(chats->conversations.size(), 2);
  EXPECT_NE(chats->digest, text->digest);
  EXPECT_EQ(parse_prompt_file("", "empty.txt").error().kind, error_kind::bad_input);
}

TEST(ReleasedProtocol, SseDecoder) {
  sse_decoder decoder;
  std::string heard;
  const auto listen = [&](const sse_event& event) { heard.append(event.type).append(event.id).append(event.data); };
  EXPECT_TRUE(decoder.feed("retry: 250\nevent: a\nid: b\nda", listen));
  const result<void> fed = decoder.feed("ta: c\n\n", listen);
  EXPECT_TRUE(fed);
  EXPECT_EQ(heard, "abc");
  EXPECT_EQ(decoder.retry(), 250ms);
  decoder.reset();
  EXPECT_FALSE(decoder.retry());
}

TEST(ReleasedProtocol, TokenDecoder) {
  token_decoder decoder;
  const result<token_event> event =
      decoder.decode(R"({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "length"}],
      "usage": {"prompt_tokens": 5, "completion_tokens": 2}})");
  EXPECT_EQ(event->content, "Hi");
  EXPECT_EQ(event->prompt_tokens, 5);
  EXPECT_EQ(event->completion_tokens, 2);
  EXPECT_EQ(event->finish, finish_reason::length);
  EXPECT_TRUE(decoder.decode("[DONE]")->done);
  decoder.reset();
  EXPECT_EQ(decoder.decode(R"({"error": {"message": "full"}})").error(), (error{error_kind::refused, "full"}));
  EXPECT_EQ(decoder.decode("{").error().kind, error_kind::broken);
}

}  // namespace speedmatrix::released_input_test
