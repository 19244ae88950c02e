#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/protocol/detail/json.hpp"

namespace speedmatrix::detail {

/// A prompt that is ready to go into a request, in pieces that many requests share.
struct encoded_prompt {
  http_body json_text{};  ///< A JSON string, or for a conversation a JSON array of messages.
  bool is_conversation{false};
  std::shared_ptr<const std::string> fields{};  ///< More members of the request, as JSON with a comma after each.
  std::optional<int> max_tokens{};              ///< The output limit, for a request that names none.
};

/// With another value for any of these, the server would do something else than the report says.
inline constexpr auto reserved_fields = std::to_array<std::string_view>(
    {"model", "messages", "prompt", "stream", "max_tokens", "max_completion_tokens", "n_predict", "n", "rid"});

/// A request field that we can do without.
struct optional_field {
  std::string name;
  json patch;
};

inline optional_field top_level_field(const std::string& name, json value) {
  return {name, json::object({{name, std::move(value)}})};
}

inline optional_field stream_option(const std::string& name) {
  return {"stream_options." + name, json::object({{"stream_options", json::object({{name, true}})}})};
}

/// What comes before a prompt in a body, and what ends the body after it.
struct prompt_brackets {
  const char* open;
  const char* close;
};

/// How one server wants its completion requests.
struct request_builder {
  std::string model{};
  bool chat{true};
  std::string limit_field{"max_tokens"};
  std::vector<optional_field> optional_fields{};
  json user_fields = json::object();  ///< Merged in last; null removes a field.
  std::string base{"/v1"};            ///< Empty where the user's URL is itself the API's base.

  std::string route() const { return base + (chat ? "/chat/completions" : "/completions"); }

  /// The start of a body: `fields` and the model, with a comma in place of the closing brace.
  std::string opening(json fields) const {
    fields["model"] = model;
    std::string text = dump_json(fields);
    text.back() = ',';
    return text;
  }

  prompt_brackets brackets(bool is_conversation) const {
    if (!chat) return {R"("prompt":)", "}"};
    if (is_conversation) return {R"("messages":)", "}"};
    return {R"("messages":[{"role":"user","content":)", "}]}"};
  }

  /// `fields` and the prompt as one JSON object, without copying the prompt.
  http_body body(json fields, const encoded_prompt& prompt) const {
    const auto [open, close] = brackets(prompt.is_conversation);
    http_body whole(opening(std::move(fields)));
    if (prompt.fields) whole.append(prompt.fields);
    whole.append(open);
    whole.append(prompt.json_text);
    whole.append(close);
    return whole;
  }

  /// For `encoded_prompt::fields`: the members of a JSON object, but for those that we or the user set.
  std::shared_ptr<const std::string> members_to_add(std::string_view object) const {
    const json given = parse_json(object).value_or(json());
    if (!given.is_object()) return nullptr;
    std::string members;
    for (const auto& member : given.items()) {
      const std::string& key = member.key();
      const auto sets_it = [&key](const optional_field& field) { return field.patch.contains(key); };
      const bool is_taken = user_fields.contains(key) || std::ranges::count(reserved_fields, key) > 0 ||
                            key == "id_slot" || std::ranges::any_of(optional_fields, sets_it);
      if (!is_taken) members += dump_json(key) + ':' + dump_json(member.value()) + ',';
    }
    return members.empty() ? nullptr : std::make_shared<const std::string>(std::move(members));
  }

  /// For a tokenize route. Only what shapes the prompt goes with it.
  http_body tokenize_body(const encoded_prompt& prompt) const {
    json fields = json::object();
    for (const char* name : {"chat_template", "chat_template_kwargs", "tools"}) {
      if (!json_at(user_fields, name).is_null()) fields[name] = json_at(user_fields, name);
    }
    return body(std::move(fields), prompt);
  }
};

}  // namespace speedmatrix::detail
