#pragma once

#include <array>
#include <optional>
#include <utility>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/measure/detail/backlog_checks.hpp"
#include "speedmatrix/measure/detail/count_checks.hpp"
#include "speedmatrix/measure/detail/delivery_checks.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/load_checks.hpp"
#include "speedmatrix/measure/detail/pause_checks.hpp"
#include "speedmatrix/measure/detail/reply_checks.hpp"
#include "speedmatrix/measure/detail/resolution_check.hpp"
#include "speedmatrix/measure/detail/summarize.hpp"
#include "speedmatrix/measure/detail/traffic_checks.hpp"

namespace speedmatrix::detail {

/// Every reason to doubt a cell, in the order of its warnings. The first to give a status is the last to run.
inline constexpr auto cell_checks = std::to_array<cell_check>({
    check_request_errors,     check_empty_window,        check_wrong_counts,   check_estimated_tokens,
    check_event_size,         check_hidden_reasoning,    check_reply_lengths,  check_held_back_replies,
    check_starved_requests,   check_silent_streams,      check_streams_filled, check_request_count,
    check_measured_requests,  check_skipped_requests,    check_empty_replies,  check_waiting_requests,
    check_waits_for_a_stream, check_unfinished_requests, check_client,         check_read_sizes,
    check_resolution,         check_server_pauses,       check_other_traffic,  check_server_count,
    check_target_tested,
});

/// The row of a load that has ended: `named`, with a status, and the figures and warnings that the evidence supports.
inline decode_cell judge_cell(const cell_evidence& evidence, decode_cell named) {
  const load_log& log = evidence.log;
  add_outcome_counts(log, named);
  const auto without_figures = [&named](cell_status status, std::string reason) {
    named.status = status;
    named.reason = std::move(reason);
    return std::move(named);
  };
  if (log.stopped) return without_figures(log.stopped->status, log.stopped->reason);

  decode_cell cell = has_tokens_in_window(log) ? summarize(evidence, named) : named;
  cell.status = cell_status::valid;
  for (const cell_check check : cell_checks) {
    std::optional<finding> found = check(evidence, cell);
    if (!found) continue;
    if (found->status != cell_status::valid) return without_figures(found->status, std::move(found->message));
    if (found->drop_figures != nullptr) found->drop_figures(cell);
    cell.warnings.push_back({std::move(found->code), std::move(found->message)});
  }
  cell.warnings.insert(cell.warnings.end(), evidence.known_doubts.begin(), evidence.known_doubts.end());
  if (log.options.slo) cell.slo_met = target_verdict(cell, *log.options.slo);
  return cell;
}

}  // namespace speedmatrix::detail
