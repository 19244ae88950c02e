#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/trace.hpp"

// Joins the requests of a trace into conversations.

namespace speedmatrix::detail {

/// A request is the turn after the latest one that has the name in `follows`. In a session, all have the same name.
struct turn_link {
  std::uint64_t name{0};
  std::uint64_t follows{0};
  std::optional<nanoseconds> think_time{};  ///< Without it, what the turn before leaves of the time between them.
  std::optional<nanoseconds> elapsed{};     ///< To the end of its own reply.
};

/// Each with its entry in the trace, in their order.
using turn_links = std::vector<std::pair<int, turn_link>>;

/// Sorts the entries from `first` on. A log may have its newest line first, and a turn must come after the one before.
inline void sort_by_time(std::vector<trace_request>& requests, std::size_t first, turn_links& links) {
  std::vector<std::pair<nanoseconds, std::size_t>> order;
  const std::vector<trace_request> old(requests.begin() + static_cast<std::ptrdiff_t>(first), requests.end());
  order.reserve(old.size());
  for (std::size_t i = 0; i < old.size(); ++i) order.emplace_back(old[i].time, i);
  std::ranges::sort(order);
  std::vector<int> new_entry(old.size());
  for (std::size_t i = 0; i < old.size(); ++i) {
    requests[first + i] = old[order[i].second];
    new_entry[order[i].second] = static_cast<int>(first + i);
  }
  for (auto& link : links) link.first = new_entry[static_cast<std::size_t>(link.first) - first];
  std::ranges::sort(links, {}, &turn_links::value_type::first);
}

/// Gives the linked entries their conversations, turns and waits. `conversations` counts those so far.
inline void link_turns(request_trace& trace, const turn_links& links, int& conversations) {
  std::unordered_map<std::uint64_t, const turn_links::value_type*> latest;
  for (const auto& linked : links) {
    const auto& [entry, link] = linked;
    trace_request& request = trace.requests[static_cast<std::size_t>(entry)];
    if (const auto found = latest.find(link.follows); found == latest.end()) {
      request.conversation = conversations++;
      request.turn = std::max(request.turn, 0);
    } else {
      const auto& [entry_before, link_before] = *found->second;
      const trace_request& before = trace.requests[static_cast<std::size_t>(entry_before)];
      request.conversation = before.conversation;
      if (request.turn == trace_request::none) request.turn = before.turn + 1;
      const nanoseconds gap = link_before.elapsed ? request.time - before.time - *link_before.elapsed : nanoseconds{};
      trace.waits.push_back({entry, entry_before, std::max(link.think_time.value_or(gap), nanoseconds{})});
    }
    latest[link.name] = &linked;
  }
}

}  // namespace speedmatrix::detail
