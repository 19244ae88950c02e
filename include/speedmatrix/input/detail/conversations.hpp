#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/json_document.hpp"
#include "speedmatrix/json/detail/value.hpp"

// Reads chat conversations from JSON Lines or from one JSON document.

namespace speedmatrix::detail {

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

/// One entry of a prompt file, as a JSON array of messages.
inline result<std::string> read_conversation(const json& entry, const std::string& where) {
  json messages;
  if (entry.is_array()) {
    messages = entry;
  } else if (entry.contains("messages")) {
    messages = entry["messages"];
  } else if (is_chat_message(entry)) {
    messages.push_back(entry);
  } else if (entry.contains("prompt") || entry.is_string()) {
    const json& prompt = entry.is_string() ? entry : entry["prompt"];
    messages = prompt.is_array() ? prompt : json::array({json{{"role", "user"}, {"content", prompt}}});
  } else {
    return bad_prompt(where, R"(is not a prompt: it needs "messages", "prompt", or "role" and "content")");
  }
  if (!messages.is_array() || messages.empty()) return bad_prompt(where, "has no list of messages");
  for (std::size_t i = 0; i < messages.size(); ++i) {
    if (const std::string fault = chat_message_fault(messages[i]); !fault.empty())
      return bad_prompt(where + ", message " + std::to_string(i + 1), fault);
  }
  return messages.dump();
}

inline result<std::vector<std::string>> read_conversation_lines(std::string_view text) {
  std::vector<std::string> conversations;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (trimmed(line).empty()) continue;
    const auto entry = parse_json_document(line, number);
    if (!entry) return entry.error();
    auto conversation = read_conversation(*entry, "line " + std::to_string(number));
    if (!conversation) return conversation.error();
    conversations.push_back(std::move(*conversation));
  }
  return conversations;
}

/// A file that is one JSON value: a conversation, or an array of them.
inline result<std::vector<std::string>> read_conversation_document(const json& document) {
  const bool several = document.is_array() && !document.empty() && !is_chat_message(document.front());
  std::vector<std::string> conversations;
  for (std::size_t i = 0; i < (several ? document.size() : 1); ++i) {
    auto conversation = read_conversation(several ? document[i] : document, "entry " + std::to_string(i + 1));
    if (!conversation) return conversation.error();
    conversations.push_back(std::move(*conversation));
  }
  return conversations;
}

inline result<std::vector<std::string>> read_conversations(std::string_view text) {
  const auto document = parse_json_document(text);
  const std::string_view body = trimmed(text);
  const std::string_view first_line = trimmed(body.substr(0, body.find('\n')));
  if (document && (document->is_array() || first_line != body)) return read_conversation_document(*document);
  // An indented document opens with brackets alone, and its fault is seldom on that line.
  if (!document && first_line.find_first_not_of("[{ ") == std::string_view::npos) return document.error();
  return read_conversation_lines(text);
}

/// Decided by the name and the first characters, never by whether it parses: broken JSON must not pass as prose.
inline bool holds_conversations(std::string_view text, std::string_view file_name) {
  const std::string name = lower_case(file_name);
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson") || name.ends_with(".json")) return true;
  const std::string_view start = trimmed(text).substr(0, 4096);
  const std::string_view opening = start.substr(0, start.find_first_not_of("[{ \t\n"));
  if (!contains(opening, "{") || !start.substr(opening.size()).starts_with('"')) return false;
  return !name.ends_with(".txt") || contains(start, R"("role")") || contains(start, R"("messages")") ||
         contains(start, R"("prompt")");
}

}  // namespace speedmatrix::detail
