#pragma once

#include <cstddef>
#include <istream>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/line_source.hpp"
#include "speedmatrix/input/detail/log_formats.hpp"
#include "speedmatrix/input/detail/mooncake_format.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_json.hpp"
#include "speedmatrix/input/detail/trace_table.hpp"
#include "speedmatrix/input/detail/weka_format.hpp"

// Tells a file's format by its content, and reads it.

namespace speedmatrix::detail {

inline constexpr std::string_view looks_like_prompts =
    "A trace has the times and lengths of requests. For a data set or a text, use --prompts";

/// An error is the rest of a sentence about the record.
inline result<std::unique_ptr<trace_format>> format_of(const trace_record& first) {
  using format = std::unique_ptr<trace_format>;
  if (weka_format::matches(first)) return format(std::make_unique<weka_format>());
  if (request_records_format::matches(first)) return format(std::make_unique<request_records_format>());
  if (bailian_format::matches(first)) return format(std::make_unique<bailian_format>());

  trace_columns columns = json_rows_format::columns_of(first);
  // Mooncake's lengths may go with a time of another name, or with a date. A log has a usage.
  const bool has_other_time = !first.has("timestamp") || contains(json_view(first["timestamp"]), ":");
  const bool is_table = columns.found() == 3;
  if (mooncake_format::matches(first) && !(is_table && (has_other_time || first.has("usage"))))
    return format(std::make_unique<mooncake_format>());
  if (is_table) return format(std::make_unique<json_rows_format>(std::move(columns)));
  if (first.has("decode") && first.has("engine"))
    return bad_text("is a result, which has no requests: replay the file of --requests-output");
  const bool has_length = columns.prompt && first[columns.names[*columns.prompt]].is_number();
  if (has_length || (columns.time && columns.found() == 2)) return bad_text(columns.what_is_missing());
  return bad_text("is not a request of a trace. " + std::string(looks_like_prompts));
}

/// One pass over one file. An error starts with the line, if it has one.
class trace_reading {
 public:
  trace_reading(std::istream& input, trace_builder& trace) : lines_(input), trace_(trace) {}

  result<void> read() {
    const result<void> outcome = find_start();
    if (lines_.failure()) return *lines_.failure();
    if (!outcome) return outcome.error();
    if (trace_.has_passed_the_part())
      trace_.add_note("The trace is in order of time, so it was read only to line " + grouped(lines_.number()) + '.');
    return {};
  }

  /// The file was read far enough to know that it holds something else. One that is broken may be a trace.
  bool is_no_trace() const { return is_no_trace_; }

 private:
  static bool opens_json(std::string_view line) {
    line = trimmed(line);
    return line.starts_with('{') || line == "[" ||
           (line.starts_with('[') && contains("{[\"]", trimmed(line.substr(1)).substr(0, 1)));
  }

  /// A title, comments or a spreadsheet's details may come first.
  result<void> find_start() {
    constexpr int most_lines_above = 50;
    std::optional<error> nearest;
    int tried = 0;
    for (; tried <= most_lines_above; ++tried) {
      const std::optional<std::string_view> line = lines_.next_with_text();
      if (!line) break;
      if (opens_json(*line)) return read_json_values(*line);
      table_header header = read_table_header(*line);
      if (header.columns.found() == 3) return trace_table(std::move(header), trace_).read(lines_);
      if (header.columns.found() == 2 && !nearest)
        nearest = bad_line(lines_.number(), header.columns.what_is_missing());
    }
    if (nearest) return *nearest;
    if (tried == 0) return bad_text("the file is empty");
    is_no_trace_ = true;
    return bad_text("it is neither JSON nor a table with a header such as time_s,input_tokens,output_tokens. " +
                    std::string(looks_like_prompts));
  }

  result<void> read_json_values(std::string_view first_line) {
    trace_json_source values(lines_);
    for (std::optional line = first_line; line; line = lines_.next_with_text()) {
      const std::size_t number = lines_.number();
      const result<json> value = values.read(*line);
      if (!value) return value.error();
      if (const result<void> added = add_value(*value, values.ids()); !added)
        return bad_line(number, added.error().message);
      if (trace_.has_passed_the_part() && !is_conversations_) break;
    }
    if (format_) format_->describe(trace_);
    return {};
  }

  result<void> add_value(const json& value, std::span<const std::uint64_t> ids) {
    if (const json& list = json_at(value, "requests");
        list.is_array() && !weka_format::matches({value, ids}) && !is_conversations_)
      return add_value(list, ids);
    if (!value.is_array()) return add_record({value, ids});
    for (std::size_t i = 0; i < value.size(); ++i) {
      if (const result<void> added = add_record({value[i], ids}); !added)
        return bad_text("starts a list whose entry " + std::to_string(i + 1) + ' ' + added.error().message);
    }
    return {};
  }

  result<void> add_record(const trace_record& record) {
    if (!format_) {
      result<std::unique_ptr<trace_format>> format = format_of(record);
      is_no_trace_ = !format;
      if (!format) return format.error();
      format_ = std::move(*format);
      is_conversations_ = weka_format::matches(record);
    }
    return format_->add(record, trace_);
  }

  line_source lines_;
  trace_builder& trace_;
  std::unique_ptr<trace_format> format_;
  bool is_conversations_{false};  ///< Each record starts at time 0.
  bool is_no_trace_{false};
};

struct trace_file_outcome {
  result<void> read{};
  bool is_no_trace{false};
};

/// Adds a file to `trace`. Where a part is chosen and the first request is not the earliest, it is read twice.
inline trace_file_outcome add_trace_file(std::istream& input, trace_builder& trace) {
  const std::istream::pos_type start = input.tellg();
  trace.start_recording();
  trace_reading first(input, trace);
  if (result<void> read = first.read(); !read || !trace.needs_second_reading())
    return {std::move(read), first.is_no_trace()};
  input.clear();
  if (start == std::istream::pos_type(-1) || !input.seekg(start))
    return {
        bad_text("it is not in order of time, so a part can't be chosen from a pipe: save it as a file, or sort it")};
  trace.start_second_reading();
  return {trace_reading(input, trace).read()};
}

}  // namespace speedmatrix::detail
