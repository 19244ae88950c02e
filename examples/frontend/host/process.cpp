#include "frontend/host/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <new>

#include "frontend/cli/command_line.hpp"
#include "frontend/host/file_descriptor.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/number_text.hpp"

namespace speedmatrix::frontend {
namespace {

constexpr std::int64_t never = -1;
std::atomic<std::int64_t> interrupted_at_ms{never};
std::atomic<bool> has_live_view{false};

[[noreturn]] void exit_at_once() {
  constexpr std::string_view erase_below = "\r\x1b[J";
  pollfd terminal{STDERR_FILENO, POLLOUT, 0};
  if (has_live_view && ::poll(&terminal, 1, 0) == 1) print_diagnostic(erase_below);
  ::_exit(exit_status::interrupted);
}

void on_signal(int number) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  std::int64_t first_ms = never;
  if (interrupted_at_ms.compare_exchange_strong(first_ms, now_ms)) return;
  // Wrappers such as `timeout` pass one Ctrl-C on twice, faster than a finger can.
  if (number == SIGINT && now_ms - first_ms >= 50) exit_at_once();
}

/// Otherwise a socket would take the number of a closed standard stream, and our output would go to the server.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

void raise_open_file_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  // macOS reports no hard limit, yet refuses a high soft one.
  for (rlim_t wanted = std::min<rlim_t>(limit.rlim_max, 1U << 20U); wanted > limit.rlim_cur; wanted /= 2) {
    const rlimit raised{wanted, limit.rlim_max};
    if (::setrlimit(RLIMIT_NOFILE, &raised) == 0) return;
  }
}

int status_of(const error& failure) {
  if (failure.kind == error_kind::cancelled) return exit_status::interrupted;
  return failure.kind == error_kind::bad_input ? exit_status::bad_usage : exit_status::failed;
}

}  // namespace

int program_main(std::string_view name, int argc, char** argv,
                 const std::function<result<int>(const std::vector<std::string>& arguments)>& body) {
  fill_closed_streams();
  raise_open_file_limit();
  // A closed pipe and a limit on file size become failed writes, which we handle.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  result<int> outcome = error{error_kind::broken, "out of memory"};
  try {
    outcome = body({argv + std::min(argc, 1), argv + argc});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `outcome` already says so.
  }
  if (outcome) return *outcome;
  print_diagnostic(std::string(name) + ": " + outcome.error().message + '\n');
  return status_of(outcome.error());
}

void catch_interrupts(bool erase_live_view) {
  has_live_view = erase_live_view;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  struct sigaction on_hangup{};
  ::sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);  // Ignored under nohup.
}

bool interrupted() { return interrupted_at_ms != never; }

result<void> reserve_connections(int count) {
  constexpr rlim_t other_files = 32;
  const rlim_t needed = static_cast<rlim_t>(count) + other_files;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return {};
  if (limit.rlim_cur < needed) {
    return usage_error("the plan needs " + detail::grouped(needed) + " open files, but this system allows " +
                       detail::grouped(limit.rlim_cur) +
                       "; raise the hard limit (ulimit -Hn), or lower --concurrency or --max-in-flight");
  }
  // Linux pauses a threaded process for milliseconds to grow its table of descriptors. Better now than in a window.
  const file_descriptor highest(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, static_cast<int>(needed - 1)));
  return {};
}

}  // namespace speedmatrix::frontend
