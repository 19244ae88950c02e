#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/measure/detail/token_tally.hpp"

// What is counted of one reply, in constant space.

namespace speedmatrix::detail {

/// A run of one reply's token events.
struct token_span {
  time_point first{};
  time_point last{};
  int tokens{0};
  int events{0};
  int later_tokens{0};  ///< Those after the first timestamp: the time that the others took is not known.
  int later_events{0};

  void add(time_point at, int fresh) {
    if (events == 0) first = at;
    if (at > first) {
      later_tokens += fresh;
      ++later_events;
    }
    last = at;
    tokens += fresh;
    ++events;
  }

  bool empty() const { return events == 0; }
  nanoseconds length() const { return last - first; }
};

/// How a reply's events were bunched, which gives away a proxy that buffers.
struct delivery_count {
  /// Events closer than this came in one delivery.
  static constexpr nanoseconds shortest_wait = std::chrono::milliseconds(1);

  int count{1};
  int events_in_first{1};
  nanoseconds waited{};  ///< Between deliveries, in all.

  /// For each event but the reply's first.
  void add(nanoseconds gap) {
    if (gap >= shortest_wait) {
      ++count;
      waited += gap;
    } else if (count == 1) {
      ++events_in_first;
    }
  }
};

struct reply_count {
  token_tally tally{};
  token_span whole{};
  token_span in_window{};
  delivery_count deliveries{};
  time_point heard_at{};  ///< The last token, or text that the server has yet to count.
  nanoseconds longest_gap{};
  std::optional<int> prompt_tokens{};
  std::optional<int> cached_tokens{};
  int gaps{0};
  int count_jump{0};        ///< A rise of the running count that neither its text nor the time before it can explain.
  bool is_injected{false};  ///< It is never inside the window.

  /// The mean, without one pause that would outweigh the rest.
  nanoseconds usual_gap() const {
    const nanoseconds mean = whole.length() / std::max(gaps, 1);
    const bool has_pause = longest_gap > 5 * mean && longest_gap < whole.length();
    return has_pause ? (whole.length() - longest_gap) / (gaps - 1) : mean;
  }
};

}  // namespace speedmatrix::detail
