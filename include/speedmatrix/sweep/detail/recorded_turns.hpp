#pragma once

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/json/detail/chat_message.hpp"
#include "speedmatrix/measure/detail/conversation_workload.hpp"
#include "speedmatrix/sweep/detail/conversation_list.hpp"

// A prompt file's conversations, turn by turn, for a load in which the server's real replies stand between them.

namespace speedmatrix::detail {

/// The next of a list that has been split into turns. The lengths of its segments are estimates, by which a history is
/// kept within the model's length.
inline std::vector<recorded_turn> take_recorded_turns(conversation_list& list, double bytes_a_token) {
  const auto segment = [bytes_a_token](message_role role, const std::string& text) {
    const double tokens = std::ceil(static_cast<double>(text.size()) / bytes_a_token);
    return prompt_segment{.role = role, .text = text, .tokens = std::llround(tokens)};
  };
  const conversation_list::entry& conversation = list.at(list.take_turn());
  const users_side side = users_side_of(parse_json(*conversation.messages).value_or(json()));
  std::shared_ptr<const std::string> fields;
  if (const auto& members = conversation.fields)
    fields = std::make_shared<std::string>('{' + members->substr(0, members->size() - 1) + '}');

  std::vector<recorded_turn> turns{{.max_tokens = conversation.max_tokens, .fields = fields}};
  if (!side.system.empty()) turns[0].prompt.push_back(segment(message_role::system, side.system));
  turns[0].prompt.push_back(segment(message_role::user, side.questions.at(0)));
  for (const follow_up& next : conversation.follow_ups) {
    turns.push_back(
        {.prompt = {segment(message_role::user, next.text)}, .max_tokens = next.max_tokens, .fields = fields});
    if (next.fields) turns.back().fields = next.fields->empty() ? nullptr : std::make_shared<std::string>(*next.fields);
  }
  return turns;
}

}  // namespace speedmatrix::detail
