#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "speedmatrix/input/trace_file.hpp"
#include "support/refusal.hpp"

namespace speedmatrix::test_support {

inline result<request_trace> read_trace_text(const std::string& bytes, const trace_range& part = {}) {
  std::istringstream input(bytes);
  return read_trace(input, "t", part);
}

inline request_trace trace_of(const std::string& bytes, const trace_range& part = {}) {
  return read_trace_text(bytes, part).value();
}

inline std::string trace_refusal(const std::string& bytes, const trace_range& part = {}) {
  return refusal_of(read_trace_text(bytes, part));
}

inline std::vector<double> seconds_of(const request_trace& trace) {
  std::vector<double> times;
  times.reserve(trace.requests.size());
  for (const trace_request& request : trace.requests) times.push_back(to_seconds(request.time));
  return times;
}

}  // namespace speedmatrix::test_support
