#pragma once

#include <algorithm>
#include <cstddef>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/trace.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_reading.hpp"

// Reads recorded traffic. docs/traces.md has the formats and the limits.

namespace speedmatrix {

/// The requests to keep, by their time from the file's earliest. Give `trace_plan` the same two values.
struct trace_range {
  nanoseconds start{};
  std::optional<nanoseconds> duration{};
};

/// Reads a trace in any known format, in pieces, so only the part has to fit in memory. Its times stay those of the
/// whole file. How the file was saved changes neither the requests nor their digest.
///
/// Open `input` in binary mode. An error is `bad_input`, and names the file and the line.
inline result<request_trace> read_trace(std::istream& input, const std::string& name, const trace_range& part = {}) {
  detail::trace_builder trace(part.start, part.duration);
  const result<void> read = detail::add_trace_file(input, trace).read;
  result<request_trace> whole = read ? std::move(trace).finish(name) : read.error();
  if (!whole) return detail::bad_file(name, whole.error());
  return whole;
}

/// Makes one trace of the files of a folder. Each starts at time 0, and has conversations and block ids of its own.
class trace_folder {
 public:
  explicit trace_folder(std::string name, const trace_range& part = {})
      : name_(std::move(name)), trace_(part.start, part.duration) {}

  /// A file that is no trace, by its name or its content, is passed over with a note. After an error, add no more.
  result<void> add(std::istream& input, const std::string& file_name) {
    if (file_name.starts_with('.')) return {};
    const std::string ending = detail::lower_case(file_name.substr(file_name.rfind('.') + 1));
    if (detail::is_one_of(ending, "json jsonl ndjson csv tsv")) {
      const detail::trace_file_outcome outcome = detail::add_trace_file(input, trace_);
      if (outcome.read) return {};
      if (!outcome.is_no_trace) return detail::bad_file(name_ + '/' + file_name, outcome.read.error());
    }
    passed_over_.push_back(file_name);
    return {};
  }

  result<request_trace> finish() && {
    const std::string others = detail::excerpt(detail::join(passed_over_, ", "), 200);
    if (!others.empty())
      trace_.add_note("These are in the trace's folder, and were not read as traces: " + others + '.');
    result<request_trace> whole = std::move(trace_).finish(name_);
    if (whole) return whole;
    error failure = whole.error();
    if (!others.empty())
      failure.message += ". Only traces in .json, .jsonl, .csv and .tsv files are read, and not " + others;
    return detail::bad_file(name_, failure);
  }

 private:
  std::string name_;
  detail::trace_builder trace_;
  std::vector<std::string> passed_over_;
};

}  // namespace speedmatrix
