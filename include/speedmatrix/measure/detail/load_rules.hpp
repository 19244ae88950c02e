#pragma once

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"

// What a workload or a caller may ask of the dispatcher.

namespace speedmatrix::detail {

/// Stands for "no limit", and can be added to a time without overflow.
inline constexpr nanoseconds forever = std::chrono::years(10);

constexpr nanoseconds bounded(nanoseconds span) { return std::clamp(span, nanoseconds{}, forever); }

inline load_log empty_log(load_shape shape, load_options options) {
  if (shape.streams < 1) throw std::invalid_argument("a load needs at least one stream");
  for (nanoseconds* span : {&shape.grace, &options.stall_timeout, &options.first_token_timeout}) *span = bounded(*span);
  return {.shape = shape, .options = options};
}

inline constexpr const char* no_prompt_reason = "It has no prompt.";

/// Why the server could not take this request, or nothing. The length of literal text is not known here.
inline std::string reason_to_skip(const request_spec& request, const load_options& options) {
  const int max_tokens = request.max_tokens.value_or(options.max_tokens.value_or(1));
  if (max_tokens < 1) return "It asks for no output.";
  double prompt = request.prompt.empty() && !request.messages ? static_cast<double>(options.plan_prompt_tokens) : 0;
  for (const prompt_segment& segment : request.prompt)
    prompt += segment.text ? 0 : std::max(static_cast<double>(segment.tokens), 0.0);
  const auto is_empty = [](const prompt_segment& segment) { return !segment.text && segment.tokens <= 0; };
  if (!request.prompt.empty() && std::ranges::all_of(request.prompt, is_empty)) return no_prompt_reason;
  if (options.model_length && prompt + max_tokens > static_cast<double>(*options.model_length))
    return "Its prompt and output limit don't fit the model's length of " + grouped(*options.model_length) + '.';
  if (prompt > static_cast<double>(limits::context))
    return "Its prompt is over the limit of " + grouped(limits::context) + " tokens.";
  return {};
}

}  // namespace speedmatrix::detail
