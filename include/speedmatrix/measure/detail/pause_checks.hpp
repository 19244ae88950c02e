#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"

// Did a request, a stream or the whole server stand still?

namespace speedmatrix::detail {

inline std::optional<finding> check_starved_requests(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  const starvation is_starved(log);
  const auto oldest = std::ranges::find_if(log.requests, is_starved);
  if (oldest == log.requests.end()) return std::nullopt;
  return finding{warning_code::starved_stream,
                 counted(std::ranges::count_if(log.requests, is_starved), "request") +
                     " still had no token after up to " + grouped(to_seconds(first_token_wait(log, *oldest)), 1) +
                     " s, far longer than any other waited. That lowers total tok/s, and the wait so far counts as "
                     "TTFT. Look for lost requests in the log of the server or its proxy."};
}

inline std::optional<finding> check_silent_streams(const cell_evidence& evidence, const decode_cell& cell) {
  if (has_warning(cell, warning_code::buffered)) return std::nullopt;
  std::size_t silent = 0;
  nanoseconds longest{};
  for (const auto& entry : evidence.log.final_silences) {
    const auto silence = closing_silence(evidence.log, entry.first);
    silent += silence ? 1U : 0U;
    longest = std::max(longest, silence.value_or(longest));
  }
  if (cell.per_request_tokens_per_second == 0.0) {
    return finding{warning_code::silent_stream,
                   "The median request got no token for all its time in the window, so it has no speed.",
                   [](decode_cell& stalled) { stalled.per_request_tokens_per_second.reset(); }};
  }
  if (silent == 0) return std::nullopt;
  return finding{warning_code::silent_stream,
                 counted(silent, "stream") + " fell silent for up to the last " + grouped(to_seconds(longest), 0) +
                     " s of the cell. That lowers total tok/s. Look for stalled requests in the server's log."};
}

/// A time in which no stream got a token, and what our own requests say about it.
struct silence_account {
  time_window span;
  time_point explained_until;  ///< By the prefill of our own prompts, one after another.
  bool cut_into_a_reply{false};
};

/// How long a request's prefill can keep a server from decoding. With nothing to go by, for as long as it waited.
inline nanoseconds prefill_time_of(const cell_evidence& evidence, const decode_cell& cell,
                                   const request_record& request) {
  if (!evidence.cold_prefill) return std::min(end_of_wait(request), evidence.log.ended_at) - request.sent;
  const auto [tokens, time] = *evidence.cold_prefill;
  const auto its_tokens = static_cast<double>(request.reply.prompt_tokens.value_or(cell.prompt_tokens.value_or(0)));
  // Attention makes prefill grow with the square of the length, at worst.
  const double longer = std::max(its_tokens / std::max(static_cast<double>(tokens), 256.0), 1.0);
  return from_seconds(std::min(to_seconds(time) * longer * longer, to_seconds(std::chrono::days(1))));
}

inline std::vector<silence_account> account_for_silences(const cell_evidence& evidence, const decode_cell& cell) {
  using namespace std::chrono_literals;
  const load_log& log = evidence.log;
  std::vector<silence_account> silences;
  for (const time_window span : log.silences) {
    if (overlap(span, log.window) > nanoseconds{}) silences.push_back({span, span.start});
  }
  for (const request_record& request : log.requests) {
    if (!request.started()) continue;
    auto silence = std::ranges::upper_bound(silences, request.sent, {}, [](auto& each) { return each.span.end; });
    for (; silence != silences.end() && silence->span.start < end_of_wait(request); ++silence) {
      // A busy server is slower than an idle one. But a margin for each later arrival would explain any freeze.
      const nanoseconds prefill = prefill_time_of(evidence, cell, request);
      if (request.sent <= silence->span.start + 250ms) {
        silence->explained_until = std::max(silence->explained_until, request.sent) + 2 * prefill;
      } else if (request.sent <= silence->explained_until) {
        silence->explained_until += prefill;
      }
    }
    const time_point end = request.finished() ? request.reply.whole.last : end_of_request(request);
    for (; request.answered() && silence != silences.end() && silence->span.end <= end; ++silence)
      silence->cut_into_a_reply = true;
  }
  return silences;
}

inline std::optional<finding> check_server_pauses(const cell_evidence& evidence, const decode_cell& cell) {
  if (!cell.token_gap_p50_ms || has_warning(cell, warning_code::client_limited)) return std::nullopt;
  const load_log& log = evidence.log;
  std::size_t pauses = 0;
  nanoseconds longest{};
  nanoseconds lost{};
  for (const auto& [span, explained_until, cut_into_a_reply] : account_for_silences(evidence, cell)) {
    const bool is_told_already = span.end == log.ended_at && has_warning(cell, warning_code::silent_stream);
    if (!cut_into_a_reply || is_told_already || span.end - explained_until < shortest_silence / 2 ||
        to_milliseconds(span.length()) <= 10 * *cell.token_gap_p50_ms)
      continue;
    ++pauses;
    longest = std::max(longest, span.length());
    lost += overlap(span, log.window);
  }
  if (pauses == 0) return std::nullopt;
  return finding{warning_code::server_paused,
                 "All streams paused " + (pauses == 1 ? "for " : grouped(pauses) + " times, for up to ") +
                     grouped(to_seconds(longest), 1) +
                     " s, which the prefill of our own requests does not explain. That is " +
                     percent_text(to_seconds(lost) / *cell.measured_seconds) +
                     " of the window, and the speeds include it. Look for other clients' prefill, "
                     "preemption or a stalled proxy."};
}

}  // namespace speedmatrix::detail
