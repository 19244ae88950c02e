#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/json_document.hpp"
#include "speedmatrix/input/detail/trace_signs.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/json/detail/value.hpp"

// Reads chat conversations from JSON Lines or from one JSON document.

namespace speedmatrix::detail {

/// A line of four bytes takes hundreds in memory, so the file's size alone is no bound.
inline constexpr std::size_t max_conversations = 1'000'000;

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

/// A data set can have keys of the same names, such as a "seed" that is a text, which a server would refuse.
struct conversation_field {
  std::string_view key;
  std::string_view types;  ///< That the API takes, by their names in JSON, or "integer".

  bool takes(const json& value) const {
    if (value.is_number_integer() && types == "integer") return true;
    return contains(types, value.type_name()) && !(value.is_string() && json_view(value).empty());
  }
};

/// Keys that go into the request as they are.
inline constexpr auto conversation_fields = std::to_array<conversation_field>({
    {"tools", "array"},
    {"tool_choice", "string object"},
    {"parallel_tool_calls", "boolean"},
    {"functions", "array"},
    {"function_call", "string object"},
    {"response_format", "object"},
    {"chat_template_kwargs", "object"},
    {"reasoning_effort", "string"},
    {"temperature", "number"},
    {"top_p", "number"},
    {"top_k", "integer"},
    {"min_p", "number"},
    {"seed", "integer"},
    {"stop", "string array"},
    {"logit_bias", "object"},
    {"frequency_penalty", "number"},
    {"presence_penalty", "number"},
    {"repetition_penalty", "number"},
});

/// The first keys of a file that are not sent. It can have millions, and a note names ten.
struct unsent_key_set {
  static constexpr std::size_t most = 1000;
  std::set<std::string> keys;

  void add(std::string_view key) {
    if (keys.size() < most) keys.emplace(key);
  }
};

/// Removes a member and returns it, or null.
inline json take_member(json& object, std::string_view key) {
  const auto member = object.find(key);
  if (member == object.end()) return {};
  json value = std::move(*member);
  object.erase(member);
  return value;
}

/// Takes from an entry what is for the request and is no message.
inline conversation_extras take_extras(json& entry, unsent_key_set& unsent) {
  conversation_extras extras;
  json fields;
  for (const conversation_field& field : conversation_fields) {
    json value = take_member(entry, field.key);
    if (value.empty()) continue;
    if (field.takes(value)) {
      fields[std::string(field.key)] = std::move(value);
    } else {
      unsent.add(field.key);
    }
  }
  if (!fields.empty()) extras.fields = fields.dump();

  for (const std::string key : {"max_completion_tokens", "max_tokens"}) {
    if (extras.max_tokens) break;
    const json limit = take_member(entry, key);
    if (limit.is_null()) continue;
    const auto tokens = limit.is_string() ? parse_count(json_view(limit)).value_or(0) : json_integer(limit);
    if (tokens < 1) {
      unsent.add(key);
      continue;
    }
    extras.max_tokens = static_cast<int>(std::min<std::int64_t>(*tokens, std::numeric_limits<int>::max()));
  }
  return extras;
}

/// Takes an entry's messages from it, with its "system" as the first.
inline result<json> take_messages(json& entry, const std::string& where, unsent_key_set& unsent) {
  const json system = take_member(entry, "system");
  json messages;
  if (entry.is_array()) {
    messages = std::exchange(entry, {});
  } else if (!json_at(entry, "messages").is_null()) {
    messages = take_member(entry, "messages");
  } else if (is_chat_message(entry)) {
    messages.push_back(std::exchange(entry, {}));
  } else if (entry.contains("prompt") || entry.is_string()) {
    const json prompt = entry.is_string() ? std::exchange(entry, {}) : take_member(entry, "prompt");
    messages = prompt.is_array() ? prompt : json::array({json{{"role", "user"}, {"content", prompt}}});
  } else if (has_trace_keys(entry.dump())) {
    return bad_prompt(where, std::string(looks_like_a_trace));
  } else {
    return bad_prompt(where, R"(is not a prompt: it needs "messages", "prompt", or "role" and "content")");
  }
  if (!messages.is_array() || messages.empty()) return bad_prompt(where, "has no list of messages");
  for (std::size_t i = 0; i < messages.size(); ++i) {
    if (const std::string fault = chat_message_fault(messages[i]); !fault.empty())
      return bad_prompt(where + ", message " + std::to_string(i + 1), fault);
  }
  if (system.empty() || (system.is_string() && json_view(system).empty())) return messages;
  if (system.is_string() || system.is_array()) {
    messages.insert(messages.begin(), json{{"role", "system"}, {"content", system}});
  } else {
    unsent.add("system");
  }
  return messages;
}

/// Gathers the entries of one file.
class conversation_reader {
 public:
  result<prompt_set> read(std::string_view text) && {
    result<json> document = parse_json_document(text);
    const std::string_view body = trimmed(text);
    const std::string_view first_line = trimmed(body.substr(0, body.find('\n')));
    // An indented document opens with brackets alone, and its fault is seldom on that line.
    if (!document && first_line.find_first_not_of("[{ ") == std::string_view::npos) return document.error();
    const bool is_document = document && (document->is_array() || first_line != body);
    const result<void> outcome = is_document ? add_document(std::move(*document)) : add_lines(text);
    if (!outcome) return outcome.error();
    prompts_.unsent_keys.assign(unsent_.keys.begin(), unsent_.keys.end());
    return std::move(prompts_);
  }

 private:
  result<void> add_lines(std::string_view text) {
    for (std::size_t number = 1; !text.empty(); ++number) {
      const std::string_view line = take_line(text);
      if (trimmed(line).empty()) continue;
      result<json> entry = parse_json_document(line, number);
      if (!entry) return entry.error();
      if (auto added = add(std::move(*entry), "line " + std::to_string(number)); !added) return added;
      prompts_.extras.back().line = number;
    }
    return {};
  }

  /// A file that is one JSON value: a conversation, or an array of them.
  result<void> add_document(json document) {
    const bool several = document.is_array() && !document.empty() && !is_chat_message(document.front());
    if (!several) return add(std::move(document), "entry 1");
    for (std::size_t i = 0; i < document.size(); ++i) {
      if (auto added = add(std::move(document[i]), "entry " + std::to_string(i + 1)); !added) return added;
    }
    return {};
  }

  result<void> add(json entry, const std::string& where) {
    if (prompts_.conversations.size() == max_conversations)
      return bad_prompt(where, "is past the limit of " + counted(max_conversations, "conversation"));
    conversation_extras extras = take_extras(entry, unsent_);
    const result<json> messages = take_messages(entry, where, unsent_);
    if (!messages) return messages.error();
    prompts_.conversations.push_back(messages->dump());
    prompts_.extras.push_back(std::move(extras));
    for (const auto& left : entry.items()) {
      if (!left.value().is_null()) unsent_.add(left.key());
    }
    return {};
  }

  prompt_set prompts_;
  unsent_key_set unsent_;
};

/// Decided by the name and the first characters, never by whether it parses: broken JSON must not pass as prose.
inline bool holds_conversations(std::string_view text, std::string_view file_name) {
  const std::string name = lower_case(file_name);
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson") || name.ends_with(".json")) return true;
  const std::string_view start = trimmed(text).substr(0, 4096);
  const std::string_view opening = start.substr(0, start.find_first_not_of("[{ \t\n"));
  if (!contains(opening, "{") || !start.substr(opening.size()).starts_with('"')) return false;
  return !name.ends_with(".txt") || contains_any(start, {R"("role")", R"("messages")", R"("prompt")"}) ||
         has_trace_keys(start);
}

}  // namespace speedmatrix::detail
