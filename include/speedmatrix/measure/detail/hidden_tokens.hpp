#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "speedmatrix/measure/detail/counting_style.hpp"
#include "speedmatrix/measure/detail/reply_count.hpp"

// Tokens that a server counts and never streams, which are mostly hidden reasoning.

namespace speedmatrix::detail {

/// A running count opens with all that went before its first text. This is that part of the first event.
inline int hidden_at_start(const reply_count& reply, bool text_is_whole) {
  const token_tally& tally = reply.tally;
  const auto [tokens, bytes] = tally.first_event();
  if (tokens <= 1) return 0;
  if (tally.reasoning_tokens() > 0 && tally.reasoning_tokens() <= tokens && tally.reasoning_events() == 0)
    return std::min(tally.reasoning_tokens(), tokens - 1);
  if (!text_is_whole) return 0;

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

/// Whether the wait for its first token, and its longest gap, were long enough to make the missing tokens in.
inline bool had_time_for(const reply_count& reply, nanoseconds ttft, double missing, double streamed) {
  const nanoseconds pause = reply.gaps > 4 ? std::min(reply.longest_gap, reply.whole.length()) : nanoseconds{};
  return to_seconds(ttft + pause) >= missing * to_seconds(reply.whole.length() - pause) / streamed / 2;
}

/// The streamed tokens of a reply with a final count, where the server reports reasoning that it has not streamed.
/// Unless the probe saw it hide some, that reasoning must have taken its time.
inline std::optional<double> tokens_without_hidden_reasoning(const reply_count& reply, nanoseconds ttft,
                                                             const counting_style& probe) {
  const token_tally& tally = reply.tally;
  const double reasoning = tally.reasoning_tokens();
  if (reasoning == 0 || !tally.final_count() || probe.reasons_in_content) return std::nullopt;
  if (tally.answer_events() == 0) return tally.text_events() == 0 ? std::optional(1.0) : std::nullopt;
  const double tokens_per_event = (*tally.final_count() - reasoning) / tally.answer_events();
  if (tokens_per_event < 0.9) return std::nullopt;  // Some of those events were the reasoning.
  const double missing = reasoning - tally.reasoning_events() * tokens_per_event;
  const double streamed = tokens_per_event * tally.tokens();
  if (missing < 0.2 * reasoning || !(probe.hides_reasoning || had_time_for(reply, ttft, missing, streamed)))
    return std::nullopt;
  // A streamed summary may be counted with the answer. Then the rest of the count has an event for each token.
  const double rest = *tally.final_count() - reasoning;
  return std::abs(rest - tally.text_events()) <= 0.02 * rest + 1 ? rest : streamed;
}

}  // namespace speedmatrix::detail
