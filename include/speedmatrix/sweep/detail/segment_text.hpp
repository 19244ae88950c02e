#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/sweep/detail/escaped_text.hpp"

namespace speedmatrix::detail {

/// What the parts of a prompt come to in the server's count. The defaults are for a server that gives none.
struct token_costs {
  double bytes_a_token{4.6};  ///< Of the filler.
  double opening{24};         ///< The tag, and the chat template around one message.
  double system_opening{24};  ///< The same, where a system message takes the place of the template's own.
  double message{5};          ///< The template of each further message.
};

/// Makes prompts of segments from views of one filler text, so that neither time nor memory grows with their length.
///
/// An id picks the places where the filler is entered, alike in every run. What makes a cell's prompts new is the tag
/// in front of each one's first generated text.
class segment_text {
 public:
  segment_text(escaped_text filler, token_costs costs, bool chat)
      : filler_(std::move(filler)), costs_(costs), chat_(chat) {}

  const token_costs& costs() const { return costs_; }

  /// Equal ids under one `scope` are equal text. A segment's text depends on no later one.
  encoded_prompt encode(std::span<const prompt_segment> segments, std::uint64_t scope) const {
    const auto is_users = [](const prompt_segment& segment) { return segment.role == message_role::user; };
    const bool as_messages = chat_ && !std::ranges::all_of(segments, is_users);
    http_body out(as_messages ? "[" : "\"");
    // The tokens that were planned so far, less those that were made. So no error adds up over the segments.
    double owed =
        as_messages && segments.front().role == message_role::system ? -costs_.system_opening : -costs_.opening;
    bool is_tagged = false;
    for (std::size_t i = 0; i < segments.size(); ++i) {
      const prompt_segment& segment = segments[i];
      if (as_messages && (i == 0 || segment.role != segments[i - 1].role)) {
        out.append((i == 0 ? "" : "\"},") + message_start(segment.role));
        if (i > 0) owed -= costs_.message;
      }
      if (segment.text) {
        out.append(json_escaped(*segment.text));
      } else if (segment.tokens > 0) {
        if (!std::exchange(is_tagged, true)) out.append(tag_digits(random_source(scope + segment.id).next()));
        owed += static_cast<double>(segment.tokens);
        owed -= append_filler(out, segment.id, owed);
      }
    }
    out.append(as_messages ? "\"}]" : "\"");
    return {std::move(out), as_messages};
  }

  /// A generated segment's text alone, to follow another.
  http_body bare(const prompt_segment& segment) const {
    http_body out;
    append_filler(out, segment.id, static_cast<double>(segment.tokens));
    return out;
  }

 private:
  static std::string message_start(message_role role) {
    constexpr std::array<std::string_view, 3> names{"system", "user", "assistant"};
    return R"({"role":")" + std::string(names.at(static_cast<std::size_t>(role))) + R"(","content":")";
  }

  /// Gives the tokens that it made, and makes a word at least, because servers refuse an empty message. A few words
  /// come from one place and the rest from another, as there are fewer places than a cell may have ids.
  double append_filler(http_body& out, std::uint64_t id, double tokens) const {
    constexpr std::size_t word_bytes = 6;
    constexpr std::size_t head_bytes = 32;
    const auto bytes = std::max(static_cast<std::size_t>(std::max(tokens, 0.0) * costs_.bytes_a_token), word_bytes);
    random_source places(random_source(id).next());
    std::size_t made = filler_.append_part(out, places.next(), std::min(bytes, head_bytes));
    if (bytes > head_bytes) made += filler_.append_part(out, places.next(), bytes - made);
    return static_cast<double>(made) / costs_.bytes_a_token;
  }

  escaped_text filler_;
  token_costs costs_;
  bool chat_;
};

}  // namespace speedmatrix::detail
