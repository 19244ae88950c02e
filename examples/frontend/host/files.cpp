#include "frontend/host/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

result<std::string> read_all(int file, const std::string& path, std::size_t max_mib) {
  const std::size_t max_bytes = max_mib << 20U;
  const error too_large{error_kind::bad_input, "can't read '" + detail::excerpt(path) + "': it is larger than " +
                                                   std::to_string(max_mib) + " MiB"};
  struct stat status{};
  if (::fstat(file, &status) == 0 && static_cast<std::size_t>(status.st_size) > max_bytes) return too_large;
  std::string bytes;
  // A pipe has no size. A power of two doubles up to the limit, and not past it.
  bytes.reserve(std::max<std::size_t>(static_cast<std::size_t>(status.st_size), 65536));
  std::array<char, 65536> block{};
  while (true) {
    const ssize_t count = ::read(file, block.data(), block.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return file_error(error_kind::bad_input, "read", path, errno);
    if (bytes.size() + static_cast<std::size_t>(count) > max_bytes) return too_large;
    bytes.append(block.data(), static_cast<std::size_t>(count));
  }
}

/// With its closing slash.
std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// Unlike realpath, this also follows a link to a file that does not exist yet.
std::string resolve_links(std::string path) {
  std::array<char, PATH_MAX> target{};
  for (int depth = 0; depth < 40; ++depth) {
    const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
    if (size <= 0) break;
    path = (target[0] == '/' ? "" : folder_of(path)) + std::string(target.data(), static_cast<std::size_t>(size));
  }
  return path;
}

/// 0, or the system's code for the first write that failed.
int write_content(int file, const text_source& content) {
  int code = 0;
  content([&](std::string_view text) { code = code != 0 ? code : write_all(file, text); });
  return code;
}

text_source just(std::string_view text) {
  return [text](const text_sink& write) { write(text); };
}

int write_in_place(const std::string& path, const text_source& content) {
  const file_descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  return file ? write_content(file.get(), content) : errno;
}

/// Writes a new file beside `path`, locks it, and only then gives it that name and hands it to `held`. Without `held`
/// this is a trial, which stops short of the name.
int write_and_rename(const std::string& path, const text_source& content, const struct stat* old,
                     file_descriptor* held) {
  const bool trial = held == nullptr;
  const std::string folder = folder_of(path);
  const std::string temporary = folder + ".speedmatrix-" + std::to_string(::getpid()) + ".tmp";
  ::unlink(temporary.c_str());  // Left by a killed process that had our id.
  file_descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return errno;
  if (old != nullptr) ::fchmod(file.get(), old->st_mode & 0777U);
  ::flock(file.get(), LOCK_EX | LOCK_NB);
  int code = write_content(file.get(), content);
  if (code == 0 && !trial && (::fsync(file.get()) != 0 || std::rename(temporary.c_str(), path.c_str()) != 0))
    code = errno;
  if (code != 0 || trial) {
    ::unlink(temporary.c_str());
    return code;
  }
  held->reset(file.release());
  if (const file_descriptor directory(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)); directory) {
    ::fsync(directory.get());  // Makes the new name outlast a power cut, where the file system can.
  }
  return 0;
}

int replace_content(const std::string& path, const text_source& content, file_descriptor* held) {
  struct stat old{};
  if (::stat(path.c_str(), &old) != 0) {
    return errno == ENOENT ? write_and_rename(resolve_links(path), content, nullptr, held) : errno;
  }
  if (S_ISDIR(old.st_mode)) return EISDIR;
  // A rename would go around the file's own permissions.
  if (::access(path.c_str(), W_OK) != 0) return errno;
  if (S_ISREG(old.st_mode)) return write_and_rename(resolve_links(path), content, &old, held);
  return held == nullptr ? 0 : write_in_place(path, content);
}

}  // namespace

std::string folder_holding(const std::string& path) { return folder_of(resolve_links(path)); }

error file_error(error_kind kind, std::string_view verb, const std::string& path, int code) {
  return {kind,
          "can't " + std::string(verb) + " '" + detail::excerpt(path) + "': " + std::generic_category().message(code)};
}

int write_all(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(file, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // Whoever shares a terminal or a pipe with us may have made it non-blocking.
      pollfd wanted{file, POLLOUT, 0};
      ::poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

bool has_content(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

bool leads_to_standard_output(const std::string& path) {
  struct stat file{};
  struct stat output{};
  if (::stat(path.c_str(), &file) != 0 || ::fstat(STDOUT_FILENO, &output) != 0) return path == "-";
  const bool discards = S_ISCHR(output.st_mode) && ::isatty(STDOUT_FILENO) == 0;
  return path == "-" || (!discards && output.st_dev == file.st_dev && output.st_ino == file.st_ino);
}

bool is_same_file(const std::string& first, const std::string& second) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  const auto place = [&unknown](const std::string& path) {
    return fs::weakly_canonical(resolve_links("./" / fs::path(path)), unknown);
  };
  if (fs::exists(first, unknown)) return fs::is_regular_file(first, unknown) && fs::equivalent(first, second, unknown);
  return place(first) == place(second) && !unknown;
}

bool writes_over(const std::string& output, const std::string& input) {
  return is_same_file(input == "-" ? "/dev/stdin" : input, output);
}

result<std::string> read_file(const std::string& path, std::size_t max_mib) {
  if (path == "-") return read_all(STDIN_FILENO, "standard input", max_mib);
  const file_descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return file_error(error_kind::bad_input, "read", path, errno);
  return read_all(file.get(), path, max_mib);
}

result<void> write_atomically(const std::string& path, std::string_view text) {
  return write_atomically(path, just(text));
}

result<void> write_atomically(const std::string& path, const text_source& content) {
  file_descriptor written;
  if (const int code = replace_content(path, content, &written))
    return file_error(error_kind::broken, "write", path, code);
  return {};
}

int replace_and_hold(const std::string& path, std::string_view text, file_descriptor& held) {
  return replace_content(path, just(text), &held);
}

result<void> check_writable(const std::string& path) {
  if (const int code = replace_content(path, just("\n"), nullptr))
    return file_error(error_kind::bad_input, "write", path, code);
  return {};
}

result<void> print(std::string_view text) {
  const int code = write_all(STDOUT_FILENO, text);
  if (code == 0 || code == EPIPE) return {};
  return error{error_kind::broken, "can't write to standard output: " + std::generic_category().message(code)};
}

void print_diagnostic(std::string_view text) { write_all(STDERR_FILENO, text); }

}  // namespace speedmatrix::frontend
