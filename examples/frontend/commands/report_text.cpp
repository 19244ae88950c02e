#include "frontend/commands/report_text.hpp"

#include <filesystem>
#include <system_error>

#include "frontend/published/published_results.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/formats.hpp"
#include "speedmatrix/report/result_file.hpp"

namespace speedmatrix::frontend {
namespace {

/// A path as one word of a shell command.
std::string shell_word(const std::string& path) {
  std::string word = path.starts_with('-') ? "./" : "";
  for (const char c : path) {
    if (detail::contains(" !\"#$&'()*;<>?[\\]^`{|}~", {&c, 1})) word += '\\';
    word += c;
  }
  return word;
}

}  // namespace

std::string result_file_text(const sweep_result& measured) { return write_result(measured); }

result<void> check_report_format(const std::string& format) {
  const auto found = render_report({}, format);
  if (found) return {};
  return error{error_kind::bad_input, "--format: " + found.error().message};
}

std::string report_text(const sweep_result& measured, const std::string& format, const std::string& result_path) {
  if (detail::lower_case(format) != "summary") return render_report(measured, format).value();
  std::error_code absent;
  const bool is_saved = std::filesystem::is_regular_file(result_path, absent);
  return detail::render_summary(
      measured, is_saved ? "speedmatrix report " + shell_word(result_path) + " --output page.html" : "");
}

std::string published_comparison_text(const std::string& page, const sweep_result& measured,
                                      const std::string& format) {
  const result<comparison> both = compare_results(read_result(published_json(page)).value(), measured,
                                                  {.baseline_label = "published",
                                                   .candidate_label = measured.simulated ? "simulated" : "measured",
                                                   .allow_simulated = true});
  if (!both) return "No comparison with the published page: " + both.error().message + ".\n";
  return render_comparison(*both, format).value();
}

}  // namespace speedmatrix::frontend
