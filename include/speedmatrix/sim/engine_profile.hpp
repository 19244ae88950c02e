#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

/// What the simulated engine's work costs. The terms add up; docs/simulator.md has the formulas.
struct engine_costs {
  using span = std::chrono::duration<double>;

  span step{std::chrono::milliseconds(10)};  ///< Every decode step: the weights that all requests use.
  span per_stream{};                         ///< For each request in the step.
  span all_experts{};                        ///< To read every expert of a mixture.
  double expert_share{0};                    ///< Of the experts, those that one request wakes in a step.
  span per_stored_token{};                   ///< For each KV token read. A shared prefix is read once.
  span per_attended_token{};                 ///< For each token of each request's context, shared or not.
  span per_longest_token{};                  ///< For each token of the longest context, which the step waits for.

  span prefill_start{};      ///< For a pass that starts prompts, however many.
  span per_cached_token{};   ///< For each prompt token found in the cache.
  span per_prefill_token{};  ///< For each prompt token that is not cached.
  span per_prefill_pair{};   ///< For each such token and each token before it.
};

/// A simulated model on a simulated server. Sizes are in tokens.
///
/// The defaults give exactly 100 tok/s a stream under any load, and prefill that takes no time. A request's first
/// token comes from its prefill, and the others from decode steps, which wait while any prompt is being prefilled.
struct engine_profile {
  std::string model{"simulated/constant-speed"};
  std::string served_model{"simulated"};
  std::string fitted_to{};  ///< The hardware to whose published figures `costs` were fitted, if any.

  std::int64_t model_length{32'768};
  std::int64_t kv_budget{16'777'216};
  int running_limit{4096};
  bool prompt_cache{false};
  std::int64_t prefill_chunk{std::numeric_limits<std::int64_t>::max()};  ///< The most that one pass takes.

  engine_costs costs{};

  double tokens_per_step{1};  ///< The mean for one request, at least 1. A step's tokens travel in one event.
  std::string speculation{};  ///< The algorithm that it reports, if any.
  int draft_tokens{0};        ///< Proposed in a step. Only the reported acceptance rate depends on it.

  /// A chat reply opens with a token that has no text, such as a reasoning tag, so it shows only after a decode step.
  bool silent_first_token{false};
  std::int64_t natural_reply{1000};  ///< Where a reply ends without `ignore_eos`.
};

}  // namespace speedmatrix
