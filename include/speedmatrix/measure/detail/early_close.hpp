#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/meter_set.hpp"
#include "speedmatrix/measure/detail/rate_slices.hpp"

namespace speedmatrix::detail {

inline bool ends_before(const request_record& request, time_point deadline) {
  const token_span& so_far = request.reply.whole;
  if (so_far.later_tokens == 0) return false;
  const double seconds_a_token = to_seconds(so_far.length()) / so_far.later_tokens;
  return (static_cast<double>(request.max_tokens) - so_far.tokens) * seconds_a_token <
         to_seconds(deadline - so_far.last);
}

/// The share of the planned window that the restarts under way or due in it will cost, at the mean TTFT so far.
inline double coming_restart_cost(const load_log& log) {
  double restarts = 0;
  double answered = 0;
  nanoseconds waited{};
  for (const request_record& request : log.requests) {
    if (request.answered()) {
      ++answered;
      waited += request.reply.whole.first - request.sent;
    }
    if (request.awaits_first_token() || (request.decoding() && ends_before(request, log.window.end))) ++restarts;
  }
  return restarts / log.shape.streams * (to_seconds(waited) / answered) / to_seconds(log.window.length());
}

/// Whether the slices so far give the rate as well as the load's precision asks. Steady slices alone don't: they say
/// nothing of a wave of restarts that is still to come.
inline bool is_precise_enough(std::span<const double> rates, const load_log& log) {
  const double precision = *log.shape.precision;
  const auto margin = rate_margin(rates);
  if (!margin || *margin >= precision * mean_of(rates)) return false;
  return !log.options.replies_fill_limit || coming_restart_cost(log) < precision;
}

/// Looks at a window after each of its slices, until its rate is known well enough.
class early_close {
 public:
  static bool applies_to(const load_log& log) { return log.shape.precision && log.window.has_end(); }

  /// Call it whenever the window has moved, which may change its slices. It can't close in the past.
  void on_window_moved(const load_log& log, const meter_set& meters, time_point now) {
    if (!applies_to(log)) return;
    width_ = meters.slices().width();
    if (now > log.window.start) has_new_slice(log, now);
  }

  /// True once for each slice that has become whole.
  bool has_new_slice(const load_log& log, time_point now) {
    const std::int64_t whole = (now - log.window.start) / width_;
    return std::exchange(whole_slices_, whole) != whole;
  }

  /// The end of the last whole slice, if that is enough. The log must hold the replies as they are now.
  std::optional<time_point> earlier_end(const load_log& log, const meter_set& meters) {
    const rate_slices slices = meters.slices();
    whole_slices_ = whole_slices_ * width_ / slices.width();  // They widen in a window whose end was named late.
    width_ = slices.width();
    const nanoseconds elapsed = whole_slices_ * width_;
    if (!is_precise_enough(slices.rates(elapsed), log)) return std::nullopt;
    return log.window.start + elapsed;
  }

  time_point next_look(const load_log& log) const { return log.window.start + (whole_slices_ + 1) * width_; }

 private:
  nanoseconds width_{rate_slices().width()};
  std::int64_t whole_slices_{0};
};

}  // namespace speedmatrix::detail
