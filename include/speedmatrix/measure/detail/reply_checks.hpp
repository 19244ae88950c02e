#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/detail/summarize.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"

// Did the replies come, whole and counted?

namespace speedmatrix::detail {

inline bool has_tokens_in_window(const load_log& log) {
  const auto delivered = [](const request_record& request) { return !request.reply.in_window.empty(); };
  return log.window.end > log.window.start && std::ranges::any_of(log.requests, delivered);
}

inline std::optional<finding> check_request_errors(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  const auto first = std::ranges::find(log.requests, request_outcome::failed, &request_record::outcome);
  if (first == log.requests.end()) return std::nullopt;
  const std::string& fault = log.texts[first->error];
  if (log.errors.exceeds(log.options.max_errors))
    return finding{.message = log.errors.verdict(log.options.max_errors, fault), .status = cell_status::failed};
  const error_count all{log.errors.sent, *cell.failed_requests};
  const char* effect = log.errors.failed == 0 ? " after the window had closed, which leaves its rate as it was. "
                                              : ", so the server carried less load than planned. ";
  return finding{"request_errors", all.text() + effect + fault};
}

inline std::optional<finding> check_empty_window(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  if (has_tokens_in_window(log)) return std::nullopt;
  return finding{
      .message = "No token arrived in the window of " + seconds_text(std::max(log.window.length(), nanoseconds{})) +
                 ": the server was silent or busy with prefill, or no request was due. Try a longer duration.",
      .status = cell_status::failed};
}

inline std::optional<finding> check_token_counts(const cell_evidence& evidence, const decode_cell& /*cell*/) {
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
  if (!tokens_per_event) {
    return finding{"estimated_tokens",
                   "The server sent no token counts, so each event counts as one token. It may have held more."};
  }
  return finding{"estimated_tokens", "The server counts tokens only at a reply's end, so events are scaled by " +
                                         grouped(*tokens_per_event, 2) + " tokens each, as in finished replies."};
}

inline std::optional<finding> check_reply_lengths(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  if (!log.options.replies_fill_limit) return std::nullopt;
  const token_scale scale(log);
  std::vector<double> lengths;
  std::vector<double> limits;
  for (const request_record& request : log.requests) {
    // Few events are no short reply: they may have held many tokens.
    if (!request.finished() || !(scale.tokens_per_event() || request.reply.tally.scale())) continue;
    lengths.push_back(scale.output_tokens(request));
    limits.push_back(request.max_tokens);
  }
  const auto length = median_of(std::move(lengths));
  const auto limit = median_of(std::move(limits));
  if (!length || *length * 2 >= *limit) return std::nullopt;
  return finding{"short_output", "The median reply ended after " + grouped(*length, 0) + " of " + grouped(*limit, 0) +
                                     " tokens, so restarts weigh more than planned."};
}

inline std::optional<finding> check_silent_streams(const cell_evidence& evidence, const decode_cell& cell) {
  if (has_warning(cell, "buffered")) return std::nullopt;
  std::size_t silent = 0;
  nanoseconds longest{};
  for (const auto& entry : evidence.log.final_silences) {
    const auto silence = closing_silence(evidence.log, entry.first);
    silent += silence ? 1U : 0U;
    longest = std::max(longest, silence.value_or(longest));
  }
  if (silent == 0) return std::nullopt;
  return finding{"silent_stream",
                 counted(silent, "stream") + " fell silent for up to the last " + grouped(to_seconds(longest), 0) +
                     " s of the cell. That lowers total tok/s, and time between tokens doesn't show it."};
}

}  // namespace speedmatrix::detail
