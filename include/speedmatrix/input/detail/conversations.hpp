#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/dataset_entry.hpp"
#include "speedmatrix/input/detail/json_document.hpp"
#include "speedmatrix/input/detail/trace_signs.hpp"

// Reads chat conversations from JSON Lines or from one JSON document.

namespace speedmatrix::detail {

/// A line of four bytes takes hundreds in memory, so the file's size alone is no bound.
inline constexpr std::size_t max_conversations = 1'000'000;
inline constexpr std::size_t max_follow_ups = 10'000'000;

/// "3 without a user's message, the first at line 7"
inline std::string left_out_text(std::size_t count, std::string_view cause, const std::string& first) {
  return grouped(count) + ' ' + std::string(cause) + (count == 1 ? ", at " : ", the first at ") + first;
}

/// Gathers the entries of one file.
class conversation_reader {
 public:
  result<prompt_set> read(std::string_view text) && {
    result<void> outcome = trimmed(text).starts_with('[') ? add_elements(text) : result<void>();
    if (outcome && entries_ == 0) outcome = add_document_or_lines(text);
    if (!outcome) return outcome.error();
    prompts_.unsent_keys.assign(unsent_.keys.begin(), unsent_.keys.end());
    for (const auto& [cause, entries] : left_out_)
      prompts_.left_out.push_back(left_out_text(entries.count, cause, entries.first));
    if (prompts_.conversations.empty()) return bad_prompt("no entry can be used:", join(prompts_.left_out, "; "));
    return std::move(prompts_);
  }

 private:
  struct left_out_entries {
    std::size_t count{0};
    std::string first{};
  };

  /// An array of entries, one at a time. It adds none if the array is itself a conversation.
  result<void> add_elements(std::string_view text) {
    result<void> outcome;
    const std::optional<json_fault> fault = read_json_elements(text, [&](json element) {
      if (entries_ == 0 && (is_chat_message(element) || is_recorded_message(element))) return false;
      outcome = add(std::move(element), 0);
      return static_cast<bool>(outcome);
    });
    return fault ? json_file_error(*fault, text) : outcome;
  }

  result<void> add_document_or_lines(std::string_view text) {
    const std::string_view body = trimmed(text);
    const std::string_view first_line = trimmed(body.substr(0, body.find('\n')));
    if (first_line.size() == body.size()) return add_lines(text);
    result<json> document = parse_json_document(text);
    if (document) return add(std::move(*document), 0);
    // An indented document opens with brackets alone, and its fault is seldom on that line.
    return first_line.find_first_not_of("[{ ") == std::string_view::npos ? document.error() : add_lines(text);
  }

  result<void> add_lines(std::string_view text) {
    for (std::size_t number = 1; !text.empty(); ++number) {
      const std::string_view line = take_line(text);
      if (trimmed(line).empty()) continue;
      result<json> entry = parse_json_document(line, number);
      if (!entry) return entry.error();
      if (auto added = add(std::move(*entry), number); !added) return added;
    }
    return {};
  }

  /// `line` is 0 in a document.
  result<void> add(json value, std::size_t line) {
    ++entries_;
    const std::string where = line > 0 ? "line " + std::to_string(line) : "entry " + std::to_string(entries_);
    if (entries_ > max_conversations)
      return bad_prompt(where, "is past the limit of " + counted(max_conversations, "conversation"));
    result<dataset_entry> entry = entry_reader(std::move(value), where, unsent_).read();
    if (!entry) return entry.error();
    if (!entry->left_out.empty()) {
      ++left_out_.try_emplace(entry->left_out, left_out_entries{.first = where}).first->second.count;
      return {};
    }
    follow_ups_ += entry->extras.follow_ups.size();
    if (follow_ups_ > max_follow_ups)
      return bad_prompt(where, "is past the limit of " + counted(max_follow_ups, "later turn"));
    entry->extras.line = line;
    entry->extras.entry = entries_;
    prompts_.conversations.push_back(entry->messages.dump());
    prompts_.conversations.back().shrink_to_fit();
    prompts_.extras.push_back(std::move(entry->extras));
    return {};
  }

  prompt_set prompts_;
  unsent_key_set unsent_;
  std::map<std::string_view, left_out_entries> left_out_;
  std::size_t entries_{0};
  std::size_t follow_ups_{0};
};

/// Decided by the name and the first characters, never by whether it parses: broken JSON must not pass as prose.
inline bool holds_conversations(std::string_view text, std::string_view file_name) {
  const std::string name = lower_case(file_name);
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson") || name.ends_with(".json")) return true;
  const std::string_view start = trimmed(text).substr(0, 4096);
  const std::string_view opening = start.substr(0, start.find_first_not_of("[{ \t\n"));
  if (!contains(opening, "{") || !start.substr(opening.size()).starts_with('"')) return false;
  return !name.ends_with(".txt") ||
         contains_any(start, {R"("role")", R"("messages")", R"("prompt")", R"("conversations")", R"("instruction")",
                              R"("turns")", R"("custom_id")", R"("output_length")", R"("output_tokens_count")"}) ||
         has_trace_keys(start);
}

inline std::string digest_of(const prompt_set& prompts) {
  const auto text_of = [](std::optional<int> limit) { return limit ? std::to_string(*limit) : ""; };
  std::uint64_t digest = fingerprint(prompts.text);
  for (std::size_t i = 0; i < prompts.conversations.size(); ++i) {
    const conversation_extras& extras = prompts.extras[i];
    digest = fingerprint(prompts.conversations[i] + extras.fields + text_of(extras.max_tokens), digest);
    for (const follow_up& next : extras.follow_ups)
      digest = fingerprint('\n' + next.text + next.fields.value_or("") + text_of(next.max_tokens), digest);
  }
  return hex_text(digest, 16);
}

}  // namespace speedmatrix::detail
