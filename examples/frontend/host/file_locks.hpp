#pragma once

#include <string>

#include "frontend/host/file_descriptor.hpp"
#include "speedmatrix/core/result.hpp"

// A sweep holds an flock on each file that it writes. The system drops the lock however the sweep ends, so nothing is
// left to clean up. On a file system without locks, no file is ever in use.

namespace speedmatrix::frontend {

/// Fails with `bad_input` if a running sweep holds that file.
result<void> check_not_in_use(const std::string& path);

/// A file that does not exist yet can't be locked. So sweeps take turns at checking and creating the files in a folder.
class folder_turn {
 public:
  explicit folder_turn(const std::string& path_in_folder);

 private:
  file_descriptor folder_;
};

}  // namespace speedmatrix::frontend
