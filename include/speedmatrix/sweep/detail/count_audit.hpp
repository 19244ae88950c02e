#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "speedmatrix/measure/detail/count_checks.hpp"
#include "speedmatrix/measure/detail/counting_style.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"
#include "speedmatrix/sweep/detail/probes.hpp"
#include "speedmatrix/sweep/detail/prompt_source.hpp"

// Learns how a server counts from replies that end at their output limit, and so have a known length.

namespace speedmatrix::detail {

/// One probe's reply.
struct audited_reply {
  reply_count reply;
  int limit;
  bool reached_limit;
  nanoseconds ttft;

  explicit audited_reply(const probe_result& outcome)
      : reply(outcome.reply),
        limit(static_cast<int>(*outcome.first->max_tokens)),
        reached_limit(reply.tally.reached_limit()),
        ttft(outcome.ttft()) {}

  int events() const { return reply.tally.text_events(); }

  /// How far the count is from the known length.
  int count_error() const {
    const int excess = reply.tally.server_count().value_or(limit) - limit;
    if (!reached_limit && excess <= 0) return 0;
    return std::min(std::abs(excess), std::abs(excess - reasoning_beyond_limit(reply.tally)));
  }

  bool has_sound_running_count() const {
    return reply.tally.has_running_count() && reply.whole.events > 1 && count_error() == 0 &&
           !count_fault(reply, limit);
  }
};

/// A long reply can also fall short because the server has a limit of its own. Then a short one is counted right.
inline bool shows_miscounting(const audited_reply& brief, const audited_reply& longer) {
  return count_fault(longer.reply, longer.limit) || longer.reply.tally.count_stuck() ||
         (brief.count_error() > 0 && longer.reached_limit && longer.count_error() > limit_tolerance(longer.limit));
}

inline counting_style counting_style_of(const audited_reply& brief, const audited_reply& longer,
                                        const counting_style& so_far) {
  const token_tally& tally = longer.reply.tally;
  counting_style style{.miscounts = so_far.miscounts || shows_miscounting(brief, longer),
                       .hides_reasoning = so_far.hides_reasoning,
                       .reasons_in_content = !so_far.hides_reasoning && brief.reply.tally.answer_events() > 0 &&
                                             tally.reasoning_tokens() > brief.limit};
  const std::optional<double> answer = tokens_without_hidden_reasoning(longer.reply, longer.ttft, style);
  style.hides_reasoning = style.hides_reasoning || answer;
  if (longer.events() == 0 || (tally.has_running_count() && !style.miscounts)) return style;

  std::optional<double> tokens = style.miscounts ? std::nullopt : answer;
  if (!tokens && !style.hides_reasoning) {
    if (!style.miscounts) tokens = tally.final_count();
    // A longer reply with an event for each token, as the brief one had, may have met a limit of the server's own.
    const bool has_small_events =
        brief.events() == brief.limit && tally.text_bytes() && *tally.text_bytes() < 8 * longer.events();
    if (!tokens && brief.reached_limit && has_small_events) tokens = longer.events();
    if (!tokens && longer.reached_limit) tokens = longer.limit;
  }
  if (!tokens) return style;
  style.tokens_per_event = *tokens / longer.events();
  style.bytes_per_event = static_cast<double>(tally.text_bytes().value_or(0)) / longer.events();
  style.events = longer.events();
  return style;
}

/// `first` is a brief reply. Where its running count is right, nothing more is sent. Otherwise longer ones follow,
/// until one has enough events for a mean.
inline task<counting_style> audit_counts(prober& probes, prompt_source& source, const endpoint& server,
                                         probe_result first) {
  constexpr int enough_events = 32;
  const audited_reply brief(first);
  counting_style style;
  if (brief.has_sound_running_count()) co_return style;

  // A reply may open with a few tokens that have no text. More than that is reasoning.
  constexpr int few_tokens = 16;
  style.hides_reasoning = brief.limit > few_tokens;  // Smaller limits gave no token.
  if (brief.events() == 0 && !style.hides_reasoning) {
    const probe_result outcome = co_await probes.send(source.cold_prompt(0), few_tokens);
    style.hides_reasoning = !outcome.fault && outcome.reply.tally.text_events() == 0;
  }
  const auto room =
      static_cast<int>(std::clamp<std::int64_t>(server.facts.info.model_length.value_or(4096) / 2, 1, 2048));
  for (const int limit : {256, 512, 2048}) {
    const probe_result outcome = co_await probes.send(source.cold_prompt(0), std::min(limit, room));
    if (outcome.fault) break;
    const audited_reply longer(outcome);
    style = counting_style_of(brief, longer, style);
    const bool has_running_count = longer.has_sound_running_count() && longer.events() > 0;
    if (has_running_count || longer.events() >= enough_events || !longer.reached_limit ||
        longer.limit >= std::min(room, server.probing.load_limit))
      break;
  }
  co_return style;
}

}  // namespace speedmatrix::detail
