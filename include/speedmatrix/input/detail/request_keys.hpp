#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/json/detail/value.hpp"

// The keys of a prompt file's entry that are for the request, and are no message.

namespace speedmatrix::detail {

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

/// The names of a reply's length: OpenAI's two, vllm bench's, AIPerf's, and GuideLLM's two.
inline constexpr auto output_length_keys =
    std::to_array<std::string_view>({"max_completion_tokens", "max_tokens", "output_tokens", "output_length",
                                     "output_tokens_count", "completion_tokens_count"});

/// The first keys of a file that are not sent. It can have millions, and a note names ten.
struct unsent_key_set {
  static constexpr std::size_t most = 1000;
  std::set<std::string> keys;

  void add(std::string_view key) {
    if (keys.size() < most) keys.emplace(key);
  }

  void add_members(const json& entry) {
    if (!entry.is_object()) return;
    for (const auto& member : entry.items()) {
      if (!member.value().is_null()) add(member.key());
    }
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
  if (json_at(entry, "extra").is_object()) entry.update(take_member(entry, "extra"));  // AIPerf's place for them.
  conversation_extras extras;
  json fields;
  for (const conversation_field& field : conversation_fields) {
    json value = take_member(entry, field.key);
    if (value.empty()) continue;
    if (field.types == "integer" && json_integer(value))
      value = *json_integer(value);  // Also 5.0, as pandas writes it.
    if (field.takes(value)) {
      fields[std::string(field.key)] = std::move(value);
    } else {
      unsent.add(field.key);
    }
  }
  if (!fields.empty()) extras.fields = fields.dump();

  for (const std::string_view key : output_length_keys) {
    if (extras.max_tokens) break;
    const json limit = take_member(entry, key);
    if (limit.is_null()) continue;
    const auto tokens = limit.is_string() ? parse_count(json_view(limit)).value_or(0) : json_integer(limit);
    if (tokens < 1) {
      unsent.add(key);
      continue;
    }
    extras.max_tokens = static_cast<int>(std::min<std::int64_t>(*tokens, limits::context));
  }
  return extras;
}

}  // namespace speedmatrix::detail
