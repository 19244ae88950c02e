#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"

// How fast one request streamed.

namespace speedmatrix::detail {

/// A request's pace over a part of its reply.
struct speed_sample {
  double tokens;
  nanoseconds time;
  int paused_edges{0};  ///< The window's edges that cut a reply with a pause. One event more or less shows there.

  double per_second() const { return tokens / to_seconds(time); }
};

/// A reply of one event has no pace of its own, so only a silence that is far beyond the others' counts.
inline nanoseconds pause_after_first_token(const load_log& log) {
  const std::optional<nanoseconds> usual = log.tallies.gaps.percentile(0.5);
  return usual ? std::max(10 * *usual, shortest_silence) : nanoseconds::max();
}

/// Between its first and last timestamps in the window. A pause that crosses an edge counts for the part inside. A
/// silence of up to twice the usual gap is no pause: any edge cuts one.
inline std::optional<speed_sample> speed_in_window(const load_log& log, const request_record& request, double scale) {
  const reply_count& reply = request.reply;
  if (!request.answered() || request.injected || (reply.gaps == 0 && request.finished())) return std::nullopt;
  const nanoseconds shortest_pause = reply.gaps > 0 ? 2 * reply.usual_gap() : pause_after_first_token(log);
  const token_span& inside = reply.in_window;
  speed_sample sample{inside.later_tokens * scale, inside.length()};
  const auto add_if_pause = [&](time_window silence, double tokens_after) {
    const nanoseconds part = overlap(log.window, silence);
    const bool is_pause = part > shortest_pause;
    if (is_pause || (part > nanoseconds{} && reply.longest_gap / 3 > shortest_pause)) ++sample.paused_edges;
    if (is_pause) sample = {sample.tokens + tokens_after, sample.time + part, sample.paused_edges};
  };
  // The event that ends a reply may come well after its last token.
  const bool is_complete = request.finished() || reply.tally.finished() ||
                           (request.max_tokens > 0 && std::abs(reply.whole.tokens * scale - request.max_tokens) < 0.5);
  const time_point end = is_complete ? reply.whole.last : end_of_request(request);
  if (!inside.empty()) add_if_pause({reply.whole.first, inside.first}, (inside.tokens - inside.later_tokens) * scale);
  add_if_pause({inside.empty() ? reply.whole.first : inside.last, end}, 0);
  return sample.time > nanoseconds{} ? std::optional(sample) : std::nullopt;
}

inline std::optional<speed_sample> speed_of_whole(const request_record& request, double scale) {
  const token_span& whole = request.reply.whole;
  if (whole.later_tokens == 0) return std::nullopt;
  return speed_sample{whole.later_tokens * scale, whole.length()};
}

/// The two speeds whose mean is the median over requests. Each request weighs as much as its time in the window, so
/// that a sliver at an edge can't decide it. `edge_tokens` are added for each paused edge, to see what they would
/// change.
inline std::optional<std::pair<double, double>> middle_speeds(const load_log& log, const token_scale& scale,
                                                              double edge_tokens = 0) {
  std::vector<weighted_value> speeds;
  for (const request_record& request : log.requests) {
    std::optional<speed_sample> speed = speed_in_window(log, request, scale.of(request));
    if (!speed) continue;
    speed->tokens += speed->paused_edges * edge_tokens;
    speeds.push_back({speed->per_second(), to_seconds(speed->time)});
  }
  return speeds.empty() ? std::nullopt : std::optional(weighted_middles(std::move(speeds)));
}

}  // namespace speedmatrix::detail
