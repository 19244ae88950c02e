#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// The wall clock, read between two readings of the monotonic clock.
struct clock_reading {
  time_point before{};
  nanoseconds wall{};
  time_point after{};
};

/// Tries again if the thread was interrupted in the middle.
inline clock_reading read_clocks() {
  for (int tries = 1;; ++tries) {
    const clock_reading reading{std::chrono::steady_clock::now(), std::chrono::system_clock::now().time_since_epoch(),
                                std::chrono::steady_clock::now()};
    if (reading.after - reading.before < std::chrono::microseconds(10) || tries == 3) return reading;
  }
}

/// Puts the kernel's stamps, which are on the wall clock, on the monotonic clock.
///
/// The two clocks run at the same rate, so the offset between them changes only when the wall clock is set. Each
/// reading puts that offset in a range. A slow reading gives a wide range and does no harm; one that contradicts the
/// earlier ones shows a step.
class arrival_clock {
 public:
  explicit arrival_clock(const clock_reading& first) : offset_(first), now_(first.after) {}

  void observe(const clock_reading& reading) {
    const offset_range seen(reading);
    if (seen.least <= offset_.most && seen.most >= offset_.least) {
      offset_.least = std::max(offset_.least, seen.least);
      offset_.most = std::min(offset_.most, seen.most);
    } else {
      step_ = {.old_offset = offset_.middle(), .earliest = now_, .latest = reading.after};
      offset_ = seen;
    }
    now_ = reading.after;
  }

  /// The moment of a stamp that was taken between `earliest` and the latest reading, or nothing if it can't have been.
  ///
  /// A stamp may be from either side of the latest step. Where both fit, it takes the later, which lies between the
  /// arrival and the read.
  std::optional<time_point> moment_of(nanoseconds stamp, time_point earliest) const {
    const time_point since_step(stamp - offset_.middle());
    const time_point before_step(stamp - step_.old_offset);
    const bool fits_since = since_step >= std::max(earliest, step_.earliest) && since_step <= now_;
    const bool fits_before = before_step >= earliest && before_step <= step_.latest;
    if (fits_since && fits_before) return std::max(since_step, before_step);
    if (fits_since) return since_step;
    if (fits_before) return before_step;
    return std::nullopt;
  }

 private:
  /// Of the wall clock less the monotonic clock.
  struct offset_range {
    explicit offset_range(const clock_reading& reading)
        : least(reading.wall - reading.after.time_since_epoch()),
          most(reading.wall - reading.before.time_since_epoch()) {}

    nanoseconds middle() const { return least + (most - least) / 2; }

    nanoseconds least;
    nanoseconds most;
  };

  /// It came between two readings.
  struct step {
    nanoseconds old_offset{};
    time_point earliest{time_point::min()};
    time_point latest{time_point::min()};
  };

  offset_range offset_;
  step step_;
  time_point now_;
};

}  // namespace speedmatrix::detail
