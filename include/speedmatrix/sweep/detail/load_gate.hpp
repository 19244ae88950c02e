#pragma once

#include <cstddef>
#include <mutex>
#include <string_view>

#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/token_event.hpp"
#include "speedmatrix/sweep/detail/reply_fault.hpp"

namespace speedmatrix::detail {

/// A running load, as its workers see it. They call it one at a time, each from its own thread.
class load_listener {
 public:
  load_listener() = default;
  load_listener(const load_listener&) = delete;
  load_listener& operator=(const load_listener&) = delete;

  virtual void on_time(time_point now) = 0;
  virtual void on_sent(std::size_t stream, time_point at) = 0;
  virtual void on_event(std::size_t stream, const token_event& event, time_point at) = 0;
  virtual void on_finished(std::size_t stream, time_point at, std::string_view finish_word, std::string_view text,
                           bool was_left_open) = 0;
  virtual void on_failed(std::size_t stream, time_point at, std::string_view finish_word, reply_fault fault) = 0;

  /// The stream's connection no longer carries its request.
  virtual void on_closed(std::size_t stream) = 0;

  /// Follows the calls above, and may start requests on any stream that they have freed.
  virtual void carry_out_commands(const event_loop& clock) = 0;

  /// The sweep's thread has something to look at.
  virtual void wake_owner() = 0;

 protected:
  ~load_listener() = default;
};

/// The one lock that a load's workers share. They take it a few times for a request, and never wait for it to count a
/// later token. It outlives the load, for a worker that has yet to hear of its end.
class load_gate {
 public:
  explicit load_gate(load_listener& load) : load_(&load) {}

  /// Calls `tell(load)`, if that is still there. `clock` is the calling thread's.
  void enter(const event_loop& clock, auto tell) { enter(lock(), clock, tell); }

  /// The same, unless another thread is in there.
  void try_enter(const event_loop& clock, auto tell) { enter(std::unique_lock(mutex_, std::try_to_lock), clock, tell); }

  /// It is held for microseconds, and a sleep costs more than that. So it is tried for a while first, which makes two
  /// workers about 1.6 times as fast on short replies.
  [[nodiscard]] std::unique_lock<std::mutex> lock() {
    for (int tries = 0; tries < 2000; ++tries) {
      if (mutex_.try_lock()) return {mutex_, std::adopt_lock};
    }
    return std::unique_lock(mutex_);
  }

  /// The rest is for the sweep's thread.
  bool is_open() const { return load_ != nullptr; }

  /// With the lock held.
  void close() { load_ = nullptr; }

 private:
  void enter(std::unique_lock<std::mutex> held, const event_loop& clock, auto& tell) {
    if (!held || !is_open()) return;
    tell(*load_);
    load_->carry_out_commands(clock);
  }

  std::mutex mutex_;
  load_listener* load_;
};

}  // namespace speedmatrix::detail
