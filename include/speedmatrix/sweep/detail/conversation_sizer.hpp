#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/sweep/detail/conversation_list.hpp"
#include "speedmatrix/sweep/detail/prompt_sizer.hpp"

namespace speedmatrix::detail {

/// A message's content is a string or a list of parts.
inline void add_text(json& content, const std::string& text, bool at_start) {
  if (content.is_array()) {
    content.insert(at_start ? content.begin() : content.end(), json{{"type", "text"}, {"text", text}});
  } else {
    content = at_start ? text + json_string(content) : json_string(content) + text;
  }
}

/// A copy with `marks` short words before its first text and after its last. No cache takes it for the conversation.
inline encoded_prompt marked_copy(const conversation_list::entry& conversation, int marks) {
  std::string words;
  for (int i = 0; i < marks; ++i) words += "probe ";
  json messages = parse_json(*conversation.messages).value_or(json::array());
  std::vector<json*> contents;
  for (json& message : messages) {
    const json& content = json_at(message, "content");
    if (content.is_string() || content.is_array()) contents.push_back(&message["content"]);
  }
  if (!contents.empty()) {
    add_text(*contents.front(), words, true);
    add_text(*contents.back(), ' ' + std::string(trimmed(words)), false);
  }
  encoded_prompt copy = encoded_conversation(std::make_shared<std::string>(dump_json(messages)));
  copy.fields = conversation.fields;
  return copy;
}

/// Learns how long the user's conversations are for this server, and leaves them out of its cache: where a count takes
/// a real request, that carries a marked copy.
class conversation_sizer {
 public:
  /// A dry run may not generate.
  conversation_sizer(endpoint& server, prober& probes, const prompt_sizer& sizer, const conversation_list& list,
                     bool may_generate)
      : server_(server), probes_(probes), sizer_(sizer), may_generate_(may_generate) {
    for (std::size_t turn = 0; turn < list.size(); ++turn) by_size_.push_back(&list.at(turn));
    std::ranges::sort(by_size_, {}, &entry::size);
    const std::size_t last = by_size_.size() - 1;
    const std::size_t step = std::max<std::size_t>(by_size_.size() / 16, 1);
    for (std::size_t away = 0; away <= std::min(7 * step, last / 2); away += step)
      sample_.insert({last / 2 - away, (last + 1) / 2 + away});
  }

  /// The count at which the server cuts, if more text in the longest conversation that it takes adds no token.
  task<std::optional<std::int64_t>> find_cut() {
    std::vector<std::size_t> ranks(sample_.rbegin(), sample_.rend());
    if (ranks.front() + 1 < by_size_.size()) ranks.insert(ranks.begin(), by_size_.size() - 1);
    for (const std::size_t rank : ranks) {
      const entry& longest = *by_size_[rank];
      const count once = co_await count_by_request(longest, 1);
      if (once.too_long) continue;
      if (!once.tokens || longest.text_bytes == 0) break;
      const std::optional<std::int64_t> whole = co_await tokenize(longest);
      if (whole && *once.tokens > *whole) break;
      const count longer = co_await count_by_request(longest, 5);
      if (longer.tokens && longer.tokens <= once.tokens) co_return once.tokens;
      break;
    }
    co_return std::nullopt;
  }

  /// The median of those that fit the model, from up to 16 that lie evenly around the middle one by size.
  task<std::int64_t> median_length(run_record& record) {
    std::vector<double> fitting;
    std::vector<double> all;
    for (const std::size_t rank : sample_) {
      const entry& conversation = *by_size_[rank];
      const count length = co_await length_of(conversation);
      if (!length.tokens && !length.too_long)
        record.note("The server did not count every conversation, so their length is partly estimated.");
      all.push_back(length.tokens ? static_cast<double>(*length.tokens)
                                  : static_cast<double>(conversation.size) / sizer_.bytes_a_token());
      const std::optional<std::int64_t> room = server_.facts.info.model_length;
      if (!length.too_long && (!room || all.back() < static_cast<double>(*room))) fitting.push_back(all.back());
    }
    co_return std::llround(*median_of(fitting.empty() ? all : fitting));
  }

 private:
  using entry = conversation_list::entry;

  struct count {
    std::optional<std::int64_t> tokens{};
    bool too_long{false};
  };

  task<std::optional<std::int64_t>> tokenize(const entry& conversation) const {
    const encoded_prompt prompt = conversation.encoded();
    co_return co_await server_.kind->count_tokens(server_.api, server_.requests, prompt);
  }

  task<count> count_by_request(const entry& conversation, int marks) {
    if (!may_generate_) co_return count{};
    const probe_result outcome = co_await probes_.send(marked_copy(conversation, marks), 1, probes_.limits().prefill);
    co_return count{sizer_.count_in(outcome), outcome.fault && outcome.fault->too_long};
  }

  task<count> length_of(const entry& conversation) {
    const std::optional<std::int64_t> tokens = co_await tokenize(conversation);
    if (tokens) co_return count{tokens};
    count marked = co_await count_by_request(conversation, 1);
    if (!marked.tokens) co_return marked;
    if (!mark_tokens_) {
      const count more = co_await count_by_request(conversation, 5);
      mark_tokens_ = std::max<std::int64_t>(more.tokens.value_or(0) - *marked.tokens + 2, 0) / 4;
    }
    marked.tokens = std::max<std::int64_t>(*marked.tokens - *mark_tokens_, 1);
    co_return marked;
  }

  endpoint& server_;
  prober& probes_;
  const prompt_sizer& sizer_;
  bool may_generate_;
  std::vector<const entry*> by_size_;
  std::set<std::size_t> sample_;             ///< Places in `by_size_`.
  std::optional<std::int64_t> mark_tokens_;  ///< What one mark at each end adds to a count.
};

}  // namespace speedmatrix::detail
