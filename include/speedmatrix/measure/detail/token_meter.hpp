#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/token_event.hpp"
#include "speedmatrix/measure/detail/gap_histogram.hpp"
#include "speedmatrix/measure/detail/rate_slices.hpp"
#include "speedmatrix/measure/detail/reply_count.hpp"
#include "speedmatrix/measure/detail/silences.hpp"
#include "speedmatrix/measure/detail/time_window.hpp"

namespace speedmatrix::detail {

/// What is counted over all the requests of a window. The tallies of several meters add up to those of one.
struct window_tallies {
  rate_slices slices{};
  gap_histogram gaps{};
  nanoseconds longest_gap{};

  void merge(const window_tallies& other) {
    slices.merge(other.slices);
    gaps.merge(other.gaps);
    longest_gap = std::max(longest_gap, other.longest_gap);
  }
};

/// The per-token path: counts the replies on one thread's streams, and allocates nothing for an event. All that it
/// knows of the load is the window's edges, and an event is inside or outside by its own timestamp. Only the events of
/// one reply have to come in order.
class token_meter {
 public:
  /// Slices fit a window whose length is known before its first token.
  void set_window(time_window window, bool is_still_empty = true) {
    if (is_still_empty && window.end > window.start && window.has_end()) tallies_.slices = rate_slices(window.length());
    window_ = window;
  }

  void begin_reply(std::size_t stream, bool ignores_counts = false, bool is_injected = false) {
    if (stream >= replies_.size()) replies_.resize(stream + 1);
    replies_[stream] = {.tally = token_tally(ignores_counts), .is_injected = is_injected};
  }

  void add(std::size_t stream, const token_event& event, time_point at) {
    if (const int fresh = add_to_reply(stream, event, at); fresh > 0) add_to_window(stream, fresh, at);
  }

  /// Gives the tokens that the event adds.
  int add_to_reply(std::size_t stream, const token_event& event, time_point at) {
    reply_count& reply = replies_[stream];
    if (event.prompt_tokens) reply.prompt_tokens = clamped_count(*event.prompt_tokens);
    if (event.cached_tokens) reply.cached_tokens = clamped_count(*event.cached_tokens);
    const int fresh = reply.tally.add(event);
    if (fresh > 0 || event.has_text()) reply.heard_at = at;
    if (fresh == 0) return 0;

    if (!reply.whole.empty()) add_gap(reply, at);
    silences_.end_silence(at, fresh > few_tokens ? audit_large_event(reply, event, fresh) : nanoseconds{});
    reply.whole.add(at, fresh);
    tokens_ += fresh;
    return fresh;
  }

  void add_to_window(std::size_t stream, int fresh, time_point at) {
    reply_count& reply = replies_[stream];
    if (!window_.contains(at) || reply.is_injected) return;
    reply.in_window.add(at, fresh);
    window_tokens_ += fresh;
    tallies_.slices.add(at - window_.start, fresh);
  }

  /// The reply is cut off, so the silence since its last token is a gap too.
  void cut_reply(std::size_t stream, time_point at) {
    reply_count& reply = replies_[stream];
    if (!reply.whole.empty() && !reply.tally.finished()) add_longest_gap(reply, at);
  }

  const silence_log& silences() const { return silences_; }
  const reply_count& reply(std::size_t stream) const { return replies_[stream]; }
  const window_tallies& tallies() const { return tallies_; }
  std::int64_t tokens() const { return tokens_; }  ///< These two are before any scaling.
  std::int64_t window_tokens() const { return window_tokens_; }

 private:
  static constexpr int few_tokens = 16;  ///< That many may come without text: a server leaves out special ones.

  /// Each token has a byte of text, or else the server has held it back and taken its time. Gives how long it can
  /// have been at work on them.
  static nanoseconds audit_large_event(reply_count& reply, const token_event& event, int tokens) {
    const token_span& so_far = reply.whole;
    if (so_far.later_tokens == 0) return {};
    const double pace = so_far.later_tokens / to_seconds(so_far.length());
    const bool has_text = tokens <= few_tokens + text_bytes_of(event) || event.tool_call;
    if (!has_text && tokens > few_tokens + 8 * pace * to_seconds(reply.longest_gap)) reply.count_jump = tokens;
    return from_seconds(std::min(2.0 * tokens / pace, 1e6));
  }

  void add_gap(reply_count& reply, time_point at) {
    const nanoseconds gap = at - reply.whole.last;
    reply.deliveries.add(gap);
    if (gap <= nanoseconds{}) return;  // The same read.
    ++reply.gaps;
    add_longest_gap(reply, at);
    if (window_.contains(at) && !reply.is_injected) tallies_.gaps.add(gap);
  }

  /// For the window, a gap that is open as it closes counts up to there.
  void add_longest_gap(reply_count& reply, time_point at) {
    const time_point since = reply.whole.last;
    reply.longest_gap = std::max(reply.longest_gap, at - since);
    if (at >= window_.start && !reply.is_injected)
      tallies_.longest_gap = std::max(tallies_.longest_gap, std::min(at, window_.end) - since);
  }

  std::vector<reply_count> replies_;
  time_window window_;
  std::int64_t tokens_{0};
  std::int64_t window_tokens_{0};
  window_tallies tallies_;
  silence_log silences_;
};

}  // namespace speedmatrix::detail
