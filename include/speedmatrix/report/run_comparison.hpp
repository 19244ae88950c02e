#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/comparison.hpp"

// Any number of results, pooled by their labels, each against the first.

namespace speedmatrix {

struct named_result {
  std::string name{};  ///< Such as its file's. It stands in for a label that the result lacks.
  sweep_result measured{};
};

struct compared_run {
  std::string label{};
  std::vector<std::string> files{};  ///< The names of the results that are pooled in it.
};

struct run_comparison {
  std::vector<compared_run> runs{};  ///< The baseline first.
  std::vector<comparison> pairs{};   ///< One for each later run.

  gate_verdict verdict() const {
    gate_verdict worst = gate_verdict::pass;
    for (const comparison& both : pairs) worst = std::max(worst, both.verdict());
    return worst;
  }
};

namespace detail {

/// One row for each cell, in order. A result that did not reach a row says nothing about it.
inline std::vector<decode_cell> pooled_rows(const std::vector<decode_cell>& all,
                                            const std::optional<service_target>& target) {
  std::map<decltype(all.front().identity()), std::vector<decode_cell>> by_cell;
  for (const decode_cell& row : all) by_cell[row.identity()].push_back(row);
  std::vector<decode_cell> rows;
  for (auto& [identity, measured] : by_cell) {
    const decode_cell first = measured.front();
    std::erase_if(measured, [](const decode_cell& row) { return row.pending; });
    rows.push_back(measured.size() > 1 ? pooled_row(measured, target, "file")
                   : measured.empty()  ? first
                                       : measured.front());
  }
  return rows;
}

/// Repeats should be of one set-up. They may well use other seeds, or cover other rows.
inline std::string pooling_doubt(const named_result& first, const named_result& other) {
  const auto settings_of = [](const sweep_result& measured) {
    plan settings = measured.run.settings;
    settings.seed = 0;
    settings.contexts.clear();
    settings.concurrency.clear();
    std::vector<setting> all = server_settings(measured);
    for (setting& each : plan_settings(settings)) all.push_back(std::move(each));
    all.push_back({"launch command", measured.engine.launch_command});
    return all;
  };
  std::vector<std::string> names;
  for (const setting_difference& each : differences(settings_of(first.measured), settings_of(other.measured)))
    names.push_back(each.name);
  if (names.empty()) return {};
  return other.name + " is pooled as a repeat of " + first.name + ", but differs in: " + join(names, ", ") + '.';
}

/// The first result, with the rows and notes of all.
inline result<sweep_result> pooled_result(const std::vector<named_result>& results) {
  sweep_result pooled = results.front().measured;
  std::vector<decode_cell> points = prefill_cells(pooled);
  for (auto each = results.begin() + 1; each != results.end(); ++each) {
    const sweep_result& more = each->measured;
    const std::string clash = excerpt(each->name) + " has the label \"" + excerpt(pooled.run.label, 60) + "\", and ";
    if (more.simulated != pooled.simulated)
      return error{error_kind::bad_input, clash + "simulated and real results can't be pooled under one"};
    if (!each->name.empty() && std::ranges::count(results, each->name, &named_result::name) > 1)
      return error{error_kind::bad_input, clash + "is given twice, which would hide the noise between repeats"};
    for (decode_cell& point : prefill_cells(more)) points.push_back(std::move(point));
    pooled.decode.insert(pooled.decode.end(), more.decode.begin(), more.decode.end());
    if (more.run.outcome != run_outcome::finished) pooled.run.outcome = more.run.outcome;
    std::vector<std::string> notes = more.run.notes;
    notes.push_back(pooling_doubt(results.front(), *each));
    for (const std::string& note : notes) {
      if (!note.empty() && std::ranges::count(pooled.run.notes, note) == 0) pooled.run.notes.push_back(note);
    }
  }
  if (results.size() == 1) return pooled;
  pooled.decode = pooled_rows(pooled.decode, pooled.run.settings.slo);
  pooled.prefill.clear();
  for (const decode_cell& point : pooled_rows(points, {})) pooled.prefill.push_back(as_point(point));
  pooled.run.slo_met = target_verdict(pooled);
  return pooled;
}

/// In the order in which their labels first appear. Two results are never pooled, since that would leave one run.
inline std::vector<std::vector<named_result>> grouped_by_label(std::vector<named_result> results) {
  std::vector<std::vector<named_result>> groups;
  for (named_result& each : results) {
    const std::string& label = each.measured.run.label;
    const auto group = std::ranges::find_if(groups, [&](const std::vector<named_result>& members) {
      return results.size() > 2 && !label.empty() && members.front().measured.run.label == label;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(each));
  }
  return groups;
}

inline std::vector<compared_run> named_runs(const std::vector<std::vector<named_result>>& groups,
                                            const comparison_options& options) {
  std::vector<compared_run> runs;
  for (const std::vector<named_result>& group : groups) {
    compared_run run{group.front().measured.run.label};
    if (run.label.empty() && groups.size() == 2)
      run.label = runs.empty() ? options.baseline_label : options.candidate_label;
    if (run.label.empty()) run.label = group.front().name;
    if (run.label.empty() || std::ranges::count(runs, run.label, &compared_run::label) > 0)
      run.label += (run.label.empty() ? "#" : " #") + std::to_string(runs.size() + 1);
    for (const named_result& each : group) run.files.push_back(each.name);
    runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace detail

/// Pools the results that share a `run.label` as repeats, and sets each run against the first by `compare_results`.
/// The labels of `options` serve where there are two runs and one has none. Fails with bad_input as that does, and if
/// fewer than two runs are left.
inline result<run_comparison> compare_runs(std::vector<named_result> results, comparison_options options = {}) {
  const auto groups = detail::grouped_by_label(std::move(results));
  if (groups.size() < 2) {
    return error{error_kind::bad_input,
                 "there is only one run: results with one label are pooled as repeats, so add one with another label"};
  }
  run_comparison all{detail::named_runs(groups, options)};
  const result<sweep_result> baseline = detail::pooled_result(groups.front());
  if (!baseline) return baseline.error();
  options.baseline_label = detail::excerpt(all.runs.front().label, 60);
  for (std::size_t i = 1; i < groups.size(); ++i) {
    result<sweep_result> candidate = detail::pooled_result(groups[i]);
    if (!candidate) return candidate.error();
    options.candidate_label = detail::excerpt(all.runs[i].label, 60);
    result<comparison> both = compare_results(*baseline, std::move(*candidate), options);
    if (!both && groups.size() == 2) return both.error();
    if (!both)
      return error{both.error().kind,
                   options.candidate_label + " against " + options.baseline_label + ": " + both.error().message};
    all.pairs.push_back(std::move(*both));
  }
  return all;
}

}  // namespace speedmatrix
