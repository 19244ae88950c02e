#include "frontend/host/growing_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "frontend/host/files.hpp"

namespace speedmatrix::frontend {

result<void> growing_file::open(const std::string& path, bool truncate) {
  path_ = path;
  file_.reset(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | (truncate ? O_TRUNC : 0), 0666));
  struct stat status{};
  if (!file_ || ::fstat(file_.get(), &status) != 0) return file_error(error_kind::bad_input, "write", path, errno);
  committed_ = S_ISREG(status.st_mode) ? status.st_size : -1;
  return {};
}

void growing_file::append(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() >= 65536) flush();
}

void growing_file::flush() {
  if (fault_ == 0) fault_ = write_all(file_.get(), buffer_);
  buffer_.clear();
}

result<void> growing_file::commit() {
  flush();
  if (committed_ >= 0) {
    if (fault_ == 0 && ::fsync(file_.get()) != 0) fault_ = errno;
    // Taking the part back also frees its room on a full disk, for the result file.
    if (fault_ == 0 || ::ftruncate(file_.get(), committed_) != 0) committed_ = ::lseek(file_.get(), 0, SEEK_END);
  }
  if (fault_ == 0) return {};
  return file_error(error_kind::broken, "write", path_, std::exchange(fault_, 0));
}

}  // namespace speedmatrix::frontend
