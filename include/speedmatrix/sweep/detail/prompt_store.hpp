#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/measure/detail/replica_dealer.hpp"
#include "speedmatrix/sweep/detail/ideal_cache.hpp"
#include "speedmatrix/sweep/detail/prompt_source.hpp"
#include "speedmatrix/sweep/detail/segment_text.hpp"

namespace speedmatrix::detail {

/// What the server had seen of a prompt before a cell sent it.
enum class prompt_history { warmed, cold, unknown };

/// The text of one context, as its prefill request has sized it.
struct row_prompt {
  std::int64_t context{0};
  row_text text{};
  std::uint64_t tag{0};  ///< Of the prompt sent last, which a caching server now holds.
};

/// Turns one cell's requests into prompts that are ready to send, and keeps account of what they share.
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

  /// These two fill the ideal cache before the cell, even where the server has none to warm.
  void hold_plan_prompts(int streams, const load_log& log) {
    for (std::size_t replica = 0; replica < log.options.replicas; ++replica) {
      const stream_share share = share_of_streams(replica, log);
      const int count = variety_ == variety::shared ? 1 : share.size(streams);
      for (int i = 0; i < count; ++i)
        ideal_.add(plan_segments(0, share.stream(i)), scope_on(replica, plan_scope()), log);
    }
  }
  void hold_prefix(const prompt_segment& prefix, const load_log& log) {
    for (std::size_t replica = 0; replica < log.options.replicas; ++replica)
      ideal_.add({&prefix, 1}, scope_on(replica, cell_tag_), log);
  }

  /// For a request of the cell. It takes the next of the user's conversations, if those are the plan's prompts.
  encoded_prompt encode(const request_spec& spec, std::size_t request, int stream, const load_log& log) {
    conversation_list& conversations = source_.conversations();
    sent_.resize(std::max(sent_.size(), request + 1));
    encoded_prompt prompt;
    if (spec.messages) {
      prompt = encoded_conversation(spec.messages);
    } else if (spec.reply_so_far > 0 && conversations.empty()) {
      prompt = prompt_under_way(spec, request, stream, log);
    } else if (!spec.prompt.empty()) {
      prompt = encode(spec.prompt);
      enter(request, spec.prompt, cell_tag_, log);
    } else if (conversations.empty()) {
      prompt = plan_prompt(request, stream);
      enter(request, plan_segments(request, stream), plan_scope(), log);
    } else {
      conversations_.push_back({request, conversations.take_turn()});
      prompt = conversations.at(conversations_.back().turn).encoded();
    }
    if (spec.injected || spec.reply_so_far > 0) return prompt;
    const prompt_history history = history_of(spec, sent_[request], stream);
    history_ = history_.value_or(history) == history ? history : prompt_history::unknown;
    has_own_prompts_ = has_own_prompts_ || spec.messages || !spec.prompt.empty();
    return prompt;
  }

  encoded_prompt encode(std::span<const prompt_segment> segments) const { return text().encode(segments, cell_tag_); }

  encoded_prompt plan_prompt(std::size_t request, int stream, const http_body& tail = {}) const {
    const std::uint64_t id = plan_segments(request, stream).front().id;
    if (id == 0) return row_.text.prompt(plan_scope(), 0, tail);
    return row_.text.prompt(random_source(plan_scope() + id).next(),
                            row_.text.body.word_start(random_source(id).next()), tail);
  }

  segment_text text() const { return {source_.filler(), source_.costs.value_or(token_costs{}), chat_}; }

  /// These two hold for all that `encode` has given, but for injected prompts.
  prompt_history history() const { return history_.value_or(prompt_history::unknown); }
  bool has_own_prompts() const { return has_own_prompts_; }  ///< Some were not the plan's.

  const std::deque<sent_conversation>& sent_conversations() const { return conversations_; }
  const std::deque<sent_prompt>& sent() const { return sent_; }  ///< By request, up to the last that was sent.

 private:
  /// Each replica has an ideal cache of its own.
  static std::uint64_t scope_on(std::size_t replica, std::uint64_t scope) {
    return replica == 0 ? scope : scope ^ random_source(replica).next();
  }

  void enter(std::size_t request, std::span<const prompt_segment> segments, std::uint64_t scope, const load_log& log) {
    sent_[request] =
        ideal_.add(segments, scope_on(log.requests[request].replica, scope), log, static_cast<std::uint32_t>(request));
  }

  std::uint64_t plan_scope() const { return variety_ == variety::by_request ? ~cell_tag_ : row_.tag; }

  /// Its new text is a little short, so that a misjudged length can't take it past the model's.
  encoded_prompt prompt_under_way(const request_spec& spec, std::size_t request, int stream, const load_log& log) {
    const prompt_segment so_far{.id = ~std::uint64_t{request}, .tokens = spec.reply_so_far - spec.reply_so_far / 50};
    const bool is_plans = spec.prompt.empty();
    std::vector segments = is_plans ? std::vector{plan_segments(request, stream).front()} : spec.prompt;
    segments.push_back(so_far);
    enter(request, segments, is_plans ? plan_scope() : cell_tag_, log);
    return is_plans ? plan_prompt(request, stream, text().bare(so_far)) : encode(segments);
  }

  /// A stream keeps its prompt through the row, so a wider cell has only its new streams' to prefill.
  std::array<prompt_segment, 1> plan_segments(std::size_t request, int stream) const {
    const std::uint64_t id = variety_ == variety::shared      ? 0
                             : variety_ == variety::by_stream ? static_cast<std::uint64_t>(stream) + 1
                                                              : request + 1;
    return {prompt_segment{.id = id, .tokens = std::max<std::int64_t>(row_.context, 1)}};
  }

  prompt_history history_of(const request_spec& spec, const sent_prompt& sent, int stream) const {
    using enum prompt_history;
    if (sent.tokens == 0) return unknown;
    if (!spec.prompt.empty()) return sent.hit == 0 && !spec.prompt.front().text ? cold : unknown;
    if (variety_ == variety::by_request) return cold;
    return (variety_ == variety::shared ? 0 : stream) < warmed_streams_ ? warmed : unknown;
  }

  prompt_source& source_;
  const row_prompt& row_;
  variety variety_;
  bool chat_;
  std::uint64_t cell_tag_;
  int warmed_streams_{0};
  bool has_own_prompts_{false};
  std::optional<prompt_history> history_;
  ideal_cache ideal_;
  std::deque<sent_prompt> sent_;
  std::deque<sent_conversation> conversations_;
};

}  // namespace speedmatrix::detail
