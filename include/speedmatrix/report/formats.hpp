#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/result_file.hpp"
#include "speedmatrix/report/run_comparison.hpp"

// Every view of a result. The functions are pure, and give UTF-8.

namespace speedmatrix {

SPEEDMATRIX_DECL std::vector<std::string> report_format_names();

SPEEDMATRIX_DECL std::vector<std::string> comparison_format_names();

/// Fails only for a format that is not in `report_format_names()`.
SPEEDMATRIX_DECL result<std::string> render_report(const sweep_result& measured, std::string_view format = "text");

/// Fails for a format that is not in `comparison_format_names()`, and unless `all` has a pair for each run but the
/// first.
SPEEDMATRIX_DECL result<std::string> render_comparison(const run_comparison& all, std::string_view format = "text");

/// Fails only for a format that is not in `comparison_format_names()`.
SPEEDMATRIX_DECL result<std::string> render_comparison(const comparison& both, std::string_view format = "text");

namespace detail {
/// The summary format, which ends by naming the command for the full page if there is one.
SPEEDMATRIX_DECL std::string render_summary(const sweep_result& measured, std::string full_page_command);
}  // namespace detail

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/report/impl/formats.ipp"
#endif
