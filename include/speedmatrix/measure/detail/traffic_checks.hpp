#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/load_rules.hpp"

// Was a replay or a conversation the traffic that it stands for?

namespace speedmatrix::detail {

/// Requests without tokens were no load when they were recorded either.
inline std::optional<finding> check_skipped_requests(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  if (!log.shape.open || !log.shape.requests) return std::nullopt;
  const auto too_long = std::ranges::count_if(log.requests, [&log](const request_record& request) {
    return request.outcome == request_outcome::skipped && request.max_tokens != 0 &&
           log.texts[request.error] != no_prompt_reason;
  });
  if (too_long * 10 <= std::ssize(log.requests)) return std::nullopt;
  return finding{warning_code::skipped_requests,
                 grouped(too_long) + " of " + counted(log.requests.size(), "request") +
                     " were too long for the model, so these figures are of a lighter load than "
                     "the recorded one. Serve the model with a longer context."};
}

inline std::optional<finding> check_empty_replies(const cell_evidence& evidence, const decode_cell& cell) {
  if (!cell.later_turn_ttft_ms || evidence.log.shape.open) return std::nullopt;
  std::size_t finished = 0;
  std::size_t empty = 0;
  for (const request_record& request : evidence.log.requests) {
    if (!request.finished()) continue;
    ++finished;
    const token_tally& tally = request.reply.tally;
    empty += tally.answer_events() == 0 || !tally.text_bytes() ? 1U : 0U;
  }
  if (empty * 2 <= finished) return std::nullopt;
  return finding{warning_code::empty_replies,
                 grouped(empty) + " of " + grouped(finished) +
                     " replies were only reasoning or tool calls, which are not sent back, so the "
                     "histories are short. Raise --max-tokens, or turn reasoning off."};
}

}  // namespace speedmatrix::detail
