#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/token_event.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/protocol/detail/limits.hpp"

// The one place that says which parts of an event matter, and what they mean.

namespace speedmatrix::detail {

struct event_fields {
  enum text_field : std::uint8_t {
    content,
    completion_text,
    reasoning_content,
    reasoning,
    reasoning_detail,
    reasoning_summary,
    finish,
    role,
    text_fields
  };
  enum count_field : std::uint8_t {
    completion_tokens,
    prompt_tokens,
    cached_tokens,
    reasoning_tokens,
    total_tokens,
    predicted_n,
    prompt_n,
    cache_n,
    count_fields
  };
  static constexpr std::int64_t absent = -1;

  std::array<std::string_view, text_fields> texts{};
  std::array<std::int64_t, count_fields> counts{};
  bool tool_call{false};
};

inline std::int64_t read_token_count(const json& value) {
  const std::int64_t count = json_integer(value).value_or(event_fields::absent);
  return count >= 0 && count <= limits::token_count ? count : event_fields::absent;
}

/// The views point into `event`.
inline event_fields read_event_fields(const json& event) {
  const json& choice = json_first(json_at(event, "choices"));
  const json& delta = json_at(choice, "delta");
  const json& detail = json_first(json_at(delta, "reasoning_details"));
  const json& usage = json_at(event, "usage");
  const json& timings = json_at(event, "timings");
  const auto text = [](const json& object, std::string_view key) { return json_view(json_at(object, key)); };
  const auto delta_text = [&](std::string_view key, std::string_view other) {
    return text(delta, json_at(delta, key).is_string() ? key : other);
  };
  const auto count = [](const json& object, std::string_view key) { return read_token_count(json_at(object, key)); };
  return {
      .texts = {delta_text("content", "refusal"), text(choice, "text"), text(delta, "reasoning_content"),
                delta_text("reasoning", "thinking"), text(detail, "text"), text(detail, "summary"),
                text(choice, "finish_reason"), text(delta, "role")},
      .counts = {count(usage, "completion_tokens"), count(usage, "prompt_tokens"),
                 count(json_at(usage, "prompt_tokens_details"), "cached_tokens"),
                 count(json_at(usage, "completion_tokens_details"), "reasoning_tokens"), count(usage, "total_tokens"),
                 count(timings, "predicted_n"), count(timings, "prompt_n"), count(timings, "cache_n")},
      .tool_call = json_first(json_at(delta, "tool_calls")).is_object() || json_at(delta, "function_call").is_object(),
  };
}

/// The texts of a list of parts, or of a lone string.
inline std::string text_of_parts(const json& parts) {
  if (!parts.is_array()) return json_string(parts);
  std::string text;
  for (const json& part : parts) text += json_view(part.is_string() ? part : json_at(part, "text"));
  return text;
}

/// Some servers send `content` as a list of parts, with their reasoning among them. This rewrites such an event in the
/// usual form, and says whether it was one.
inline bool join_content_parts(json& event) {
  if (!json_at(json_at(json_first(json_at(event, "choices")), "delta"), "content").is_array()) return false;
  json& delta = event["choices"][0]["delta"];
  std::string thinking;
  for (const json& part : delta["content"]) thinking += text_of_parts(json_at(part, "thinking"));
  if (!thinking.empty()) delta["reasoning_content"] = thinking;
  delta["content"] = text_of_parts(delta["content"]);
  return true;
}

inline bool is_error_event(const json& event) {
  const json& fault = json_at(event, "error");
  return (fault.is_structured() && !fault.empty()) || !json_view(fault).empty() ||
         json_view(json_at(event, "object")) == "error";
}

/// The strings whose text, and not only whose place, `is_error_event` looks at.
inline std::array<std::string_view, 2> error_marks(const json& event) {
  return {json_view(json_at(event, "error")), json_view(json_at(event, "object"))};
}

/// The words by which servers say that a reply reached its output limit, in lower case.
inline bool means_output_limit(std::string_view finish_word) {
  return finish_word == "length" || finish_word == "max_tokens" || finish_word == "max_output_tokens" ||
         finish_word == "model_length";
}

[[gnu::noinline]] inline finish_reason to_finish_reason(std::string_view name) {
  if (name.empty() || name == "null") return finish_reason::none;
  if (means_output_limit(lower_case(name))) return finish_reason::length;
  return name == "abort" || name == "error" ? finish_reason::aborted : finish_reason::stop;
}

/// Any other word, such as `timeout` or `content_filter`, may stand for a reply that was cut short.
inline bool is_normal_finish(std::string_view finish_word) {
  constexpr auto natural_ends =
      std::to_array<std::string_view>({"stop", "tool_calls", "function_call", "tool_use", "tool_call", "eos",
                                       "eos_token", "stop_sequence", "end_turn", "complete"});
  return means_output_limit(finish_word) || std::ranges::find(natural_ends, finish_word) != natural_ends.end();
}

inline void fill_counts(const event_fields& fields, token_event& event) {
  using enum event_fields::count_field;
  const auto& counts = fields.counts;
  if (counts[predicted_n] >= 0) event.completion_tokens = counts[predicted_n];
  if (counts[cache_n] >= 0) event.cached_tokens = counts[cache_n];
  if (counts[cache_n] >= 0 && counts[prompt_n] >= 0) event.prompt_tokens = counts[cache_n] + counts[prompt_n];
  // Ollama fills the usage of unfinished replies with zeros.
  if (counts[prompt_tokens] == 0 && counts[completion_tokens] == 0) return;
  if (counts[completion_tokens] >= 0) event.completion_tokens = counts[completion_tokens];
  if (counts[prompt_tokens] >= 0) event.prompt_tokens = counts[prompt_tokens];
  if (counts[cached_tokens] >= 0) event.cached_tokens = counts[cached_tokens];
  if (counts[reasoning_tokens] <= 0) return;
  event.reasoning_tokens = counts[reasoning_tokens];
  // xAI leaves reasoning out of the completion's count, as its total shows.
  const std::int64_t with_reasoning = counts[completion_tokens] + counts[reasoning_tokens];
  if (counts[completion_tokens] >= 0 && counts[total_tokens] == counts[prompt_tokens] + with_reasoning)
    event.completion_tokens = with_reasoning;
}

/// The first of those texts that is not empty.
inline std::string_view first_text(const event_fields& fields, event_fields::text_field name, auto... others) {
  const std::string_view& text = fields.texts[name];
  if constexpr (sizeof...(others) > 0) {
    if (text.empty()) return first_text(fields, others...);
  }
  return {text.data(), text.size()};
}

inline void fill_token_event(const event_fields& fields, token_event& event) {
  using enum event_fields::text_field;
  const auto& [texts, counts, tool_call] = fields;
  event.content = first_text(fields, content, completion_text);
  // Some servers send the same reasoning under two names.
  event.reasoning = first_text(fields, reasoning_content, reasoning, reasoning_detail, reasoning_summary);
  event.tool_call = tool_call;
  if (!texts[finish].empty()) event.finish = to_finish_reason(texts[finish]);
  fill_counts(fields, event);
  // An event that only names the role may come before prefill, whatever its count says.
  if (!texts[role].empty() && !event.has_text() && event.finish == finish_reason::none && event.completion_tokens > 0)
    event.completion_tokens.reset();
}

}  // namespace speedmatrix::detail
