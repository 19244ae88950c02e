#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/setup_facts.hpp"
#include "speedmatrix/report/run_comparison.hpp"

// A comparison in words: its answer, the gate's banner, and each figure that did not pass.

namespace speedmatrix::detail {

/// "+4.2%"
inline std::string change_text(std::optional<double> change) {
  if (!change || !std::isfinite(*change * 1000)) return std::string(no_figure);
  const double percent = std::round(*change * 1000) / 10;
  return (percent > 0 ? "+" : "") + format_figure(percent) + '%';
}

inline std::string figure_text(compared_figure figure, std::optional<double> value) {
  if (kind_of(figure).is_latency) return format_time(value, value < 100.0 ? 1 : 0);
  return figure == compared_figure::prefill ? format_short(value) : format_figure(value);
}

/// The baseline's row and the candidate's.
inline std::pair<decode_cell, decode_cell> rows_of(const comparison& both, const figure_change& each) {
  if (each.figure == compared_figure::prefill)
    return {as_cell(both.baseline.prefill.at(each.baseline_row)),
            as_cell(both.candidate.prefill.at(each.candidate_row))};
  return {both.baseline.decode.at(each.baseline_row), both.candidate.decode.at(each.candidate_row)};
}

/// "Prefill 8K", "8K × 4, total" or "Burst 8K × 4, p90 TTFT"
inline std::string figure_place(const comparison& both, const figure_change& each, const context_labels& label) {
  if (each.figure == compared_figure::prefill)
    return "Prefill " + label(both.baseline.prefill.at(each.baseline_row).context);
  const decode_cell& cell = both.baseline.decode.at(each.baseline_row);
  return (cell.mode == load_mode::sustained ? "" : mode_title(cell.mode) + ' ') + cell_label(cell, label) + ", " +
         kind_of(each.figure).name;
}

/// What would decide an inconclusive figure.
inline std::string remedy_text(const figure_change& each) {
  if (!each.change) return "a new run, after fixing the warning that left this figure out";
  if (!each.repeats_needed) return "more than " + counted(limits::repeats, "repeat") + " on each side";
  return "--repeat " + std::to_string(*each.repeats_needed) +
         (each.seconds_needed < 1e6 && each.seconds_needed ? " or --duration " + compact(*each.seconds_needed) : "") +
         " on each side";
}

/// The baseline's valid rows that the candidate does not have, and so the gate can't see.
inline std::ptrdiff_t unjudged_rows(const comparison& both) {
  const auto valid = [](const auto& rows) {
    return std::count_if(rows.begin(), rows.end(), [](const auto& row) { return is_valid_row(row); });
  };
  const auto judged = std::count_if(both.changes.begin(), both.changes.end(), [&](const figure_change& each) {
    if (each.figure == compared_figure::prefill) return is_valid_row(both.baseline.prefill.at(each.baseline_row));
    return each.figure == compared_figure::total && is_valid_row(both.baseline.decode.at(each.baseline_row));
  });
  return valid(both.baseline.prefill) + valid(both.baseline.decode) - judged;
}

/// The figures that did not pass: regressions first, and of those the lost rows, and then by the size of the change.
inline std::vector<figure_change> findings_of(const comparison& both) {
  std::multimap<std::pair<bool, double>, figure_change> ranked;
  for (const figure_change& each : both.changes) {
    const double size = each.change ? std::abs(std::log1p(std::max(*each.change, -1.0))) : HUGE_VAL;
    if (each.regression || each.inconclusive) ranked.emplace(std::pair(each.inconclusive, -size), each);
  }
  std::vector<figure_change> found;
  found.reserve(ranked.size());
  for (const auto& entry : ranked) found.push_back(entry.second);
  return found;
}

inline page_notes finding_notes(const comparison& both, const context_labels& label) {
  page_notes notes;
  for (const figure_change& each : findings_of(both)) {
    std::string text = figure_place(both, each, label) + ": " + figure_text(each.figure, each.baseline) + " → ";
    if (each.verdict == change_verdict::lost) {
      text += lower_case(status_title(rows_of(both, each).second.status));
    } else if (each.change) {
      text += figure_text(each.figure, each.candidate) + " (" + change_text(each.change) +
              (each.noise ? ", noise ±" + format_share(each.noise) : "") + ')';
    } else {
      text += "no figure";
    }
    notes.entries.push_back(
        each.regression
            ? page_entry{"Regression", text + '.', page_tone::bad}
            : page_entry{"Inconclusive", text + ". To settle it, use " + remedy_text(each) + '.', page_tone::caution});
  }
  return notes;
}

/// "5%", or "5% (20% for a latency)"
inline std::string threshold_text(const comparison_options& options) {
  const auto percent = [](std::optional<double> share) { return compact(share.value_or(0) * 100) + '%'; };
  if (!options.max_latency_regression) return percent(options.max_regression);
  if (!options.max_regression) return percent(options.max_latency_regression) + " in latency";
  return percent(options.max_regression) + " (" + percent(options.max_latency_regression) + " for a latency)";
}

/// What a reader could take a pass to cover, and it does not.
inline std::string blind_spots(const comparison& both) {
  std::string text;
  if (const auto unjudged = unjudged_rows(both); unjudged > 0)
    text = " Not judged: " + counted(unjudged, "valid row") + " that the " + both.options.candidate_label +
           " run does not have.";
  if (both.options.max_latency_regression) {
    const auto is_latency = [](const figure_change& each) { return kind_of(each.figure).is_latency; };
    return std::ranges::any_of(both.changes, is_latency) ? text : text + " There was no latency to judge.";
  }
  double rise = 0;
  for (const figure_change& each : both.changes) {
    if (each.figure != compared_figure::total || !each.change) continue;
    const double before = both.baseline.decode.at(each.baseline_row).ttft_ms.value_or(0);
    const double after = both.candidate.decode.at(each.candidate_row).ttft_ms.value_or(0);
    if (before > 0 && after > before + clock_jitter_ms) rise = std::max(rise, after / before);
  }
  if (rise < 2) return text;
  return text + " A TTFT is " + format_figure(rise) + " times as long, which only --max-latency-regression judges.";
}

/// Counts the figures that have `verdict`: first those that got worse, then those that the candidate lacks.
inline std::string findings_text(const comparison& both, bool figure_change::* verdict, const std::string& worse,
                                 const std::string& missing) {
  std::vector<std::string> parts;
  for (const bool has_change : {true, false}) {
    const auto count = std::ranges::count_if(both.changes, [&](const figure_change& each) {
      return each.*verdict && each.change.has_value() == has_change;
    });
    if (count > 0) parts.push_back(counted(count, "figure") + (has_change ? worse : missing));
  }
  return join(parts, "; ");
}

inline page_entry gate_banner(const comparison& both) {
  const std::string limit = threshold_text(both.options);
  const std::string got_worse = " got worse by more than " + limit;
  const auto doubts = std::ranges::count_if(both.changes, &figure_change::inconclusive);
  page_entry banner{"PASSED", "no judged figure" + got_worse + ", and none became invalid.", page_tone::good};
  if (std::ranges::any_of(both.changes, &figure_change::regression)) {
    banner = {"REGRESSION",
              findings_text(both, &figure_change::regression, got_worse + ", beyond the noise", " became invalid") +
                  (doubts > 0 ? "; " + grouped(doubts) + " more may have regressed." : "."),
              page_tone::bad};
  } else if (doubts > 0) {
    banner = {"INCONCLUSIVE",
              findings_text(both, &figure_change::inconclusive, got_worse + ", but within the noise",
                            " could not be compared") +
                  ". To settle the worst, use " + remedy_text(findings_of(both).front()) + '.',
              page_tone::caution};
  } else if (!both.doubt.empty()) {
    banner = {"INCONCLUSIVE", "no figure" + got_worse + '.', page_tone::caution};
  }
  banner.text += (both.doubt.empty() ? "" : ' ' + both.doubt) + blind_spots(both);
  return banner;
}

inline std::vector<double> changes_in(const comparison& both, compared_figure figure) {
  std::vector<double> changes;
  for (const figure_change& each : both.changes) {
    if (each.figure == figure && each.change && std::isfinite(*each.change * 1000)) changes.push_back(*each.change);
  }
  return changes;
}

/// "is 12.0% slower in total tok/s (the median of 40 cells)"
inline std::string speed_clause(const comparison& both) {
  const bool has_cells = !changes_in(both, compared_figure::total).empty();
  const compared_figure figure = has_cells ? compared_figure::total : compared_figure::prefill;
  const std::vector<double> changes = changes_in(both, figure);
  if (changes.empty()) return "has no speed to compare";
  const std::string unit = has_cells ? " in total tok/s" : " in prompt tok/s";
  const auto moved = [&](const figure_change& each) {
    return each.figure == figure && each.change && each.verdict != change_verdict::within_noise;
  };
  if (std::ranges::none_of(both.changes, moved)) return "is within the noise" + unit;
  const double median = median_of(changes).value_or(0);
  std::string clause = "is " + format_share(std::abs(median)) + (median < 0 ? " slower" : " faster") + unit;
  if (changes.size() == 1) return clause;
  const auto [low, high] = std::ranges::minmax(changes);
  return clause + " (the median of " + counted(changes.size(), has_cells ? "cell" : "point") + ", from " +
         change_text(low) + " to " + change_text(high) + ')';
}

inline std::string verdict_clause(const comparison& both, const context_labels& label) {
  const std::vector<figure_change> found = findings_of(both);
  const bool passes = is_gate(both.options) && both.doubt.empty();
  if (found.empty()) return (passes ? "passes, and " : "") + speed_clause(both);
  const figure_change& worst = found.front();
  const std::string what = worst.change       ? change_text(worst.change)
                           : worst.regression ? "no longer valid"
                                              : "no figure";
  return (worst.regression ? "has regressed" : "may have regressed") +
         (found.size() > 1 ? ", most of all at " : std::string(" at ")) + figure_place(both, worst, label) + " (" +
         what + ')';
}

/// Among three or more runs, by the median change of the cells' totals.
inline std::string fastest_sentence(const run_comparison& all) {
  const auto change = [](const comparison& both) {
    return median_of(changes_in(both, compared_figure::total)).value_or(-1);
  };
  const comparison& best = *std::ranges::max_element(all.pairs, {}, change);
  if (all.pairs.size() < 2 || changes_in(best, compared_figure::total).empty()) return {};
  if (change(best) <= 0) return "No run is faster than “" + best.options.baseline_label + "”. ";
  const auto is_faster = [](const figure_change& each) {
    return each.figure == compared_figure::total && each.verdict == change_verdict::faster;
  };
  return "“" + best.options.candidate_label + "” is the fastest (" + change_text(change(best)) +
         (std::ranges::any_of(best.changes, is_faster) ? "). " : ", within the noise). ");
}

inline std::vector<const comparison*> worst_first(const run_comparison& all) {
  std::vector<const comparison*> pairs;
  for (const gate_verdict rank : {gate_verdict::regression, gate_verdict::inconclusive, gate_verdict::pass}) {
    for (const comparison& both : all.pairs) {
      if (both.verdict() == rank) pairs.push_back(&both);
    }
  }
  return pairs;
}

/// The verdict, and a clause for each later run, the worst first.
inline std::string comparison_answer(const run_comparison& all, const context_labels& label) {
  const comparison_options& options = all.pairs.front().options;
  std::vector<std::string> clauses;
  clauses.reserve(all.pairs.size());
  for (const comparison* both : worst_first(all))
    clauses.push_back("“" + both->options.candidate_label + "” " + verdict_clause(*both, label));
  const std::string verdict = all.verdict() == gate_verdict::regression     ? "Regression"
                              : all.verdict() == gate_verdict::inconclusive ? "Inconclusive"
                              : is_gate(options)                            ? "Pass"
                                                                            : "";
  const std::string fastest = fastest_sentence(all);
  const std::string opening = verdict.empty()   ? fastest + "Against “"
                              : fastest.empty() ? verdict + ": against “"
                                                : verdict + ". " + fastest + "Against “";
  return opening + options.baseline_label + "”, " + join(clauses, "; ") + '.';
}

}  // namespace speedmatrix::detail
