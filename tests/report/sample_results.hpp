#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/report/formats.hpp"
#include "speedmatrix/report/result_file.hpp"

namespace speedmatrix::sample_results {

inline std::string file_text(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline std::string data_text(const std::string& name) { return file_text(SPEEDMATRIX_TEST_DATA "/results/" + name); }

/// Every mode, status and key of format version 1.
inline sweep_result rich_result() { return read_result(data_text("version_1.json")).value(); }

inline sweep_result published(const std::string& name) {
  return read_result(file_text(SPEEDMATRIX_SOURCE_DIR "/examples/published/" + name + ".json")).value();
}

inline decode_cell valid_cell(std::int64_t context, int concurrency, double total,
                              std::optional<rate_interval> range = std::nullopt) {
  return {.context = context,
          .concurrency = concurrency,
          .status = cell_status::valid,
          .total_tokens_per_second = total,
          .total_tokens_per_second_interval = range};
}

inline decode_cell cell_without_figures(std::int64_t context, int concurrency, cell_status status,
                                        std::string reason = {}) {
  return {.context = context, .concurrency = concurrency, .status = status, .reason = std::move(reason)};
}

inline sweep_result result_of(std::vector<decode_cell> cells) {
  return {.run = {.outcome = run_outcome::finished}, .decode = std::move(cells)};
}

inline std::string drawn(const sweep_result& measured, std::string_view format = "markdown") {
  return render_report(measured, format).value();
}

/// Why `read_result` refuses `bytes`.
inline std::string refusal(std::string_view bytes) {
  const auto read = read_result(bytes);
  return read ? "it was read" : read.error().message;
}

inline std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace speedmatrix::sample_results
