#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/sweep/detail/prompt_source.hpp"

namespace speedmatrix::detail {

/// What the server had seen of a prompt before a cell sent it.
enum class prompt_history { warmed, cold, unknown };

/// The text of one context, as its prefill request has sized it.
struct row_prompt {
  std::int64_t context{0};
  row_text text{};
  std::uint64_t tag{0};  ///< Of the prompt sent last, which a caching server now holds.
  double bytes_a_token{0};
};

/// Turns one cell's requests into prompts that are ready to send. Generated text is only ever viewed, so neither time
/// nor memory grows with its length.
///
/// A run differs from the last only in the digits of its tags. So prompts are cold, and simulated figures repeat.
class prompt_store {
 public:
  /// How the plan's own prompts differ within the cell.
  enum class variety { shared, by_stream, by_request };

  prompt_store(prompt_source& source, const row_prompt& row, variety own_prompts, bool chat)
      : source_(source), row_(row), variety_(own_prompts), chat_(chat), cell_tag_(source.fresh_tag()) {}

  /// Whether the plan's prompts come again, so that they are worth warming.
  bool prompts_recur() const { return source_.conversations().empty() && variety_ != variety::by_request; }

  /// Every stream below this has had its prompt warmed.
  void set_warmed_streams(int streams) { warmed_streams_ = streams; }

  /// For a request of the cell. It takes the next of the user's conversations, if those are the plan's prompts.
  encoded_prompt encode(const request_spec& spec, std::size_t request, int stream) {
    const prompt_history history = history_of(spec, stream);
    history_ = history_.value_or(history) == history ? history : prompt_history::unknown;
    has_own_prompts_ = has_own_prompts_ || spec.messages || !spec.prompt.empty();
    if (spec.messages) return encoded_conversation(spec.messages);
    if (!spec.prompt.empty()) return encode(spec.prompt, cell_tag_);
    conversation_list& conversations = source_.conversations();
    if (conversations.empty()) return plan_prompt(request, stream);
    sent_.push_back({request, conversations.take_turn()});
    return conversations.at(sent_.back().turn).encoded();
  }

  /// What holds for all that `encode` has given.
  prompt_history history() const { return history_.value_or(prompt_history::unknown); }
  bool has_own_prompts() const { return has_own_prompts_; }  ///< Some were not the plan's.
  const std::deque<sent_conversation>& sent_conversations() const { return sent_; }

  encoded_prompt plan_prompt(std::size_t request, int stream) const {
    // A stream keeps its prompt through the row, so a wider cell has only its new streams' to prefill.
    const std::uint64_t id = variety_ == variety::shared      ? 0
                             : variety_ == variety::by_stream ? static_cast<std::uint64_t>(stream) + 1
                                                              : request + 1;
    const std::array whole{prompt_segment{.id = id, .tokens = row_.context}};
    return encode(whole, variety_ == variety::by_request ? ~cell_tag_ : row_.tag);
  }

 private:
  /// Tokenizers make between 3 and 14 tokens of a tag.
  static constexpr std::int64_t tag_tokens = 8;

  prompt_history history_of(const request_spec& spec, int stream) {
    using enum prompt_history;
    if (spec.messages) return unknown;
    if (!spec.prompt.empty()) {
      const prompt_segment& opening = spec.prompt.front();
      const bool is_new = history_ != unknown && !opening.text && opening_ids_.insert(opening.id).second;
      return is_new ? cold : unknown;
    }
    if (!source_.conversations().empty()) return unknown;
    if (variety_ == variety::by_request) return cold;
    return (variety_ == variety::shared ? 0 : stream) < warmed_streams_ ? warmed : unknown;
  }

  /// Equal ids under one `scope` are equal text.
  encoded_prompt encode(std::span<const prompt_segment> segments, std::uint64_t scope) const {
    constexpr std::array<std::string_view, 3> roles{"system", "user", "assistant"};
    const auto is_users = [](const prompt_segment& segment) { return segment.role == message_role::user; };
    const bool as_messages = chat_ && !std::ranges::all_of(segments, is_users);
    http_body out(as_messages ? "[" : "\"");
    for (std::size_t i = 0; i < segments.size(); ++i) {
      if (as_messages && (i == 0 || segments[i].role != segments[i - 1].role)) {
        const std::string role(roles.at(static_cast<std::size_t>(segments[i].role)));
        out.append((i == 0 ? "" : "\"},") + (R"({"role":")" + role) + R"(","content":")");
      }
      append_text(out, segments[i], scope);
    }
    out.append(as_messages ? "\"}]" : "\"");
    return {std::move(out), as_messages};
  }

  void append_text(http_body& out, const prompt_segment& segment, std::uint64_t scope) const {
    if (segment.text) return out.append(json_escaped(*segment.text));
    const bool is_first = segment.id == 0;
    const std::uint64_t tag = is_first ? scope : random_source(scope + segment.id).next();
    const std::uint64_t entry = random_source(segment.id).next();
    if (segment.tokens == row_.context)
      return row_.text.append_to(out, tag, is_first ? 0 : row_.text.body.word_start(entry));
    if (segment.tokens <= 0) return;
    out.append(escaped_tag(tag));
    const auto tokens = static_cast<double>(std::max<std::int64_t>(segment.tokens - tag_tokens, 0));
    source_.filler().append_part(out, source_.filler().word_start(entry), tokens * row_.bytes_a_token);
  }

  prompt_source& source_;
  const row_prompt& row_;
  variety variety_;
  bool chat_;
  std::uint64_t cell_tag_;
  int warmed_streams_{0};
  bool has_own_prompts_{false};
  std::optional<prompt_history> history_;
  std::set<std::uint64_t> opening_ids_;
  std::deque<sent_conversation> sent_;
};

}  // namespace speedmatrix::detail
