#include "frontend/host/file_locks.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

bool is_held_by_another(const file_descriptor& file, int kind) {
  return ::flock(file.get(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool is_in_use(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const file_descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // A file that has lost its name since we opened it has just been saved over.
  return file && (is_held_by_another(file, LOCK_SH) || (::fstat(file.get(), &status) == 0 && status.st_nlink == 0));
}

}  // namespace

result<void> check_not_in_use(const std::string& path) {
  if (!is_in_use(path)) return {};
  return error{error_kind::bad_input,
               '\'' + detail::excerpt(path) + "' is in use by a running sweep; let it end, or choose another name"};
}

folder_turn::folder_turn(const std::string& path_in_folder)
    : folder_(path_in_folder.empty() ? -1 : ::open(folder_holding(path_in_folder).c_str(), O_RDONLY | O_CLOEXEC)) {
  // Another program may keep a lock on the folder for its own ends, so the wait is bounded.
  for (int tries = 0; tries < 200 && is_held_by_another(folder_, LOCK_EX); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace speedmatrix::frontend
