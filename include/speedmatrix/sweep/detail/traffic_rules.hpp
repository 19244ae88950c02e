#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/core/plan.hpp"

// The rules for a plan's lengths, prefixes and trace.

namespace speedmatrix::detail {

/// The replay follows an entry's references without looking, and they must not go round in a circle.
inline bool is_sound_entry(const request_trace& trace, int entry) {
  const trace_request& request = trace.requests[static_cast<std::size_t>(entry)];
  return request.time >= nanoseconds{} && request.prompt_tokens >= 0 && request.output_tokens >= trace_request::none &&
         request.shares_with >= trace_request::none && request.shares_with < entry && request.shared_tokens >= 0 &&
         request.content >= trace_request::none && request.content < std::ssize(trace.contents);
}

inline void check_trace(const trace_plan& replay, plan_rules& rules) {
  const request_trace& trace = *replay.recording;
  if (std::ssize(trace.requests) > limits::cell_requests)
    return rules.require(false, "a trace may have at most " + grouped(limits::cell_requests) + " requests");
  bool part_has_requests = false;
  for (int entry = 0; entry < std::ssize(trace.requests); ++entry) {
    if (!is_sound_entry(trace, entry)) {
      return rules.require(false, "entry " + std::to_string(entry) +
                                      " of the trace has a negative value, or refers to one that is not before it");
    }
    const nanoseconds time = trace.requests[static_cast<std::size_t>(entry)].time - replay.start;
    part_has_requests |= time >= nanoseconds{} && time < replay.duration.value_or(nanoseconds::max());
  }
  rules.require(part_has_requests,
                trace.requests.empty() ? "the trace has no request" : "the chosen part of the trace has no request");
  const auto is_sound = [&trace](const trace_wait& wait) {
    return wait.after >= 0 && wait.after < wait.request && wait.request < std::ssize(trace.requests) &&
           wait.think_time >= nanoseconds{};
  };
  rules.require(std::ranges::all_of(trace.waits, is_sound), "a request of the trace can wait only for an earlier one");
}

inline void check_traffic(const plan& p, plan_rules& rules) {
  rules.require(p.prefix_groups == 1 || p.shared_prefix > 0, "prefix groups need a shared prefix");
  rules.require(!p.open_loop || p.open_loop->arrival == arrival_process::poisson || p.open_loop->burstiness == 1,
                "constant arrivals can't have a burstiness");
  rules.require(!p.prompts || p.prompts->conversations.empty() || (!p.prompt_lengths && p.shared_prefix == 0),
                "conversations from a file are sent whole, so they can't be given prompt lengths or a shared prefix");
  if (!p.trace) return;
  rules.require(!p.sustained && !p.burst && !p.open_loop && !p.conversation && !p.interference,
                "a trace goes with no other load, so the sustained one must be off too");
  rules.require(!p.prompt_lengths && !p.output_lengths && p.shared_prefix == 0,
                "a trace has lengths and prefixes of its own");
  rules.require(!p.prompts || p.prompts->conversations.empty(),
                "a trace's prompts can be cut from a text, but can't be conversations from another file");
  check_trace(*p.trace, rules);
}

}  // namespace speedmatrix::detail
