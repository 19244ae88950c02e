#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "speedmatrix/core/token_event.hpp"

namespace speedmatrix::detail {

/// A request's counts are kept as `int`, so that a million records stay small. Counting stops here.
inline constexpr int most_reply_tokens = 1'000'000'000;

constexpr int clamped_count(std::int64_t tokens) {
  return static_cast<int>(std::clamp<std::int64_t>(tokens, 0, most_reply_tokens));
}

inline int text_bytes_of(const token_event& event) {
  return clamped_count(static_cast<std::int64_t>(event.content.size() + event.reasoning.size()));
}

struct event_size {
  int tokens{0};
  int text_bytes{0};
};

/// Counts one reply's tokens: by the server's running count where there is one, and otherwise one for each event,
/// to be scaled once a final count is known. It also keeps what the count can be checked against.
class token_tally {
 public:
  token_tally() = default;
  explicit token_tally(bool ignores_counts) : source_(ignores_counts ? source::events_only : source::events) {}

  /// How many tokens the event adds.
  int add(const token_event& event) {
    if (event.finish != finish_reason::none) finished_ = true;
    if (event.finish == finish_reason::length) reached_limit_ = true;
    if (std::max(tokens_, text_events_) >= most_reply_tokens) return 0;
    note_text(event);
    const int count = clamped_count(event.completion_tokens.value_or(0));  // Ollama sends 0 for "not known".
    if (count > 0) has_count_ = true;
    // llama.cpp counts only on a step's last event, so the first count may come an event or two late.
    if (source_ == source::events && count > 0 && !finished_ && tokens_ <= 2) source_ = source::running_count;

    const int fresh = has_running_count() ? counted(event, count) : guessed(event, count);
    if (tokens_ == 0) {
      first_ = {fresh, text_bytes_};
      reasoned_first_ = reasoning_tokens_ > fresh && reasoning_events_ == 0;
    }
    tokens_ += fresh;
    return fresh;
  }

  int tokens() const { return tokens_; }
  bool finished() const { return finished_; }
  bool reached_limit() const { return reached_limit_; }
  bool has_running_count() const { return source_ == source::running_count; }

  /// The server's count for the whole reply, where it had no running one. One with no room for both the reasoning and
  /// the answer has left the reasoning out.
  std::optional<int> final_count() const {
    if (!finished_ || reported_ == 0) return std::nullopt;
    const bool lacks_reasoning = reported_ < reasoning_tokens_ + (reasoning_events_ > 0 ? answer_events() / 2 : 0);
    return reported_ + (lacks_reasoning ? reasoning_tokens_ : 0);
  }

  /// The server's latest count, of either kind.
  std::optional<int> server_count() const { return has_running_count() ? tokens_ : final_count(); }

  /// Whether the server told us how many tokens each event held.
  bool exact() const { return has_running_count() || (tokens_ == 1 && final_count()); }

  /// Nothing shows that the server made a token: no text and no count.
  bool is_blank() const { return text_events_ == 0 && !has_count_; }

  int text_events() const { return text_events_; }
  int reasoning_events() const { return reasoning_events_; }
  int answer_events() const { return text_events_ - reasoning_events_; }
  int reasoning_tokens() const { return reasoning_tokens_; }  ///< As the server reports them.
  /// Not known with tool calls, whose text is not decoded.
  std::optional<int> text_bytes() const { return has_tool_call_ ? std::nullopt : std::optional(text_bytes_); }
  event_size first_event() const { return first_; }
  /// The first event reported reasoning that is neither in its text nor in its count.
  bool reasoned_first() const { return reasoned_first_; }
  bool count_fell() const { return count_fell_; }
  bool count_stuck() const { return source_ == source::stuck_count; }

 private:
  enum class source : std::uint8_t { events, running_count, stuck_count, events_only };
  static constexpr int most_uncounted_events = 8;

  void note_text(const token_event& event) {
    text_events_ += event.has_text() ? 1 : 0;
    reasoning_events_ += event.reasoning.empty() ? 0 : 1;
    text_bytes_ = std::min(text_bytes_ + text_bytes_of(event), most_reply_tokens);
    if (event.tool_call) has_tool_call_ = true;
    if (event.reasoning_tokens > 0 && source_ != source::events_only)
      reasoning_tokens_ = clamped_count(event.reasoning_tokens);
  }

  int counted(const token_event& event, int count) {
    if (count > tokens_) {
      uncounted_events_ = 0;
      return count - tokens_;
    }
    // Our own guess for the first events, or a last count without the end token, can differ by this much.
    count_fell_ = count_fell_ || (count > 0 && count + 2 < tokens_);
    // Text keeps coming past the count: it was no running count after all. A server may count a whole step up front.
    if (!event.has_text() || text_events_ <= tokens_ || ++uncounted_events_ < most_uncounted_events) return 0;
    source_ = source::stuck_count;
    return uncounted_events_;
  }

  int guessed(const token_event& event, int count) {
    if (source_ != source::events_only && count > (source_ == source::stuck_count ? tokens_ - 1 : 0)) reported_ = count;
    const bool first_without_text = tokens_ == 0 && finished_;
    return event.has_text() || first_without_text ? 1 : 0;
  }

  int tokens_{0};
  int reported_{0};
  int text_events_{0};
  int reasoning_events_{0};
  int reasoning_tokens_{0};
  int text_bytes_{0};
  event_size first_{};
  std::uint8_t uncounted_events_{0};
  source source_{source::events};
  bool finished_ : 1 {false};
  bool reached_limit_ : 1 {false};
  bool has_count_ : 1 {false};
  bool has_tool_call_ : 1 {false};
  bool reasoned_first_ : 1 {false};
  bool count_fell_ : 1 {false};
};

}  // namespace speedmatrix::detail
