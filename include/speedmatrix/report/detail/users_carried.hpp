#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/matrix_table.hpp"

// How much load each context carries within the service target, and no more exactly than the cells show.

namespace speedmatrix::detail {

/// The lowest load that is known not to be carried.
struct load_bound {
  double load{0};
  std::string cause{};
};

struct carried_load {
  const decode_cell* best{nullptr};  ///< The highest cell that meets the target, below `bound`.
  std::optional<load_bound> bound{};
  bool unsteady{false};  ///< A cell above `best` gave no verdict because its load was still building up.
  const load_kind* kind{&load_kinds::requests};
};

/// The first concurrency that the server can't hold at `context`, where it says so.
inline std::optional<load_bound> server_bound(const sweep_result& measured, std::int64_t context) {
  const engine_info& engine = measured.engine;
  const plan& settings = measured.run.settings;
  std::optional<load_bound> bound;
  if (engine.running_limit) bound = {*engine.running_limit + 1.0, "is over the running limit"};
  const double each = static_cast<double>(context) + settings.max_tokens.value_or(0);
  const bool equal_lengths = !settings.prompt_lengths && !settings.output_lengths && !settings.conversation;
  if (engine.kv_budget && each > 0 && equal_lengths) {
    const double first_over = std::floor(static_cast<double>(*engine.kv_budget) / each) + 1;
    if (!bound || first_over <= bound->load) bound = {first_over, "is over KV capacity"};
  }
  // Requests that wait in the server's queue take no room in its cache.
  const bool may_queue =
      settings.allow_queueing && engine.running_limit && bound && bound->load > *engine.running_limit;
  return may_queue ? std::nullopt : bound;
}

inline constexpr const char* misses_the_target = "misses the target";

/// Why the load of `cell` is not carried. Empty if it is, or if the cell (failed, looped, not reached) does not tell.
inline std::string cause_of_miss(const decode_cell& cell, const service_target& target) {
  if (cell.status == cell_status::over_capacity) return "is over KV capacity";
  if (!is_valid_row(cell) || meets_target(cell, target)) return {};
  if (has_warning(cell, warning_code::falling_behind)) return "makes the queue grow";
  if (has_warning(cell, warning_code::starved_stream)) return "leaves requests unanswered";
  return cell.slo_share ? misses_the_target : "";
}

/// The mark and colour of a cell. Neither if there is no target, or the cell does not tell.
inline page_cell target_mark(const decode_cell& cell, const plan& settings) {
  const std::optional<bool> met = settings.slo ? target_verdict(cell, *settings.slo) : std::nullopt;
  if (!met) return {};
  return *met ? page_cell{"✓", {}, page_tone::good} : page_cell{"✗", {}, page_tone::bad};
}

/// `row` is one context's cells by rising load.
inline carried_load load_carried(const sweep_result& measured, const std::vector<const decode_cell*>& row) {
  const service_target& target = *measured.run.settings.slo;
  carried_load found{.kind = &kind_of(*row.front())};
  for (const decode_cell* cell : row) {
    if (const std::string cause = cause_of_miss(*cell, target); !cause.empty()) {
      found.bound = {load_size(*cell), cause};
      break;
    }
    if (meets_target(*cell, target)) {
      found = {.best = cell, .kind = found.kind};
    } else if (has_warning(*cell, warning_code::not_steady)) {
      found.unsteady = true;
    }
  }
  // Users who think between turns hold no place in the server, so its limits don't bound their number.
  const auto& chat = measured.run.settings.conversation;
  if (!found.kind->is_count() || (found.kind == &load_kinds::users && chat && chat->think_time > nanoseconds{}))
    return found;

  const auto limit = server_bound(measured, row.front()->context);
  const double best = found.best != nullptr ? load_size(*found.best) : 0;
  // Far beyond the loads that were planned, the server's limit says little about this target.
  const double reach = found.bound ? found.bound->load - 1 : load_size(*row.back()) + 1;
  if (limit && limit->load > best && limit->load <= reach) found.bound = limit;
  return found;
}

/// `brief` gives "8 to 15" for "between 8 and 15".
inline std::string carried_text(const carried_load& found, bool brief = false) {
  const load_kind& kind = *found.kind;
  const double best = found.best != nullptr ? load_size(*found.best) : 0;
  if (!found.bound) return found.best != nullptr ? "at least " + kind.amount(best) : "not known";
  const double most = found.bound->load - (kind.is_count() ? 1 : 0);
  if (most <= best) return kind.amount(best);
  if (found.best == nullptr)
    return (found.kind == &load_kinds::speed_ups ? "less than " : "fewer than ") + kind.amount(found.bound->load);
  if (brief) return kind.amount(best) + " to " + kind.amount(most);
  return "between " + kind.amount(best) + " and " + kind.amount(most);
}

inline std::string bound_text(const carried_load& found) {
  if (found.bound) return found.bound->cause;
  return found.unsteady ? "needs a longer warm-up" : "is untested";
}

inline std::string carried_title(const mode_cells& mode) { return mode.title + ": " + mode.kind().question; }

/// `measured` has a service target.
inline page_table users_carried_table(const sweep_result& measured, const mode_cells& mode,
                                      const context_labels& label) {
  page_table table{.headline = true};
  table.columns = {{mode.row_heading, true},     {mode.kind().carried, true}, {"A higher load", true},
                   {"Highest load that met it"}, {"Requests that met it"},    {"Tok/s of those requests"}};
  for (const auto& [context, row] : mode.by_context()) {
    const carried_load found = load_carried(measured, row);
    const bool met = found.best != nullptr;
    const std::string none(no_figure);
    table.rows.push_back({{label(context)},
                          {carried_text(found)},
                          {bound_text(found)},
                          {met ? marked(*found.best, load_label(load_of(*found.best))) : none},
                          {met ? format_share(found.best->slo_share) : none},
                          {met ? format_figure(found.best->goodput_tokens_per_second) : none}});
  }
  return table;
}

}  // namespace speedmatrix::detail
