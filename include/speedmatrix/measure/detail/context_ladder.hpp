#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "speedmatrix/core/plan.hpp"

namespace speedmatrix::detail {

/// Tokens left free at the end of a model's length, for draft slots and a miscounted template.
inline constexpr std::int64_t length_margin = 64;

inline constexpr int usual_max_tokens = 4096;
inline constexpr int usual_chat_tokens = 256;  ///< Longer replies would leave few turns in a window.

/// The limit that was `asked` for or the usual one, or else a quarter of the model's length. The usual one gives way
/// where it would keep the first context out, and the user's only where nothing would fit.
inline int output_limit(std::int64_t model_length, const std::vector<std::int64_t>& contexts,
                        std::optional<int> asked = std::nullopt) {
  const int limit = asked.value_or(usual_max_tokens);
  std::int64_t first_context = contexts.empty() ? 8192 : *std::min_element(contexts.begin(), contexts.end());
  if (first_context == max_context) first_context = 8192;
  const std::int64_t prompt = asked ? length_margin : std::max(first_context, length_margin);
  if (prompt + limit + length_margin <= model_length || limit <= model_length / 4) return limit;
  return static_cast<int>(std::max<std::int64_t>(model_length / 4, 1));
}

/// The longest prompt that leaves room for the reply: a whole K, or a multiple of 64 under 2K. 0 if there is no room.
constexpr std::int64_t longest_context(std::int64_t model_length, std::int64_t max_tokens) {
  const std::int64_t room = model_length - max_tokens - length_margin;
  if (room <= 0) return 0;
  return room - room % (room < 2048 ? 64 : 1024);
}

/// Doubles from 8K, or from 1K for a model too short for that, and ends with the longest context.
inline std::vector<std::int64_t> context_ladder(std::int64_t model_length, std::int64_t max_tokens) {
  const std::int64_t longest = longest_context(model_length, max_tokens);
  std::vector<std::int64_t> ladder;
  for (std::int64_t context = longest >= 8192 ? 8192 : 1024; context < longest; context *= 2) ladder.push_back(context);
  ladder.push_back(longest);
  return ladder;
}

}  // namespace speedmatrix::detail
