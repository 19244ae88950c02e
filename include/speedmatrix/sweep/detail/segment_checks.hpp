#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <optional>
#include <string>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/sweep/detail/ideal_cache.hpp"
#include "speedmatrix/sweep/detail/segment_text.hpp"

namespace speedmatrix::detail {

/// A prompt of segments is met within 2% or 16 tokens. With literal text in it, we know only that it is no shorter than
/// the rest.
inline bool has_planned_length(const sent_prompt& sent, int count) {
  const int generated = sent.tokens - sent.literal;
  const int error = sent.literal > 0 ? std::max(generated - count, 0) : std::abs(count - generated);
  return error <= std::max(16, generated / 50);
}

/// Warns if the server's counts of over 1% of the prompts miss their planned lengths.
inline std::optional<warning> check_prompt_lengths(const load_log& log, const std::deque<sent_prompt>& prompts,
                                                   const token_costs& costs, bool from_own_text) {
  std::size_t counts = 0;
  std::size_t misses = 0;
  int planned = 0;  // These two are of the worst.
  int found = 0;
  for (std::size_t id = 0; id < prompts.size(); ++id) {
    const int count = log.requests[id].reply.prompt_tokens.value_or(0);
    const sent_prompt& sent = prompts[id];
    if (count == 0 || sent.tokens <= 1) continue;  // The plan's context of 0 asks for no length.
    ++counts;
    if (has_planned_length(sent, count)) continue;
    ++misses;
    if (std::abs(count - sent.tokens) <= std::abs(found - planned)) continue;
    planned = sent.tokens;
    found = count;
  }
  if (misses * 100 <= counts) return std::nullopt;

  std::string cause = "The server's tokenizer splits our text unevenly. The request records have the true lengths.";
  if (planned < costs.opening) {
    cause = "The chat template and the tag that makes a prompt unique already take " +
            counted(std::lround(costs.opening), "token") + ", so ask for longer prompts.";
  } else if (found < planned - planned / 5) {
    cause = "The server seems to truncate long prompts. Raise its context length, or ask for shorter ones.";
  } else if (from_own_text) {
    cause = "The text of --prompts varies in its tokens per byte. Leave it out for exact lengths.";
  }
  return warning{warning_code::prompt_length, grouped(misses) + " of " + counted(counts, "prompt") +
                                                  " missed the planned length by over 2% and 16 tokens: one had " +
                                                  grouped(found) + " in place of " + grouped(planned) + ". " + cause};
}

}  // namespace speedmatrix::detail
