#include "frontend/display/progress_display.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/display/live_view.hpp"
#include "frontend/display/progress_text.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/number_text.hpp"

namespace speedmatrix::frontend {
namespace {

constexpr std::chrono::milliseconds frame_interval{250};
constexpr std::chrono::seconds longest_silence{10};
constexpr std::chrono::seconds longest_flush{2};

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool wants_live_view(display_mode mode) {
  return mode != display_mode::plain && ::isatty(STDERR_FILENO) == 1 &&
         (mode == display_mode::live || environment("TERM") != "dumb");
}

bool in_background() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

/// Asked for each frame, which is all that following a resize takes.
screen current_screen() {
  screen size{.color = environment("NO_COLOR").empty()};
  winsize window{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && window.ws_row > 0) {
    size.columns = window.ws_col;
    size.rows = window.ws_row;
  }
  return size;
}

/// Draws below the cursor's line and goes back there. A terminal that rewraps its lines on a resize keeps the cursor
/// with that line, so the next frame still finds its place. The cursor is hidden only within this one write.
std::string frame_below_cursor(const std::vector<std::string>& frame) {
  if (frame.empty()) return {};
  std::string text = "\x1b[?25l\x1b[?7l\r\x1b[K";
  for (const std::string& line : frame) text += "\r\n" + line + "\x1b[K";
  return text + "\x1b[J\x1b[" + std::to_string(frame.size()) + "A\r\x1b[?7h\x1b[?25h";
}

std::string heartbeat_line(const progress_snapshot& progress) {
  std::string line = "  … " + activity_text(progress);
  if (progress.phase == sweep_phase::measuring) line += ' ' + detail::percent_text(progress.fraction);
  if (progress.tokens_per_second) line += ", " + detail::grouped(*progress.tokens_per_second, 1) + " tok/s";
  return line + (progress.steps > 0 ? " (" + time_left_text(progress) + ")\n" : "\n");
}

}  // namespace

/// The lock guards only the hand-over of `display_state`: it is never held while formatting or writing.
class progress_display::writer {
 public:
  struct display_state {
    std::string lines{};
    std::shared_ptr<const sweep_result> so_far{std::make_shared<sweep_result>()};
    progress_snapshot progress{};
    bool in_progress{true};
    bool closed{false};
    std::uint64_t posted{0};
  };

  explicit writer(bool live) : live_(live) {}

  /// For the next frame.
  void update(const auto& change) {
    const std::scoped_lock lock(mutex_);
    change(state_);
  }

  /// For now.
  void update_and_wake(const auto& change) {
    update([&](display_state& next) {
      change(next);
      ++next.posted;
    });
    changed_.notify_all();
  }

  bool wait_until_written() {
    std::unique_lock lock(mutex_);
    const auto written = [&] { return written_ == state_.posted; };
    stuck_ = !changed_.wait_for(lock, stuck_ ? longest_flush / 20.0 : longest_flush, written);
    return !stuck_;
  }

  void run() {
    for (bool closed = false; !closed;) {
      const display_state next = wait_for_state();
      write(next);
      closed = next.closed;
      update([&](display_state&) { written_ = next.posted; });
      changed_.notify_all();
    }
  }

 private:
  display_state wait_for_state() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, frame_interval, [&] { return written_ != state_.posted; });
    return {std::exchange(state_.lines, {}),
            state_.so_far,
            state_.progress,
            state_.in_progress,
            state_.closed,
            state_.posted};
  }

  void write(const display_state& next) {
    const auto now = std::chrono::steady_clock::now();
    const bool draws = live_ && next.in_progress && !in_background();
    std::string text = on_screen_ && (!draws || !next.lines.empty()) ? "\r\x1b[J" + next.lines : next.lines;
    if (draws) text += frame_below_cursor(live_frame(*next.so_far, next.progress, current_screen()));
    if (text.empty() && next.in_progress && now - last_write_ >= longest_silence) text = heartbeat_line(next.progress);
    on_screen_ = draws;
    if (text.empty()) return;
    print_diagnostic(text);
    last_write_ = now;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  display_state state_;
  std::uint64_t written_{0};
  bool stuck_{false};

  // The thread's own.
  bool live_;
  bool on_screen_{false};
  std::chrono::steady_clock::time_point last_write_{std::chrono::steady_clock::now()};
};

progress_display::progress_display(display_mode mode)
    : live_(wants_live_view(mode)), writer_(std::make_shared<writer>(live_)), thread_(&writer::run, writer_) {}

progress_display::~progress_display() {
  writer_->update_and_wake([](writer::display_state& next) {
    next.in_progress = false;
    next.closed = true;
  });
  writer_->wait_until_written() ? thread_.join() : thread_.detach();
}

void progress_display::write_lines(const std::string& lines) {
  writer_->update_and_wake([&](writer::display_state& next) { next.lines += lines; });
}

void progress_display::show(const sweep_progress& progress) {
  writer_->update([&](writer::display_state& next) { next.progress = snapshot_of(progress); });
}

void progress_display::show(const sweep_result& so_far) {
  auto copy = std::make_shared<const sweep_result>(so_far);
  writer_->update([&](writer::display_state& next) {
    next.so_far.swap(copy);
    next.progress.row.reset();  // That row now has its figure.
    next.progress.tokens_per_second.reset();
  });
}

void progress_display::end_progress() {
  writer_->update_and_wake([](writer::display_state& next) { next.in_progress = false; });
  flush();
}

void progress_display::flush() { writer_->wait_until_written(); }

}  // namespace speedmatrix::frontend
