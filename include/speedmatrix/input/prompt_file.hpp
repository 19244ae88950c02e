#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/conversations.hpp"
#include "speedmatrix/input/detail/trace_signs.hpp"

namespace speedmatrix {

/// Reads the user's prompts: plain text, or conversations as JSON Lines or one JSON array. A conversation is
/// {"messages": […]}, a bare array of messages, one {"role": …, "content": …}, or {"prompt": "…"}. Its "system",
/// "max_tokens", "tools" and sampling fields are kept, and other keys are listed as unsent. A trace or a table is
/// refused.
///
/// Encoding, line ends and the layout of JSON change neither the prompts nor their digest. `name` is the file's, which
/// tells JSON from text where it can. An error is `bad_input`, and names the file and the line.
inline result<prompt_set> parse_prompt_file(std::string_view bytes, std::string name) {
  const auto refuse = [&](const std::string& why) {
    return error{error_kind::bad_input, detail::printable(name) + ": " + why};
  };
  const auto text = detail::decode_text(bytes);
  if (!text) return refuse(text.error().message);
  if (detail::trimmed(*text).empty()) return refuse("the file is empty");

  prompt_set prompts;
  if (detail::holds_conversations(*text, name)) {
    result<prompt_set> read = detail::conversation_reader().read(*text);
    if (!read) return refuse(read.error().message);
    prompts = std::move(*read);
  } else if (detail::is_trace_table(*text)) {
    return refuse("the file " + std::string(detail::looks_like_a_trace));
  } else if (const std::string lower = detail::lower_case(name);
             (lower.ends_with(".csv") || lower.ends_with(".tsv")) && detail::opens_like_a_table(*text)) {
    return refuse(
        R"(a table's rows are not read as prompts. Write each as a line {"prompt": "…"}, or name the file .txt to )"
        "send it as one text");
  } else {
    prompts.text = detail::trimmed(*text);
  }
  prompts.name = std::move(name);
  std::uint64_t digest = detail::fingerprint(prompts.text);
  for (std::size_t i = 0; i < prompts.conversations.size(); ++i) {
    const conversation_extras& extras = prompts.extras[i];
    const std::string limit = extras.max_tokens ? std::to_string(*extras.max_tokens) : "";
    digest = detail::fingerprint(prompts.conversations[i] + extras.fields + limit, digest);
  }
  prompts.digest = detail::hex_text(digest, 16);
  return prompts;
}

}  // namespace speedmatrix
