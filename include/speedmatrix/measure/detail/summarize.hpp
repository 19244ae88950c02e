#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/measure/detail/cached_tokens.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/goodput.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/long_run.hpp"
#include "speedmatrix/measure/detail/rate_slices.hpp"
#include "speedmatrix/measure/detail/request_speed.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"
#include "speedmatrix/measure/detail/traffic_figures.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"

// A cell's figures, as a pure function of its log. docs/method.md has the definitions.

namespace speedmatrix::detail {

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

inline void add_arrivals(const load_log& log, decode_cell& cell) {
  const auto arrivals = std::ranges::count_if(
      log.requests, [&](const request_record& request) { return log.window.contains(request.due); });
  cell.arrivals_per_second = static_cast<double>(arrivals) / to_seconds(log.window.length());
  cell.waiting_requests = open_at(log, log.window.end, end_of_wait);
}

inline void add_queue(const load_log& log, decode_cell& cell) {
  double seconds = 0;
  for (const request_record& request : log.requests)
    seconds += to_seconds(overlap(log.window, {request.due, end_of_wait(request)}));
  cell.average_waiting_requests = seconds / to_seconds(log.window.length());
  cell.waiting_requests = open_at(log, log.window.end, end_of_wait);
}

/// Only where it is over 10% from the window's own.
inline void add_long_run_rate(const load_log& log, decode_cell& cell) {
  const std::optional<double> rate = long_run_rate(log, cell);
  if (rate && std::abs(*cell.total_tokens_per_second / *rate - 1) > 0.1) cell.long_run_tokens_per_second = rate;
}

inline void add_ttft(const load_log& log, decode_cell& cell) {
  latency_accumulator opening;
  latency_accumulator restarts;
  const starvation is_starved(log);
  for (const request_record& request : log.requests) {
    if (has_a_ttft(log, request, is_starved))
      (request.opening ? opening : restarts).add(first_token_wait(log, request));
  }
  if (!log.shape.open && !log.shape.pauses) {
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
  const auto middles = middle_speeds(log, scale);
  if (!middles) return;
  latency_accumulator between_tokens;
  latency_accumulator between_events;
  for (const request_record& request : log.requests) {
    const std::optional<speed_sample> speed = speed_in_window(log, request, scale.of(request));
    const token_span& inside = request.reply.in_window;
    if (!speed || inside.later_events == 0) continue;
    between_tokens.add(from_seconds(1 / speed->per_second()));
    between_events.add(inside.length() / inside.later_events);
  }
  const auto [slower, faster] = *middles;
  cell.per_request_tokens_per_second = (slower + faster) / 2;
  if (slower > 0) cell.time_between_tokens_ms = to_milliseconds(from_seconds((1 / slower + 1 / faster) / 2));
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
  const cached_tokens cached_of(log);
  std::vector<double> lengths;
  double prompt_tokens = 0;
  double hit_tokens = 0;
  for (const request_record& request : log.requests) {
    const int length = request.reply.prompt_tokens.value_or(0);
    if (length == 0 || !request.measured()) continue;
    lengths.push_back(length);
    const std::optional<int> cached = cached_of(request);
    if (!cached) continue;
    prompt_tokens += length;
    hit_tokens += *cached;
  }
  if (const auto length = median_of(std::move(lengths))) cell.prompt_tokens = std::llround(*length);
  if (prompt_tokens > 0) cell.cache_hit_share = hit_tokens / prompt_tokens;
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
  add_turns(log, cell);
  add_interference(log, cell);
  add_long_run_rate(log, cell);
  if (log.options.allows_queue) add_queue(log, cell);
  if (log.shape.timeline) add_timeline(log, cell);
  if (log.shape.open) add_arrivals(log, cell);
  if (log.options.slo) add_goodput(log, scale, cell);
  add_outside_views(evidence, cell);
  return cell;
}

}  // namespace speedmatrix::detail
