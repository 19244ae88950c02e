#pragma once

#include <string>

#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

struct report_arguments {
  std::string file{};    ///< FILE: "A result of speedmatrix or llm-inference-bench; - for standard input"
  std::string format{};  ///< --format: "text, markdown, csv, html, json or llm-inference-bench (default: text, or as
                         ///< --output ends)"
  std::string output{};  ///< --output: "Write the report to this file, not to standard output"
};

/// `speedmatrix report`: redraws a saved run. Gives the exit status.
result<int> report_command(const report_arguments& arguments);

}  // namespace speedmatrix::frontend
