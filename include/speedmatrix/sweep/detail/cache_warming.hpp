#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "speedmatrix/sweep/detail/each_replica.hpp"
#include "speedmatrix/sweep/detail/prefill.hpp"
#include "speedmatrix/sweep/detail/probes.hpp"
#include "speedmatrix/sweep/detail/prompt_store.hpp"

namespace speedmatrix::detail {

/// What a cold prompt of that length may take, by the row's own. Prefill can grow with the square of the length.
inline nanoseconds likely_prefill_time(const prepared_row& row, std::int64_t tokens, const sweep_limits& limits) {
  if (tokens <= row.prompt.context) return row.cold_ttft;
  const double ratio = static_cast<double>(tokens) / static_cast<double>(std::max<std::int64_t>(row.prompt.context, 1));
  const double seconds = to_seconds(row.cold_ttft) * ratio * ratio;
  return seconds > 0 && seconds < to_seconds(limits.prefill) ? from_seconds(seconds) : limits.prefill;
}

/// The wait for a first token where, beside the row's prompt on each stream, `together` prompts may be `longest`.
inline nanoseconds first_token_limit(const sweep_limits& limits, const prepared_row& row, int streams,
                                     std::int64_t longest, int together) {
  const nanoseconds usual = first_token_limit(limits, streams, row.cold_ttft);
  if (longest <= row.prompt.context) return usual;
  const nanoseconds of_longest = first_token_limit(limits, together, likely_prefill_time(row, longest, limits));
  return std::max(usual, std::min(of_longest, limits.prefill));
}

/// Sends prompts before a cell, so that each of one server's caches holds them.
class cache_warming {
 public:
  cache_warming(endpoint& server, const sweep_limits& limits, const prepared_row& row, prompt_store& prompts)
      : server_(server), probes_(server, limits), row_(row), prompts_(prompts) {}

  /// `streams` is the cell's concurrency, and `most_streams` its workload's.
  task<probe_result> warm_plan_prompts(bool shared, stream_share share, int streams, int most_streams) {
    const std::optional<int> slots = server_.slots();
    const int most = std::max(share.size(most_streams), shared ? 1 : 0);
    const int requests = slots ? std::min(most, *slots) : shared ? ranks() : share.size(streams);
    first_cold_stream_ = share.stream(requests);
    if (requests == 0) co_return probe_result{};
    const prompt_encoder encode = [this, share](const request_spec&, std::size_t request, int index) {
      return prompts_.plan_prompt(request, share.stream(index));
    };
    co_return co_await probes_.warm(encode, requests, first_token_limit(probes_.limits(), requests, row_.cold_ttft));
  }

  /// Of its share.
  int first_cold_stream() const { return first_cold_stream_; }

  /// A few at a time, and each once for every rank. A slot holds one prompt, so slots take them in turn.
  task<std::optional<reply_fault>> warm_prefixes(std::span<const prompt_segment> prefixes) {
    const auto copies = static_cast<std::size_t>(ranks());
    const auto slots = static_cast<std::size_t>(server_.slots().value_or(0));
    const std::size_t at_once = slots > 0 ? slots : copies * std::max<std::size_t>(8 / copies, 1);
    const std::size_t total = std::max(prefixes.size() * copies, slots);
    const std::int64_t longest = std::ranges::max_element(prefixes, {}, &prompt_segment::tokens)->tokens;
    for (std::size_t first = 0; first < total; first += at_once) {
      const prompt_encoder encode = [&](const request_spec&, std::size_t request, int) {
        return as_prompt(prefixes[(first + request) / copies % prefixes.size()]);
      };
      const auto requests = static_cast<int>(std::min(at_once, total - first));
      const nanoseconds wait = first_token_limit(probes_.limits(), row_, requests, longest, requests);
      const probe_result warmed = co_await probes_.warm(encode, requests, wait);
      if (warmed.fault) co_return warmed.fault;
    }
    co_return std::nullopt;
  }

 private:
  /// Requests that come together are spread over them.
  int ranks() const { return std::min(server_.facts.ranks, 256); }

  /// Some chat templates insist on a user's message.
  encoded_prompt as_prompt(const prompt_segment& prefix) const {
    std::vector segments{prefix};
    if (prefix.role != message_role::user) segments.push_back({.text = "Go on."});
    return prompts_.encode(segments);
  }

  endpoint& server_;
  prober probes_;
  const prepared_row& row_;
  prompt_store& prompts_;
  int first_cold_stream_{0};
};

/// From the row's prompt, sent a second time. A short TTFT is too noisy to tell by.
inline std::optional<bool> shows_a_cache(const probe_result& again, const prepared_row& row) {
  if (again.first->cached_tokens > again.first->prompt_tokens.value_or(row.prompt.context) / 2) return true;
  if (row.cold_ttft < std::chrono::milliseconds(200) || row.prompt.context < 2048) return std::nullopt;
  return again.ttft() < row.cold_ttft * 2 / 3;
}

/// What a cell's requests are to find cached.
struct prompts_to_warm {
  int plan_streams;  ///< Those that send the plan's prompts. 0 if none does.
  std::span<const prompt_segment> prefixes;
};

/// Sends each replica those that it will get.
inline task<std::optional<reply_fault>> warm_replicas(endpoint& server, const plan& settings, const prepared_row& row,
                                                      prompt_store& prompts, const load_log& log,
                                                      const prompts_to_warm& wanted) {
  const bool shared = settings.prefix == prefix_mode::shared;
  std::optional<reply_fault> first_fault;
  int warmed_streams = std::numeric_limits<int>::max();
  const replica_step warm = [&](endpoint& replica, std::size_t number) -> task<> {
    cache_warming caches(replica, settings.limits, row, prompts);
    std::optional<reply_fault> fault;
    if (wanted.plan_streams > 0) {
      const stream_share share = share_of_streams(number, log);
      const probe_result warmed =
          co_await caches.warm_plan_prompts(shared, share, wanted.plan_streams, log.shape.streams);
      fault = warmed.fault;
      // Only the first has had the prompt before.
      if (!fault && shared && number == 0 && !server.caches_prompts) server.caches_prompts = shows_a_cache(warmed, row);
    }
    warmed_streams = std::min(warmed_streams, caches.first_cold_stream());
    if (!fault && !wanted.prefixes.empty()) fault = co_await caches.warm_prefixes(wanted.prefixes);
    if (!fault || first_fault) co_return;
    first_fault = std::move(fault);
    first_fault->reason.insert(0, replica.facts.label);
  };
  co_await on_each_replica(server, warm);
  prompts.set_warmed_streams(warmed_streams);
  co_return first_fault;
}

}  // namespace speedmatrix::detail
