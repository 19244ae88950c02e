#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

// What `report` and `compare` share: results in, one report out.

namespace speedmatrix::frontend {

inline constexpr std::size_t max_result_mib = 64;

/// The result in a file, or in standard input for "-". An error names the file.
result<sweep_result> read_result_file(const std::string& path);

/// The format that was asked for; else the one that `output`'s extension implies; else a summary for a terminal,
/// and text for a file or a pipe.
std::string chosen_format(const std::string& asked, const std::string& output);

/// Writes `report` to `output`, or to standard output if that is empty or "-". It never replaces one of `inputs`, nor
/// any other measured result.
result<void> write_report(std::string_view report, const std::string& output, const std::vector<std::string>& inputs);

}  // namespace speedmatrix::frontend
