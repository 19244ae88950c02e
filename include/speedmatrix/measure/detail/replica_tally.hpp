#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/replica_dealer.hpp"
#include "speedmatrix/measure/detail/request_speed.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/silences.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"

namespace speedmatrix::detail {

/// One replica's part of a load. Only `requests` and `failed` are set for a cell that is not valid.
struct replica_tally {
  std::int64_t requests{0};
  std::int64_t failed{0};
  std::int64_t hung{0};  ///< Starved of a first token, or silent as the window closed.

  double window_tokens{0};
  std::vector<weighted_value> speeds{};  ///< In tok/s, weighted by their seconds in the window.
  latency_accumulator ttfts{};

  /// The work that it was given.
  std::set<std::uint32_t> streams{};  ///< Or users, where those are what is dealt.
  double prompt_tokens{0};
  double asked_tokens{0};
  bool had_injected_prompts{false};

  std::optional<double> median_speed() const {
    if (speeds.empty()) return std::nullopt;
    const auto [slower, faster] = weighted_middles(speeds);
    return (slower + faster) / 2;
  }
};

inline void add_work(const load_log& log, const request_record& request, replica_tally& tally) {
  if (request.injected) {
    tally.had_injected_prompts = tally.had_injected_prompts || request.sent >= log.window.start;
    return;
  }
  if (log.options.tags_users) tally.streams.insert(request.tag);
  if (deals_streams(log.shape)) tally.streams.insert(static_cast<std::uint32_t>(request.stream));
  if (request.failed()) return;
  tally.prompt_tokens += request.reply.prompt_tokens.value_or(0);
  tally.asked_tokens += std::max(request.max_tokens, 0);
}

/// The replicas whose streams had all gone silent as the window closed, while another's went on. That shows sooner than
/// the stall of one stream does.
inline std::set<std::size_t> silent_replicas(const load_log& log) {
  std::set<std::size_t> silent;
  std::set<std::size_t> working;
  for (const auto& entry : log.final_silences)
    (closing_silence(log, entry.first, shortest_silence) ? silent : working).insert(log.requests[entry.first].replica);
  std::erase_if(silent, [&](std::size_t replica) { return working.empty() || working.contains(replica); });
  return silent;
}

inline std::vector<replica_tally> tally_replicas(const load_log& log, const decode_cell& cell) {
  std::vector<replica_tally> tallies(log.options.replicas);
  for (const request_record& request : log.requests) {
    tallies[request.replica].requests += request.started() ? 1 : 0;
    tallies[request.replica].failed += request.failed() ? 1 : 0;
  }
  if (cell.status != cell_status::valid) return tallies;
  const auto silent = has_warning(cell, warning_code::buffered) ? std::set<std::size_t>() : silent_replicas(log);
  const token_scale scale(log);
  const starvation is_starved(log);
  for (std::size_t id = 0; id < log.requests.size(); ++id) {
    const request_record& request = log.requests[id];
    if (!request.started()) continue;
    replica_tally& tally = tallies[request.replica];
    const bool has_stalled = closing_silence(log, id) || (request.decoding() && silent.contains(request.replica));
    tally.hung += has_stalled || is_starved(request) ? 1 : 0;
    tally.window_tokens += scale.window_tokens(request);
    if (has_a_ttft(log, request, is_starved)) tally.ttfts.add(first_token_wait(log, request));
    if (const auto speed = speed_in_window(log, request, scale.of(request)))
      tally.speeds.push_back({speed->per_second(), to_seconds(speed->time)});
    add_work(log, request, tally);
  }
  return tallies;
}

/// A replica has only the figures that the checks have left to its cell.
inline replica_figures figures_of(const replica_tally& tally, const decode_cell& cell) {
  replica_figures figures{.requests = tally.requests, .failed_requests = tally.failed};
  if (cell.total_tokens_per_second) figures.total_tokens_per_second = tally.window_tokens / *cell.measured_seconds;
  if (cell.per_request_tokens_per_second) figures.per_request_tokens_per_second = tally.median_speed();
  if (cell.ttft_ms) figures.ttft_ms = percentile_ms(tally.ttfts, 0.5);
  return figures;
}

}  // namespace speedmatrix::detail
