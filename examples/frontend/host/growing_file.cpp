#include "frontend/host/growing_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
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
  if (!S_ISREG(status.st_mode)) return {};
  ::flock(file_.get(), LOCK_EX | LOCK_NB);
  device_ = status.st_dev;
  part_ends_.assign(1, status.st_size);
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
  if (!part_ends_.empty()) {
    if (fault_ == 0 && ::fsync(file_.get()) != 0) fault_ = errno;
    const bool taken_back = fault_ != 0 && ::ftruncate(file_.get(), part_ends_.back()) == 0;
    const off_t end = ::lseek(file_.get(), 0, SEEK_END);
    if (!taken_back && end > part_ends_.back()) part_ends_.push_back(end);
  }
  if (fault_ == 0) return {};
  return file_error(error_kind::broken, "write", path_, std::exchange(fault_, 0));
}

std::size_t growing_file::make_room_for(const std::string& other_path, std::size_t bytes) {
  struct stat disk{};
  if (part_ends_.empty() || ::stat(folder_holding(other_path).c_str(), &disk) != 0 || disk.st_dev != device_) return 0;
  const off_t wanted = static_cast<off_t>(bytes) + 2 * disk.st_blksize;  // Both files take whole blocks.
  struct statvfs space{};
  const std::size_t available = ::fstatvfs(file_.get(), &space) == 0 ? space.f_bavail * space.f_frsize : 0;
  // If that would have been enough, a quota is in the way, and none of it is ours.
  const std::size_t missing = available < bytes ? bytes - available : bytes;
  if (std::cmp_less(part_ends_.back() - part_ends_.front(), missing)) return 0;
  std::size_t kept = part_ends_.size();
  while (kept > 1 && part_ends_.back() - part_ends_[kept - 1] < wanted) --kept;
  if (::ftruncate(file_.get(), part_ends_[kept - 1]) != 0) return 0;
  ::fsync(file_.get());
  const std::size_t dropped = part_ends_.size() - kept;
  part_ends_.resize(kept);
  return dropped;
}

}  // namespace speedmatrix::frontend
