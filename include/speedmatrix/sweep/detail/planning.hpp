#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/sort_unique.hpp"
#include "speedmatrix/json/detail/secret_members.hpp"
#include "speedmatrix/measure/detail/context_ladder.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/plan_rules.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"

// Fits a plan to a server: the model, the output limit and the contexts.

namespace speedmatrix::detail {

inline int fit_max_tokens(const engine_info& engine, run_record& record, const plan& wanted) {
  const int limit = wanted.max_tokens.value_or(usual_max_tokens);
  const std::optional<std::int64_t> length = engine.model_length;
  const int lowered = length ? output_limit(*length, wanted.contexts, wanted.max_tokens) : limit;
  if (lowered == limit) return limit;
  record.note("The model's length is " + counted(*length, "token") + ", so the output limit is " + grouped(lowered) +
              " instead of " + grouped(limit) + '.');
  return lowered;
}

inline result<void> fit_contexts(const engine_info& engine, run_record& record, plan& p, bool has_cells) {
  if (!engine.model_length) {
    for (const auto& contexts : {p.contexts, p.prefill_contexts.value_or(p.contexts)}) {
      if (std::find(contexts.begin(), contexts.end(), max_context) == contexts.end()) continue;
      return error{error_kind::bad_input,
                   "the context \"max\" needs the model's length, which the server doesn't give"};
    }
    if (p.contexts.empty()) {
      record.note(
          "The server doesn't give the model's length, so contexts go up to 128K for as long as it accepts them.");
      p.contexts = {8192, 16384, 32768, 65536, 131072};
    }
    p.prefill_contexts = p.prefill_contexts.value_or(std::vector<std::int64_t>());
    return {};
  }
  const std::int64_t length = std::min(*engine.model_length, limits::context);
  if (p.contexts.empty()) {
    p.contexts = context_ladder(length, *p.max_tokens);
    if (p.contexts.front() < 8192)
      record.note("The model is too short for a context of 8K, so the contexts start lower.");
  }
  p.prefill_contexts = p.prefill_contexts.value_or(std::vector{max_context});
  const std::int64_t longest_prefill = std::max<std::int64_t>(length - length_margin, 0);
  std::ranges::replace(p.contexts, max_context, has_cells ? longest_context(length, *p.max_tokens) : longest_prefill);
  std::ranges::replace(*p.prefill_contexts, max_context, longest_prefill);
  return {};
}

/// Turns `wanted` into the run's settings, with nothing left open and nothing secret.
inline result<void> fit_plan(const endpoint& server, run_record& record, plan wanted, bool has_cells) {
  const engine_info& engine = server.facts.info;
  wanted.model = engine.served_model;
  wanted.max_tokens = fit_max_tokens(engine, record, wanted);
  if (auto fitted = fit_contexts(engine, record, wanted, has_cells); !fitted) return fitted;
  if (wanted.skip_prefill) wanted.prefill_contexts->clear();
  sort_unique(wanted.contexts);
  sort_unique(*wanted.prefill_contexts);
  sort_unique(wanted.concurrency);
  if (wanted.open_loop) sort_unique(wanted.open_loop->rates);
  if (!wanted.extra_body.empty()) {
    const std::string compact_body = dump_json(parse_json(wanted.extra_body).value());
    wanted.extra_body = server.api.link().redact(mask_secret_members(compact_body).text);
  }
  record.data.run.settings = std::move(wanted);
  return {};
}

}  // namespace speedmatrix::detail
