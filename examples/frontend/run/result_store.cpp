#include "frontend/run/result_store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <system_error>

#include "frontend/cli/command_line.hpp"
#include "frontend/commands/report_files.hpp"
#include "frontend/commands/report_text.hpp"
#include "frontend/host/file_locks.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

std::optional<struct stat> status_of_file(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool is_stream(const std::string& path) {
  const auto status = status_of_file(path);
  if (!status || !S_ISCHR(status->st_mode)) return status && S_ISFIFO(status->st_mode);
  return ::isatty(file_descriptor(::open(path.c_str(), O_WRONLY | O_NOCTTY | O_NONBLOCK)).get()) == 1;
}

bool is_skipped(const decode_cell& cell) { return !cell.pending && cell.status != cell_status::valid; }

/// Creates the file, so that two runs that start in one second get different names.
result<std::string> create_unique_file() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 64> stem{};
  std::strftime(stem.data(), stem.size(), "speedmatrix-%Y%m%d-%H%M%S", ::localtime_r(&now, &local));
  for (int number = 1;; ++number) {
    std::string name = stem.data() + (number == 1 ? "" : '-' + std::to_string(number)) + ".json";
    const file_descriptor file(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file) return name;
    if (errno == EEXIST) continue;
    return usage_error("can't write '" + name + "': " + std::generic_category().message(errno) +
                       "; choose a place with --output");
  }
}

}  // namespace

std::size_t copies_of_a_row(const plan& settings) { return static_cast<std::size_t>(settings.repeat.value_or(0)) + 1; }

result<void> check_result_size(const sweep_result& planned) {
  // In the compact layout: a skipped cell, and a measured one with a warning.
  constexpr std::size_t skipped_bytes = 256;
  const std::size_t measured_bytes = (2560 + 200 * planned.run.replicas.size()) * copies_of_a_row(planned.run.settings);
  const auto measured = static_cast<std::size_t>(std::ranges::count(planned.decode, false, is_skipped));
  const std::size_t room = (max_result_mib << 20U) - (planned.decode.size() - measured) * skipped_bytes;
  if (measured * measured_bytes <= room) return {};
  return usage_error("the plan has " + detail::counted(measured, "cell") + " to measure, and a result file of " +
                     std::to_string(max_result_mib) + " MiB has room for " + detail::grouped(room / measured_bytes) +
                     "; split the contexts over several runs");
}

result<void> result_store::check() const {
  const std::string& path = options_.path;
  if (path.empty()) return {};
  // A pipe or a terminal gets the result whole and then the report, but a file would be renamed away under the report.
  if (leads_to_standard_output(path) && !is_stream(path)) {
    return usage_error("--output can't be standard output, which gets the report; --format json prints the result");
  }
  if (result<void> unused = check_not_in_use(path); !unused) return unused;
  if (has_content(path) && !options_.resume && !options_.overwrite) {
    return usage_error('\'' + detail::excerpt(path) +
                       "' already exists; add --resume to continue it, or --overwrite to replace it");
  }
  return check_writable(path);
}

result<std::optional<sweep_result>> result_store::earlier_run() const {
  if (!options_.resume || !has_content(options_.path)) return std::optional<sweep_result>();
  result<sweep_result> earlier = read_result_file(options_.path);
  if (!earlier) return earlier.error();
  return std::optional(std::move(*earlier));
}

result<void> result_store::begin(const sweep_result& planned) {
  const bool fresh = options_.path.empty();
  if (fresh && planned.simulated) return {};
  const result<std::string> path = fresh ? create_unique_file() : options_.path;
  if (!path) return path.error();
  path_ = *path;
  is_stream_ = is_stream(path_);
  const result<void> saved = save(planned, false);
  if (saved) return {};
  abandon();
  return usage_error(saved.error().message);
}

void result_store::abandon() {
  if (options_.path.empty() && !path_.empty()) ::unlink(path_.c_str());
  path_.clear();
}

result<void> result_store::save(const sweep_result& so_far, bool last) {
  if (path_.empty() || (is_stream_ && !last)) return {};
  const std::string text = result_file_text(so_far);
  if (text.size() > max_result_mib << 20U) {
    return error{error_kind::broken, "can't write '" + detail::excerpt(path_) + "': the result has passed " +
                                         std::to_string(max_result_mib) + " MiB, and could not be read again"};
  }
  int code = replace_and_hold(path_, text, held_);
  if ((code == ENOSPC || code == EDQUOT) && make_room_(path_, text.size())) code = replace_and_hold(path_, text, held_);
  if (code != 0) return file_error(error_kind::broken, "write", path_, code);
  return {};
}

}  // namespace speedmatrix::frontend
