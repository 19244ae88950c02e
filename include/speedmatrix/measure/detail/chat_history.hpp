#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/request.hpp"

namespace speedmatrix::detail {

/// A conversation so far, with the server's real replies.
class chat_history {
 public:
  void add(const std::vector<prompt_segment>& message) {
    segments_.insert(segments_.end(), message.begin(), message.end());
    for (const prompt_segment& segment : message) tokens_ += segment.tokens;
  }

  /// The count of output tokens may include reasoning, which is not sent back.
  void add_reply(const request_result& request, std::string_view text) {
    tokens_ = std::max(tokens_, request.prompt_tokens.value_or(0));
    const std::int64_t tokens = std::min<std::int64_t>(request.output_tokens.value_or(0), std::ssize(text));
    add({{.role = message_role::assistant, .text = std::string(text), .tokens = tokens}});
  }

  const std::vector<prompt_segment>& segments() const { return segments_; }
  std::int64_t tokens() const { return tokens_; }

 private:
  std::vector<prompt_segment> segments_;
  std::int64_t tokens_{0};
};

}  // namespace speedmatrix::detail
