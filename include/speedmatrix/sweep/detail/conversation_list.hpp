#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/json/detail/chat_message.hpp"
#include "speedmatrix/protocol/detail/request_builder.hpp"

namespace speedmatrix::detail {

inline encoded_prompt encoded_conversation(std::shared_ptr<const std::string> messages) {
  encoded_prompt prompt{.is_conversation = true};
  prompt.json_text.append(std::move(messages));
  return prompt;
}

/// "a, b, c and 40 more"
inline std::string first_few(std::vector<std::string> names) {
  constexpr std::size_t most = 10;
  if (names.size() <= most) return join(names, ", ");
  const std::size_t more = names.size() - most;
  names.resize(most);
  return join(names, ", ") + " and " + grouped(more) + " more";
}

/// Which of the user's conversations a request carried.
struct sent_conversation {
  std::size_t request;
  std::size_t turn;
};

/// The user's conversations, ready to send, and how far the sweep has come through them.
class conversation_list {
 public:
  struct entry {
    std::shared_ptr<const std::string> messages{};
    std::shared_ptr<const std::string> fields{};  ///< As in `encoded_prompt`.
    std::optional<int> max_tokens{};
    std::vector<follow_up> follow_ups{};
    std::size_t place{0};       ///< Its line in the file, or its entry.
    std::size_t text_bytes{0};  ///< Of the messages' text alone.
    std::size_t size{0};        ///< About as many bytes as the chat template makes of it all.
    std::size_t own_bytes{0};   ///< Of the text that follows the longest start which it shares with another.
    bool repeats{false};        ///< An earlier one has the same messages.

    encoded_prompt encoded() const {
      encoded_prompt prompt = encoded_conversation(messages);
      prompt.fields = fields;
      prompt.max_tokens = max_tokens;
      return prompt;
    }
  };

  conversation_list() = default;

  /// The members of `overrides` go with every request, in place of a conversation's own.
  conversation_list(const prompt_set& file, const json& overrides)
      : name_(file.name.empty() ? "the prompts" : excerpt(file.name)),
        has_lines_(!file.extras.empty() && file.extras.front().line > 0),
        left_out_(file.left_out),
        unsent_keys_(file.unsent_keys.begin(), file.unsent_keys.end()) {
    for (std::size_t i = 0; i < file.conversations.size(); ++i)
      add(file.conversations[i], i < file.extras.size() ? file.extras[i] : conversation_extras{}, overrides);
    find_own_bytes();
  }

  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }

  /// Turns count on through the file and round again, so turn `size()` is the first conversation once more.
  const entry& at(std::size_t turn) const { return entries_[turn % size()]; }
  std::size_t take_turn() { return turns_++; }
  std::size_t turns_taken() const { return turns_; }
  void resume_after(std::size_t turns) { turns_ = turns; }

  /// Makes each conversation its first question and follow-ups, in text alone, and leaves out those without a question.
  void split_into_turns() {
    const std::size_t before = size();
    std::vector<entry> asking;
    for (entry& each : entries_) {
      if (keep_users_side(each)) asking.push_back(std::move(each));
    }
    entries_ = std::move(asking);
    if (size() < before) left_out_.push_back(grouped(before - size()) + " without a user's text");
    find_own_bytes();
  }

  bool sets_output_limits() const { return limited_ > 0 && !limits_are_replaced_; }

  /// For a plan that gives an output limit.
  void replace_output_limits() {
    limits_are_replaced_ = true;
    for (entry& each : entries_) {
      each.max_tokens.reset();
      for (follow_up& next : each.follow_ups) next.max_tokens.reset();
    }
  }

  /// The median, where every request has a limit of its own. Capacity is planned with it.
  std::optional<int> usual_output_limit() const {
    std::vector<int> own;
    for (const entry& each : entries_) {
      if (!each.max_tokens || !std::ranges::all_of(each.follow_ups, has_limit)) return std::nullopt;
      own.push_back(*each.max_tokens);
    }
    std::ranges::sort(own);
    return own.empty() ? std::nullopt : std::optional(own[(own.size() - 1) / 2]);
  }

  std::optional<std::int64_t> cut_at;  ///< The count at which the server was seen to cut one.
  bool counts_grow{true};              ///< If not, the server's prompt counts say nothing.

  /// "line 7 of chats.jsonl", or "entries 2, 3 of chats.json".
  std::string name_of(const std::vector<std::size_t>& turns) const {
    std::set<std::size_t> numbers;
    for (const std::size_t turn : turns) numbers.insert(at(turn).place);
    std::vector<std::string> names;
    names.reserve(numbers.size());
    for (const std::size_t number : numbers) names.push_back(std::to_string(number));
    const bool one = names.size() == 1;
    const char* noun = has_lines_ ? (one ? "line " : "lines ") : (one ? "entry " : "entries ");
    return noun + first_few(std::move(names)) + " of " + name_;
  }

  /// Says what of the file is not sent as it stands.
  std::vector<std::string> notes(bool with_turns) const {
    std::vector<std::string> notes;
    if (!left_out_.empty()) notes.push_back("Entries of " + name_ + " are left out: " + join(left_out_, "; ") + '.');
    if (!unsent_keys_.empty())
      notes.push_back("These keys of " + name_ + " are not sent: " + key_list(unsent_keys_) + '.');
    if (!replaced_keys_.empty())
      notes.push_back("--extra-body or --temperature replaces these keys of " + name_ + ": " +
                      key_list(replaced_keys_) + '.');
    if (limited_ > 0) {
      notes.push_back("The file gives the output length of " + counted(limited_, "conversation") +
                      (sets_output_limits() ? ". --max-tokens would replace it."
                                            : ", but the run's own output limit replaces it."));
    }
    const auto longer = std::ranges::count_if(entries_, [](const entry& each) { return !each.follow_ups.empty(); });
    if (with_turns) {
      notes.push_back(
          "Users send the file's recorded turns, as many as --turns allows, with the server's own replies in between. "
          "More than one turn is recorded in " +
          grouped(longer) + " of " + counted(size(), "conversation") + '.');
      return notes;
    }
    if (answered_ > 0) {
      notes.push_back("The last message is the assistant's in " + counted(answered_, "conversation") +
                      ", and is sent as it is. If it is the recorded answer, give --drop-answers.");
    }
    if (longer > 0) {
      notes.push_back("More than one turn is recorded in " + counted(longer, "conversation") +
                      ", and only the first is sent. --turns sends the later ones too.");
    }
    return notes;
  }

 private:
  static bool has_limit(const follow_up& next) { return next.max_tokens.has_value(); }

  static std::string key_list(const std::set<std::string>& keys) {
    std::vector<std::string> names;
    names.reserve(keys.size());
    for (const std::string& key : keys) names.push_back('"' + excerpt(key, 40) + '"');
    return first_few(std::move(names));
  }

  static void set_messages(entry& conversation, const std::string& text, const json& messages) {
    constexpr std::size_t template_bytes = 16;
    conversation.messages = std::make_shared<std::string>(text);
    conversation.text_bytes = 0;
    conversation.size = conversation.fields ? conversation.fields->size() : 0;
    for (const json& message : messages) {
      const json& content = json_at(message, "content");
      conversation.text_bytes += json_view(content).size();
      for (const json& part : content) conversation.text_bytes += json_view(json_at(part, "text")).size();
      conversation.size +=
          template_bytes + (message.contains("tool_calls") ? dump_json(message["tool_calls"]).size() : 0);
    }
    conversation.size += conversation.text_bytes;
  }

  void add(const std::string& messages, const conversation_extras& extras, const json& overrides) {
    entry next{.max_tokens = extras.max_tokens,
               .follow_ups = extras.follow_ups,
               .place = has_lines_ ? extras.line : std::max(extras.entry, entries_.size() + 1)};
    const json fields = parse_json(extras.fields).value_or(json::object());
    std::string members;
    for (const auto& [key, value] : fields.items()) {
      if (overrides.contains(key)) {
        replaced_keys_.insert(key);
      } else {
        members += dump_json(key) + ':' + dump_json(value) + ',';
      }
    }
    if (!members.empty()) next.fields = std::make_shared<std::string>(std::move(members));

    const json parsed = parse_json(messages).value_or(json());
    set_messages(next, messages, parsed);
    if (ends_in_an_answer(parsed)) ++answered_;
    if (extras.max_tokens || std::ranges::any_of(extras.follow_ups, has_limit)) ++limited_;
    entries_.push_back(std::move(next));
  }

  /// False if it has no question.
  static bool keep_users_side(entry& conversation) {
    users_side side = users_side_of(parse_json(*conversation.messages).value_or(json()));
    if (side.questions.empty()) return false;
    json opening = json::array({chat_message("user", side.questions.front())});
    if (!side.system.empty()) opening.insert(opening.begin(), chat_message("system", side.system));
    set_messages(conversation, dump_json(opening), opening);
    std::vector<follow_up> later;
    for (std::size_t turn = 1; turn < side.questions.size(); ++turn)
      later.push_back({std::move(side.questions[turn]), conversation.max_tokens});
    conversation.follow_ups.insert(conversation.follow_ups.begin(), later.begin(), later.end());
    return true;
  }

  /// In sorted order, the longest start that one shares with any other is that with a neighbour.
  void find_own_bytes() {
    std::vector<entry*> sorted;
    for (entry& each : entries_) {
      each.own_bytes = each.text_bytes;
      each.repeats = false;
      sorted.push_back(&each);
    }
    std::ranges::sort(
        sorted, [](const entry* a, const entry* b) { return std::tie(*a->messages, a) < std::tie(*b->messages, b); });
    for (std::size_t i = 1; i < sorted.size(); ++i) {
      const std::string& earlier = *sorted[i - 1]->messages;
      sorted[i]->repeats = earlier == *sorted[i]->messages;
      const auto shared = std::ranges::mismatch(earlier, *sorted[i]->messages).in1 - earlier.begin();
      for (entry* each : {sorted[i - 1], sorted[i]})
        each->own_bytes = std::min(each->own_bytes, each->messages->size() - static_cast<std::size_t>(shared));
    }
  }

  std::string name_;
  bool has_lines_{false};
  std::vector<std::string> left_out_;
  std::set<std::string> unsent_keys_;
  std::set<std::string> replaced_keys_;
  std::vector<entry> entries_;
  std::size_t answered_{0};  ///< How many end in an answer.
  std::size_t limited_{0};   ///< How many came with an output limit.
  bool limits_are_replaced_{false};
  std::size_t turns_{0};
};

}  // namespace speedmatrix::detail
