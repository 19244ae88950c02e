#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/clock_times.hpp"
#include "speedmatrix/input/detail/table_numbers.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_columns.hpp"

namespace speedmatrix::detail {

/// The unit, in seconds, in which `time` is a Unix time between 2017 and 2039.
inline std::optional<double> unix_time_unit(double time) {
  for (const double unit : {1.0, 1e-3, 1e-6, 1e-9}) {
    if (time * unit > 1.5e9 && time * unit < 2.2e9) return unit;
  }
  return std::nullopt;
}

/// Makes requests of rows with a time and two lengths: Azure's, BurstGPT's or anyone's.
class trace_rows {
 public:
  using cell_source = std::function<std::string_view(std::size_t column)>;

  /// `columns` has all that a trace needs.
  trace_rows(trace_columns columns, char separator) : columns_(std::move(columns)), numbers_(separator) {}

  const trace_columns& columns() const { return columns_; }

  /// From a row of units below the header.
  void set_time_unit(std::optional<double> seconds) {
    if (!columns_.time_unit) columns_.time_unit = seconds;
  }

  /// An error is the rest of a sentence about the row.
  result<recorded_request> read(const cell_source& cell) {
    const result<int> prompt = tokens_in(*columns_.prompt, cell);
    if (!prompt) return prompt.error();
    const result<int> output = tokens_in(*columns_.output, cell);
    if (!output) return output.error();
    const result<nanoseconds> time = time_in(cell);
    if (!time) return bad_cell(*columns_.time, cell, time.error().message);
    recorded_request row{.request = {.time = *time, .prompt_tokens = *prompt, .output_tokens = *output}};

    const std::string_view session = columns_.session ? cell(*columns_.session) : "";
    if (session.empty() || is_one_of(session, "null NULL None nan NaN N/A n/a -")) return row;
    row.link = {.name = fingerprint(session), .follows = fingerprint(session)};
    if (!columns_.elapsed || cell(*columns_.elapsed).empty()) return row;
    const result<double> elapsed = numbers_.read(cell(*columns_.elapsed), false);
    if (!elapsed) return bad_cell(*columns_.elapsed, cell, elapsed.error().message);
    row.link->elapsed = recorded_time(*elapsed * columns_.elapsed_unit);
    return row;
  }

  /// `other_format` names a file that is none of the published ones.
  void describe(trace_builder& trace, const std::string& other_format) const {
    trace.add_format(columns_.format.empty() ? other_format : columns_.format);
    if (columns_.format.empty()) {
      trace.add_note("The trace's times are read from " + name_of(*columns_.time) +
                     (is_unix_time_ ? " as Unix time" : "") + ", and its lengths from " + name_of(*columns_.prompt) +
                     " and " + name_of(*columns_.output) + '.');
    }
    if (clock_.has_only_minutes())
      trace.add_note("The trace's times have no seconds, so the requests of each minute are sent together.");
  }

 private:
  std::string name_of(std::size_t column) const { return '"' + excerpt(columns_.names[column], 60) + '"'; }

  error bad_cell(std::size_t column, const cell_source& cell, const std::string& problem) const {
    if (!cell(column).empty())
      return bad_text("has \"" + excerpt(cell(column), 60) + "\" as its " + name_of(column) + ", which " + problem);
    return bad_text("has no " + name_of(column) +
                    (column == columns_.time ? "" : ": write 0 for a request that failed"));
  }

  result<int> tokens_in(std::size_t column, const cell_source& cell) {
    const result<double> count = numbers_.read(cell(column), true);
    if (!count) return bad_cell(column, cell, count.error().message);
    if (const std::optional<int> tokens = recorded_tokens(*count)) return *tokens;
    return bad_cell(column, cell, "is not a whole number of tokens from 0 to a billion");
  }

  result<nanoseconds> time_in(const cell_source& cell) {
    const std::string_view text = cell(*columns_.time);
    if (!has_clock_times_) has_clock_times_ = contains(text, ":") || read_date(lower_case(text)).day_first;
    if (!*has_clock_times_) return numeric_time(text);
    const bool needs_date = columns_.date && text.find(':') <= 2;
    const result<nanoseconds> time =
        needs_date ? clock_.read(std::string(cell(*columns_.date)) + ' ' + std::string(text)) : clock_.read(text);
    if (!time) return time.error();
    return nanoseconds(std::chrono::round<std::chrono::microseconds>(*time));
  }

  result<nanoseconds> numeric_time(std::string_view text) {
    const std::string_view digits = text.substr(0, text.find_last_of("0123456789") + 1);
    const column_name after = digits == text ? column_name{} : read_column_name(text.substr(digits.size()));
    const std::optional<double> own_unit = after.stem.empty() ? after.unit_seconds : std::nullopt;
    const bool likely_whole = own_unit.value_or(columns_.time_unit.value_or(1)) < 1;
    const result<double> number = numbers_.read(own_unit ? digits : text, likely_whole);
    if (!number) return number.error();
    if (!own_unit && !columns_.time_unit) {
      columns_.time_unit = unix_time_unit(*number);
      is_unix_time_ = true;
    }
    const std::optional<double> unit = own_unit ? own_unit : columns_.time_unit;
    if (!unit) return bad_text("could be in seconds or milliseconds: name the column time_s or time_ms");
    if (const std::optional<nanoseconds> time = recorded_time(*number * *unit)) return *time;
    return bad_text("is too large for its unit");
  }

  trace_columns columns_;
  table_numbers numbers_;
  clock_times clock_;
  std::optional<bool> has_clock_times_;  ///< Or else numbers. The first row decides.
  bool is_unix_time_{false};
};

}  // namespace speedmatrix::detail
