#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/request_keys.hpp"
#include "speedmatrix/input/detail/trace_signs.hpp"
#include "speedmatrix/json/detail/chat_message.hpp"

// One entry of a prompt file, in any of the shapes that datasets and other benchmarks give it.

namespace speedmatrix::detail {

// Why an entry is left out. Published files have such entries, so they are no error.
inline constexpr std::string_view without_a_question = "without a user's message";
inline constexpr std::string_view for_another_endpoint = "for another endpoint than chat completions";

struct dataset_entry {
  json messages{};
  conversation_extras extras{};
  std::string_view left_out{};
};

inline error bad_prompt(const std::string& where, const std::string& problem) {
  return {error_kind::bad_input, where + ' ' + problem};
}

inline bool is_chat_message(const json& value) { return value.is_object() && value.contains("role"); }

/// What is wrong with a message, or nothing. Its other fields are the server's business.
inline std::string chat_message_fault(const json& message) {
  if (!is_chat_message(message) || !message["role"].is_string()) return R"(has no "role")";
  const auto content = message.find("content");
  if (content != message.end() && (content->is_string() || content->is_array())) return {};
  return message.contains("tool_calls") ? "" : R"(has no text as its "content")";
}

/// Any other is taken to answer, and is named in a note in case that is wrong.
inline constexpr auto known_speakers = std::to_array<std::string_view>(
    {"human", "user", "system", "developer", "gpt", "chatgpt", "bing", "bard", "assistant", "model"});

/// ShareGPT's form of a message.
inline bool is_recorded_message(const json& value) { return value.is_object() && value.contains("from"); }

/// Takes what it can use out of an entry, and counts the rest as unsent.
class entry_reader {
 public:
  entry_reader(json entry, const std::string& where, unsent_key_set& unsent)
      : entry_(std::move(entry)), where_(where), unsent_(unsent) {}

  result<dataset_entry> read() && {
    if (json_at(entry_, "body").is_object() && (entry_.contains("url") || entry_.contains("custom_id"))) {
      const std::string_view url = json_view(json_at(entry_, "url"));
      if (!url.empty() && !contains(url, "chat/completions")) return dataset_entry{.left_out = for_another_endpoint};
      entry_ = take_member(entry_, "body");
    }
    read_.extras = take_extras(entry_, unsent_);
    add_system(take_member(entry_, "system"));
    if (const result<void> taken = take_messages(); !taken) return taken.error();
    unsent_.add_members(entry_);
    return std::move(read_);
  }

 private:
  result<void> take_messages() {
    if (entry_.is_array()) return add_messages(std::exchange(entry_, {}));
    if (has("messages")) return add_messages(take_member(entry_, "messages"));
    if (is_chat_message(entry_)) return add_messages(json::array({std::exchange(entry_, {})}));

    for (const char* key : {"system_prompt", "prefix"}) {
      if (read_.messages.empty() && json_at(entry_, key).is_string()) add_system(take_member(entry_, key));
    }
    for (const char* key : {"conversations", "conversation"}) {
      if (json_at(entry_, key).is_array()) return add_recording(take_member(entry_, key));
    }
    if (has("prompt") || entry_.is_string()) {
      json prompt = entry_.is_string() ? std::exchange(entry_, {}) : take_member(entry_, "prompt");
      return add_messages(prompt.is_array() ? std::move(prompt) : json::array({chat_message("user", prompt)}));
    }
    if (json_at(entry_, "turns").is_array()) return add_turns(take_member(entry_, "turns"));
    if (std::optional<std::string> question = take_question(entry_)) return ask({{.text = std::move(*question)}});
    for (const char* key : {"conversations", "prompt", "instruction", "question", "text"}) {
      if (entry_.contains(key) && !has(key)) return ask({});
    }
    if (has_trace_keys(entry_.dump())) return bad_prompt(where_, std::string(looks_like_a_trace));
    return bad_prompt(where_, R"(is not a prompt: it needs "messages", "conversations" or "turns", or a text under )"
                              R"("prompt", "instruction", "question" or "text")");
  }

  bool has(std::string_view key) const { return !json_at(entry_, key).is_null(); }

  void add_system(const json& content) {
    if (content.empty() || (content.is_string() && json_view(content).empty())) return;
    if (!content.is_string() && !content.is_array()) return unsent_.add("system");
    read_.messages.push_back(chat_message("system", content));
  }

  /// Chat messages go as they are.
  result<void> add_messages(json messages) {
    if (!messages.is_array() || messages.empty()) return bad_prompt(where_, "has no list of messages");
    if (is_recorded_message(messages.front()) && !is_chat_message(messages.front())) return add_recording(messages);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      if (const std::string fault = chat_message_fault(messages[i]); !fault.empty())
        return bad_prompt(where_ + ", message " + std::to_string(i + 1), fault);
      read_.messages.push_back(std::move(messages[i]));
    }
    return {};
  }

  /// ShareGPT's, or the like with the keys of chat messages. Only the user's side is kept.
  result<void> add_recording(const json& messages) {
    users_side side;
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const json& message = messages[i];
      const std::string speaker = role_of(message, is_recorded_message(message) ? "from" : "role");
      if (speaker.empty()) return bad_prompt(where_ + ", message " + std::to_string(i + 1), R"(has no "from")");
      if (std::ranges::find(known_speakers, speaker) == known_speakers.end()) unsent_.add("from: " + speaker);
      side.add(speaker, json_at(message, message.contains("value") ? "value" : "content"));
    }
    add_system(side.system);
    std::vector<follow_up> questions;
    questions.reserve(side.questions.size());
    for (std::string& text : side.questions) questions.push_back({std::move(text), read_.extras.max_tokens});
    return ask(std::move(questions));
  }

  /// AIPerf's, each like a line of its own, or plain texts.
  result<void> add_turns(json turns) {
    std::vector<follow_up> questions;
    for (json& turn : turns) {
      const conversation_extras own = take_extras(turn, unsent_);
      const std::string role = role_of(turn);
      take_member(turn, "role");
      std::string text = turn.is_string() ? json_string(turn) : take_question(turn).value_or("");
      unsent_.add_members(turn);
      if (role == "system" && questions.empty()) add_system(text);
      if (trimmed(text).empty() || (!role.empty() && role != "user")) continue;
      questions.push_back({std::move(text), own.max_tokens ? own.max_tokens : read_.extras.max_tokens});
      const bool first_has_fields = questions.front().fields.has_value();
      if (!own.fields.empty() || (first_has_fields && read_.extras.fields.empty()))
        questions.back().fields = own.fields;
    }
    return ask(std::move(questions));
  }

  /// The first is the request, and the others follow it in a conversation.
  result<void> ask(std::vector<follow_up> questions) {
    if (questions.empty() || trimmed(questions.front().text).empty()) {
      read_.left_out = without_a_question;
      return {};
    }
    const follow_up& first = questions.front();
    read_.messages.push_back(chat_message("user", first.text));
    if (first.max_tokens) read_.extras.max_tokens = first.max_tokens;
    if (first.fields) read_.extras.fields = *first.fields;
    questions.erase(questions.begin());
    read_.extras.follow_ups = std::move(questions);
    return {};
  }

  /// In GuideLLM's order, in which Alpaca's instruction comes before a "text" that also holds the answer.
  static std::optional<std::string> take_question(json& entry) {
    std::optional<std::string> question;
    const auto take = [&](std::string_view key) {
      if (!json_at(entry, key).is_string()) return;
      if (!question) question.emplace();
      add_paragraph(*question, json_view(take_member(entry, key)));
    };
    if (json_at(entry, "instruction").is_string()) {
      for (const char* key : {"instruction", "input", "context"}) take(key);
      return question;
    }
    for (const char* key : {"prompt", "question", "input", "context", "content", "conversation", "turn", "text"}) {
      if (!question || question->empty()) take(key);
    }
    if (question || !json_at(entry, "texts").is_array()) return question;
    question.emplace();
    for (const json& text : take_member(entry, "texts")) {
      for (const json& piece : text.is_object() ? json_at(text, "contents") : text)
        add_paragraph(*question, json_view(piece));
    }
    return question;
  }

  json entry_;
  const std::string& where_;
  unsent_key_set& unsent_;
  dataset_entry read_;
};

}  // namespace speedmatrix::detail
