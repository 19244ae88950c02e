#pragma once

#include <algorithm>
#include <optional>

#include "speedmatrix/measure/detail/reply_count.hpp"

// Tokens that a server counts and never streams, which are mostly hidden reasoning.

namespace speedmatrix::detail {

/// A running count opens with all that went before its first text. This is that part of the first event.
inline int hidden_at_start(const reply_count& reply) {
  const token_tally& tally = reply.tally;
  const auto [tokens, bytes] = tally.first_event();
  if (tokens <= 1) return 0;
  if (tally.reasoning_tokens() > 0 && tally.reasoning_tokens() <= tokens && tally.reasoning_events() == 0)
    return std::min(tally.reasoning_tokens(), tokens - 1);

  const double later_tokens = tally.tokens() - tokens;
  const double later_bytes = tally.text_bytes().value_or(bytes) - bytes;
  double streamed = bytes;  // With nothing to compare, as many as its text could hold.
  if (later_bytes > 0) {
    streamed = bytes * later_tokens / later_bytes;
  } else if (reply.whole.events > 2) {
    streamed = later_tokens / (reply.whole.events - 1);
  } else if (!tally.text_bytes()) {
    return 0;  // A server may send a tool call only once it is whole.
  }
  streamed = std::max(streamed, 1.0);
  return tokens > std::max(16 + streamed, 2 * streamed) ? static_cast<int>(tokens - streamed) : 0;
}

/// The streamed tokens of a reply with a final count, where the server reports reasoning that its events can't have
/// held.
inline std::optional<double> tokens_without_hidden_reasoning(const token_tally& tally) {
  const double reasoning = tally.reasoning_tokens();
  const double answer_events = tally.text_events() - tally.reasoning_events();
  if (reasoning == 0 || !tally.final_count()) return std::nullopt;
  if (answer_events == 0) return tally.text_events() == 0 ? std::optional(1.0) : std::nullopt;
  // Most servers include the reasoning in their count, and some leave it out.
  const double count = *tally.final_count();
  const double answer = count - reasoning >= 0.9 * answer_events ? count - reasoning : count;
  const double tokens_per_event = answer / answer_events;
  if (tally.reasoning_events() * tokens_per_event >= 0.8 * reasoning) return std::nullopt;
  return tokens_per_event * tally.tokens();
}

}  // namespace speedmatrix::detail
