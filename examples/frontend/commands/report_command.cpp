#include "frontend/commands/report_command.hpp"

#include "frontend/commands/report_files.hpp"
#include "speedmatrix/report/formats.hpp"

namespace speedmatrix::frontend {

result<int> report_command(const report_arguments& arguments) {
  const auto measured = read_result_file(arguments.file);
  if (!measured) return measured.error();
  const auto report = render_report(*measured, chosen_format(arguments.format, arguments.output));
  if (!report) return report.error();
  if (const auto written = write_report(*report, arguments.output, {arguments.file}); !written) return written.error();
  return 0;
}

}  // namespace speedmatrix::frontend
