#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "speedmatrix/core/request.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"

// The log's records, as users see them.

namespace speedmatrix::detail {

inline request_result result_of(const load_log& log, std::size_t id, const token_scale& scale) {
  const auto if_known = [](int value) { return value == request_record::none ? std::nullopt : std::optional(value); };
  const request_record& request = log.requests[id];
  const reply_count& reply = request.reply;
  request_result result{.id = id,
                        .outcome = request.outcome,
                        .stream = if_known(request.stream),
                        .conversation = if_known(request.conversation),
                        .turn = if_known(request.turn),
                        .warmup = request.warmup,
                        .due = request.due,
                        .prompt_tokens = reply.prompt_tokens,
                        .cached_tokens = reply.cached_tokens,
                        .max_tokens = if_known(request.max_tokens),
                        .finish_reason = log.texts[request.finish_reason],
                        .error = log.texts[request.error],
                        .injected = request.injected,
                        .tag = request.tag};
  if (log.options.replicas > 1 && request.started()) result.replica = request.replica;
  if (request.written || request.answered()) {
    result.sent = request.sent;
    result.output_tokens = 0;
  }
  if (!request.answered()) return result;
  result.first_token = reply.whole.first;
  result.last_token = reply.whole.last;
  result.ttft = reply.whole.first - log.clock_start(request);
  if (reply.longest_gap > nanoseconds{}) result.longest_gap = reply.longest_gap;
  result.output_tokens = std::llround(scale.output_tokens(request));
  result.window_tokens = std::llround(scale.window_tokens(request));
  return result;
}

/// While the load runs, and so without what its finished replies may yet show of the size of an event.
inline request_result result_so_far(const load_log& log, std::size_t id) {
  return result_of(log, id, token_scale(log.options.counting));
}

/// Hands `take` each result in turn. Scaled counts are rounded on their running sum, so that they add up to the cell's.
inline void for_each_result(const load_log& log, auto take) {
  const token_scale scale(log);
  double sum = 0;
  for (std::size_t id = 0; id < log.requests.size(); ++id) {
    request_result result = result_of(log, id, scale);
    const std::int64_t before = std::llround(sum);
    sum += scale.window_tokens(log.requests[id]);
    result.window_tokens = std::llround(sum) - before;
    if (result.output_tokens) result.output_tokens = std::max(*result.output_tokens, result.window_tokens);
    take(result);
  }
}

/// What a row's records count their times from. A window that was never placed lies after all that happened.
inline time_point time_origin(const load_log& log) { return log.window.has_start() ? log.window.start : log.ended_at; }

}  // namespace speedmatrix::detail
