#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/value.hpp"

namespace speedmatrix::detail {

inline json chat_message(std::string_view role, const json& content) { return {{"role", role}, {"content", content}}; }

/// Files spell a role in any case.
inline std::string role_of(const json& message, std::string_view key = "role") {
  return lower_case(trimmed(json_view(json_at(message, key))));
}

inline bool ends_in_an_answer(const json& messages) {
  return messages.is_array() && !messages.empty() && role_of(messages.back()) == "assistant";
}

inline void add_paragraph(std::string& text, std::string_view paragraph) {
  if (trimmed(paragraph).empty()) return;
  if (!text.empty()) text += "\n\n";
  text += paragraph;
}

/// A recorded conversation without its answers. Recordings may open with an answer, and need not alternate.
class users_side {
 public:
  std::string system;
  std::vector<std::string> questions;  ///< Messages with no answer between them are one question.

  /// `content` is a string or a list of parts.
  void add(std::string_view speaker, const json& content) {
    std::string text = json_string(content);
    for (const json& part : content) add_paragraph(text, json_view(json_at(part, "text")));
    if (speaker == "system" || speaker == "developer") {
      if (questions.empty()) add_paragraph(system, text);
    } else if (speaker != "user" && speaker != "human") {
      answered_ = true;
    } else if (!trimmed(text).empty()) {
      if (answered_) questions.emplace_back();
      add_paragraph(questions.back(), text);
      answered_ = false;
    }
  }

 private:
  bool answered_{true};
};

inline users_side users_side_of(const json& messages) {
  users_side side;
  for (const json& message : messages) side.add(role_of(message), json_at(message, "content"));
  return side;
}

}  // namespace speedmatrix::detail
