#include "frontend/cli/flag_values.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/commands/report_files.hpp"
#include "frontend/commands/report_text.hpp"
#include "speedmatrix/report/formats.hpp"

namespace speedmatrix::frontend {

result<int> report_command(const command_use& use) {
  std::string file;
  std::string format;
  std::string output;
  const std::vector<flag> flags{
      {"FILE", "", "A result of speedmatrix or llm-inference-bench, or - for standard input", into(file)},
      offering(report_format_names(),
               {"--format", "NAME", "summary, text, markdown, csv, html, json or llm-inference-bench", into(format)}),
      {"--output", "FILE", "Write to a file; its extension sets the format", into(output)}};
  const auto draw = [&](const given_flags&) -> result<int> {
    const auto measured = read_result_file(file);
    if (!measured) return measured.error();
    format = chosen_format(format, output);
    if (const auto known = check_report_format(format); !known) return known.error();
    const std::string report = report_text(*measured, format, file);
    if (const auto written = write_report(report, output, {file}); !written) return written.error();
    return exit_status::done;
  };
  return use({.name = "speedmatrix report",
              .summary = "Turn a saved result into a report.",
              .examples = {"result.json", "result.json --format markdown", "result.json --output page.html"},
              .groups = {{"Arguments", flags}},
              .run = draw});
}

}  // namespace speedmatrix::frontend
