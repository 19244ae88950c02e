#pragma once

#include <string>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

// The report layer as the front end uses it, compiled once.

namespace speedmatrix::frontend {

std::string result_file_text(const sweep_result& measured);

result<void> check_report_format(const std::string& format);

/// `format` has passed `check_report_format`. A summary names `result_path`, if the result is kept there.
std::string report_text(const sweep_result& measured, const std::string& format, const std::string& result_path = {});

/// `measured` against the figures of a published page, in a format for people, or why they can't be compared.
std::string published_comparison_text(const std::string& page, const sweep_result& measured, const std::string& format);

}  // namespace speedmatrix::frontend
