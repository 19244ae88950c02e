#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/protocol/detail/json.hpp"

// What a server says when it refuses, in whichever shape it says it.

namespace speedmatrix::detail {

/// A page's words on one line. A `<` that opens no tag stays, as in "must be < 5".
inline std::string without_html_tags(std::string_view page) {
  const std::string lowered = lower_case(page);
  std::string words;
  for (std::size_t at = 0; at < page.size(); ++at) {
    const std::string_view rest = std::string_view(lowered).substr(at);
    const bool tag =
        rest.size() > 1 && rest[0] == '<' && (contains("/!?", rest.substr(1, 1)) || (rest[1] >= 'a' && rest[1] <= 'z'));
    if (tag) {
      const std::string_view end = rest.starts_with("<style")    ? "</style"
                                   : rest.starts_with("<script") ? "</script"
                                                                 : "";
      at = std::min(lowered.find('>', lowered.find(end, at)), page.size());
    }
    if (!tag && !contains(" \t\r\n", rest.substr(0, 1))) {
      words += page[at];
    } else if (!words.empty() && words.back() != ' ') {
      words += ' ';
    }
  }
  return std::string(trimmed(words));
}

/// FastAPI's list of faults, as "body.max_tokens: Input should be a valid integer".
inline std::string validation_faults(const json& faults) {
  std::vector<std::string> messages;
  for (const json& fault : faults) {
    std::vector<std::string> place;
    for (const json& step : json_at(fault, "loc"))
      place.push_back(step.is_string() ? json_string(step) : dump_json(step));
    const std::string message = json_string(json_at(fault, "msg"));
    if (!message.empty()) messages.push_back(place.empty() ? message : join(place, ".") + ": " + message);
  }
  return join(messages, "; ");
}

/// The message in any of the servers' error shapes, or else the whole value.
inline std::string bare_error_message(const json& value) {
  const json& nested = json_at(value, "error");
  const json& detail = json_at(value, "detail");
  for (const json* message : {&json_at(nested, "message"), &json_at(value, "message"), &nested, &detail,
                              &json_at(detail, "message"), &json_at(detail, "error"), &value}) {
    if (!json_view(*message).empty()) return json_string(*message);
  }
  const std::string faults = detail.is_array() ? validation_faults(detail) : "";
  return faults.empty() ? dump_json(value) : faults;
}

/// The message, with whatever beside it tells the cause.
inline std::string json_error_message(const json& reply) {
  const json& value = json_first(reply).contains("error") ? reply.front() : reply;  // Gemini sends a list of one.
  const json& fault = json_at(value, "error").is_object() ? json_at(value, "error") : value;
  std::string message = bare_error_message(value);
  // OpenRouter says only that its provider failed, and passes the provider's reply on as text.
  if (const std::string_view raw = json_view(json_at(json_at(fault, "metadata"), "raw")); !raw.empty())
    message += ": " + bare_error_message(parse_json(raw).value_or(json(raw)));
  const std::string too_long = "context_length_exceeded";
  const bool has_code = json_view(json_at(fault, "code")) == too_long || json_view(json_at(fault, "type")) == too_long;
  return has_code && !contains(message, too_long) ? too_long + ": " + message : message;
}

/// What a server says in an error's body. It is outside text: redact it, and then take an `excerpt`.
inline std::string server_error_message(std::string_view body) {
  if (const auto value = parse_json(body)) return json_error_message(*value);
  body = trimmed(body);
  return body.starts_with('<') ? without_html_tags(body) : std::string(body);
}

/// A redirect's target without the parts that can hold credentials: user, password, parameters, query and fragment.
inline std::string location_without_credentials(std::string_view location) {
  std::string kept(location.substr(0, location.find_first_of("?#")));
  if (const std::size_t slashes = kept.find("//"); slashes != std::string::npos) {
    const std::size_t user_end = kept.rfind('@', kept.find('/', slashes + 2));
    if (user_end != std::string::npos && user_end > slashes) kept.erase(slashes + 2, user_end - slashes - 1);
  }
  return kept.substr(0, kept.find(';'));
}

}  // namespace speedmatrix::detail
