#pragma once

#include <istream>
#include <memory>
#include <string>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_reading.hpp"
#include "speedmatrix/input/trace_file.hpp"

namespace speedmatrix {

result<request_trace> read_trace(std::istream& input, const std::string& name, const trace_range& part) {
  detail::trace_builder trace(part.start, part.duration);
  const result<void> read = detail::add_trace_file(input, trace).read;
  result<request_trace> whole = read ? std::move(trace).finish(name) : read.error();
  if (!whole) return detail::bad_file(name, whole.error());
  return whole;
}

trace_folder::trace_folder(std::string name, const trace_range& part)
    : name_(std::move(name)), trace_(std::make_unique<detail::trace_builder>(part.start, part.duration)) {}
trace_folder::trace_folder(trace_folder&&) noexcept = default;
trace_folder& trace_folder::operator=(trace_folder&&) noexcept = default;
trace_folder::~trace_folder() = default;

result<void> trace_folder::add(std::istream& input, const std::string& file_name) {
  if (file_name.starts_with('.')) return {};
  const std::string ending = detail::lower_case(file_name.substr(file_name.rfind('.') + 1));
  if (detail::is_one_of(ending, "json jsonl ndjson csv tsv")) {
    const detail::trace_file_outcome outcome = detail::add_trace_file(input, *trace_);
    if (outcome.read) return {};
    if (!outcome.is_no_trace) return detail::bad_file(name_ + '/' + file_name, outcome.read.error());
  }
  passed_over_.push_back(file_name);
  return {};
}

result<request_trace> trace_folder::finish() && {
  const std::string others = detail::excerpt(detail::join(passed_over_, ", "), 200);
  if (!others.empty())
    trace_->add_note("These are in the trace's folder, and were not read as traces: " + others + '.');
  result<request_trace> whole = std::move(*trace_).finish(name_);
  if (whole) return whole;
  error failure = whole.error();
  if (!others.empty())
    failure.message += ". Only traces in .json, .jsonl, .csv and .tsv files are read, and not " + others;
  return detail::bad_file(name_, failure);
}

}  // namespace speedmatrix
