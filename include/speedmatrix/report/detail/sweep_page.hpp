#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/detail_tables.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/remarks.hpp"
#include "speedmatrix/report/detail/replica_tables.hpp"
#include "speedmatrix/report/detail/row_counts.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/detail/setup_facts.hpp"
#include "speedmatrix/report/detail/sweep_answer.hpp"
#include "speedmatrix/report/detail/sweep_charts.hpp"
#include "speedmatrix/report/detail/sweep_tables.hpp"
#include "speedmatrix/report/detail/traffic_charts.hpp"
#include "speedmatrix/report/detail/users_carried.hpp"

// The page of one sweep.

namespace speedmatrix::detail {

/// "5 contexts (8K–120K) × 8 concurrency levels (1–128) · prefill at 8K, 16K"
inline std::string axes_summary(const sweep_result& measured, const std::vector<mode_cells>& modes,
                                const context_labels& label) {
  const auto span = [](const std::string& low, const std::string& high) {
    return " (" + (low == high ? low : low + "–" + high) + ')';
  };
  std::vector<std::string> parts;
  for (const mode_cells& mode : modes) {
    const auto loads = mode.loads();
    const std::string columns = was_searched(measured, mode) ? std::string("a search of ") + mode.kind().quantity
                                                             : counted(loads.size(), mode.kind().level);
    const std::string rows = counted(mode.by_context().size(), "context") +
                             span(label(mode.cells.front()->context), label(mode.cells.back()->context));
    parts.push_back((modes.size() > 1 ? mode.title + ": " : "") +
                    (mode.cells.front()->speed_up          ? "one trace"
                     : mode.cells.front()->injected_tokens ? counted(mode.by_context().size(), "row")
                                                           : rows) +
                    " × " + columns +
                    span(mode.kind().amount(loads.begin()->size()), mode.kind().amount(loads.rbegin()->size())));
  }
  if (!measured.prefill.empty()) {
    parts.push_back("prefill at " + list_text(measured.prefill, [&](auto& point) { return label(point.context); }));
  }
  return join(parts, " · ");
}

inline void add_sweep_banners(page& report, const sweep_result& measured) {
  report.simulated = measured.simulated;
  if (measured.simulated) {
    report.banners.push_back(
        {"SIMULATED", "these figures come from a model of a server. Nothing ran on a GPU.", page_tone::caution});
  }
  if (const std::string outcome = outcome_text(measured.run.outcome); !outcome.empty()) {
    const std::vector<std::string>& lost = measured.run.lost_replicas;
    const std::string which = lost.empty() ? "" : " (" + join(lost, ", ") + ')';
    report.banners.push_back({"INCOMPLETE", "this run " + outcome + which + '.', page_tone::bad});
  } else if (!has_measured_row(measured)) {
    report.banners.push_back({"NOTHING MEASURED", "every measurement was skipped or failed.", page_tone::bad});
  }
}

/// Another tool's times stay as its own pages print them, so that the two can be set side by side.
inline time_format time_format_of(const sweep_result& measured) {
  return measured.run.tool == run_info{}.tool ? format_time : format_milliseconds;
}

inline void add_setup(page& report, const sweep_result& measured) {
  report.add("Hardware", {}, hardware_facts(measured), section_layout::narrow);
  report.add("Engine", {}, engine_facts(measured.engine), section_layout::narrow);
  report.add("Run", {}, run_facts(measured), section_layout::narrow);
  report.add("Trace", {}, trace_facts(measured));
  report.add("Launch command", {}, page_command{measured.engine.launch_command});
}

inline void add_prefill(page& report, const sweep_result& measured, const context_labels& label) {
  page_section section{"Prefill", "Prompt tok/s by context length, from a prompt that the server has not seen."};
  section.add(prefill_table(measured, label, time_format_of(measured)));
  page_chart chart = empty_prefill_chart();
  add_prefill_series(chart, measured, {}, 0, label);
  section.add(std::move(chart));
  report.add(std::move(section));
}

inline std::string matrix_axes(const mode_cells& mode) {
  return "rows are " + lower_case(mode.row_heading) + " length, columns are " + mode.kind().columns + '.';
}

inline void add_matrix(page& report, const sweep_result& measured, const mode_cells& mode,
                       const context_labels& label) {
  const plan& settings = measured.run.settings;
  const bool listed = was_searched(measured, mode) || is_sparse(mode);
  page_section section{mode.title, listed ? "The cells that were tried, by context."
                                          : "Total tok/s, with median TTFT beneath; " + matrix_axes(mode)};
  section.add(listed ? tried_cells_table(mode, settings, label)
                     : speed_matrix(mode, settings, label, time_format_of(measured)));
  section.add(matrix_legend(mode, measured.run));
  section.layout = section_layout::lead;
  report.add(std::move(section));
  if (const auto& target = settings.slo) {
    report.add(carried_title(mode), "The target is " + target_text(*target) + '.',
               users_carried_table(measured, mode, label), section_layout::lead);
  }
}

inline void add_topic(page& report, const figure_topic& topic, const std::vector<mode_cells>& modes,
                      const context_labels& label, section_layout layout) {
  page_table table = topic_table(topic, modes, label);
  table.headline = layout == section_layout::lead;
  report.add(topic.title, topic.caption, std::move(table), layout);
}

inline bool asks_about_the_cache(const sweep_result& measured) {
  return std::ranges::any_of(measured.decode, [&](auto& cell) { return reuses_prefixes(cell, measured.run.settings); });
}

inline page_notes run_notes(const run_info& run) {
  page_notes notes;
  for (const std::string& note : run.notes) notes.entries.push_back({{}, note});
  return notes;
}

inline page sweep_page(const sweep_result& measured) {
  const context_labels label(measured);
  const std::vector<mode_cells> modes = cells_by_mode(measured);
  page report{"Speed test matrix", labelled_title(measured)};
  const std::string replicas = measured.run.replicas.empty() ? "" : counted(measured.run.replicas.size(), "replica");
  report.subtitles = {join_known({engine_summary(measured.engine), replicas}, " · "),
                      axes_summary(measured, modes, label)};
  std::erase(report.subtitles, "");
  add_sweep_banners(report, measured);
  report.answer = sweep_answer(measured, modes, label);
  add_highlights(report, measured, modes, label);
  add_setup(report, measured);
  add_prefill(report, measured, label);
  for (const mode_cells& mode : modes) add_matrix(report, measured, mode, label);
  report.add("Warnings", {}, warning_notes(measured, label), section_layout::lead);
  report.add("Rows without a figure", {}, reason_notes(measured, label), section_layout::lead);
  const bool cache_leads = asks_about_the_cache(measured);
  if (cache_leads) add_topic(report, cache_topic(), modes, label, section_layout::lead);
  for (const figure_topic& topic : traffic_topics()) add_topic(report, topic, modes, label, section_layout::lead);
  const bool queue_leads = measured.run.settings.allow_queueing;
  if (queue_leads) add_topic(report, queue_topic(), modes, label, section_layout::lead);
  report.add("Notes", {}, run_notes(measured.run), section_layout::lead);
  for (const mode_cells& mode : modes) {
    add_turn_charts(report, mode, label);
    add_timelines(report, mode, label);
    add_mode_charts(report, mode, label);
  }
  report.add("All measurements",
             "Latencies are medians, and time between tokens is the median of the requests' means. Total tok/s adds "
             "up all requests; for prefill it is the prompt's.",
             all_measurements_table(measured, label, time_format_of(measured)));
  report.add("Replicas",
             "Each server's part of a cell. Their tok/s add up to its total. The speed per request and TTFT are "
             "medians, and requests include the warm-up's. "
             "One that got no request is left out.",
             replica_table(measured.run, modes, label));
  add_topic(report, long_run_topic(), modes, label, section_layout::wide);
  if (!queue_leads) add_topic(report, queue_topic(), modes, label, section_layout::wide);
  if (!cache_leads) add_topic(report, cache_topic(), modes, label, section_layout::wide);
  for (const figure_topic& topic : figure_topics()) {
    add_topic(report, topic, modes, label, section_layout::wide);
  }
  return report;
}

}  // namespace speedmatrix::detail
