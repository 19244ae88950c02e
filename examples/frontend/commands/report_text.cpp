#include "frontend/commands/report_text.hpp"

#include "frontend/published/published_results.hpp"
#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/formats.hpp"
#include "speedmatrix/report/result_file.hpp"

namespace speedmatrix::frontend {

std::string result_file_text(const sweep_result& measured) { return write_result(measured); }

result<void> check_report_format(const std::string& format) {
  const auto found = detail::find_format(format, false);
  if (found) return {};
  return error{error_kind::bad_input, "--format: " + found.error().message};
}

std::string report_text(const sweep_result& measured, const std::string& format) {
  return render_report(measured, format).value();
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
