#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include "speedmatrix/report/detail/comparison_verdict.hpp"
#include "speedmatrix/report/detail/csv_format.hpp"
#include "speedmatrix/report/detail/record_json.hpp"
#include "speedmatrix/report/run_comparison.hpp"

// A comparison for programs: one row for each figure of each later run. A key, once released, stays.

namespace speedmatrix::detail {

/// Empty, and so null, for no verdict.
inline std::string verdict_name(std::optional<gate_verdict> verdict) {
  constexpr std::array names{"pass", "inconclusive", "regression"};
  return verdict ? names.at(static_cast<std::size_t>(*verdict)) : "";
}

void visit_change(const std::string& label, const comparison& both, const figure_change& each, auto& field) {
  constexpr std::array directions{"faster", "slower", "within_noise", "lost", "gained", "no_figures"};
  const auto [before, after] = rows_of(both, each);
  field("label", label);
  field("mode", before.mode);
  field("context", before.context);
  field("concurrency", before.concurrency, key_rule::zero_is_null);
  field("request_rate", before.request_rate);
  field("speed_up", before.speed_up);
  field("injected_tokens", before.injected_tokens);
  field("figure", std::string(kind_of(each.figure).key));
  field("baseline", each.baseline);
  field("candidate", each.candidate);
  field("change", each.change);
  field("noise", each.noise);
  field("direction", std::string(directions.at(static_cast<std::size_t>(each.verdict))));
  field("verdict", verdict_name(verdict_of(each, both.options)));
  field("repeats_needed", each.repeats_needed);
  field("seconds_needed", each.seconds_needed);
  field("baseline_status", before.status);
  field("candidate_status", after.status);
  field("baseline_repeats", rounds_done(before));
  field("candidate_repeats", rounds_done(after));
}

inline nlohmann::ordered_json run_as_json(const compared_run& run, const sweep_result& measured) {
  record_writer field;
  field("label", run.label);
  field("files", run.files);
  field("simulated", measured.simulated);
  field("outcome", measured.run.outcome);
  return field.object();
}

inline std::string comparison_as_json(const run_comparison& all) {
  const comparison& first = all.pairs.front();
  const auto verdict = [&first](gate_verdict found) {
    return record_writer::write(is_gate(first.options) ? verdict_name(found) : "");
  };
  auto runs = nlohmann::ordered_json::array({run_as_json(all.runs.front(), first.baseline)});
  auto rows = nlohmann::ordered_json::array();
  for (std::size_t i = 0; i < all.pairs.size(); ++i) {
    const comparison& both = all.pairs[i];
    const compared_run& run = all.runs.at(i + 1);
    runs.push_back(run_as_json(run, both.candidate));
    runs.back()["verdict"] = verdict(both.verdict());
    runs.back()["doubt"] = record_writer::write(both.doubt);
    runs.back()["missing_rows"] = unjudged_rows(both);
    for (const figure_change& each : both.changes) {
      record_writer field;
      visit_change(run.label, both, each, field);
      rows.push_back(field.object());
    }
  }
  return json_text({{"verdict", verdict(all.verdict())},
                    {"max_regression", record_writer::write(first.options.max_regression)},
                    {"max_latency_regression", record_writer::write(first.options.max_latency_regression)},
                    {"runs", std::move(runs)},
                    {"rows", std::move(rows)}},
                   2) +
         '\n';
}

/// Every line says whether a side is simulated, and what it is set against.
inline std::string comparison_as_csv(const run_comparison& all) {
  csv_fields heading;
  visit_change({}, {.baseline = {.decode = {{}}}, .candidate = {.decode = {{}}}}, {}, heading);
  std::string text = "source,baseline_label," + join(heading.names, ",") + '\n';
  for (std::size_t i = 0; i < all.pairs.size(); ++i) {
    const comparison& both = all.pairs[i];
    const std::string source = both.baseline.simulated || both.candidate.simulated ? "SIMULATED," : "measured,";
    for (const figure_change& each : both.changes) {
      csv_fields field;
      visit_change(all.runs.at(i + 1).label, both, each, field);
      text += source + csv_text(all.runs.front().label) + ',' + join(field.values, ",") + '\n';
    }
  }
  return text;
}

}  // namespace speedmatrix::detail
