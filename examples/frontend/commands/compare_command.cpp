#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "frontend/cli/flag_values.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/commands/report_files.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/report/formats.hpp"
#include "speedmatrix/report/run_comparison.hpp"

namespace speedmatrix::frontend {
namespace {

constexpr std::size_t most_compared_files = 1000;

struct compare_arguments {
  std::vector<std::string> files{};
  comparison_options options{};
  bool strict{false};
  std::string format{};
  std::string output{};
};

/// A speed can fall by no more than 100%, but a latency can rise by any share.
result<double> parse_rise(std::string_view text) {
  const auto number = detail::read_typed_number(text, {{"", 1}, {"%", 1}});
  if (!number || number->value > 1e6) return detail::bad_value(text, "is not a percentage from 0% to 1,000,000%");
  return number->value / 100;
}

flag_setter adds_file(std::vector<std::string>& files) {
  return [&files](std::string_view text) { return into(files.emplace_back())(text); };
}

result<run_comparison> compare_files(const compare_arguments& arguments) {
  if (std::ranges::count(arguments.files, "-") > 1)
    return usage_error("only one of the results can come from standard input");
  if (arguments.files.size() > most_compared_files)
    return usage_error("at most " + detail::counted(most_compared_files, "file") + " can be compared at once");
  std::vector<named_result> results;
  for (const std::string& file : arguments.files) {
    auto measured = read_result_file(file);
    if (!measured) return measured.error();
    results.push_back({file, std::move(*measured)});
  }
  auto all = compare_runs(std::move(results), arguments.options);
  if (all || !all.error().message.ends_with("result is real")) return all;
  return usage_error(all.error().message + "; --allow-simulated compares them anyway");
}

result<int> write_comparison(const compare_arguments& arguments) {
  if (arguments.strict && !detail::is_gate(arguments.options))
    return usage_error("--strict needs --max-regression or --max-latency-regression");
  const auto all = compare_files(arguments);
  if (!all) return all.error();
  const auto report = render_comparison(*all, chosen_format(arguments.format, arguments.output));
  if (!report) return report.error();
  const auto written = write_report(*report, arguments.output, arguments.files);
  if (!written) return written.error();
  if (all->verdict() == gate_verdict::regression) return exit_status::failed;
  return all->verdict() == gate_verdict::inconclusive && arguments.strict ? exit_status::inconclusive
                                                                          : exit_status::done;
}

}  // namespace

result<int> compare_command(const command_use& use) {
  compare_arguments values;
  const std::vector<flag> flags{
      {"BASELINE", "", "The earlier result", adds_file(values.files)},
      {"CANDIDATE",
       "",
       "Results to compare with it. Results with the same --label count as repeats",
       adds_file(values.files),
       {.repeatable = true}},
      {"--max-regression", "PERCENT",
       "Exit 1 if speed drops by more than this and the noise, or a cell is no longer valid",
       into(values.options.max_regression, parse_percent)},
      {"--max-latency-regression", "PERCENT",
       "The same for a rise in median or p90 TTFT, or in the p99 gap between tokens",
       into(values.options.max_latency_regression, parse_rise)},
      {"--strict", "", "Exit 3 if those checks are inconclusive", sets(values.strict, true)},
      {"--allow-simulated", "", "Allow comparing a simulated result with a real one",
       sets(values.options.allow_simulated, true)},
      offering(comparison_format_names(),
               {"--format", "NAME", "text, summary, markdown, html, json or csv", into(values.format)}),
      {"--output", "FILE", "Write to a file; its extension sets the format", into(values.output)}};
  return use({.name = "speedmatrix compare",
              .summary = "Compare results with a baseline, at each prompt length and load.",
              .examples = {"before.json after.json", "before.json after.json --max-regression 5%",
                           "fp16.json fp8.json int4.json --output page.html"},
              .groups = {{"Arguments", flags}},
              .run = [&](const given_flags&) { return write_comparison(values); }});
}

}  // namespace speedmatrix::frontend
