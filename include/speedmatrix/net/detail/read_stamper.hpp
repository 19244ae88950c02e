#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/net/detail/arrival_clock.hpp"

namespace speedmatrix::detail {

struct read_times {
  time_point arrived{};  ///< The same as `read` without a stamp.
  time_point read{};
  bool by_kernel{false};
};

/// Gives each read of a client its time, and remembers who took those times.
class read_stamper {
 public:
  explicit read_stamper(const clock_reading& now) : clock_(now) {}

  /// The time of a send. It also narrows down when the wall clock was set, if it was.
  time_point note_send(const clock_reading& now) {
    clock_.observe(now);
    return now.after;
  }

  /// For a read that brought bytes. It comes after the reply's `previous` time, even if the kernel gave both one stamp.
  read_times note_read(std::optional<nanoseconds> stamp, const clock_reading& now, time_point sent,
                       time_point previous) {
    clock_.observe(now);
    const std::optional<time_point> arrived = stamp ? clock_.moment_of(*stamp, sent) : std::nullopt;
    ++(arrived ? stamped_ : unstamped_);
    if (!arrived) return {now.after, now.after};
    return {std::min(std::max(*arrived, previous + nanoseconds(1)), now.after), now.after, true};
  }

  /// Of most reads: the kernel may miss the first few.
  timestamp_source source() const { return stamped_ > unstamped_ ? timestamp_source::kernel : timestamp_source::read; }

 private:
  arrival_clock clock_;
  std::uint64_t stamped_{0};
  std::uint64_t unstamped_{0};
};

}  // namespace speedmatrix::detail
