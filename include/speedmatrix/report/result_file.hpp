#pragma once

#include <string>
#include <string_view>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/request_file.hpp"

// The result file, which docs/result-file.md describes.

namespace speedmatrix {

/// The version that `write_result` writes, and the newest that `read_result` opens.
inline constexpr int result_format_version = 1;

/// The text of a result file: JSON in UTF-8. Bytes that are not UTF-8 become U+FFFD. A result that would be too large
/// for `read_result` gets one line a cell, without its empty keys; that holds about 25,000 measured cells.
SPEEDMATRIX_DECL std::string write_result(const sweep_result& measured);

/// Opens a result file of ours or of llm-inference-bench, in UTF-8 or UTF-16 and of at most 64 MiB, and sorts its rows.
/// Fails with bad_input and the cause, to which the caller adds the file's name.
SPEEDMATRIX_DECL result<sweep_result> read_result(std::string_view bytes);

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/report/impl/result_file.ipp"
#endif
