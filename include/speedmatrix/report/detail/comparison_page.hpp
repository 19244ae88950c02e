#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/report/detail/comparison_overview.hpp"
#include "speedmatrix/report/detail/comparison_tables.hpp"
#include "speedmatrix/report/detail/comparison_verdict.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/remarks.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/setup_facts.hpp"
#include "speedmatrix/report/detail/sweep_charts.hpp"

namespace speedmatrix::detail {

/// Called faster or slower, with no interval on one side or both to back that. A doubling speaks for itself.
inline bool may_be_noise(const figure_change& each) {
  return each.change && *each.change < 1 && !each.noise && each.verdict != change_verdict::within_noise;
}

inline void add_comparison_banners(page& report, const run_comparison& all) {
  std::vector<std::string> simulated;
  for_each_run(all, [&](const std::string& name, const sweep_result& measured, std::size_t) {
    if (measured.simulated) simulated.push_back(name);
  });
  report.simulated = !simulated.empty();
  if (simulated.size() == all.runs.size()) {
    report.banners.push_back(
        {"SIMULATED",
         std::string(simulated.size() == 2 ? "both sides" : "all runs") + " come from a model of a server.",
         page_tone::caution});
  } else if (report.simulated) {
    report.banners.push_back({"SIMULATED AGAINST REAL",
                              "the " + join(simulated, " and the ") +
                                  " side comes from a model of a server, so the changes show how well "
                                  "that model fits, not how a server changed.",
                              page_tone::caution});
  }
  for_each_run(all, [&](const std::string& name, const sweep_result& measured, std::size_t) {
    const std::string outcome = outcome_text(measured.run.outcome);
    if (!outcome.empty())
      report.banners.push_back({"INCOMPLETE", "the " + name + " run " + outcome + '.', page_tone::bad});
  });
  for (const comparison* both : worst_first(all)) {
    // The answer names each run that passes, and a banner for each would crowd it out.
    if (!is_gate(both->options) ||
        (all.pairs.size() > 2 && both->verdict() == gate_verdict::pass && blind_spots(*both).empty()))
      continue;
    report.banners.push_back(gate_banner(*both));
    if (all.pairs.size() > 1) report.banners.back().text.insert(0, "in “" + both->options.candidate_label + "”, ");
  }
}

/// `name` tells this pair from the others of the page.
inline void add_change_highlights(page& report, const comparison& both, const std::string& name) {
  std::vector<double> totals = changes_in(both, compared_figure::total);
  if (totals.empty()) return;
  const auto [low, high] = std::minmax_element(totals.begin(), totals.end());
  report.highlights.push_back({"Median change" + name, change_text(median_of(totals)),
                               "in total tok/s over " + counted(totals.size(), "cell") + ", from " + change_text(*low) +
                                   " to " + change_text(*high)});
  if (both.baseline.simulated == both.candidate.simulated) return;
  // Errors of both signs cancel in the median change, which would flatter a fit.
  for (double& change : totals) change = std::abs(change);
  report.highlights.push_back({"Median error" + name, format_share(median_of(totals)), "whichever its sign"});
}

inline void add_verdict_highlights(page& report, const comparison& both) {
  std::vector<figure_change> listed = both.changes;
  std::erase_if(listed, [&](const figure_change& each) { return !is_listed(both, each); });
  const auto number = [&](change_verdict verdict) {
    return std::ranges::count(listed, verdict, &figure_change::verdict);
  };
  const auto count = [&](change_verdict verdict) { return counted(number(verdict), "figure"); };
  const auto add = [&](std::string name, change_verdict verdict, change_verdict besides, const std::string& what) {
    const auto doubted = std::ranges::count_if(
        listed, [&](const figure_change& each) { return each.verdict == verdict && may_be_noise(each); });
    const std::string doubt = doubted > 0 ? '(' + grouped(doubted) + " may be noise)" : "";
    const std::string others = number(besides) > 0 ? "and " + count(besides) + ' ' + what : "";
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

inline page_notes noise_notes(const run_comparison& all) {
  bool repeated = false;
  bool single = false;
  bool doubted = false;
  for (const comparison& both : all.pairs) {
    for (const figure_change& each : both.changes) {
      if (!each.change || !is_listed(both, each)) continue;
      const auto [before, after] = rows_of(both, each);
      (rounds_done(before) + rounds_done(after) > 2 ? repeated : single) = true;
      doubted = doubted || may_be_noise(each);
    }
  }
  page_notes notes;
  if (repeated) {
    notes.entries.push_back(
        {"Noise with repeats",
         "the change that the differences between repeats explain, pooled over the rows and "
         "corrected for their number. A side without repeats is taken to be as noisy as the other."});
  }
  if (single) {
    notes.entries.push_back({"Noise without repeats",
                             "the change at which the two 95% intervals stop overlapping. They come from slices of "
                             "one window each, so they do not cover differences between runs. --repeat 3 does."});
  }
  if (doubted) {
    notes.entries.push_back({"Marked ?",
                             "one side or both has no interval, so part or all of this change may be noise. "
                             "A prefill point or a latency has none; a change of up to " +
                                 compact(clock_jitter_ms) + " ms in its time is taken as noise."});
  }
  return notes;
}

/// The rows of `measured` that `other` does not have.
inline page_notes unmatched_rows(const std::string& side, const sweep_result& measured, const sweep_result& other,
                                 const context_labels& label) {
  sweep_result alone{.prefill = measured.prefill, .decode = measured.decode};
  std::erase_if(alone.prefill, [&](const prefill_point& point) {
    return std::binary_search(other.prefill.begin(), other.prefill.end(), point,
                              [](auto& a, auto& b) { return a.context < b.context; });
  });
  std::erase_if(alone.decode, [&](const decode_cell& cell) {
    return std::binary_search(other.decode.begin(), other.decode.end(), cell, in_row_order);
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
    const auto twin = std::lower_bound(other.decode.begin(), other.decode.end(), cell, in_row_order);
    return twin != other.decode.end() && twin->identity() == cell.identity() && twin->status == cell.status;
  });
  page_notes notes = reason_notes(measured, label);
  for (page_entry& each : warning_notes(measured, label).entries) notes.entries.push_back(std::move(each));
  for (const std::string& note : measured.run.notes) notes.entries.push_back({{}, note});
  return notes;
}

/// "3 repeats in 3 files", or nothing for a single measurement.
inline std::string repeats_text(const compared_run& run, const sweep_result& measured) {
  int most = 0;
  for (const prefill_point& point : measured.prefill) most = std::max(most, rounds_done(point));
  for (const decode_cell& cell : measured.decode) most = std::max(most, rounds_done(cell));
  return join_known(
      {most > 1 ? counted(most, "repeat") : "", run.files.size() > 1 ? counted(run.files.size(), "file") : ""}, " in ");
}

inline page comparison_head(const run_comparison& all, const context_labels& label) {
  std::vector<std::string> later;
  later.reserve(all.pairs.size());
  for (const comparison& both : all.pairs) later.push_back(both.options.candidate_label);
  page report{"Comparison", join(later, ", ") + " against " + all.pairs.front().options.baseline_label};
  report.answer = comparison_answer(all, label);
  for_each_run(all, [&](const std::string& name, const sweep_result& measured, std::size_t place) {
    report.subtitles.push_back(
        name + ": " +
        join_known({sweep_title(measured), engine_summary(measured.engine), tool_summary(measured.run),
                    measured.run.started_at, repeats_text(all.runs.at(place), measured)},
                   " · "));
  });
  add_comparison_banners(report, all);
  for (const comparison& both : all.pairs)
    add_change_highlights(report, both, later.size() > 1 ? " of " + printable(both.options.candidate_label) : "");
  if (later.size() == 1) add_verdict_highlights(report, all.pairs.front());
  return report;
}

inline std::string direction_text(const comparison& both) {
  return both.options.baseline_label + " → " + both.options.candidate_label;
}

inline void add_run_notes(page& report, const run_comparison& all, const context_labels& label) {
  for (const comparison& both : all.pairs) {
    page_section unmatched{"Not compared", all.pairs.size() > 1 ? direction_text(both) : ""};
    unmatched.add(unmatched_rows(both.options.baseline_label, both.baseline, both.candidate, label));
    unmatched.add(unmatched_rows(both.options.candidate_label, both.candidate, both.baseline, label));
    report.add(std::move(unmatched));
  }
  for_each_run(all, [&](const std::string& name, const sweep_result& measured, std::size_t place) {
    const comparison& first = all.pairs.front();
    report.add("About the " + name + " run", {},
               side_notes(measured, place == 0 ? first.candidate : first.baseline, label));
  });
}

/// Two runs get each change with its noise, and more stand side by side.
inline page comparison_page(const run_comparison& all) {
  const context_labels label = labels_of_contexts(all);
  const bool is_a_pair = all.pairs.size() == 1;
  page report = comparison_head(all, label);
  for (const comparison& both : all.pairs)
    report.add("What did not pass", direction_text(both), finding_notes(both, label));
  for (const comparison& both : all.pairs)
    report.add("Settings that differ", direction_text(both), differing_settings(both));
  add_trade_off_overlays(report, all, label);
  if (is_a_pair) {
    add_change_sections(report, all.pairs.front(), label);
  } else {
    add_side_by_side(report, all, label);
  }
  for (const comparison& both : all.pairs) add_carried_sections(report, both, label);

  page_section prefill{"Prefill", "Prompt tok/s.", {}, is_a_pair ? section_layout::wide : section_layout::graphic};
  if (is_a_pair) prefill.add(prefill_change_table(all.pairs.front(), label));
  if (!is_a_pair || !prefill.blocks.empty()) prefill.add(prefill_overlay(all, label));
  report.add(std::move(prefill));
  report.add("Change and noise", {}, noise_notes(all));
  add_run_notes(report, all, label);
  return report;
}

}  // namespace speedmatrix::detail
