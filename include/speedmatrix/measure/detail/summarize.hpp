#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/rate_slices.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"

// A cell's figures, as a pure function of its log. docs/method.md has the definitions.

namespace speedmatrix::detail {

/// For a request that still has no token, its wait so far.
inline nanoseconds first_token_wait(const load_log& log, const request_record& request) {
  if (request.failed() && !request.answered()) return request.ended - log.clock_start(request);
  return (request.answered() ? request.reply.whole.first : log.window.end + log.shape.grace) - log.clock_start(request);
}

/// The part of the window between a request's first token and its end.
inline nanoseconds active_time(const load_log& log, const request_record& request) {
  if (!request.answered()) return {};
  const time_point from = std::max(request.reply.whole.first, log.window.start);
  const time_point to = request.has_ended() ? std::min(request.ended, log.window.end) : log.window.end;
  return std::max(to - from, nanoseconds{});
}

/// Tokens a second, where the span has two timestamps or more.
inline std::optional<double> speed_over(const token_span& span, double scale) {
  if (span.later_tokens == 0) return std::nullopt;
  return span.later_tokens * scale / to_seconds(span.length());
}

/// How long a stream had been silent as the window closed, if that is far longer than its pace explains. The usual
/// stall limit is longer than a whole cell, so it never catches one that dies there.
inline std::optional<nanoseconds> closing_silence(const load_log& log, std::size_t id) {
  const auto found = log.final_silences.find(id);
  if (found == log.final_silences.end()) return std::nullopt;
  const token_span& reply = log.requests[id].reply.whole;
  const nanoseconds silence = std::min(found->second, log.window.end - reply.last);
  const nanoseconds usual_gap = reply.length() / std::max(reply.later_events, 1);
  return silence >= std::chrono::seconds(5) && silence / 10 > usual_gap ? std::optional(silence) : std::nullopt;
}

inline void add_throughput(const load_log& log, const token_scale& scale, decode_cell& cell) {
  double tokens = 0;
  std::int64_t unscaled = 0;
  double active_seconds = 0;
  for (const request_record& request : log.requests) {
    tokens += scale.window_tokens(request);
    unscaled += request.reply.in_window.tokens;
    active_seconds += to_seconds(active_time(log, request));
  }
  const double seconds = to_seconds(log.window.length());
  const double rate = tokens / seconds;
  cell.measured_seconds = seconds;
  cell.output_tokens = std::llround(tokens);
  cell.total_tokens_per_second = rate;
  cell.average_active_requests = active_seconds / seconds;

  cell.slice_seconds = to_seconds(log.tallies.slices.width());
  cell.slice_tokens_per_second = log.tallies.slices.rates(log.window.length());
  for (double& slice : cell.slice_tokens_per_second) slice *= tokens / static_cast<double>(unscaled);
  // A tiny burst can have all its tokens after its last whole slice, and empty slices show no spread.
  const auto margin = rate_margin(cell.slice_tokens_per_second);
  if (margin && mean_of(cell.slice_tokens_per_second) > 0) {
    cell.total_tokens_per_second_interval = rate_interval{std::max(0.0, rate - *margin), rate + *margin};
  }
}

inline void add_completions(const load_log& log, decode_cell& cell) {
  latency_accumulator latencies;
  for (const request_record& request : log.requests) {
    if (request.finished_in_window) latencies.add(request.reply.whole.last - log.clock_start(request));
  }
  cell.completed_requests = static_cast<std::int64_t>(latencies.count());
  cell.requests_per_second = static_cast<double>(latencies.count()) / to_seconds(log.window.length());
  cell.request_latency_ms = percentile_ms(latencies, 0.5);
  cell.request_latency_p90_ms = percentile_ms(latencies, 0.9);
  cell.request_latency_p99_ms = percentile_ms(latencies, 0.99);
}

/// The requests that were due before `at`, and had no token yet.
inline std::int64_t waiting_at(const load_log& log, time_point at) {
  return std::ranges::count_if(log.requests, [at](const request_record& request) {
    if (request.failed() && request.ended < at) return false;
    return request.due < at &&
           (request.answered() ? request.reply.whole.first >= at : request.outcome != request_outcome::skipped);
  });
}

inline void add_arrivals(const load_log& log, decode_cell& cell) {
  const auto arrivals = std::ranges::count_if(
      log.requests, [&](const request_record& request) { return log.window.contains(request.due); });
  cell.arrivals_per_second = static_cast<double>(arrivals) / to_seconds(log.window.length());
  cell.waiting_requests = waiting_at(log, log.window.end);
}

inline void add_ttft(const load_log& log, decode_cell& cell) {
  latency_accumulator opening;
  latency_accumulator restarts;
  for (const request_record& request : log.requests) {
    if (!request.measured() || !(request.answered() || log.shape.open)) continue;
    if (request.failed() && !request.answered() && request.ended < log.window.end) continue;  // A refusal is no TTFT.
    (request.opening ? opening : restarts).add(first_token_wait(log, request));
  }
  if (!log.shape.open) {
    cell.opening_ttft_ms = percentile_ms(opening, 0.5);
    cell.restart_ttft_ms = percentile_ms(restarts, 0.5);
  }
  latency_accumulator& all = restarts;
  all.merge(opening);
  cell.ttft_ms = percentile_ms(all, 0.5);
  cell.ttft_p90_ms = percentile_ms(all, 0.9);
  cell.ttft_p99_ms = percentile_ms(all, 0.99);
}

/// Each request gives one sample: its mean inside the window.
inline void add_request_speeds(const load_log& log, const token_scale& scale, decode_cell& cell) {
  latency_accumulator between_tokens;
  latency_accumulator between_events;
  std::vector<double> speeds;
  for (const request_record& request : log.requests) {
    const token_span& span = request.reply.in_window;
    const auto speed = speed_over(span, scale.of(request));
    if (!speed) continue;
    speeds.push_back(*speed);
    between_tokens.add(from_seconds(1 / *speed));
    between_events.add(span.length() / span.later_events);
  }
  cell.per_request_tokens_per_second = median_of(std::move(speeds));
  cell.time_between_tokens_ms = percentile_ms(between_tokens, 0.5);
  cell.time_between_tokens_p90_ms = percentile_ms(between_tokens, 0.9);
  cell.time_between_tokens_p99_ms = percentile_ms(between_tokens, 0.99);
  cell.time_between_events_ms = percentile_ms(between_events, 0.5);
}

inline void add_token_gaps(const window_tallies& tallies, decode_cell& cell) {
  if (tallies.longest_gap <= nanoseconds{}) return;
  cell.token_gap_p50_ms = percentile_ms(tallies.gaps, 0.5);
  cell.token_gap_p99_ms = percentile_ms(tallies.gaps, 0.99);
  cell.token_gap_p999_ms = percentile_ms(tallies.gaps, 0.999);
  cell.token_gap_max_ms = to_milliseconds(tallies.longest_gap);
}

inline void add_prompt_counts(const load_log& log, decode_cell& cell) {
  // vLLM reports cached tokens only as a request ends. SGLang reports them all along, and leaves out a zero.
  const bool absent_means_none = std::ranges::any_of(log.requests, [](const request_record& request) {
    return request.reply.cached_tokens && !request.reply.tally.finished();
  });
  std::vector<double> lengths;
  double prompt_tokens = 0;
  double cached_tokens = 0;
  for (const request_record& request : log.requests) {
    const int length = request.reply.prompt_tokens.value_or(0);
    if (length == 0 || !request.measured()) continue;
    lengths.push_back(length);
    if (!request.reply.cached_tokens && !absent_means_none) continue;
    prompt_tokens += length;
    cached_tokens += std::min(request.reply.cached_tokens.value_or(0), length);
  }
  if (const auto length = median_of(std::move(lengths))) cell.prompt_tokens = std::llround(*length);
  if (prompt_tokens > 0) cell.cache_hit_share = cached_tokens / prompt_tokens;
}

/// Nothing for a request that was cut off too young to tell.
inline std::optional<bool> request_meets_target(const load_log& log, const token_scale& scale, std::size_t id) {
  const service_target& target = *log.options.slo;
  const request_record& request = log.requests[id];
  if (request.failed()) return false;
  if (target.ttft && first_token_wait(log, request) > *target.ttft) return false;
  if (!request.answered()) return log.shape.open ? std::optional(false) : std::nullopt;
  if (!target.tokens_per_second) return true;
  auto speed = speed_over(request.reply.in_window, scale.of(request));
  if (!speed) speed = speed_over(request.reply.whole, scale.of(request));
  if (closing_silence(log, id)) speed = scale.window_tokens(request) / to_seconds(active_time(log, request));
  if (!speed) return request.finished() ? std::optional(true) : std::nullopt;
  return *speed >= *target.tokens_per_second * (1 - 1e-9);  // Exactly on target passes, whatever the rounding.
}

inline void add_goodput(const load_log& log, const token_scale& scale, decode_cell& cell) {
  double good_tokens = 0;
  int judged = 0;
  int met = 0;
  for (std::size_t id = 0; id < log.requests.size(); ++id) {
    const std::optional<bool> meets = request_meets_target(log, scale, id);
    good_tokens += meets.value_or(true) ? scale.window_tokens(log.requests[id]) : 0;
    if (!meets || !log.requests[id].measured()) continue;
    ++judged;
    met += *meets ? 1 : 0;
  }
  cell.goodput_tokens_per_second = good_tokens / to_seconds(log.window.length());
  if (judged > 0) cell.slo_share = static_cast<double>(met) / judged;
}

/// These hold for a load that failed too.
inline void add_outcome_counts(const load_log& log, decode_cell& cell) {
  const auto count = [&log](request_outcome outcome) {
    return std::ranges::count(log.requests, outcome, &request_record::outcome);
  };
  cell.unanswered_requests = count(request_outcome::unanswered);
  cell.failed_requests = count(request_outcome::failed);
  cell.skipped_requests = count(request_outcome::skipped);
}

inline void add_outside_views(const cell_evidence& evidence, decode_cell& cell) {
  cell.server_tokens_per_second = evidence.server.tokens_per_second;
  cell.speculative_accept_rate = evidence.server.accept_rate;
  cell.speculative_accept_length = evidence.server.accept_length;
  if (!evidence.client) return;
  cell.client_cpu_share = evidence.client->busy;
  if (const auto lag = evidence.client->median_lag) cell.client_lag_ms = to_milliseconds(*lag);
}

/// Adds to `cell` the figures of a window that has closed with tokens in it.
inline decode_cell summarize(const cell_evidence& evidence, decode_cell cell) {
  const load_log& log = evidence.log;
  const token_scale scale(log);
  add_throughput(log, scale, cell);
  add_completions(log, cell);
  add_prompt_counts(log, cell);
  add_ttft(log, cell);
  add_request_speeds(log, scale, cell);
  add_token_gaps(log.tallies, cell);
  if (log.shape.open) add_arrivals(log, cell);
  if (log.options.slo) add_goodput(log, scale, cell);
  add_outside_views(evidence, cell);
  return cell;
}

}  // namespace speedmatrix::detail
