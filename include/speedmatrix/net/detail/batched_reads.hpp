#pragma once

#include <asio/any_io_executor.hpp>

#include <chrono>
#include <cstddef>
#include <memory>
#include <utility>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/net/detail/thread_meter.hpp"

#if defined(__linux__)
#include <sys/epoll.h>
#include <unistd.h>

#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include <algorithm>
#include <array>
#include <span>
#include <vector>
#endif

// A wake-up costs more than the read that it is for. Since the kernel keeps the time, the events of steady streams can
// wait a moment and share one. At 256 streams that takes about a quarter off the CPU time of an event.

namespace speedmatrix::detail {

/// How long events gather.
constexpr nanoseconds batch_pause = std::chrono::microseconds(250);

/// Says whether a reply's next read can wait for a batch without moving a figure.
class stream_pace {
 public:
  /// For each read, with the time since the one before and since the request.
  void note_read(bool by_kernel, std::size_t events, nanoseconds gap, nanoseconds age) {
    // Events that piled up over several steps say nothing new about the server.
    if (events > 1 && is_steady() && gap * 2 >= usual_gap_ * 3) return;
    usual_gap_ = gap;
    // The next event must not arrive during the wait, or this one would get its stamp.
    steady_reads_ = by_kernel && events == 1 && gap >= 8 * batch_pause ? steady_reads_ + 1 : 0;
    // The wait at the reply's end delays the stream's next request, by a thousandth of this one at most.
    is_long_ = age >= 1000 * batch_pause;
  }

  bool is_steady() const { return is_long_ && steady_reads_ >= 8; }

 private:
  std::size_t steady_reads_{0};
  nanoseconds usual_gap_{};
  bool is_long_{false};
};

class socket_reader {
 public:
  /// It may find nothing to read.
  virtual void on_readable() = 0;

 protected:
  ~socket_reader() = default;
};

#if defined(__linux__)

/// Sockets that have left Asio's loop for an epoll set of our own. While their events are sparse each wakes the loop,
/// and while they are dense a timer does. With no socket it holds no work.
class batched_reads : public std::enable_shared_from_this<batched_reads> {
 public:
  batched_reads(const asio::any_io_executor& executor, std::shared_ptr<thread_meter> meter)
      : meter_(std::move(meter)), gate_(executor), pause_(executor) {}
  batched_reads(const batched_reads&) = delete;
  batched_reads& operator=(const batched_reads&) = delete;

  ~batched_reads() {
    if (sockets_ >= 0) ::close(sockets_);
  }

  /// How many replies are under way, batched or not.
  void set_streams(std::size_t count) { streams_ = count; }

  /// False if it would not pay, or the system has no room for it.
  bool add(int handle, socket_reader& reader) {
    if (streams_ < fewest_streams || !open() || !control(sockets_, EPOLL_CTL_ADD, handle, true)) return false;
    const auto place = static_cast<std::size_t>(handle);
    readers_.resize(std::max(readers_.size(), place + 1));
    readers_[place] = &reader;
    ++size_;
    if (!std::exchange(running_, true)) wait_for_turn(0);
    return true;
  }

  /// Before the socket is closed.
  void remove(int handle) {
    control(sockets_, EPOLL_CTL_DEL, handle, false);
    readers_[static_cast<std::size_t>(handle)] = nullptr;
    if (--size_ > 0) return;
    gate_.cancel();
    pause_.cancel();
  }

 private:
  static constexpr std::size_t fewest_streams = 64;  ///< With 8, an event costs a third more in a batch.
  static constexpr int reads_a_turn = 128;           ///< Then other handlers get theirs.
  static constexpr int reads_worth_a_pause = 4;

  static bool control(int set, int operation, int handle, bool watched) {
    epoll_event wanted{.events = watched ? EPOLLIN : 0U, .data = {.fd = handle}};
    return ::epoll_ctl(set, operation, handle, &wanted) == 0;
  }

  bool open() {
    if (gate_.is_open()) return true;
    if (sockets_ < 0) sockets_ = ::epoll_create1(EPOLL_CLOEXEC);
    const int gate = ::epoll_create1(EPOLL_CLOEXEC);
    if (gate < 0) return false;
    asio::error_code ignored;
    if (control(gate, EPOLL_CTL_ADD, sockets_, true)) gate_.assign(gate, ignored);  // NOLINT(*-unused-return-value)
    if (!gate_.is_open()) ::close(gate);
    return gate_.is_open();
  }

  void take_turn() {
    const thread_meter::turn metered(*meter_);
    std::array<epoll_event, reads_a_turn> ready;
    const int count = std::max(::epoll_wait(sockets_, ready.data(), reads_a_turn, 0), 0);
    try {
      for (const epoll_event& event : std::span(ready).first(static_cast<std::size_t>(count))) {
        if (socket_reader* const reader = readers_[static_cast<std::size_t>(event.data.fd)]) reader->on_readable();
      }
    } catch (...) {
      wait_for_turn(count);
      throw;
    }
    wait_for_turn(count);
  }

  void wait_for_turn(int reads) {
    running_ = size_ > 0;
    if (!running_) return;
    auto next = [self = shared_from_this()](const asio::error_code& /*aborted*/ = {}) { self->take_turn(); };
    const time_point now = std::chrono::steady_clock::now();
    if (now - counted_since_ >= batch_pause) {
      counted_since_ = now;
      recent_reads_ = 0;
    }
    recent_reads_ += reads;
    const bool dense = recent_reads_ >= reads_worth_a_pause;
    if (std::exchange(dense_, dense) != dense) control(gate_.native_handle(), EPOLL_CTL_MOD, sockets_, !dense);
    if (reads == reads_a_turn) {
      asio::post(pause_.get_executor(), std::move(next));
    } else if (dense) {
      pause_.expires_at(now + batch_pause);
      pause_.async_wait(std::move(next));
    } else {
      gate_.async_wait(asio::posix::stream_descriptor::wait_read, std::move(next));
    }
  }

  std::shared_ptr<thread_meter> meter_;
  int sockets_{-1};
  /// A set that holds only `sockets_`. Asio wakes for whatever it has been given, waited for or not, and this can be
  /// shut.
  asio::posix::stream_descriptor gate_;
  asio::steady_timer pause_;
  std::vector<socket_reader*> readers_;  ///< By handle.
  std::size_t size_{0};
  std::size_t streams_{0};
  bool running_{false};  ///< A turn is under way or awaited.
  bool dense_{false};
  time_point counted_since_;
  int recent_reads_{0};
};

#else

/// Without the kernel's stamps no read can wait.
class batched_reads {
 public:
  batched_reads(const asio::any_io_executor& /*executor*/, const std::shared_ptr<thread_meter>& /*meter*/) {}

  void set_streams(std::size_t /*count*/) {}
  bool add(int /*handle*/, socket_reader& /*reader*/) { return false; }
  void remove(int /*handle*/) {}
};

#endif

}  // namespace speedmatrix::detail
