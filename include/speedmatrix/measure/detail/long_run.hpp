#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/rate_slices.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/silences.hpp"

// Streams that start together restart together, so a window sees only a part of their cycle: a wave of prefills, and
// then replies that slow down as they grow. This estimates the rate over whole cycles.

namespace speedmatrix::detail {

/// A slice of the window in which no request awaited its first token, with any empty ones before it.
struct decode_sample {
  double position;  ///< How far the streams were into their replies, in tokens.
  double seconds_a_token;
  double tokens;  ///< Of one stream. It is the sample's weight, so that a pause counts for no more than its length.
};

inline std::vector<decode_sample> decode_samples(const load_log& log, const decode_cell& cell, double limit) {
  const std::vector<double>& rates = cell.slice_tokens_per_second;
  const nanoseconds width = log.tallies.slices.width();
  std::vector<bool> has_prefill(rates.size());
  double tokens_before = 0;
  double unscaled = 0;
  for (const request_record& request : log.requests) {
    if (request.sent < log.window.start) tokens_before += request.reply.whole.tokens - request.reply.in_window.tokens;
    unscaled += request.reply.in_window.tokens;
    for (std::size_t slice = 0; slice < rates.size(); ++slice) {
      const time_point from = log.window.start + width * static_cast<std::int64_t>(slice);
      if (request.sent < from + width && end_of_wait(request) >= from) has_prefill[slice] = true;
    }
  }
  std::vector<decode_sample> samples;
  const double streams = log.shape.streams;
  double position = tokens_before * static_cast<double>(*cell.output_tokens) / unscaled / streams;
  double seconds = 0;
  for (std::size_t slice = 0; slice < rates.size(); ++slice) {
    const double tokens = rates[slice] * to_seconds(width) / streams;
    seconds += to_seconds(width);
    if (!has_prefill[slice] && tokens > 0)
      samples.push_back({std::fmod(position + tokens / 2, limit), seconds / tokens, tokens});
    if (has_prefill[slice] || tokens > 0) seconds = 0;
    position += tokens;
  }
  return samples;
}

/// By a straight line through the samples, where it rises by more than chance, and else by their mean.
inline double seconds_a_token_at(double position, const std::vector<decode_sample>& samples) {
  const auto count = static_cast<double>(samples.size());
  decode_sample sum{0, 0, 0};
  for (const auto [x, y, weight] : samples)
    sum = {sum.position + weight * x, sum.seconds_a_token + weight * y, sum.tokens + weight};
  const double mean_x = sum.position / sum.tokens;
  const double mean_y = sum.seconds_a_token / sum.tokens;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (const auto [x, y, weight] : samples) {
    xx += weight * (x - mean_x) * (x - mean_x);
    xy += weight * (x - mean_x) * (y - mean_y);
    yy += weight * (y - mean_y) * (y - mean_y);
  }
  const double explained = xy > 0 ? xy * xy / xx : 0;
  const bool rises = explained * (count - 2) > 16 * (yy - explained) && explained > 0;  // Four standard errors.
  return mean_y + (rises ? xy / xx * (position - mean_x) : 0);
}

/// The fit would take a stream that has stopped for a server that slows down.
inline bool has_a_stopped_stream(const load_log& log) {
  const auto is_silent = [&log](const auto& entry) {
    return closing_silence(log, entry.first, shortest_silence).has_value();
  };
  return std::ranges::any_of(log.final_silences, is_silent) || std::ranges::any_of(log.requests, starvation(log));
}

/// Nothing where the window held several cycles, or too little of one.
inline std::optional<double> long_run_rate(const load_log& log, const decode_cell& cell) {
  const int limit = log.requests.front().max_tokens;
  const auto fills_limit = [limit](const request_record& request) {
    return request.max_tokens == limit && !request.failed() &&
           (!request.finished() || request.reply.tally.reached_limit());
  };
  if (!log.shape.restarts_together || !log.options.replies_fill_limit || limit < 1 ||
      *cell.completed_requests >= 5 * std::int64_t{log.shape.streams} ||
      !std::ranges::all_of(log.requests, fills_limit) || has_a_stopped_stream(log))
    return std::nullopt;
  const std::vector<decode_sample> samples = decode_samples(log, cell, limit);
  if (samples.size() < 5) return std::nullopt;

  nanoseconds wave{};
  for (const request_record& request : log.requests) {
    if (request.opening && request.answered()) wave = std::max(wave, request.reply.whole.first - request.sent);
  }
  const double cycle = to_seconds(wave) + limit * seconds_a_token_at(limit / 2.0, samples);
  return cycle > 0 ? std::optional(static_cast<double>(log.shape.streams) * limit / cycle) : std::nullopt;
}

}  // namespace speedmatrix::detail
