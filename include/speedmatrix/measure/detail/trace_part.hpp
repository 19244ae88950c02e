#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/trace.hpp"

namespace speedmatrix::detail {

/// The entries of a trace that a plan replays, and when, before any speed-up.
class trace_part {
 public:
  /// `max_tokens` caps the recorded replies.
  trace_part(const trace_plan& replay, std::optional<int> max_tokens)
      : trace_(replay.recording), max_tokens_(max_tokens), offsets_(trace_->requests.size(), outside) {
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
    find_sources();
  }

  const request_trace& trace() const { return *trace_; }
  const std::vector<std::uint32_t>& in_order() const { return in_order_; }  ///< Of time.
  nanoseconds offset(std::size_t entry) const { return offsets_[entry]; }   ///< From the part's start.

  /// Those between two of its entries, sorted by `after`.
  const std::vector<trace_wait>& waits() const { return waits_; }

  /// Empty where the trace does not give it.
  std::optional<int> output_tokens(std::size_t entry) const {
    const int recorded = trace_->requests[entry].output_tokens;
    if (recorded == trace_request::none) return std::nullopt;
    return std::min(recorded, max_tokens_.value_or(recorded));
  }

  /// Each segment has the id of the entry that first had that text.
  std::vector<prompt_segment> prompt(std::size_t entry) const {
    std::vector<prompt_segment> segments;
    for (int end = trace_->requests[entry].prompt_tokens; end > 0; entry = index(sources_[entry])) {
      const int start = shared_tokens(entry);
      if (end > start) segments.push_back({.id = entry, .tokens = end - start});
      end = std::min(end, start);
    }
    std::ranges::reverse(segments);
    return segments;
  }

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

  /// If each request shares one system prompt with the request before it, no prompt need look at all those between.
  void find_sources() {
    sources_.reserve(trace_->requests.size());
    for (const trace_request& request : trace_->requests) {
      int source = request.shares_with;
      while (source != trace_request::none && shared_tokens(index(source)) >= request.shared_tokens)
        source = sources_[index(source)];
      sources_.push_back(source);
    }
  }

  int shared_tokens(std::size_t entry) const {
    const trace_request& request = trace_->requests[entry];
    return request.shares_with == trace_request::none ? 0 : request.shared_tokens;
  }

  static std::size_t index(int entry) { return static_cast<std::size_t>(entry); }

  shared_trace trace_;
  std::optional<int> max_tokens_;
  std::vector<int> sources_;  ///< For each entry, the one whose own text its shared part ends in.
  std::vector<std::uint32_t> in_order_;
  std::vector<nanoseconds> offsets_;
  std::vector<trace_wait> waits_;
};

}  // namespace speedmatrix::detail
