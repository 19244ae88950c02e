#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/host/file_descriptor.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

/// A file that grows in parts, each of which is written whole or taken back. A pipe or a device can take nothing back.
class growing_file {
 public:
  /// Creates the file if need be, and locks it. Fails with `bad_input`.
  result<void> open(const std::string& path, bool truncate);
  bool is_open() const { return static_cast<bool>(file_); }

  void append(std::string_view text);

  /// Ends a part, and puts it on the disk.
  result<void> commit();

  /// Between parts: takes back the latest ones, so that a file on the same disk has room. Returns how many went. What
  /// the file held when it was opened stays, and so does all if that can't make enough room.
  std::size_t make_room_for(const std::string& other_path, std::size_t bytes);

 private:
  void flush();

  std::string path_;
  file_descriptor file_;
  std::string buffer_;
  dev_t device_{};
  std::vector<off_t> part_ends_;  ///< The size when opened, and after each part. Empty unless it is a regular file.
  int fault_{0};                  ///< The system's error code for the current part.
};

}  // namespace speedmatrix::frontend
