#include "frontend/commands/report_files.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <system_error>

#include "frontend/host/file_locks.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/request_lines.hpp"
#include "speedmatrix/report/result_file.hpp"

namespace speedmatrix::frontend {
namespace {

/// Request records are often too large to be read whole. A pipe is left alone, since it can be read only once.
bool is_request_file(const std::string& path) {
  std::error_code absent;
  if (path == "-" || !std::filesystem::is_regular_file(path, absent)) return false;
  std::string start(detail::max_first_request_bytes, '\n');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return detail::starts_with_request_line(start);
}

}  // namespace

static_assert(max_result_mib << 20U == detail::max_result_file_bytes);

result<sweep_result> read_result_file(const std::string& path) {
  const auto bytes = read_file(path, max_result_mib);
  if (!bytes && !is_request_file(path)) return bytes.error();
  auto measured = bytes ? read_result(*bytes) : result<sweep_result>(detail::requests_are_no_result());
  if (measured) return measured;
  const std::string name = path == "-" ? "standard input" : detail::printable(path);
  return error{error_kind::bad_input, name + ": " + measured.error().message};
}

std::string chosen_format(const std::string& asked, const std::string& output) {
  if (!asked.empty()) return asked;
  if ((output.empty() || output == "-") && ::isatty(STDOUT_FILENO) == 1) return "summary";
  const std::string extension = detail::lower_case(std::filesystem::path(output).extension().string());
  if (extension == ".html" || extension == ".htm") return "html";
  if (extension == ".md") return "markdown";
  // Those that we can't draw are refused by name, and not written as text.
  for (const char* known : {".csv", ".json", ".pdf", ".png", ".svg", ".xlsx"}) {
    if (extension == known) return extension.substr(1);
  }
  return "text";
}

result<void> write_report(std::string_view report, const std::string& output, const std::vector<std::string>& inputs) {
  if (output.empty() || output == "-") return print(report);
  const auto refusal = [&](const std::string& why) {
    return error{error_kind::bad_input, "--output " + detail::printable(output) + ' ' + why};
  };
  for (const std::string& input : inputs) {
    if (writes_over(output, input)) return refusal("is the file being read: choose another name");
  }
  std::error_code absent;
  if (result<void> unused = check_not_in_use(output); !unused) return unused;
  if (std::filesystem::is_regular_file(output, absent)) {
    const auto present = read_file(output, max_result_mib);
    if (present && *present != report && read_result(*present)) {
      return refusal("already holds a result: choose another name, or remove it first");
    }
  }
  return write_atomically(output, report);
}

}  // namespace speedmatrix::frontend
