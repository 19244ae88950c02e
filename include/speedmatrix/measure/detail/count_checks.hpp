#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/resolution_check.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"

// Can the token counts be believed? They are held against the output limit, their text, their time and the server's
// own counter.

namespace speedmatrix::detail {

/// A speculative step or an end token can take a reply a little past its limit.
constexpr double limit_tolerance(int limit) { return 8 + limit / 50.0; }

/// Reasoning may not count against the limit. But then the limit was spent on an answer.
inline int reasoning_beyond_limit(const token_tally& tally) {
  return tally.answer_events() > 0 ? tally.reasoning_tokens() : 0;
}

/// What shows a reply's count to be wrong, or nothing.
inline std::optional<std::string> count_fault(const reply_count& reply, int limit) {
  const token_tally& tally = reply.tally;
  if (tally.count_fell()) return "fell in the middle of a reply";
  // Where events are single tokens, counting them is a way to go on.
  if (tally.count_stuck() && tally.text_bytes() > 8.0 * tally.text_events())
    return "did not rise while text kept coming";
  if (reply.count_jump > 0)
    return "jumped by " + grouped(reply.count_jump) + " with neither the text nor the time for it";
  if (limit == request_record::none || !tally.server_count()) return std::nullopt;
  // Short of its limit, a reply has met a lower one of the server's own, or has been undercounted.
  const int count = *tally.server_count();
  if (tally.reached_limit() && count < limit - limit_tolerance(limit) &&
      (tally.text_events() > 1.25 * count + 8 || tally.text_bytes() > 11.0 * count + 64)) {
    return "was " + grouped(count) + " for a reply with far more text, which reached its limit of " +
           counted(limit, "token");
  }
  const bool has_an_event_a_token = tally.reached_limit() && limit >= 32 && std::abs(tally.text_events() - limit) <= 1;
  if (has_an_event_a_token && std::abs(count - reasoning_beyond_limit(tally) - limit) > 0.03 * limit + 2 &&
      count != limit)
    return "was " + grouped(count) + " for a reply that reached its limit of " + grouped(limit) + " in as many events";
  // A server that ignores the limit sends the events to match.
  const double most = limit + limit_tolerance(limit);
  if (count - reasoning_beyond_limit(tally) <= most || tally.text_events() > most) return std::nullopt;
  return "reached " + grouped(count) + " in a reply that was limited to " + counted(limit, "token");
}

inline std::optional<finding> check_wrong_counts(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  for (const request_record& request : log.requests) {
    const int limit = log.options.limit_was_sent ? request.max_tokens : request_record::none;
    if (const auto fault = count_fault(request.reply, limit))
      return finding{.message = "The server's token count " + *fault + ", so no rate can be computed from it.",
                     .status = cell_status::failed};
  }
  return std::nullopt;
}

inline std::optional<finding> check_estimated_tokens(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const auto is_exact = [](const request_record& request) { return request.reply.tally.exact(); };
  // One event says nothing yet: its count may be on the next.
  const auto is_estimated = [&](const request_record& request) {
    return !request.reply.in_window.empty() && !is_exact(request) &&
           (request.finished() || request.reply.whole.events > 2);
  };
  const load_log& log = evidence.log;
  if (std::ranges::none_of(log.requests, is_estimated) && std::ranges::any_of(log.requests, is_exact))
    return std::nullopt;
  const std::optional<double> tokens_per_event = token_scale(log).tokens_per_event();
  const std::string cause = log.options.counting.miscounts
                                ? "The server's token counts were wrong for a reply of known length"
                                : "The server sent no running count of the tokens that it streamed";
  if (!tokens_per_event)
    return finding{warning_code::estimated_tokens,
                   cause + ", so each event counts as one token. It may have held more."};
  return finding{warning_code::estimated_tokens, cause + ", so events are scaled by " + grouped(*tokens_per_event, 2) +
                                                     " tokens each, as in a probe or in finished replies."};
}

inline std::string total_between(double low, double high) {
  return "total tok/s is between " + grouped(std::floor(low), 0) + " and " + grouped(std::ceil(high), 0);
}

/// Without a running count, only their text can confirm how many tokens the events held.
inline std::optional<finding> check_event_size(const cell_evidence& evidence, const decode_cell& cell) {
  if (!has_warning(cell, warning_code::estimated_tokens)) return std::nullopt;
  const token_scale scale(evidence.log);
  const double total = *cell.total_tokens_per_second;
  const auto uncertain = [total](const std::string& sign, double low, double high) {
    return finding{warning_code::uncertain_tokens,
                   sign + ". The true " + total_between(total * low, total * high) +
                       ", and per-request speed is as uncertain. Use a server with a running count, "
                       "or let replies finish inside the cell."};
  };
  if (const auto used = scale.tokens_per_event()) {
    if (scale.is_confirmed()) return std::nullopt;
    const double by_text = scale.tokens_per_event_by_text();
    const double least = std::min(
        {std::max(by_text / text_spread, 1.0), *used, evidence.log.options.counting.tokens_per_event.value_or(1)});
    return uncertain("The events' text and the token counts don't agree as they did in a probe", least / *used,
                     std::max(by_text * text_spread / *used, 1.0));
  }
  const auto has_text = [](const request_record& request) { return request.reply.tally.text_bytes().has_value(); };
  if (scale.bytes_per_event() == 0 && !std::ranges::all_of(evidence.log.requests, has_text)) {
    return finding{.message = "The replies were tool calls, and nothing tells how many tokens their events held.",
                   .status = cell_status::failed};
  }
  if (scale.bytes_per_event() <= 6) return std::nullopt;
  return uncertain(
      "An event held " + grouped(scale.bytes_per_event(), 0) + " bytes of text, so probably several tokens", 1,
      scale.bytes_per_event());
}

inline std::optional<finding> check_hidden_reasoning(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  const token_scale scale(log);
  double hidden = 0;
  double streamed = 0;
  double hidden_inside = 0;
  bool has_text = false;
  nanoseconds waits{};
  for (const request_record& request : log.requests) {
    const double its_own = scale.hidden_tokens(request);
    hidden += its_own;
    streamed += request.finished() || its_own > 0 ? scale.output_tokens(request) : 0;
    has_text = has_text || request.reply.tally.text_events() > 0;
    const nanoseconds wait =
        request.started() ? overlap(log.window, {request.sent, end_of_wait(request)}) : nanoseconds{};
    waits += wait;
    hidden_inside += wait > nanoseconds{} ? its_own : 0;
  }
  if (hidden <= 0.01 * streamed && !log.options.counting.hides_reasoning) return std::nullopt;
  if (!has_text) {
    return finding{.message = "The replies held only reasoning that the server does not stream. Raise --max-tokens.",
                   .status = cell_status::failed};
  }
  // It reasons while we wait, and little faster than it streams between pauses.
  const double total = *cell.total_tokens_per_second;
  const double event_tokens = usual_event_tokens(log, scale);
  const double speed = std::max(cell.per_request_tokens_per_second.value_or(0),
                                cell.token_gap_p50_ms ? 1000 * event_tokens / *cell.token_gap_p50_ms : 0);
  const double most = total + std::max(1.25 * speed * to_seconds(waits), hidden_inside) / *cell.measured_seconds;
  std::string message =
      "The server made tokens that it did not stream, such as hidden reasoning. TTFT includes their time, and the "
      "speeds leave them out.";
  if (most > 1.01 * total) message += " With them, " + total_between(total, most) + '.';
  return finding{warning_code::hidden_reasoning,
                 message + " Have the server stream its reasoning, or turn reasoning off."};
}

/// The server's counter tells only where its gauges show our requests and no others.
inline std::optional<finding> check_server_count(const cell_evidence& evidence, const decode_cell& cell) {
  const std::vector<gauge_sample>& gauges = evidence.server.gauges;
  const auto saw_ours = [](const gauge_sample& sample) { return sample.running == sample.ours; };
  if (!evidence.server.tokens_per_second || !cell.total_tokens_per_second_interval || gauges.size() < 5 ||
      !in_most_samples(gauges, saw_ours) || has_warning(cell, warning_code::hidden_reasoning) ||
      has_warning(cell, warning_code::buffered))
    return std::nullopt;
  // SGLang's counter leaves out each reply's first token.
  const double theirs = *evidence.server.tokens_per_second;
  const rate_interval ours = *cell.total_tokens_per_second_interval;
  if (theirs <= 0 || (theirs + *cell.requests_per_second >= ours.low / 1.25 && theirs <= ours.high * 1.25))
    return std::nullopt;
  const auto [low, high] = std::minmax(theirs, *cell.total_tokens_per_second);
  return finding{warning_code::uncertain_tokens,
                 "The server's own counter gives " + grouped(theirs, 0) + " tok/s, so the true " +
                     total_between(low, high) +
                     ", and per-request speed is as uncertain. Check what counts tokens between "
                     "the engine and this client."};
}

}  // namespace speedmatrix::detail
