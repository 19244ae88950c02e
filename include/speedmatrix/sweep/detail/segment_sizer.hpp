#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "speedmatrix/sweep/detail/prompt_sizer.hpp"
#include "speedmatrix/sweep/detail/segment_text.hpp"

namespace speedmatrix::detail {

/// Learns the `token_costs` of a server from its counts of four prompts, of which one is long.
class segment_sizer {
 public:
  segment_sizer(const endpoint& server, prompt_sizer& sizer, prompt_source& source)
      : server_(server),
        sizer_(sizer),
        source_(source),
        by_bytes_(source.filler(), {1, 0, 0, 0}, server.requests.chat) {}

  /// Nothing if the server gave no counts that could be true.
  task<std::optional<token_costs>> run() {
    const encoded_prompt shortest = sample({{.tokens = 1}});
    const encoded_prompt longer = sample(scattered_text());
    const std::optional<std::int64_t> few = co_await sizer_.count(shortest);
    if (!few) co_return std::nullopt;
    const std::optional<std::int64_t> many = co_await sizer_.count(longer);
    const auto bytes = static_cast<double>(longer.json_text.size() - shortest.json_text.size());
    const auto tokens = static_cast<double>(many.value_or(0) - *few);
    if (tokens < bytes / 16 || tokens > bytes * 2) co_return std::nullopt;

    token_costs costs{.bytes_a_token = bytes / tokens};
    const auto first_word = static_cast<double>(shortest.json_text.size() - tag_digits(0).size() - 2);  // The quotes.
    costs.opening = costs.system_opening = static_cast<double>(*few) - first_word / costs.bytes_a_token;
    if (!server_.requests.chat) co_return costs;

    const prompt_segment one_token{.text = "I"};
    const encoded_prompt dialogue = sample({{.tokens = 1}, {message_role::assistant, "I"}, one_token});
    const std::optional<std::int64_t> of_three = co_await sizer_.count(dialogue);
    if (of_three) costs.message = std::max(static_cast<double>(*of_three - *few) / 2 - 1, 0.0);
    const encoded_prompt instructed = sample({{.role = message_role::system, .tokens = 1}, one_token});
    const std::optional<std::int64_t> of_two = co_await sizer_.count(instructed);
    if (of_two) costs.system_opening += static_cast<double>(*of_two - *few) - 1 - costs.message;
    co_return costs;
  }

 private:
  encoded_prompt sample(const std::vector<prompt_segment>& segments) {
    return by_bytes_.encode(segments, source_.fresh_tag());
  }

  /// From many places, because the user's own text is uneven. Where it is to be prefilled, it is short and surely fits.
  std::vector<prompt_segment> scattered_text() const {
    const std::int64_t length = server_.facts.info.model_length.value_or(4096);
    const std::int64_t bytes = sizer_.tokenizes() ? std::min<std::int64_t>(2 * length, 65'536)
                                                  : std::clamp<std::int64_t>(length / 2, 64, 8192);
    std::vector<prompt_segment> segments;
    for (std::int64_t at = 0; at < bytes; at += 256)
      segments.push_back({.id = segments.size(), .tokens = std::min<std::int64_t>(bytes - at, 256)});
    return segments;
  }

  const endpoint& server_;
  prompt_sizer& sizer_;
  prompt_source& source_;
  segment_text by_bytes_;  ///< Its segments' lengths are bytes.
};

}  // namespace speedmatrix::detail
