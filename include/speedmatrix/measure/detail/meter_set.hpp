#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/token_meter.hpp"

namespace speedmatrix::detail {

/// One worker's meter. No other worker touches it to count a token. Its lock is there for the dispatcher, which comes
/// when a request starts or ends, or the window moves.
class worker_meter {
 public:
  explicit worker_meter(bool is_one_of_several) : needs_lock_(is_one_of_several) {}

  /// False if the reply has had no token yet. Such an event is for the dispatcher.
  [[gnu::flatten]] bool try_add(std::size_t slot, const token_event& event, time_point at) {
    const auto held = lock();
    if (is_closed()) return true;
    if (meter_.reply(slot).whole.empty()) return false;
    meter_.add(slot, event, at);
    return true;
  }

  /// From then on, the dispatcher has something to do.
  time_point deadline() const { return deadline_.load(std::memory_order_relaxed); }
  bool is_closed() const { return closed_.load(std::memory_order_relaxed); }

 private:
  friend class meter_set;

  std::unique_lock<std::mutex> lock() {
    return needs_lock_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
  }

  bool needs_lock_;
  std::atomic<bool> closed_{false};
  std::atomic<time_point> deadline_{time_point::max()};
  std::mutex mutex_;
  token_meter meter_;
};

/// The workers' meters, as the dispatcher sees them: as one. Streams are dealt to the workers in turn.
class meter_set {
 public:
  struct place {
    std::size_t worker;
    std::size_t slot;  ///< Among that worker's streams.
  };

  explicit meter_set(std::size_t workers) {
    while (meters_.size() < workers) meters_.push_back(std::make_shared<worker_meter>(workers > 1));
  }

  place place_of(std::size_t stream) const {
    return meters_.size() == 1 ? place{0, stream} : place{stream % meters_.size(), stream / meters_.size()};
  }

  const std::shared_ptr<worker_meter>& of_worker(std::size_t worker) const { return meters_[worker]; }

  void begin_reply(std::size_t stream, bool ignores_counts, bool is_injected) {
    const held_stream held = hold(stream);
    held.meter.begin_reply(held.slot, ignores_counts, is_injected);
  }

  /// Calls `on_first_token` before it looks at the window, because that token may be the one that opens it.
  void add(std::size_t stream, const token_event& event, time_point at, auto on_first_token) {
    held_stream held = hold(stream);
    const int fresh = held.meter.add_to_reply(held.slot, event, at);
    if (fresh == 0) return;
    if (held.meter.reply(held.slot).whole.events == 1) {
      held.lock = {};
      on_first_token();
      held.lock = hold(stream).lock;
    }
    held.meter.add_to_window(held.slot, fresh, at);
  }

  void cut_reply(std::size_t stream, time_point at) {
    const held_stream held = hold(stream);
    held.meter.cut_reply(held.slot, at);
  }

  reply_count reply(std::size_t stream) const {
    const held_stream held = hold(stream);
    return held.meter.reply(held.slot);
  }

  /// Moves an edge to `at`, or later if a token after that has been counted already. So every token is on the side of
  /// the edge that its timestamp says. Gives the new window.
  time_window move_edge(time_point time_window::* edge, time_point at) {
    std::vector<std::unique_lock<std::mutex>> all_held;
    bool is_empty = true;
    for (const auto& each : meters_) {
      all_held.push_back(each->lock());
      at = std::max(at, each->meter_.silences().last_token());
      is_empty = is_empty && each->meter_.window_tokens() == 0;
    }
    window_.*edge = at;
    for (const auto& each : meters_) each->meter_.set_window(window_, is_empty);
    return window_;
  }

  void set_deadline(time_point at) {
    if (std::exchange(deadline_, at) == at) return;
    for (const auto& each : meters_) each->deadline_.store(at, std::memory_order_relaxed);
  }

  /// No more is counted after the next look at a meter.
  void close() {
    for (const auto& each : meters_) each->closed_.store(true, std::memory_order_relaxed);
  }

  time_point last_token() const {
    time_point last = time_point::min();
    for_each([&last](const token_meter& meter) { last = std::max(last, meter.silences().last_token()); });
    return last;
  }

  /// These two are before any scaling.
  std::int64_t tokens() const { return sum_of(&token_meter::tokens); }
  std::int64_t window_tokens() const { return sum_of(&token_meter::window_tokens); }

  rate_slices slices() const {
    return merged([](const token_meter& meter) { return meter.tallies().slices; });
  }

  window_tallies tallies() const {
    return merged([](const token_meter& meter) { return meter.tallies(); });
  }

  /// The long times up to `end` in which no stream got a token.
  std::vector<time_window> silences(time_point end) const {
    const auto up_to_the_end = [end](const token_meter& meter) {
      silence_log silences = meter.silences();
      silences.end_silence(end);
      return silences;
    };
    return merged(up_to_the_end).unexplained();
  }

 private:
  struct held_stream {
    std::unique_lock<std::mutex> lock;
    token_meter& meter;
    std::size_t slot;
  };

  held_stream hold(std::size_t stream) const {
    const auto [worker, slot] = place_of(stream);
    return {meters_[worker]->lock(), meters_[worker]->meter_, slot};
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& each : meters_) {
      const auto held = each->lock();
      visit(each->meter_);
    }
  }

  std::int64_t sum_of(std::int64_t (token_meter::*count)() const) const {
    std::int64_t sum = 0;
    for_each([&](const token_meter& meter) { sum += (meter.*count)(); });
    return sum;
  }

  template <class Part>
  std::invoke_result_t<Part, const token_meter&> merged(Part part_of) const {
    auto whole = part_of(hold(0).meter);
    for (std::size_t worker = 1; worker < meters_.size(); ++worker) whole.merge(part_of(hold(worker).meter));
    return whole;
  }

  std::vector<std::shared_ptr<worker_meter>> meters_;  ///< A worker may outlive the load for a moment.
  time_window window_;
  time_point deadline_{time_point::max()};
};

}  // namespace speedmatrix::detail
