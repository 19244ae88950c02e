#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/sweep_result.hpp"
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
  std::optional<load_bound> bound;
  if (engine.running_limit) bound = {*engine.running_limit + 1.0, "the running limit"};
  const double each = static_cast<double>(context) + measured.run.settings.max_tokens.value_or(0);
  if (engine.kv_budget && each > 0) {
    const double first_over = std::floor(static_cast<double>(*engine.kv_budget) / each) + 1;
    if (!bound || first_over <= bound->load) bound = {first_over, "KV capacity"};
  }
  return bound;
}

/// Why the load of `cell` is not carried. Empty if it is, or if the cell (failed, looped, not reached) does not tell.
inline std::string cause_of_miss(const decode_cell& cell, const service_target& target) {
  if (cell.status == cell_status::over_capacity) return "KV capacity";
  if (!is_valid_row(cell) || meets_target(cell, target)) return {};
  if (has_warning(cell, "falling_behind")) return "a growing queue";
  if (has_warning(cell, "starved_stream")) return "unanswered requests";
  return cell.slo_share ? "the target" : "";
}

inline bool misses_target(const decode_cell& cell, const service_target& target) {
  return is_valid_row(cell) && !cause_of_miss(cell, target).empty();
}

/// The mark and colour of a valid cell. Neither if there is no target, or the cell does not tell.
inline page_cell target_verdict(const decode_cell& cell, const plan& settings) {
  if (settings.slo && meets_target(cell, *settings.slo)) return {"✓", {}, page_tone::good};
  if (settings.slo && misses_target(cell, *settings.slo)) return {"✗", {}, page_tone::bad};
  return {};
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
    } else if (has_warning(*cell, "not_steady")) {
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

inline std::string carried_text(const carried_load& found) {
  const load_kind& kind = *found.kind;
  const auto amount = [&](double load) { return kind.is_count() ? format_figure(load, 0) : compact(load) + kind.unit; };
  const double best = found.best != nullptr ? load_size(*found.best) : 0;
  if (!found.bound) return found.best != nullptr ? "at least " + amount(best) : "not known";
  const double most = found.bound->load - (kind.is_count() ? 1 : 0);
  if (most <= best) return amount(best);
  if (found.best == nullptr)
    return (kind.is_count() || found.kind == &load_kinds::arrivals ? "fewer than " : "less than ") +
           amount(found.bound->load);
  return "between " + amount(best) + " and " + amount(most);
}

inline std::string bound_text(const carried_load& found) {
  if (found.bound) return found.bound->cause;
  return found.unsteady ? "too short a warm-up" : "nothing that was tried";
}

inline std::string carried_title(const mode_cells& mode) { return mode.title + ": " + mode.kind().question; }

/// `measured` has a service target.
inline page_table users_carried_table(const sweep_result& measured, const mode_cells& mode,
                                      const context_labels& label) {
  page_table table{.headline = true};
  table.columns = {{mode.row_heading, true},     {mode.kind().carried, true}, {"Bounded by", true},
                   {"Highest load that met it"}, {"Requests that met it"},    {"Their tok/s"}};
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
