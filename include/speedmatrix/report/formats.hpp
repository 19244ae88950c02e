#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/detail/comparison_data.hpp"
#include "speedmatrix/report/detail/comparison_page.hpp"
#include "speedmatrix/report/detail/csv_format.hpp"
#include "speedmatrix/report/detail/html_format.hpp"
#include "speedmatrix/report/detail/llm_inference_bench_writer.hpp"
#include "speedmatrix/report/detail/markdown_format.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/summary_format.hpp"
#include "speedmatrix/report/detail/sweep_page.hpp"
#include "speedmatrix/report/detail/sweep_summary.hpp"
#include "speedmatrix/report/detail/text_format.hpp"
#include "speedmatrix/report/result_file.hpp"
#include "speedmatrix/report/run_comparison.hpp"

// Every view of a result. The functions are pure, and give UTF-8.

namespace speedmatrix {
namespace detail {

/// A format for people draws a page, and so serves sweeps and comparisons. One for programs writes the result itself.
struct report_format {
  std::string_view name{};
  std::string (*draw)(const page&){nullptr};
  std::string (*write)(const sweep_result&){nullptr};
  std::string (*write_comparison)(const run_comparison&){nullptr};

  bool serves_comparisons() const { return draw != nullptr || write_comparison != nullptr; }
};

inline constexpr std::array report_formats{
    report_format{.name = "text", .draw = page_as_text},
    report_format{.name = "markdown", .draw = page_as_markdown},
    report_format{.name = "csv", .write = result_as_csv, .write_comparison = comparison_as_csv},
    report_format{.name = "html", .draw = page_as_html},
    report_format{.name = "json", .write = write_result, .write_comparison = comparison_as_json},
    report_format{.name = "llm-inference-bench", .write = result_as_llm_inference_bench},
    report_format{.name = "summary", .draw = page_as_summary, .write = sweep_summary},
};

inline std::vector<std::string> format_names(bool for_comparisons) {
  std::vector<std::string> names;
  for (const report_format& format : report_formats) {
    if (format.serves_comparisons() || !for_comparisons) names.emplace_back(format.name);
  }
  return names;
}

inline result<report_format> find_format(std::string_view name, bool for_comparisons) {
  for (const report_format& format : report_formats) {
    if (format.name == lower_case(name) && (format.serves_comparisons() || !for_comparisons)) return format;
  }
  return error{error_kind::bad_input, "no format \"" + excerpt(name, 40) + "\" here: choose from " +
                                          join(format_names(for_comparisons), ", ")};
}

}  // namespace detail

inline std::vector<std::string> report_format_names() { return detail::format_names(false); }

inline std::vector<std::string> comparison_format_names() { return detail::format_names(true); }

/// Fails only for a format that is not in `report_format_names()`.
inline result<std::string> render_report(const sweep_result& measured, std::string_view format = "text") {
  const auto found = detail::find_format(format, false);
  if (!found) return found.error();
  return found->write != nullptr ? found->write(measured) : found->draw(detail::sweep_page(measured));
}

/// Fails for a format that is not in `comparison_format_names()`, and unless `all` has a pair for each run but the
/// first.
inline result<std::string> render_comparison(const run_comparison& all, std::string_view format = "text") {
  const auto found = detail::find_format(format, true);
  if (!found) return found.error();
  if (all.pairs.empty() || all.runs.size() != all.pairs.size() + 1)
    return error{error_kind::bad_input, "a comparison needs a pair for each run but the first"};
  return found->draw != nullptr ? found->draw(detail::comparison_page(all)) : found->write_comparison(all);
}

/// Fails only for a format that is not in `comparison_format_names()`.
inline result<std::string> render_comparison(const comparison& both, std::string_view format = "text") {
  return render_comparison(run_comparison{{{both.options.baseline_label}, {both.options.candidate_label}}, {both}},
                           format);
}

}  // namespace speedmatrix
