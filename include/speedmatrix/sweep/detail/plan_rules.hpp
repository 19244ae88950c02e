#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/plan_settings.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/protocol/detail/request_builder.hpp"

// The rules that tie several settings of a plan together, or need JSON. Each setting's own is in plan_settings.hpp.

namespace speedmatrix::detail {

inline void check_loads(const plan& p, plan_rules& rules) {
  const bool has_streams = p.sustained || p.burst || p.conversation || p.interference;
  rules.require(has_streams || p.open_loop || p.trace || !p.skip_prefill, "the plan measures nothing");
  if (has_streams) rules.axis("concurrency levels", p.concurrency.size(), 1);
  if (p.burst && !p.burst->requests && !p.concurrency.empty()) {
    const std::int64_t requests = std::int64_t{p.burst->requests_per_stream} * std::ranges::max(p.concurrency);
    rules.require(requests <= limits::cell_requests, "the largest burst sends " + grouped(requests) +
                                                         " requests, and a cell may have at most " +
                                                         grouped(limits::cell_requests));
  }
  if (!p.open_loop) return;
  for (const double rate : p.open_loop->rates) {
    rules.require(
        rate * (to_seconds(p.warmup) + to_seconds(p.duration)) <= limits::cell_requests,
        "a rate of " + compact(rate) + " sends more than " + grouped(limits::cell_requests) + " requests in one cell");
  }
}

inline void check_targets(const plan& p, plan_rules& rules) {
  if (p.stagger) {
    rules.require(p.sustained, "only sustained cells can be staggered, and the plan has none");
    rules.require(!p.precision, "a staggered window must hold whole restarts, so a precision can't end it early");
  }
  if (p.precision) rules.require(p.sustained, "a precision ends only sustained cells early, and the plan has none");
  if (p.slo) rules.require(sets_a_limit(*p.slo), "a service target needs a limit, such as a TTFT or a speed");
  if (p.search) {
    rules.require(p.slo.has_value(), "a search needs a service target to search for");
    rules.require(p.sustained || p.burst || p.open_loop || p.conversation || p.trace || p.interference,
                  "a search needs a load to search over");
  }
}

inline void check_extra_body(const plan& p, plan_rules& rules) {
  if (p.extra_body.empty()) return;
  const result<json> extra = parse_json(p.extra_body);
  rules.require(extra && extra->is_object(), "the extra body is " + (extra ? "no JSON object" : extra.error().message));
  for (const std::string_view name : reserved_fields) {
    rules.require(!extra || !extra->contains(name),
                  "the extra body may not set \"" + std::string(name) + "\": speedmatrix sets it");
  }
}

}  // namespace speedmatrix::detail
