#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "frontend/host/file_descriptor.hpp"

namespace speedmatrix::frontend {

/// A program from PATH whose standard output we read by the line. It is killed with its owner, and can't hang us.
///
/// Its output is a pseudo-terminal. Into a pipe, C's stdio holds lines back until it has some thousand bytes.
class child_process {
 public:
  explicit child_process(std::vector<std::string> command);
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process();

  /// The next line, which ends in a carriage return, or nothing if none came in time.
  std::optional<std::string> read_line(std::chrono::milliseconds timeout);

  /// It never started, or has closed its output.
  bool ended() const { return !output_; }

  /// There was no pseudo-terminal for it, so it was never tried.
  bool lacks_terminal() const { return lacks_terminal_; }

 private:
  pid_t id_{0};
  bool lacks_terminal_{false};
  file_descriptor output_;
  std::string unread_;
};

}  // namespace speedmatrix::frontend
