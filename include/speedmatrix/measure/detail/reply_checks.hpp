#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/detail/token_scale.hpp"

// Did the replies come, and whole?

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
  const char* effect = log.errors.failed == 0 ? " after the window had closed, which does not affect tok/s. "
                                              : ", so the server carried less load than planned. ";
  return finding{warning_code::request_errors,
                 all.text() + effect + fault + " Lower the load, or raise the server's limits."};
}

inline std::optional<finding> check_empty_window(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  if (has_tokens_in_window(log)) return std::nullopt;
  if (log.window.end <= log.window.start) {
    return finding{.message =
                       "No token arrived in the window, which had no length: the load had no request to send "
                       "after opening it, or closed it first.",
                   .status = cell_status::failed};
  }
  return finding{
      .message = "No token arrived in the window of " + seconds_text(log.window.length()) +
                 ": the server was silent or busy with prefill, or no request was due. Try a longer duration.",
      .status = cell_status::failed};
}

inline std::optional<finding> check_reply_lengths(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  if (!log.options.replies_fill_limit) return std::nullopt;
  const token_scale scale(log);
  std::vector<double> lengths;
  std::vector<double> limits;
  for (const request_record& request : log.requests) {
    // Few events are no short reply: they may have held many tokens, or followed hidden ones.
    const bool length_is_known =
        request.reply.tally.server_count() || (scale.tokens_per_event() && !log.options.counting.hides_reasoning);
    if (!request.finished() || !length_is_known) continue;
    lengths.push_back(scale.output_tokens(request) + scale.hidden_tokens(request));
    limits.push_back(request.max_tokens);
  }
  const auto length = median_of(std::move(lengths));
  const auto limit = median_of(std::move(limits));
  if (!length || *length * 2 >= *limit) return std::nullopt;
  return finding{warning_code::short_output, "The median reply ended after " + grouped(*length, 0) + " of " +
                                                 grouped(*limit, 0) +
                                                 " tokens, so prefill took more of the window than planned. Use a "
                                                 "server that honours ignore_eos, or lower --max-tokens."};
}

}  // namespace speedmatrix::detail
