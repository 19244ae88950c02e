#include "frontend/host/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <thread>

#ifdef __APPLE__
extern char** environ;
#endif

namespace speedmatrix::frontend {
namespace {

constexpr std::size_t longest_line = 4096;

/// A copy of one of our sockets in the child would keep its request alive after we close it.
void inherit_only_standard_streams(posix_spawn_file_actions_t& actions, const char* terminal) {
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, terminal, O_RDWR, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  // Not every system has closefrom. Children start before any load, when only low numbers are in use.
  for (int file = STDERR_FILENO + 1; file < 256; ++file) {
    if (::fcntl(file, F_GETFD) >= 0) ::posix_spawn_file_actions_addclose(&actions, file);
  }
}

/// In a session of its own, which Ctrl-C does not reach. If we are killed, its terminal hangs up, and that ends it.
void start_own_session(posix_spawnattr_t& attributes) {
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGPIPE);
  sigaddset(&restored, SIGHUP);
  ::posix_spawnattr_setsigdefault(&attributes, &restored);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
}

}  // namespace

child_process::child_process(std::vector<std::string> command) {
  output_.reset(::posix_openpt(O_RDWR | O_NOCTTY));
  if (!output_ || ::grantpt(output_.get()) != 0 || ::unlockpt(output_.get()) != 0) {
    output_.reset();
    lacks_terminal_ = true;
    return;
  }

  std::vector<char*> argv(command.size() + 1, nullptr);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawnattr_init(&attributes);
  inherit_only_standard_streams(actions, ::ptsname(output_.get()));
  start_own_session(attributes);
  if (::posix_spawnp(&id_, argv[0], &actions, &attributes, argv.data(), environ) != 0) {
    id_ = 0;
    output_.reset();
  }
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
}

child_process::~child_process() {
  if (id_ <= 0) return;
  ::kill(-id_, SIGKILL);
  // A process that is stuck in a driver outlives even that, so don't wait for long.
  for (int tries = 0; tries < 100 && ::waitpid(id_, nullptr, WNOHANG) == 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

std::optional<std::string> child_process::read_line(std::chrono::milliseconds timeout) {
  if (unread_.find('\n') == std::string::npos && !ended()) {
    pollfd wanted{output_.get(), POLLIN, 0};
    if (::poll(&wanted, 1, static_cast<int>(timeout.count())) != 1) return std::nullopt;
    std::array<char, longest_line> block{};
    const ssize_t count = ::read(output_.get(), block.data(), block.size());
    if (count > 0 && unread_.size() <= longest_line) {
      unread_.append(block.data(), static_cast<std::size_t>(count));
    } else {
      output_.reset();
    }
  }
  const std::size_t end = unread_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

}  // namespace speedmatrix::frontend
