#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/net/detail/timer_queue.hpp"
#include "speedmatrix/net/time_limits.hpp"

namespace speedmatrix::detail {

/// Holds one request to its `time_limits`. A read only notes its time: the timer finds that out when it fires.
class reply_watchdog {
 public:
  reply_watchdog(event_loop& loop, time_limits limits, std::function<void(error)> on_expiry)
      : loop_(loop),
        limits_(limits),
        on_expiry_(std::move(on_expiry)),
        end_(deadline_after(loop.now(), limits.total)),
        timer_(loop) {
    set_timer();
  }

  void note_sent(time_point at) {
    sent_ = at;
    set_timer();
  }

  void note_read(time_point at) { last_read_ = at; }

  void note_event() {
    if (!std::exchange(streaming_, true)) set_timer();
  }

  void stop() { timer_.cancel(); }

  /// After an expiry, if a late read has shown that the limit was kept after all. False if it has not.
  bool resume() {
    if (loop_.now() >= next_deadline()) return false;
    set_timer();
    return true;
  }

 private:
  time_point next_deadline() const {
    if (streaming_) return std::min(end_, deadline_after(last_read_, limits_.silence));
    return sent_ ? std::min(end_, deadline_after(*sent_, limits_.first_event)) : end_;
  }

  void set_timer() {
    if (next_deadline() == time_point::max()) return stop();
    timer_.set(next_deadline(), [this] { check(); });
  }

  void check() {
    if (loop_.now() < next_deadline()) return set_timer();
    std::string message = next_deadline() == end_ ? "the reply did not end within " + seconds_text(limits_.total)
                          : streaming_            ? "the stream was silent for " + seconds_text(limits_.silence)
                                                  : "no event came within " + seconds_text(limits_.first_event);
    const auto expire = on_expiry_;  // It may destroy this watchdog.
    expire({error_kind::timed_out, std::move(message)});
  }

  time_point last_read_;
  bool streaming_{false};
  event_loop& loop_;
  time_limits limits_;
  std::function<void(error)> on_expiry_;
  time_point end_;
  std::optional<time_point> sent_;
  timer timer_;
};

}  // namespace speedmatrix::detail
