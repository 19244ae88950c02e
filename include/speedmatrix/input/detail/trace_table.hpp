#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/line_source.hpp"
#include "speedmatrix/input/detail/table_row.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_columns.hpp"
#include "speedmatrix/input/detail/trace_rows.hpp"

// A trace in CSV or TSV, with what spreadsheets add to it.

namespace speedmatrix::detail {

struct table_header {
  trace_columns columns{};
  char separator{','};
  std::size_t width{0};  ///< With any columns that have no name.
};

/// With the separator that shows the most of a trace's columns.
inline table_header read_table_header(std::string_view line) {
  table_header best;
  for (const char separator : {',', ';', '\t', '|'}) {
    table_row row(separator);
    row.add_line(line.substr(0, 16384));
    trace_columns columns = find_trace_columns(row.cells());
    if (columns.found() > best.columns.found()) best = {std::move(columns), separator, row.size()};
  }
  return best;
}

/// Reads the rows below a header.
class trace_table {
 public:
  trace_table(table_header header, trace_builder& trace)
      : rows_(std::move(header.columns), header.separator),
        row_(header.separator),
        width_(header.width),
        trace_(trace) {}

  result<void> read(line_source& lines) && {
    while (!trace_.has_passed_the_part()) {
      const std::optional<std::string_view> line = lines.next_with_text();
      if (!line) break;
      const std::size_t number = lines.number();
      for (row_.add_line(*line); row_.is_open();) {
        const std::optional<std::string_view> more = lines.next();
        if (!more) return bad_line(number, "opens a quote that is never closed");
        if (row_.bytes() > max_line_bytes) return line_too_long(number);
        row_.add_line(*more);
      }
      if (const result<void> added = add_row(); !added) return bad_line(number, added.error().message);
    }
    rows_.describe(trace_, "CSV");
    return {};
  }

 private:
  result<void> add_row() {
    const std::size_t cells = row_.filled_size();
    if (cells == 0) return {};
    result<recorded_request> request = rows_.read([this](std::size_t column) { return row_[column]; });
    if (!request) return passes_over_row() ? result<void>() : request.error();
    has_rows_ = true;
    if (cells > width_) {
      return bad_text("has " + counted(cells, "cell") + " under a header of " + grouped(width_) +
                      ": a value with the separator in it needs quotes");
    }
    const result<int> added = trace_.add(std::move(*request));
    return added ? result<void>() : added.error();
  }

  /// A row of units, a header that is repeated where files were joined, a comment or a row of totals.
  bool passes_over_row() {
    const trace_columns& columns = rows_.columns();
    const auto has_digit = [&](std::size_t column) { return std::ranges::any_of(row_[column], is_decimal_digit); };
    if (row_[0].starts_with("# ")) return true;
    if (has_digit(*columns.time)) return false;
    const std::vector<std::string> cells = row_.cells();
    if (cells == columns.names) return true;
    if (!has_rows_ && !has_digit(*columns.prompt) && !has_digit(*columns.output)) {
      rows_.set_time_unit(read_column_name(row_[*columns.time]).unit_seconds);
      has_rows_ = true;
      return true;
    }
    const bool totals = std::ranges::any_of(cells, [](const std::string& cell) {
      return is_one_of(read_column_name(cell).stem, "total totals grandtotal sum average mean");
    });
    if (totals) trace_.add_note("The trace has a row of totals, which is left out.");
    return totals;
  }

  trace_rows rows_;
  table_row row_;
  std::size_t width_;
  trace_builder& trace_;
  bool has_rows_{false};
};

}  // namespace speedmatrix::detail
