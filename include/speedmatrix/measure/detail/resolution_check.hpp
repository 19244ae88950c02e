#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/request_speed.hpp"

// A token is timed by the event that brings it. Are the events small enough for this window and these replies?

namespace speedmatrix::detail {

/// The tokens in an event after the first, on average. Events that come together after a long wait count as one.
inline double usual_event_tokens(const load_log& log, const token_scale& scale) {
  double tokens = 0;
  double events = 0;
  for (const request_record& request : log.requests) {
    tokens += request.reply.whole.later_tokens * scale.of(request);
    const bool is_held = request.reply.usual_gap() >= std::chrono::milliseconds(100);
    events += is_held ? request.reply.gaps : request.reply.whole.later_events;
  }
  return events > 0 ? std::max(tokens / events, 1.0) : 1;
}

/// The share of the total that may lie on the wrong side of the window's edges, beyond one token an event.
inline double edge_error(const load_log& log, const token_scale& scale, const decode_cell& cell, double event_tokens) {
  double made_before = 0;
  double not_yet_sent = 0;
  for (const request_record& request : log.requests) {
    const reply_count& reply = request.reply;
    const token_span& inside = reply.in_window;
    const bool was_decoding = reply.whole.first < log.window.start + 2 * reply.usual_gap();
    if (spans(request, log.window.start) && !inside.empty() && was_decoding) {
      const double carried = scale.window_tokens(request) - inside.later_tokens * scale.of(request);
      // Several events in one read are our own delay, unless the stream was held up for long.
      const bool was_held = inside.first - log.window.start > 2 * reply.usual_gap() &&
                            reply.longest_gap >= std::chrono::milliseconds(250);
      made_before += std::max(carried - (was_held ? 1 : inside.events - inside.later_events), 0.0);
    }
    if (!spans(request, log.window.end)) continue;
    // Events vary in size, and a longer silence than usual may end in a larger one.
    const bool is_overdue = !inside.empty() && log.window.end - inside.last > reply.usual_gap();
    not_yet_sent += (event_tokens - 1) * (is_overdue ? 2 : 1);
  }
  // Of the requests without a token, only as many can have been under way as the server runs at once.
  not_yet_sent = std::min(not_yet_sent, 2 * (event_tokens - 1) * log.most_decoding);
  return std::max(made_before, not_yet_sent) / static_cast<double>(*cell.output_tokens);
}

/// The same for the median request, where an edge cuts a reply that has a pause.
inline double pause_error(const load_log& log, const token_scale& scale, const decode_cell& cell, double event_tokens) {
  if (!(cell.per_request_tokens_per_second > 0.0)) return 0;
  double error = 0;
  for (const double shift : {2 * (event_tokens - 1), 2 * (1 - event_tokens)}) {
    const auto [slower, faster] = *middle_speeds(log, scale, shift);
    error = std::max(error, std::abs((slower + faster) / 2 / *cell.per_request_tokens_per_second - 1));
  }
  return error;
}

/// Without a running count, each event counts as a mean one. That is rough for a mean of few, whose first and last may
/// be smaller, and for a part of a reply whose events differ in size, as uneven gaps suggest.
inline double scale_error(const load_log& log, const decode_cell& cell, double event_tokens) {
  double events = 0;
  double squares = 0;
  for (const request_record& request : log.requests) {
    const double its_own = request.finished() && !request.reply.tally.exact() ? request.reply.whole.events : 0;
    events += its_own;
    squares += its_own * its_own;
  }
  double per_reply =
      events > 0 ? squares / events : most_reply_tokens;  // In the reply that a typical event is part of.
  const int probed = log.options.counting.events;
  if (events == 0 && probed > 0)
    per_reply = std::min<double>(probed, static_cast<double>(*cell.output_tokens) / event_tokens / log.most_decoding);
  const bool is_uneven = cell.token_gap_p99_ms > 1.5 * cell.token_gap_p50_ms.value_or(0);
  const double by_chance = is_uneven ? 1.5 / std::sqrt(per_reply) : 0;
  if (probed > 0) per_reply = std::min<double>(per_reply, probed);
  return (1 - 1 / event_tokens) * std::max(2 / std::max(per_reply - 2, 1.0), by_chance);
}

inline std::optional<finding> check_resolution(const cell_evidence& evidence, const decode_cell& cell) {
  if (has_warning(cell, warning_code::buffered)) return std::nullopt;
  const load_log& log = evidence.log;
  const token_scale scale(log);
  const double event_tokens = usual_event_tokens(log, scale);
  const double in_time =
      std::max(edge_error(log, scale, cell, event_tokens), pause_error(log, scale, cell, event_tokens));
  const double in_size = has_warning(cell, warning_code::estimated_tokens) ? scale_error(log, cell, event_tokens) : 0;
  if (in_time <= 0.03 && in_time + in_size <= 0.1) return std::nullopt;
  finding coarse{warning_code::few_events,
                 "Tokens came in few, large events, so the speeds may be off by up to " +
                     percent_text(std::ceil((in_time + in_size) * 100) / 100) +
                     ". Use a longer duration and longer replies, or have the server stream more often."};
  if (in_time <= 0.15) return coarse;
  coarse.message += " They are too few for a per-request speed.";
  coarse.drop_figures = [](decode_cell& rough) {
    for (auto* figure : {&rough.per_request_tokens_per_second, &rough.time_between_tokens_ms,
                         &rough.time_between_tokens_p90_ms, &rough.time_between_tokens_p99_ms})
      figure->reset();
  };
  return coarse;
}

}  // namespace speedmatrix::detail
