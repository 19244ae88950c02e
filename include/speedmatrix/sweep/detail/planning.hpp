#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/sort_unique.hpp"
#include "speedmatrix/json/detail/secret_members.hpp"
#include "speedmatrix/measure/detail/context_ladder.hpp"
#include "speedmatrix/measure/detail/trace_description.hpp"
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
          "The server doesn't give the model's length, so contexts up to 128K are tried. Give --model-length if you "
          "know it.");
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

/// Drawn lengths stand in the matrix, and in the planning of capacity, at their medians.
inline void put_medians_in_place(plan& p) {
  if (p.output_lengths) p.max_tokens = static_cast<int>(p.output_lengths->median());
  if (p.conversation && !p.max_tokens && !p.sustained) p.max_tokens = usual_chat_tokens;
  if (!p.prompt_lengths) return;
  p.contexts = {p.prompt_lengths->median()};
  p.prefill_contexts = p.prefill_contexts.value_or(std::vector<std::int64_t>());
}

inline void fit_drawn_lengths(const server_facts& facts, run_record& record, plan& p) {
  const std::optional<std::int64_t> length = longest_request(facts);
  if (!p.prompt_lengths || !length) return;
  const std::int64_t longest = std::max<std::int64_t>(*length - length_margin - *p.max_tokens, 1);
  if (p.contexts.front() <= longest) return;
  record.note("Over half of the prompt lengths are shortened to what the model allows, which is about " +
              grouped(longest) + '.');
  p.contexts = {longest};
}

inline result<void> fit_injected_sizes(const server_facts& facts, interference_plan& load) {
  const std::optional<std::int64_t> length = longest_request(facts);
  if (length)
    std::ranges::replace(load.sizes, max_context, std::max<std::int64_t>(*length - length_margin - load.max_tokens, 1));
  sort_unique(load.sizes);
  if (load.sizes.front() != max_context) return {};
  return error{error_kind::bad_input, "the size \"max\" needs the model's length, which the server doesn't give"};
}

inline void note_single_turns(const server_facts& facts, run_record& record, const plan& p) {
  const std::optional<std::int64_t> length = longest_request(facts);
  if (!p.conversation || p.conversation->turns.mean <= 1 || !length) return;
  const std::int64_t longest =
      *length - length_margin - 2 * std::int64_t{*p.max_tokens} - p.conversation->turn_tokens.median();
  if (p.contexts.back() <= longest) return;
  record.note("After a first prompt of over " + counted(std::max<std::int64_t>(longest, 0), "token") +
              ", a second turn doesn't fit the model, so such conversations have only one.");
}

/// A trace's row stands at the median of its prompts that fit. Its output limit is its longest reply, unless some
/// request needs the usual one.
inline void fit_to_trace(const server_facts& facts, run_record& record, const trace_part& part, plan& p) {
  const std::optional<int> cap = p.max_tokens;
  const auto lacks_output = [&part](std::uint32_t entry) { return !part.output_tokens(entry); };
  if (!cap && std::ranges::any_of(part.in_order(), lacks_output)) p.max_tokens = fit_max_tokens(facts.info, record, p);
  const trace_description found =
      describe_trace(part, longest_request(facts).value_or(limits::context), p.max_tokens.value_or(0));
  record.data.run.trace = found.summary;
  for (const std::string& note : part.trace().notes) record.note(note);
  const auto has_text = [](const trace_content& content) { return content.text || !content.messages.empty(); };
  if (std::ranges::any_of(part.trace().contents, has_text)) {
    record.note(
        "The trace has text of its own, which is sent as it is. So a cell may find it in the server's cache from an "
        "earlier cell or run.");
  } else if (!found.summary.ideal_cache_hit_share) {
    record.note(
        "The trace records no shared prefixes, so the replayed prompts share none, and their ideal cache hit rate is "
        "0%. The real traffic may gain more from a prefix cache.");
  }
  if (found.has_messages)
    record.note("It is not known which prefixes the trace's chat messages share, so there is no ideal hit rate.");
  if (cap == found.longest_output)
    record.note("The trace's replies are limited to " + counted(found.longest_output, "token") + '.');
  if (!p.max_tokens) p.max_tokens = std::max(static_cast<int>(found.longest_output), 1);
  p.contexts = {found.median_prompt};
  p.prefill_contexts = p.prefill_contexts.value_or(std::vector<std::int64_t>());
  sort_unique(p.trace->speed_ups);
}

/// Turns `wanted` into the run's settings, with nothing left open and nothing secret.
inline result<void> fit_plan(const endpoint& server, run_record& record, plan wanted, bool has_cells) {
  const engine_info& engine = server.facts.info;
  wanted.model = engine.served_model;
  put_medians_in_place(wanted);
  if (!wanted.trace) wanted.max_tokens = fit_max_tokens(engine, record, wanted);
  fit_drawn_lengths(server.facts, record, wanted);
  if (wanted.interference) {
    if (auto fitted = fit_injected_sizes(server.facts, *wanted.interference); !fitted) return fitted;
  }
  if (auto fitted = fit_contexts(engine, record, wanted, has_cells); !fitted) return fitted;
  if (wanted.skip_prefill) wanted.prefill_contexts->clear();
  sort_unique(wanted.contexts);
  note_single_turns(server.facts, record, wanted);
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
