#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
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
#include "speedmatrix/report/formats.hpp"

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

std::string render_summary(const sweep_result& measured, std::string full_page_command) {
  page summary = sweep_summary_page(measured);
  summary.full_page_command = std::move(full_page_command);
  return page_as_summary(summary);
}

}  // namespace detail

std::vector<std::string> report_format_names() { return detail::format_names(false); }

std::vector<std::string> comparison_format_names() { return detail::format_names(true); }

result<std::string> render_report(const sweep_result& measured, std::string_view format) {
  const auto found = detail::find_format(format, false);
  if (!found) return found.error();
  return found->write != nullptr ? found->write(measured) : found->draw(detail::sweep_page(measured));
}

result<std::string> render_comparison(const run_comparison& all, std::string_view format) {
  const auto found = detail::find_format(format, true);
  if (!found) return found.error();
  if (all.pairs.empty() || all.runs.size() != all.pairs.size() + 1)
    return error{error_kind::bad_input, "a comparison needs a pair for each run but the first"};
  return found->draw != nullptr ? found->draw(detail::comparison_page(all)) : found->write_comparison(all);
}

result<std::string> render_comparison(const comparison& both, std::string_view format) {
  return render_comparison(run_comparison{{{both.options.baseline_label}, {both.options.candidate_label}}, {both}},
                           format);
}

}  // namespace speedmatrix
