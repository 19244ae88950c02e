#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/reply_count.hpp"

namespace speedmatrix::detail {

/// Counts the token events that lost their own timestamp, because their stream's next one arrived before they were
/// read.
///
/// One read can't show that: a server or proxy may send several events together. But it does so whether or not we are
/// there to read them. So this compares the deliveries that the thread finds after an absence with all the others. A
/// delivery is a stream's events of one millisecond. An absence is a silence in which a stamp or a timer had to wait.
class late_read_watch {
 public:
  enum class kind : std::uint8_t { on_time, late, after_silence };

  /// The delivery that one reply is in.
  struct delivery {
    time_point began{};
    time_point latest{};
    std::int64_t events{0};
    bool is_first{true};
    kind found{kind::on_time};
  };

  /// It looks at the clock once for each read.
  void add(delivery& current, time_point at, const event_loop& clock) {
    if (current.events == 0 || at != current.latest) add_read(current, at, clock.now());
    tallies& into = of(current.found);
    ++current.events;
    ++totals_.events;
    if (current.is_first) {
      into.first_tokens.events += current.events <= 2 ? 1 : 0;
    } else {
      ++into.later.events;
      into.fullest = std::max(into.fullest, current.events);
    }
  }

  /// A timer that runs on time shows that the thread was there to read.
  void add_timer(time_point due, time_point now) {
    if (now - due <= longest_wake_up) present_at_ = now;
  }

  /// A timer found that the thread stood still from `due` until `now`.
  void add_stop(time_point due, time_point now) {
    timer_waited_ = timer_waited_ || due < resumed_;
    stopped_until_ = now;
  }

  /// Forgets all but the first tokens, since those of a warm-up have figures too.
  void restart() {
    for (tallies* each : {&on_time_, &late_, &since_silence_}) *each = {.first_tokens = each->first_tokens};
    totals_ = {};
    fullest_after_stop_ = 0;
  }

  read_lateness finish() {
    end_silence();
    return {.events = totals_.events,
            .late_events = late_.later.excess_over(on_time_.later),
            .first_tokens = on_time_.first_tokens.deliveries + late_.first_tokens.deliveries,
            .late_first_tokens = late_.first_tokens.excess_over(on_time_.first_tokens),
            .long_stop = fullest_after_stop_ >= 2 * on_time_.fullest + 2 ? long_stop_ : nanoseconds{},
            .kept_up = kept_up()};
  }

 private:
  static constexpr nanoseconds shortest_silence = std::chrono::milliseconds(2);
  static constexpr nanoseconds longest_wake_up = std::chrono::milliseconds(1);
  static constexpr nanoseconds longest_catch_up = std::chrono::milliseconds(20);
  static constexpr nanoseconds shortest_long_stop = std::chrono::milliseconds(50);

  struct tally {
    std::int64_t deliveries{0};
    std::int64_t events{0};

    void add(const tally& more) {
      deliveries += more.deliveries;
      events += more.events;
    }

    /// The events beyond what as many of the `usual` deliveries hold, unless chance can explain them.
    std::int64_t excess_over(const tally& usual) const {
      const auto these = static_cast<double>(deliveries);
      const auto those = static_cast<double>(std::max<std::int64_t>(usual.deliveries, 1));
      const double mean = std::max(static_cast<double>(usual.events) / those, 1.0);
      const double excess = static_cast<double>(events) - these * mean;
      const double variance = mean * (mean - 1) * these * (1 + these / those);  // Of geometric sizes.
      return excess > 4 * std::sqrt(variance) ? std::llround(excess) : 0;
    }
  };

  struct tallies {
    tally first_tokens{};  ///< Each with the second, if that came with it.
    tally later{};
    std::int64_t fullest{1};
  };

  struct totals {
    std::int64_t replies{0};
    std::int64_t reads{0};
    std::int64_t events{0};
    nanoseconds waited{};
    nanoseconds between_reads{};
  };

  bool kept_up() const {
    const nanoseconds wait = totals_.waited / std::max<std::int64_t>(totals_.reads, 1);
    const nanoseconds step = totals_.between_reads / std::max<std::int64_t>(totals_.events, 1);
    const nanoseconds reply = totals_.between_reads / std::max<std::int64_t>(totals_.replies, 1);
    // A stamp is never older than a step, so those of faster streams can't show an absence.
    if (step < 4 * longest_wake_up) return false;
    // A thread that never catches up waits half a step or more. And each reply's last wait delays the next.
    return wait * 3 <= step && wait * 100 <= reply;
  }

  /// Whether the thread has stood ready for over two steps since its latest read.
  bool has_server_stalled() const {
    const std::int64_t steps = totals_.reads - totals_.replies;
    return steps > 0 && present_at_ - last_read_ > 2 * totals_.between_reads / steps;
  }

  void add_read(delivery& current, time_point at, time_point now) {
    if (now - last_read_ >= shortest_silence) {
      end_silence();
      silence_ = now - last_read_;
      resumed_ = now;
      timer_waited_ = stopped_until_ > last_read_;
      stamp_waited_ = false;
      server_stalled_ = has_server_stalled();
    }
    last_read_ = now;
    stamp_waited_ = stamp_waited_ || at + longest_wake_up < resumed_;

    const bool is_first = current.events == 0;
    ++totals_.reads;
    totals_.replies += is_first ? 1 : 0;
    totals_.waited += now - at;
    totals_.between_reads += is_first ? nanoseconds{} : at - current.latest;
    current.latest = at;
    if (!is_first && at - current.began < delivery_count::shortest_wait) return;

    kind found = at < resumed_ + std::min(silence_ / 4, longest_catch_up) ? kind::after_silence : kind::on_time;
    // A thread that is sending a cell's requests can be late without a silence.
    if (is_first && now - at >= shortest_silence) found = kind::late;
    current = {.began = at, .latest = at, .is_first = is_first, .found = found};
    ++(is_first ? of(found).first_tokens : of(found).later).deliveries;
  }

  tallies& of(kind found) { return found == kind::on_time ? on_time_ : found == kind::late ? late_ : since_silence_; }

  void end_silence() {
    (timer_waited_ || stamp_waited_ ? late_ : on_time_).first_tokens.add(since_silence_.first_tokens);
    // What a stalled server has held back comes all at once, so then a slow wake-up proves nothing.
    const bool was_absent = timer_waited_ || (stamp_waited_ && !server_stalled_);
    tallies& into = was_absent ? late_ : on_time_;
    into.later.add(since_silence_.later);
    into.fullest = std::max(into.fullest, since_silence_.fullest);
    if (was_absent && silence_ >= shortest_long_stop && since_silence_.fullest > fullest_after_stop_) {
      fullest_after_stop_ = since_silence_.fullest;
      long_stop_ = silence_;
    }
    since_silence_ = {};
  }

  tallies on_time_;
  tallies late_;
  tallies since_silence_;  ///< Until it is known whether that was an absence.
  totals totals_;
  time_point last_read_{};
  time_point resumed_{};  ///< The end of the latest silence.
  nanoseconds silence_{};
  bool timer_waited_{false};
  bool stamp_waited_{false};
  bool server_stalled_{false};
  time_point stopped_until_{};
  time_point present_at_{};
  std::int64_t fullest_after_stop_{0};
  nanoseconds long_stop_{};
};

}  // namespace speedmatrix::detail
