#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "frontend/host/file_descriptor.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

/// A file that grows in parts, each of which is written whole or taken back. A pipe or a device can take nothing back.
class growing_file {
 public:
  /// Creates the file if need be. Fails with `bad_input`.
  result<void> open(const std::string& path, bool truncate);
  bool is_open() const { return static_cast<bool>(file_); }

  void append(std::string_view text);

  /// Ends a part, and puts it on the disk.
  result<void> commit();

 private:
  void flush();

  std::string path_;
  file_descriptor file_;
  std::string buffer_;
  off_t committed_{-1};  ///< The size after the last whole part. Negative unless it is a regular file.
  int fault_{0};         ///< The system's error code for the current part.
};

}  // namespace speedmatrix::frontend
