#include <utility>

#include "frontend/cli/flag_values.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/commands/report_files.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/report/comparison.hpp"
#include "speedmatrix/report/formats.hpp"

namespace speedmatrix::frontend {
namespace {

struct compare_arguments {
  std::string baseline{};
  std::string candidate{};
  comparison_options options{};
  std::string format{};
  std::string output{};
};

result<comparison> compare_files(const compare_arguments& arguments) {
  const comparison_options& options = arguments.options;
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

result<int> write_comparison(const compare_arguments& arguments) {
  const auto both = compare_files(arguments);
  if (!both) return both.error();
  const auto report = render_comparison(*both, chosen_format(arguments.format, arguments.output));
  if (!report) return report.error();
  const auto written = write_report(*report, arguments.output, {arguments.baseline, arguments.candidate});
  if (!written) return written.error();
  return both->regressed() ? exit_status::failed : exit_status::done;
}

}  // namespace

result<int> compare_command(const std::vector<std::string>& arguments) {
  compare_arguments values;
  const std::vector<flag> flags{
      {"BASELINE", "", "The earlier result", into(values.baseline)},
      {"CANDIDATE", "", "The result to set against it", into(values.candidate)},
      {"--max-regression", "PERCENT",
       "Exit 1 for a slowdown beyond this and the noise,\nor a cell that is no longer valid",
       into(values.options.max_regression, parse_percent)},
      {"--allow-simulated", "", "Allow a simulated result against a real one",
       sets(values.options.allow_simulated, true)},
      {"--format", "NAME", "text, markdown or html", into(values.format)},
      {"--output", "FILE", "Write to a file, in the format that its name says", into(values.output)}};
  return execute({.name = "speedmatrix compare",
                  .summary = "Show the change between two results, cell by cell.",
                  .examples = {"before.json after.json", "before.json after.json --max-regression 5%"},
                  .groups = {{"Arguments", flags}},
                  .run = [&](const given_flags&) { return write_comparison(values); }},
                 arguments);
}

}  // namespace speedmatrix::frontend
