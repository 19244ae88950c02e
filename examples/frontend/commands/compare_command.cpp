#include "frontend/commands/compare_command.hpp"

#include <utility>

#include "frontend/commands/report_files.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/formats.hpp"

namespace speedmatrix::frontend {
namespace {

result<comparison> compare_files(const compare_arguments& arguments) {
  comparison_options options{.allow_simulated = arguments.allow_simulated};
  if (!arguments.max_regression.empty()) {
    const auto limit = parse_percent(arguments.max_regression);
    if (!limit) return error{error_kind::bad_input, "--max-regression: " + limit.error().message};
    options.max_regression = *limit;
  }
  if (arguments.baseline == "-" && arguments.candidate == "-") {
    return error{error_kind::bad_input, "only one of the two results can come from standard input"};
  }
  auto baseline = read_result_file(arguments.baseline);
  if (!baseline) return baseline.error();
  auto candidate = read_result_file(arguments.candidate);
  if (!candidate) return candidate.error();

  const bool refused = baseline->simulated != candidate->simulated && !options.allow_simulated;
  auto both = compare_results(std::move(*baseline), std::move(*candidate), options);
  if (refused) return error{error_kind::bad_input, both.error().message + "; --allow-simulated compares them anyway"};
  return both;
}

}  // namespace

result<int> compare_command(const compare_arguments& arguments) {
  const auto both = compare_files(arguments);
  if (!both) return both.error();
  const auto report = render_comparison(*both, chosen_format(arguments.format, arguments.output));
  if (!report) return report.error();
  const auto written = write_report(*report, arguments.output, {arguments.baseline, arguments.candidate});
  if (!written) return written.error();
  return both->regressed() ? 1 : 0;
}

}  // namespace speedmatrix::frontend
