#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/measure/detail/context_ladder.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// From 1 to `most`.
inline std::int64_t draw(const distribution& values, random_source& random, std::int64_t most = limits::context) {
  double value = values.mean;
  if (values.kind == distribution_kind::uniform) {
    value = std::floor(values.mean - values.spread + random.uniform() * (2 * values.spread + 1));
  } else if (values.kind == distribution_kind::normal) {
    value += values.spread * random.normal();
  } else if (values.kind == distribution_kind::lognormal) {
    const double log_variance = std::log1p(std::pow(values.spread / values.mean, 2));
    value *= std::exp(std::sqrt(log_variance) * random.normal() - log_variance / 2);
  }
  return std::llround(std::clamp(value, 1.0, static_cast<double>(std::max<std::int64_t>(most, 1))));
}

/// A value that few draws pass.
inline std::int64_t high_draw(const distribution& values) {
  return std::llround(values.mean + (values.kind == distribution_kind::uniform ? 1 : 4) * values.spread);
}

/// The requests that a plan's lengths and prefixes ask for. Every cell draws the same ones, in the same order.
class plan_requests {
 public:
  /// Only the plan's own request for the cell.
  plan_requests() = default;

  explicit plan_requests(const workload_setup& setup)
      : prompt_lengths_(setup.settings.prompt_lengths),
        output_lengths_(setup.settings.output_lengths),
        context_(std::max<std::int64_t>(setup.cell.context, 1)),
        max_tokens_(setup.settings.max_tokens.value_or(1)),
        shared_prefix_(setup.settings.shared_prefix),
        groups_(static_cast<std::uint64_t>(setup.settings.prefix_groups)),
        room_(setup.model_length ? *setup.model_length - length_margin : limits::context),
        next_id_(groups_),
        random_(random_source(setup.settings.seed).next()) {}

  /// If not, its prompts are the plan's own, which a cell warms.
  bool makes_prompts() const { return prompt_lengths_ || shared_prefix_ > 0; }

  bool draws_output_limits() const { return output_lengths_ && output_lengths_->spread > 0; }

  /// The most that a prompt and its reply may have together.
  std::int64_t room() const { return room_; }

  std::int64_t longest_prompt() const {
    return std::min(prompt_lengths_ ? high_draw(*prompt_lengths_) : context_, room_);
  }

  request_spec next() {
    if (makes_prompts()) return next_cold();
    return {.max_tokens = output_lengths_ ? std::optional(output_limit(room_ - context_)) : std::nullopt};
  }

  /// The next request, as it would stand with this fraction of its reply made.
  request_spec next_under_way(double fraction) {
    request_spec request = next();
    const int limit = request.max_tokens.value_or(max_tokens_);
    request.reply_so_far = static_cast<int>(fraction * limit);
    request.max_tokens = limit - request.reply_so_far;
    return request;
  }

  /// With a prompt that, after any shared prefix, no other request has.
  request_spec next_cold() {
    // A long reply gives way to a prompt of the usual length, and a long prompt to the reply.
    request_spec request{.max_tokens = output_limit(room_ - context_)};
    std::int64_t tokens = prompt_lengths_ ? draw(*prompt_lengths_, random_, room_ - *request.max_tokens) : context_;
    if (shared_prefix_ > 0) {
      request.prompt.push_back({.id = random_.below(groups_), .tokens = std::min(shared_prefix_, tokens)});
      tokens -= request.prompt.back().tokens;
    }
    if (tokens > 0) request.prompt.push_back(new_text(tokens));
    return request;
  }

  int output_limit(std::int64_t most = limits::context) {
    return output_lengths_ ? static_cast<int>(draw(*output_lengths_, random_, most)) : max_tokens_;
  }

  prompt_segment new_text(std::int64_t tokens) { return {.id = next_id_++, .tokens = tokens}; }

  std::vector<prompt_segment> prefixes() const {
    std::vector<prompt_segment> all;
    for (std::uint64_t group = 0; shared_prefix_ > 0 && group < groups_; ++group)
      all.push_back({.id = group, .tokens = std::min(shared_prefix_, prompt_lengths_ ? room_ : context_)});
    return all;
  }

 private:
  std::optional<distribution> prompt_lengths_;
  std::optional<distribution> output_lengths_;
  std::int64_t context_{0};  ///< A context of 0 is the shortest prompt, and not none.
  int max_tokens_{1};
  std::int64_t shared_prefix_{0};
  std::uint64_t groups_{1};
  std::int64_t room_{limits::context};
  std::uint64_t next_id_{1};
  random_source random_{0};
};

}  // namespace speedmatrix::detail
