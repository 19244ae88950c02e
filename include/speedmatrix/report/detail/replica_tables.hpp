#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/detail_tables.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"

// Each replica's part of the cells.

namespace speedmatrix::detail {

inline std::string replica_name(const run_info& run, std::size_t number) {
  if (number >= run.replicas.size()) return "replica " + grouped(number);
  const std::string& address = run.replicas[number];
  return address.substr(address.starts_with("http://") ? 7 : 0);
}

inline page_table replica_table(const run_info& run, const std::vector<mode_cells>& modes,
                                const context_labels& label) {
  page_table table{
      .columns =
          {{"Cell", true}, {"Replica", true}, {"Total tok/s"}, {"Per request"}, {"TTFT"}, {"Requests"}, {"Failed"}},
      .label_columns = 2};
  for (const mode_cells& mode : modes) {
    for (const decode_cell* cell : mode.cells) {
      for (std::size_t i = 0; i < cell->replicas.size(); ++i) {
        const replica_figures& part = cell->replicas[i];
        if (part.requests == 0) continue;
        table.rows.push_back({{mode.cell_prefix(modes.size()) + cell_label(*cell, label)},
                              {replica_name(run, i)},
                              {format_figure(part.total_tokens_per_second)},
                              {format_figure(part.per_request_tokens_per_second)},
                              {format_time(part.ttft_ms, 0)},
                              {grouped(part.requests)},
                              {grouped(part.failed_requests)}});
      }
    }
  }
  return table;
}

/// For the short page: how the highest total was split.
inline void add_brief_replicas(page& report, const sweep_result& measured, const context_labels& label) {
  const auto peak = std::ranges::max_element(measured.decode, {}, &decode_cell::total_tokens_per_second);
  if (peak == measured.decode.end() || !is_valid_row(*peak) || peak->replicas.empty()) return;
  std::vector<std::string> rates;
  rates.reserve(peak->replicas.size());
  for (const replica_figures& part : peak->replicas) rates.push_back(format_short(part.total_tokens_per_second));
  std::string text = join(rates, " + ");
  if (rates.size() > 8) {
    const auto [least, most] = std::ranges::minmax(peak->replicas, {}, &replica_figures::total_tokens_per_second);
    text = format_short(least.total_tokens_per_second) + " to " + format_short(most.total_tokens_per_second);
  }
  report.highlights.push_back({"Tok/s of " + counted(rates.size(), "replica"), text, "at " + cell_label(*peak, label)});
}

}  // namespace speedmatrix::detail
