#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/conversations.hpp"
#include "speedmatrix/input/detail/trace_signs.hpp"
#include "speedmatrix/input/prompt_file.hpp"
#include "speedmatrix/json/detail/standard_form.hpp"

namespace speedmatrix {

result<prompt_set> parse_prompt_file(std::string_view bytes, std::string name) {
  const auto refuse = [&](const std::string& why) {
    return error{error_kind::bad_input, detail::printable(name) + ": " + why};
  };
  auto text = detail::decode_text(bytes);
  if (!text) return refuse(text.error().message);
  if (detail::trimmed(*text).empty()) return refuse("the file is empty");

  prompt_set prompts;
  if (detail::holds_conversations(*text, name)) {
    detail::replace_half_pairs(*text);
    result<prompt_set> read = detail::conversation_reader().read(*text);
    if (!read) return refuse(read.error().message);
    prompts = std::move(*read);
  } else if (detail::is_trace_table(*text)) {
    return refuse("the file " + std::string(detail::looks_like_a_trace));
  } else if (const std::string lower = detail::lower_case(name);
             (lower.ends_with(".csv") || lower.ends_with(".tsv")) && detail::opens_like_a_table(*text)) {
    return refuse(
        R"(a table's rows are not read as prompts. Write each as a line {"prompt": "…"}, or name the file .txt to )"
        "send it as one text");
  } else {
    prompts.text = detail::trimmed(*text);
  }
  prompts.name = std::move(name);
  prompts.digest = detail::digest_of(prompts);
  return prompts;
}

result<prompt_set> drop_answers(prompt_set prompts) {
  if (prompts.conversations.empty()) return prompts;
  std::vector<std::string> conversations = std::exchange(prompts.conversations, {});
  std::vector<conversation_extras> extras = std::exchange(prompts.extras, {});
  extras.resize(conversations.size());
  const auto is_users = [](const detail::json& message) { return detail::role_of(message) == "user"; };
  std::string first_left_out;
  for (std::size_t i = 0; i < conversations.size(); ++i) {
    detail::json messages = detail::read_json(std::exchange(conversations[i], {})).value;
    while (detail::ends_in_an_answer(messages)) messages.erase(messages.size() - 1);
    if (std::any_of(messages.begin(), messages.end(), is_users)) {
      prompts.conversations.push_back(messages.dump());
      prompts.extras.push_back(std::move(extras[i]));
    } else if (first_left_out.empty()) {
      first_left_out = extras[i].line > 0 ? "line " + std::to_string(extras[i].line)
                                          : "entry " + std::to_string(std::max(extras[i].entry, i + 1));
    }
  }
  if (prompts.conversations.empty())
    return error{error_kind::bad_input, detail::printable(prompts.name) + ": no entry has a user's message"};
  if (const std::size_t count = conversations.size() - prompts.conversations.size(); count > 0)
    prompts.left_out.push_back(detail::left_out_text(count, detail::without_a_question, first_left_out));
  prompts.digest = detail::digest_of(prompts);
  return prompts;
}

}  // namespace speedmatrix
