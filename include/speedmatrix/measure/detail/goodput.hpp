#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>

#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/request_speed.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"

// Which requests met the service target, and whether the cell could test it at all.

namespace speedmatrix::detail {

/// How a request stands to one limit. The last of these that any of its limits gives is the request's own.
enum class limit_verdict {
  untested,  ///< No limit is set, or the reply is too short to have such a figure.
  met,
  too_young,  ///< It was cut off before it could tell.
  missed,
};

/// To its last token, or for an unfinished request, so far.
inline nanoseconds latency_so_far(const load_log& log, const request_record& request) {
  if (!request.answered()) return first_token_wait(log, request);
  const time_point last = request.reply.whole.last;
  const bool is_complete = request.finished() || request.reply.tally.finished();
  return (is_complete ? last : std::max(last, log.window.end)) - log.clock_start(request);
}

inline limit_verdict judge_ttft(const load_log& log, const request_record& request) {
  const std::optional<nanoseconds> limit = log.options.slo->ttft;
  if (limit && first_token_wait(log, request) > *limit) return limit_verdict::missed;
  if (!request.answered()) return log.shape.open ? limit_verdict::missed : limit_verdict::too_young;
  return limit ? limit_verdict::met : limit_verdict::untested;
}

/// A mean time between tokens is a speed in other words.
inline limit_verdict judge_speed(const load_log& log, const token_scale& scale, std::size_t id) {
  const service_target& target = *log.options.slo;
  const request_record& request = log.requests[id];
  if ((!target.tokens_per_second && !target.tpot) || !request.answered()) return limit_verdict::untested;
  auto speed = speed_in_window(log, request, scale.of(request));
  if (!speed) speed = speed_of_whole(request, scale.of(request));
  if (!speed && closing_silence(log, id)) return limit_verdict::missed;
  if (!speed) return request.finished() ? limit_verdict::untested : limit_verdict::too_young;
  const double least = std::max(target.tokens_per_second.value_or(0), target.tpot ? 1 / to_seconds(*target.tpot) : 0);
  // Exactly on target passes, whatever the rounding.
  return speed->per_second() >= least * (1 - 1e-9) ? limit_verdict::met : limit_verdict::missed;
}

inline limit_verdict judge_gaps(const load_log& log, const request_record& request) {
  const std::optional<nanoseconds> limit = log.options.slo->gap;
  if (!limit) return limit_verdict::untested;
  if (request.reply.longest_gap > *limit) return limit_verdict::missed;
  if (request.reply.gaps > 0) return limit_verdict::met;
  return request.finished() ? limit_verdict::untested : limit_verdict::too_young;
}

inline limit_verdict judge_latency(const load_log& log, const request_record& request) {
  const std::optional<nanoseconds> limit = log.options.slo->e2e;
  if (!limit) return limit_verdict::untested;
  if (latency_so_far(log, request) > *limit) return limit_verdict::missed;
  return request.finished() ? limit_verdict::met : limit_verdict::too_young;
}

/// A cell's requests against its service target.
struct target_tally {
  double good_tokens{0};
  int met{0};
  int missed{0};
  bool has_speed{false};
  bool has_gaps{false};
  /// Unfinished requests that are still within `e2e`, but have run for longer than any that met it.
  int outlasting{0};
};

inline target_tally tally_target(const load_log& log, const token_scale& scale) {
  using enum limit_verdict;
  nanoseconds longest_met{};
  for (const request_record& request : log.requests) {
    if (request.measured() && judge_latency(log, request) == met)
      longest_met = std::max(longest_met, latency_so_far(log, request));
  }
  const starvation is_starved(log);
  target_tally tally;
  for (std::size_t id = 0; id < log.requests.size(); ++id) {
    const request_record& request = log.requests[id];
    const limit_verdict speed = judge_speed(log, scale, id);
    const limit_verdict gaps = judge_gaps(log, request);
    const limit_verdict latency = judge_latency(log, request);
    const limit_verdict whole =
        request.failed() || is_starved(request) ? missed : std::max({judge_ttft(log, request), speed, gaps, latency});
    if (whole != missed) tally.good_tokens += scale.window_tokens(request);
    if (!request.measured()) continue;
    tally.met += whole <= met ? 1 : 0;
    tally.missed += whole == missed ? 1 : 0;
    tally.has_speed |= speed == met;
    tally.has_gaps |= gaps == met;
    if (whole == too_young && latency == too_young && latency_so_far(log, request) > longest_met) ++tally.outlasting;
  }
  return tally;
}

inline void add_goodput(const load_log& log, const token_scale& scale, decode_cell& cell) {
  const target_tally tally = tally_target(log, scale);
  cell.goodput_tokens_per_second = tally.good_tokens / to_seconds(log.window.length());
  if (const int judged = tally.met + tally.missed; judged > 0) cell.slo_share = static_cast<double>(tally.met) / judged;
}

/// A cell can miss a target that it tests only in part, but not meet it.
inline std::optional<finding> check_target_tested(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  if (!log.options.slo || !cell.goodput_tokens_per_second) return std::nullopt;
  const service_target& target = *log.options.slo;
  if (target_verdict(cell, target) == false || has_warning(cell, warning_code::not_steady)) return std::nullopt;

  const auto untested = [](const std::string& why) {
    const auto drop_target = [](decode_cell& unproven) {
      unproven.slo_share.reset();
      unproven.goodput_tokens_per_second.reset();
    };
    return finding{warning_code::target_untested, "The service target is neither met nor missed: " + why, drop_target};
  };
  const target_tally tally = tally_target(log, token_scale(log));
  if (tally.met == 0 || tally.met < (target.share - 1e-9) * (tally.met + tally.missed + tally.outlasting))
    return untested("too few requests ended in time to tell. Use a longer --duration, or shorter replies.");
  if (((target.tokens_per_second || target.tpot) && !tally.has_speed) || (target.gap && !tally.has_gaps))
    return untested("no reply came in more than one piece, so none has a speed or a gap. Use longer replies.");
  return std::nullopt;
}

}  // namespace speedmatrix::detail
