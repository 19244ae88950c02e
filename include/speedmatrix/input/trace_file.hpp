#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/trace.hpp"

// Reads recorded traffic. docs/traces.md has the formats and the limits.

namespace speedmatrix {
namespace detail {
class trace_builder;
}

/// The requests to keep, by their time from the file's earliest. Give `trace_plan` the same two values.
struct trace_range {
  nanoseconds start{};
  std::optional<nanoseconds> duration{};
};

/// Reads a trace in any known format, in pieces, so only the part has to fit in memory. Its times stay those of the
/// whole file. How the file was saved changes neither the requests nor their digest.
///
/// Open `input` in binary mode. An error is `bad_input`, and names the file and the line.
SPEEDMATRIX_DECL result<request_trace> read_trace(std::istream& input, const std::string& name,
                                                  const trace_range& part = {});

/// Makes one trace of the files of a folder. Each starts at time 0, and has conversations and block ids of its own.
class trace_folder {
 public:
  SPEEDMATRIX_DECL explicit trace_folder(std::string name, const trace_range& part = {});
  SPEEDMATRIX_DECL trace_folder(trace_folder&&) noexcept;
  SPEEDMATRIX_DECL trace_folder& operator=(trace_folder&&) noexcept;
  SPEEDMATRIX_DECL ~trace_folder();

  /// A file that is no trace, by its name or its content, is passed over with a note. After an error, add no more.
  SPEEDMATRIX_DECL result<void> add(std::istream& input, const std::string& file_name);

  SPEEDMATRIX_DECL result<request_trace> finish() &&;

 private:
  std::string name_;
  std::unique_ptr<detail::trace_builder> trace_;
  std::vector<std::string> passed_over_;
};

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/input/impl/trace_file.ipp"
#endif
