#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

enum class finish_reason : std::uint8_t {
  none,     ///< The reply goes on.
  stop,     ///< The model ended it. Also tool calls, and reasons that we don't know.
  length,   ///< It reached the output limit.
  aborted,  ///< The server gave up: `abort` or `error`.
};

/// What one streamed event says. It may carry any number of tokens, or none.
/// The views belong to the decoder, and last until its next call.
struct token_event {
  std::string_view content{};
  std::string_view reasoning{};
  bool tool_call{false};                            ///< It carries a piece of a tool call.
  std::optional<std::int64_t> completion_tokens{};  ///< The server's count for the reply so far.
  std::optional<std::int64_t> prompt_tokens{};
  std::optional<std::int64_t> cached_tokens{};  ///< Prompt tokens that came from the server's cache.
  finish_reason finish{finish_reason::none};
  bool done{false};                  ///< The `[DONE]` marker.
  std::int64_t reasoning_tokens{0};  ///< The server's count of the reply's reasoning so far, streamed or not.

  bool has_text() const { return !content.empty() || !reasoning.empty() || tool_call; }
  bool operator==(const token_event&) const = default;
};

}  // namespace speedmatrix
