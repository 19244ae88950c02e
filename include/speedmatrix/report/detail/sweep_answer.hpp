#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/evenly_spread.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/users_carried.hpp"

// What a sweep's page opens with: the answer in words, and the headline figures.

namespace speedmatrix::detail {

/// The valid row with the highest `figure`, among those that `counts`.
template <class Row>
const Row* best_row(const std::vector<Row>& rows, std::optional<double> Row::* figure, auto counts) {
  const Row* best = nullptr;
  for (const Row& row : rows) {
    if (is_valid_row(row) && row.*figure && counts(row) && (best == nullptr || row.*figure > best->*figure))
      best = &row;
  }
  return best;
}

/// With a service target, only a cell that met it can be the best.
inline const decode_cell* best_cell(const sweep_result& measured, std::optional<double> decode_cell::* figure) {
  const auto& target = measured.run.settings.slo;
  return best_row(measured.decode, figure,
                  [&](const decode_cell& cell) { return !target || meets_target(cell, *target); });
}

inline const prefill_point* best_prefill(const sweep_result& measured) {
  return best_row(measured.prefill, &prefill_point::tokens_per_second, [](const prefill_point&) { return true; });
}

inline std::string warning_remark(const auto& row) { return row.warnings.empty() ? "" : ", with a warning"; }

/// "8K prompts", to follow "with".
inline std::string prompts_phrase(const decode_cell& cell, const plan& settings, const context_labels& label) {
  if (cell.speed_up) return "the trace's prompts";
  const std::string size = label(cell.context);
  const std::string prompts = settings.prompt_lengths                ? "a median prompt of " + size + " tokens"
                              : cell.context == 0                    ? "the shortest prompts"
                              : &kind_of(cell) == &load_kinds::users ? size + "-token first prompts"
                                                                     : size + "-token prompts";
  return prompts + injection_label(row_of(cell));
}

inline std::string load_phrase(const decode_cell& cell) {
  const load_level load = load_of(cell);
  if (load.speed_up) return load_label(load);
  if (load.request_rate) return compact(load.size()) + (load.size() == 1 ? " request" : " requests") + " a second";
  if (&kind_of(cell) == &load_kinds::requests) return counted(load.concurrency, "request") + " at once";
  return full_load_label(cell);
}

/// "between 8 and 15 users"
inline std::string carried_phrase(const carried_load& found) {
  std::string amount = carried_text(found);
  if (found.kind == &load_kinds::arrivals) {
    for (auto unit = amount.find("/s"); unit != std::string::npos; unit = amount.find("/s")) amount.erase(unit, 2);
    return amount + (amount.ends_with(" 1") ? " request" : " requests") + " a second";
  }
  if (found.kind == &load_kinds::speed_ups) return "a speed-up of " + amount;
  return amount + (amount.ends_with(" 1") || amount == "1" ? " user" : " users");
}

/// The load that the first and the last row of one mode carry, of the rows that tell.
inline std::string carried_clause(const sweep_result& measured, const mode_cells& mode, const context_labels& label) {
  std::vector<std::string> rows;
  for (const auto& [place, row] : mode.by_context()) {
    const carried_load found = load_carried(measured, row);
    if (found.best == nullptr && !found.bound) continue;
    const bool only_row = row.front()->speed_up.has_value();
    rows.push_back(carried_phrase(found) +
                   (only_row ? "" : " with " + prompts_phrase(*row.front(), measured.run.settings, label)));
  }
  return join(evenly_spread(rows, 2), ", and ");
}

inline std::string target_answer(const sweep_result& measured, const std::vector<mode_cells>& modes,
                                 const context_labels& label) {
  const service_target& target = *measured.run.settings.slo;
  const auto met = [&](const decode_cell* cell) { return meets_target(*cell, target); };
  for (const mode_cells& mode : modes) {
    if (std::ranges::none_of(mode.cells, met)) continue;
    // One prompt that every user finds in the cache can make the answer ten times too high.
    const plan& settings = measured.run.settings;
    const bool is_flattered = measured.run.ttft_cached == true && !settings.prompt_lengths && !settings.prompts &&
                              !settings.conversation && !settings.trace;
    return "The server carries " + carried_clause(measured, mode, label) + ", within the target of " +
           target_text(target) + (modes.size() > 1 ? " (" + lower_case(mode.title) + ")." : ".") +
           (is_flattered ? " Their prompts were cached; --prompt-lengths sends new ones." : "");
  }
  const bool missed =
      std::ranges::any_of(measured.decode, [&](auto& cell) { return target_verdict(cell, target).has_value(); });
  return std::string(missed ? "No load that was tried meets" : "No cell shows whether the server meets") +
         " the target of " + target_text(target) + '.';
}

inline std::string speed_answer(const decode_cell& cell, const sweep_result& measured, const context_labels& label) {
  const std::string total = format_figure(cell.total_tokens_per_second) + " tok/s";
  const bool alone = std::ranges::count_if(measured.decode, is_valid_row<decode_cell>) == 1;
  std::string text = cell.speed_up
                         ? "At " + load_phrase(cell) + ", the trace runs at " + total + " in total"
                         : (alone ? "The server gives " : "The server peaks at ") + total + " in total, with " +
                               load_phrase(cell) + " and " + prompts_phrase(cell, measured.run.settings, label);
  std::vector<std::string> each;
  if (cell.ttft_ms) each.push_back("waits " + brief_time(cell.ttft_ms) + " for its first token");
  if (cell.per_request_tokens_per_second)
    each.push_back("gets " + format_figure(cell.per_request_tokens_per_second) + " tok/s");
  if (!each.empty()) text += ": the median request " + join(each, " and ");
  text += cell.warnings.empty() ? "." : ". That figure has a warning.";
  if (!cell.long_run_tokens_per_second) return text;
  return text + " In the long run, expect about " + format_figure(cell.long_run_tokens_per_second, 0) + " tok/s there.";
}

/// The cell whose streams an injected prompt slows the most.
inline std::string interference_answer(const sweep_result& measured) {
  const decode_cell* worst = nullptr;
  for (const decode_cell& cell : measured.decode) {
    if (!is_valid_row(cell) || !cell.injected_tokens || !cell.decode_share_during_prefill) continue;
    if (worst == nullptr || cell.decode_share_during_prefill < worst->decode_share_during_prefill) worst = &cell;
  }
  if (worst == nullptr) return {};
  std::string text = "While a " + context_label(*worst->injected_tokens) + "-token prompt is prefilled, " +
                     full_load_label(*worst) + (worst->concurrency == 1 ? " keeps " : " keep ") +
                     format_share(worst->decode_share_during_prefill) + " of the usual speed" +
                     (measured.decode.size() > 1 ? ", the least of any cell" : "") + warning_remark(*worst) + '.';
  if (!worst->injected_ttft_ms || !worst->alone_ttft_ms) return text;
  return text + " Its first token takes " + brief_time(worst->injected_ttft_ms) + ", against " +
         brief_time(worst->alone_ttft_ms) + " on an idle server.";
}

/// Whether the prefix cache is a part of the question that a cell answers.
inline bool reuses_prefixes(const decode_cell& cell, const plan& settings) {
  return cell.ideal_cache_hit_share && (cell.speed_up || cell.later_turn_ttft_ms || settings.shared_prefix > 0);
}

/// What real traffic adds to a cell's speed.
inline std::string traffic_answer(const decode_cell& cell, const plan& settings) {
  std::string text;
  if (cell.first_turn_ttft_ms && cell.later_turn_ttft_ms) {
    text += " A first turn waits " + brief_time(cell.first_turn_ttft_ms) + ", and a later one " +
            brief_time(cell.later_turn_ttft_ms) + '.';
  }
  if (reuses_prefixes(cell, settings) && cell.cache_hit_share) {
    text += " The cache served " + format_share(cell.cache_hit_share) + " of prompt tokens, against an ideal of " +
            format_share(cell.ideal_cache_hit_share) + '.';
  }
  if (cell.skipped_requests > 0)
    text += ' ' + counted(*cell.skipped_requests, "request") + (cell.skipped_requests == 1 ? " was" : " were") +
            " skipped.";
  return text;
}

/// A trace at the speed of its recording, or else the fastest cell.
inline const decode_cell* answering_cell(const sweep_result& measured) {
  constexpr auto total = &decode_cell::total_tokens_per_second;
  const decode_cell* recorded = best_row(measured.decode, total, [](auto& cell) { return cell.speed_up == 1.0; });
  return recorded != nullptr ? recorded : best_cell(measured, total);
}

inline std::string sweep_answer(const sweep_result& measured, const std::vector<mode_cells>& modes,
                                const context_labels& label) {
  if (measured.run.settings.slo && !modes.empty()) return target_answer(measured, modes, label);
  if (std::string slowed = interference_answer(measured); !slowed.empty()) return slowed;
  if (const decode_cell* best = answering_cell(measured))
    return speed_answer(*best, measured, label) + traffic_answer(*best, measured.run.settings);
  if (const prefill_point* best = best_prefill(measured)) {
    return "Prefill peaks at " + format_short(best->tokens_per_second) + " tok/s, at a context of " +
           label(best->context) + warning_remark(*best) + (modes.empty() ? "." : ". No decode cell has a figure.");
  }
  return "No row has a figure.";
}

/// The first row's load carried, for each of the first modes.
inline void add_carried_highlights(page& report, const sweep_result& measured, const std::vector<mode_cells>& modes,
                                   const context_labels& label) {
  for (const mode_cells& mode : modes) {
    if (report.highlights.size() == 3) return;
    const auto rows = mode.by_context();
    const auto& [place, row] = *rows.begin();
    report.highlights.push_back({mode.kind().carried, carried_text(load_carried(measured, row), true),
                                 "with " + prompts_phrase(*row.front(), measured.run.settings, label) +
                                     (modes.size() > 1 ? ", " + lower_case(mode.title) : "")});
  }
}

inline void add_highlights(page& report, const sweep_result& measured, const std::vector<mode_cells>& modes,
                           const context_labels& label) {
  const bool judged = measured.run.settings.slo.has_value();
  if (judged) add_carried_highlights(report, measured, modes, label);
  const auto add_peak = [&](const std::string& name, std::optional<double> decode_cell::* figure) {
    const decode_cell* best = best_cell(measured, figure);
    if (best == nullptr) return;
    const bool named = best->mode != load_mode::sustained && modes.size() > 1;
    report.highlights.push_back({name + (judged ? " within the target" : ""), format_figure(best->*figure) + " tok/s",
                                 "at " + (best->speed_up ? load_label(load_of(*best)) : cell_label(*best, label)) +
                                     (named ? ", " + lower_case(mode_title(best->mode)) : "") + warning_remark(*best)});
  };
  add_peak("Peak total", &decode_cell::total_tokens_per_second);
  add_peak("Peak per request", &decode_cell::per_request_tokens_per_second);
  if (const prefill_point* best = best_prefill(measured)) {
    report.highlights.push_back({"Peak prefill", format_short(best->tokens_per_second) + " tok/s",
                                 "at " + label(best->context) + warning_remark(*best)});
  }
}

}  // namespace speedmatrix::detail
