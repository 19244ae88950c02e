#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/trace.hpp"

namespace speedmatrix::detail {

/// An entry's prompt, in which each segment has the id of the entry that first had that text.
inline std::vector<prompt_segment> trace_prompt(const request_trace& trace, std::size_t entry) {
  std::vector<prompt_segment> segments;
  for (int end = trace.requests[entry].prompt_tokens; end > 0;) {
    const trace_request& owner = trace.requests[entry];
    const int start = owner.shares_with == trace_request::none ? 0 : owner.shared_tokens;
    if (end > start) segments.push_back({.id = entry, .tokens = end - start});
    end = std::min(end, start);
    entry = static_cast<std::size_t>(owner.shares_with);
  }
  std::ranges::reverse(segments);
  return segments;
}

/// The entries of a trace that a plan replays, and when, before any speed-up.
class trace_part {
 public:
  explicit trace_part(const trace_plan& replay) : trace_(replay.recording), offsets_(trace_->requests.size(), outside) {
    const std::vector<trace_request>& requests = trace_->requests;
    const nanoseconds end = replay.duration ? replay.start + *replay.duration : nanoseconds::max();
    for (std::uint32_t entry = 0; entry < requests.size(); ++entry) {
      if (requests[entry].time >= replay.start && requests[entry].time < end) in_order_.push_back(entry);
    }
    const auto time_of = [&requests](std::uint32_t entry) { return requests[entry].time; };
    const auto place = [&](std::uint32_t entry) { return std::pair(time_of(entry), entry); };
    if (!std::ranges::is_sorted(in_order_, {}, place)) std::ranges::sort(in_order_, {}, place);

    const nanoseconds max_idle = replay.max_idle.value_or(nanoseconds::max());
    nanoseconds previous = replay.start;
    nanoseconds offset{};
    for (const std::uint32_t entry : in_order_) {
      offsets_[entry] = offset += std::min(time_of(entry) - previous, max_idle);
      previous = time_of(entry);
    }
    add_waits(max_idle);
  }

  const request_trace& trace() const { return *trace_; }
  const std::vector<std::uint32_t>& in_order() const { return in_order_; }  ///< Of time.
  nanoseconds offset(std::size_t entry) const { return offsets_[entry]; }   ///< From the part's start.

  /// Those between two of its entries, sorted by `after`.
  const std::vector<trace_wait>& waits() const { return waits_; }

 private:
  static constexpr nanoseconds outside = nanoseconds::min();

  void add_waits(nanoseconds max_idle) {
    for (trace_wait wait : trace_->waits) {
      wait.think_time = std::min(wait.think_time, max_idle);
      if (offset(index(wait.request)) != outside && offset(index(wait.after)) != outside) waits_.push_back(wait);
    }
    // Other conversations may fill one's long pause, so the cap on the trace's own gaps does not shorten it.
    std::ranges::sort(waits_, {}, &trace_wait::request);
    for (const trace_wait& wait : waits_) {
      const nanoseconds gap = trace_->requests[index(wait.request)].time - trace_->requests[index(wait.after)].time;
      nanoseconds& own = offsets_[index(wait.request)];
      own = std::min(own, offset(index(wait.after)) + std::min(gap, max_idle));
    }
    std::ranges::sort(waits_, {}, [](const trace_wait& wait) { return std::pair(wait.after, wait.request); });
  }

  static std::size_t index(int entry) { return static_cast<std::size_t>(entry); }

  shared_trace trace_;
  std::vector<std::uint32_t> in_order_;
  std::vector<nanoseconds> offsets_;
  std::vector<trace_wait> waits_;
};

}  // namespace speedmatrix::detail
