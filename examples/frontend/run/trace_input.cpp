#include "frontend/run/trace_input.hpp"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "frontend/host/files.hpp"
#include "speedmatrix/input/trace_file.hpp"

namespace speedmatrix::frontend {
namespace {

error unreadable_trace(const std::filesystem::path& path, int code) {
  return file_error(error_kind::bad_input, "read", path, code);
}

result<request_trace> read_trace_folder(const std::filesystem::path& folder, const trace_range& part,
                                        const output_options& output) {
  std::error_code failure;
  std::vector<std::filesystem::path> files;
  for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (std::error_code unknown; entry->is_regular_file(unknown) || entry->is_directory(unknown))
      files.push_back(entry->path());
  }
  if (failure) return unreadable_trace(folder, failure.value());
  std::ranges::sort(files);

  // Such a file would replace a conversation, or be read as one by the next run.
  for (const std::string& written : {output.path, output.requests_path}) {
    if (written.empty()) continue;
    if (std::filesystem::equivalent(folder_holding(written), folder, failure) ||
        std::ranges::any_of(files, [&](const auto& file) { return is_same_file(file, written); }))
      return usage_error("--output and --requests-output must name files outside the folder of --trace");
  }

  trace_folder trace(std::filesystem::canonical(folder, failure).filename(), part);
  for (const std::filesystem::path& path : files) {
    const bool is_folder = std::filesystem::is_directory(path, failure);
    std::ifstream file(path, std::ios::binary);
    if (!file && !is_folder) return unreadable_trace(path, errno);
    const std::string name = path.filename().string() + (is_folder ? "/" : "");
    if (const result<void> added = trace.add(file, name); !added) return added.error();
  }
  return std::move(trace).finish();
}

result<request_trace> read_trace_at(const std::filesystem::path& path, const trace_range& part,
                                    const output_options& output) {
  if (path == "-") return read_trace(std::cin, "standard input", part);
  if (std::error_code unknown; std::filesystem::is_directory(path, unknown))
    return read_trace_folder(path, part, output);
  std::ifstream file(path, std::ios::binary);
  if (!file) return unreadable_trace(path, errno);
  return read_trace(file, path.filename(), part);
}

}  // namespace

result<void> read_trace_input(run_flags& flags, const given_flags& given) {
  if (!given.contains("--trace")) {
    const bool bounds_nothing = given.contains("--max-in-flight") && !given.contains("--rate");
    return bounds_nothing ? usage_error("--max-in-flight requires --rate or --trace") : result<void>();
  }
  plan& settings = flags.request.settings;
  trace_plan replay = settings.trace.value_or(trace_plan{});
  if (flags.quick) replay.duration = std::chrono::minutes(1);
  if (given.contains("--duration")) replay.duration = settings.duration;
  if (settings.search && !given.contains("--speed-up")) replay.speed_ups = {1, 1024};
  if (settings.open_loop) replay.max_in_flight = settings.open_loop->max_in_flight;

  result<request_trace> recording =
      read_trace_at(flags.trace_path, {replay.start, replay.duration}, flags.request.output);
  if (!recording) return usage_error("--trace: " + recording.error().message);
  replay.recording = std::move(*recording);

  settings.trace = std::move(replay);
  settings.sustained = false;
  settings.open_loop.reset();
  // A published sweep has these as its defaults.
  settings.contexts.clear();
  if (!given.contains("--prefill-contexts")) settings.prefill_contexts.reset();
  return {};
}

}  // namespace speedmatrix::frontend
