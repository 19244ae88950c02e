#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/detail/comparison_tables.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/remarks.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/setup_facts.hpp"
#include "speedmatrix/report/detail/sweep_charts.hpp"

namespace speedmatrix::detail {

/// Calls `visit(label, result)` for the baseline, then the candidate.
void for_each_side(const comparison& both, auto visit) {
  visit(both.options.baseline_label, both.baseline);
  visit(both.options.candidate_label, both.candidate);
}

/// Called faster or slower, with no interval on one side or both to back that.
inline bool may_be_noise(const figure_change& each) {
  return each.change && !each.noise && each.verdict != change_verdict::within_noise;
}

inline std::size_t count_verdicts(const comparison& both, change_verdict verdict) {
  return static_cast<std::size_t>(std::count_if(both.changes.begin(), both.changes.end(),
                                                [verdict](const auto& each) { return each.verdict == verdict; }));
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

inline page_entry gate_banner(const comparison& both) {
  const std::string rule =
      "slower by more than both " + compact(*both.options.max_regression * 100) + "% and the noise";
  const auto count =
      std::count_if(both.changes.begin(), both.changes.end(), [](auto& each) { return each.regression; });
  page_entry banner =
      count > 0
          ? page_entry{"REGRESSION", counted(count, "figure") + ' ' + rule + ", or no longer valid.", page_tone::bad}
          : page_entry{"PASSED", "no figure is " + rule + ", and none that was valid is lost.", page_tone::good};
  if (const auto unjudged = unjudged_rows(both); unjudged > 0) {
    banner.text += " Not judged: " + counted(unjudged, "valid row") + " that the " + both.options.candidate_label +
                   " run does not have.";
  }
  return banner;
}

inline void add_comparison_banners(page& report, const comparison& both) {
  report.simulated = both.baseline.simulated || both.candidate.simulated;
  if (both.baseline.simulated != both.candidate.simulated) {
    const auto& side = both.baseline.simulated ? both.options.baseline_label : both.options.candidate_label;
    report.banners.push_back({"SIMULATED AGAINST REAL",
                              "the " + side +
                                  " side comes from a model of a server, so the changes show how well "
                                  "that model fits, not how a server changed.",
                              page_tone::caution});
  } else if (report.simulated) {
    report.banners.push_back({"SIMULATED", "both sides come from a model of a server.", page_tone::caution});
  }
  for_each_side(both, [&](const std::string& side, const sweep_result& measured) {
    const std::string outcome = outcome_text(measured.run.outcome);
    if (!outcome.empty())
      report.banners.push_back({"INCOMPLETE", "the " + side + " run " + outcome + '.', page_tone::bad});
  });
  if (both.options.max_regression) report.banners.push_back(gate_banner(both));
}

/// `values` is not empty.
inline double middle_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

inline void add_change_highlights(page& report, const comparison& both) {
  std::vector<double> totals;
  for (const figure_change& each : both.changes) {
    if (each.figure == compared_figure::total && each.change) totals.push_back(*each.change);
  }
  if (totals.empty()) return;
  const auto [low, high] = std::minmax_element(totals.begin(), totals.end());
  report.highlights.push_back({"Median change", change_text(middle_of(totals)),
                               "in total tok/s over " + counted(totals.size(), "cell") + ", from " + change_text(*low) +
                                   " to " + change_text(*high)});
  if (both.baseline.simulated == both.candidate.simulated) return;
  // Errors of both signs cancel in the median change, which would flatter a fit.
  for (double& change : totals) change = std::abs(change);
  report.highlights.push_back({"Median error", format_share(middle_of(totals)), "whichever its sign"});
}

inline void add_verdict_highlights(page& report, const comparison& both) {
  const auto count = [&](change_verdict verdict) { return counted(count_verdicts(both, verdict), "figure"); };
  const auto add = [&](std::string name, change_verdict verdict, change_verdict besides, const std::string& what) {
    const auto doubted = std::count_if(both.changes.begin(), both.changes.end(), [&](const figure_change& each) {
      return each.verdict == verdict && may_be_noise(each);
    });
    const std::string doubt = doubted > 0 ? '(' + grouped(doubted) + " may be noise)" : "";
    const std::string others = count_verdicts(both, besides) > 0 ? "and " + count(besides) + ' ' + what : "";
    report.highlights.push_back({std::move(name), count(verdict), join_known({doubt, others}, " ")});
  };
  add("Faster", change_verdict::faster, change_verdict::gained, "newly valid");
  add("Slower", change_verdict::slower, change_verdict::lost, "no longer valid");
  report.highlights.push_back({"Within noise", count(change_verdict::within_noise)});
}

/// Tools spell one number type differently: "BF16", "bfloat16".
inline std::string plain_type_name(const std::string& spelled) {
  const std::string name = lower_case(spelled);
  if (name == "bfloat16") return "bf16";
  return name == "float16" || name == "f16" ? "fp16" : name;
}

inline page_facts differing_settings(const comparison& both) {
  const bool plans_known = has_recorded_plan(both.baseline) && has_recorded_plan(both.candidate);
  const auto settings_of = [plans_known](const sweep_result& measured) {
    std::vector<setting> all = server_settings(measured);
    all.insert(all.end(), {{"commit", measured.engine.commit},
                           {"revision", measured.engine.revision},
                           {"CPU", measured.hardware.cpu},
                           {"route", measured.run.route},
                           {"tool", tool_summary(measured.run)}});
    if (plans_known) {
      for (setting& each : plan_settings(measured.run.settings)) all.push_back(std::move(each));
    }
    return all;
  };
  const bool same_tool = both.baseline.run.tool == both.candidate.run.tool;
  page_facts facts;
  for (const setting_difference& each : differences(settings_of(both.baseline), settings_of(both.candidate))) {
    if (each.name == "seed" && !same_tool) continue;  // Another tool's prompts don't come from our seeds.
    if (each.name == "quantization" && plain_type_name(each.first) == plain_type_name(each.second)) continue;
    facts.add(each.name, each.first + " → " + each.second);
  }
  const std::string& before = both.baseline.engine.launch_command;
  const std::string& after = both.candidate.engine.launch_command;
  if (!before.empty() && !after.empty() && before != after) facts.add("launch command", before + " → " + after);
  if (!plans_known) facts.add("plan", "not recorded in both results, so it may differ");
  if (facts.entries.empty()) facts.add("none", "every recorded setting is the same");
  return facts;
}

inline page_notes noise_notes(const comparison& both) {
  page_notes notes{{{"Noise",
                     "the change at which the two 95% intervals stop overlapping. They come from slices of "
                     "one window each, so they do not cover differences between runs."}}};
  if (std::any_of(both.changes.begin(), both.changes.end(), may_be_noise)) {
    notes.entries.push_back({"Marked ?",
                             "one side or both has no interval, so part or all of this change may be noise. "
                             "A prefill point never has one; a change of up to " +
                                 compact(prefill_jitter_ms) + " ms in its time is taken as noise."});
  }
  return notes;
}

inline bool in_key_order(const decode_cell& a, const decode_cell& b) { return a.identity() < b.identity(); }

/// The rows of `measured` that `other` does not have.
inline page_notes unmatched_rows(const std::string& side, const sweep_result& measured, const sweep_result& other,
                                 const context_labels& label) {
  sweep_result alone{.prefill = measured.prefill, .decode = measured.decode};
  std::erase_if(alone.prefill, [&](const prefill_point& point) {
    return std::binary_search(other.prefill.begin(), other.prefill.end(), point,
                              [](auto& a, auto& b) { return a.context < b.context; });
  });
  std::erase_if(alone.decode, [&](const decode_cell& cell) {
    return std::binary_search(other.decode.begin(), other.decode.end(), cell, in_key_order);
  });
  remark_groups groups;
  for_each_placed_row(alone, label, [&](const remark_groups::place& where, const auto&) {
    groups.add(where, {"Only in " + side}, {});
  });
  return groups.notes();
}

/// A side's warnings, failures and notes: what may explain a change. A cell that both skipped alike explains none.
inline page_notes side_notes(sweep_result measured, const sweep_result& other, const context_labels& label) {
  std::erase_if(measured.decode, [&](const decode_cell& cell) {
    if (cell.status != cell_status::over_capacity && cell.status != cell_status::not_run) return false;
    const auto twin = std::lower_bound(other.decode.begin(), other.decode.end(), cell, in_key_order);
    return twin != other.decode.end() && twin->identity() == cell.identity() && twin->status == cell.status;
  });
  page_notes notes = reason_notes(measured, label);
  for (page_entry& each : warning_notes(measured, label).entries) notes.entries.push_back(std::move(each));
  for (const std::string& note : measured.run.notes) notes.entries.push_back({{}, note});
  return notes;
}

inline void add_prefill_comparison(page& report, const comparison& both, const context_labels& label) {
  page_section section{"Prefill", "Prompt tok/s."};
  section.add(prefill_change_table(both, label));
  if (section.blocks.empty()) return;
  page_chart chart = empty_prefill_chart();
  add_prefill_series(chart, both.baseline, both.options.baseline_label, 0, label);
  add_prefill_series(chart, both.candidate, both.options.candidate_label, 1, label);
  section.add(std::move(chart));
  report.add(std::move(section));
}

inline page comparison_page(const comparison& both) {
  const context_labels label(both.baseline, both.candidate);
  const std::string direction = both.options.baseline_label + " → " + both.options.candidate_label;
  page report{"Comparison", both.options.candidate_label + " against " + both.options.baseline_label};
  for_each_side(both, [&](const std::string& side, const sweep_result& measured) {
    report.subtitles.push_back(side + ": " +
                               join_known({sweep_title(measured), engine_summary(measured.engine),
                                           tool_summary(measured.run), measured.run.started_at},
                                          " · "));
  });
  add_comparison_banners(report, both);
  add_change_highlights(report, both);
  add_verdict_highlights(report, both);
  report.add("Settings that differ", direction, differing_settings(both));
  add_prefill_comparison(report, both, label);
  add_decode_comparison(report, both, label);
  report.add("Change and noise", {}, noise_notes(both));

  page_section unmatched{"Not compared"};
  unmatched.add(unmatched_rows(both.options.baseline_label, both.baseline, both.candidate, label));
  unmatched.add(unmatched_rows(both.options.candidate_label, both.candidate, both.baseline, label));
  report.add(std::move(unmatched));
  for_each_side(both, [&](const std::string& side, const sweep_result& measured) {
    const sweep_result& other = &measured == &both.baseline ? both.candidate : both.baseline;
    report.add("About the " + side + " run", {}, side_notes(measured, other, label));
  });
  return report;
}

}  // namespace speedmatrix::detail
