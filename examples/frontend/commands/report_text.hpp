#pragma once

#include <string>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

// The report layer as the front end uses it, compiled once.

namespace speedmatrix::frontend {

std::string result_file_text(const sweep_result& measured);

result<void> check_report_format(const std::string& format);

/// `format` has passed `check_report_format`.
std::string report_text(const sweep_result& measured, const std::string& format);

/// `measured` against the figures of a published page, in "text" or "markdown", or why they can't be compared.
std::string published_comparison_text(const std::string& page, const sweep_result& measured, const std::string& format);

}  // namespace speedmatrix::frontend
