#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"

// The figures of conversations and interference, and a window's timeline. Each follows from the requests, whichever
// workload sent them.

namespace speedmatrix::detail {

inline void add_turns(const load_log& log, decode_cell& cell) {
  constexpr std::size_t most_turns_listed = 256;
  struct samples {
    latency_accumulator ttfts;
    std::vector<double> prompts;
  };
  std::map<int, samples> by_turn;
  latency_accumulator first;
  latency_accumulator later;
  const starvation is_starved(log);
  for (const request_record& request : log.requests) {
    if (request.turn < 0 || !has_a_ttft(log, request, is_starved)) continue;
    const nanoseconds wait = first_token_wait(log, request);
    (request.turn == 0 ? first : later).add(wait);
    samples& of_turn = by_turn[request.turn];
    of_turn.ttfts.add(wait);
    if (request.reply.prompt_tokens > 0) of_turn.prompts.push_back(*request.reply.prompt_tokens);
    if (by_turn.size() > most_turns_listed) by_turn.erase(std::prev(by_turn.end()));
  }
  cell.first_turn_ttft_ms = percentile_ms(first, 0.5);
  cell.later_turn_ttft_ms = percentile_ms(later, 0.5);
  for (auto& [turn, found] : by_turn) {
    cell.turns.push_back({turn, static_cast<std::int64_t>(found.ttfts.count()), *percentile_ms(found.ttfts, 0.5)});
    if (const auto prompt = median_of(std::move(found.prompts)))
      cell.turns.back().prompt_tokens = std::llround(*prompt);
  }
}

/// An injected request that ended before any of the cell's own had left had the server to itself.
inline void add_interference(const load_log& log, decode_cell& cell) {
  latency_accumulator alone;
  latency_accumulator under_load;
  const auto first_own = std::ranges::find(log.requests, false, &request_record::injected);
  std::int64_t tokens = 0;
  for (const request_record& request : log.requests) {
    tokens += request.reply.in_window.tokens;
    if (!request.injected || !request.answered()) continue;
    if (request.finished() && request.ended <= first_own->sent) alone.add(first_token_wait(log, request));
    if (log.window.contains(request.sent)) under_load.add(first_token_wait(log, request));
  }
  cell.alone_ttft_ms = percentile_ms(alone, 0.5);
  cell.injected_ttft_ms = percentile_ms(under_load, 0.5);

  const injection_tally& during = log.injections;
  const nanoseconds otherwise = log.window.length() - during.time();
  if (during.time() <= nanoseconds{} || otherwise <= nanoseconds{} || tokens == during.tokens()) return;
  cell.decode_share_during_prefill = static_cast<double>(during.tokens()) / to_seconds(during.time()) /
                                     (static_cast<double>(tokens - during.tokens()) / to_seconds(otherwise));
}

/// For the slices of `slice_tokens_per_second`.
inline void add_timeline(const load_log& log, decode_cell& cell) {
  const nanoseconds width = log.tallies.slices.width();
  const std::size_t slices = cell.slice_tokens_per_second.size();
  cell.slice_arrivals_per_second.assign(slices, 0);
  cell.slice_requests_in_flight.assign(slices, 0);
  for (const request_record& request : log.requests) {
    if (request.outcome == request_outcome::skipped) continue;
    const time_window life{request.due, end_of_request(request)};
    const auto first = static_cast<std::size_t>(std::max(life.start - log.window.start, nanoseconds{}) / width);
    if (life.start >= log.window.start && first < slices)
      cell.slice_arrivals_per_second[first] += 1 / to_seconds(width);
    for (std::size_t slice = first; slice < slices; ++slice) {
      const time_point from = log.window.start + width * static_cast<std::int64_t>(slice);
      if (from >= life.end) break;
      cell.slice_requests_in_flight[slice] += to_seconds(overlap(life, {from, from + width})) / to_seconds(width);
    }
  }
}

}  // namespace speedmatrix::detail
