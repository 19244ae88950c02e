#pragma once

#include <string_view>

#include "speedmatrix/protocol/detail/error_message.hpp"
#include "speedmatrix/protocol/token_decoder.hpp"

namespace speedmatrix::wire_checks {

/// Whether `decoder`, with whatever shapes it has learned, reads `data` as nlohmann/json alone does.
inline bool agrees_with_reference(token_decoder& decoder, std::string_view data) {
  const result<token_event> decoded = decoder.decode(data);
  const std::string_view text = detail::trimmed(data);
  if (text.empty() || text == "[DONE]") return decoded && *decoded == token_event{.done = !text.empty()};
  result<detail::json> parsed = detail::parse_json(data);
  if (!parsed || !parsed->is_object()) return !decoded && decoded.error().kind == error_kind::broken;
  if (detail::is_error_event(*parsed)) {
    return !decoded && decoded.error() == error{error_kind::refused, detail::json_error_message(*parsed)};
  }
  detail::join_content_parts(*parsed);
  token_event expected;
  detail::fill_token_event(detail::read_event_fields(*parsed), expected);
  return decoded && *decoded == expected;
}

}  // namespace speedmatrix::wire_checks
