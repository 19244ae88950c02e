#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/credential_words.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/read.hpp"
#include "speedmatrix/json/detail/value.hpp"

// The credentials in a request's extra body, known by the names of their members.

namespace speedmatrix::detail {

/// A request also speaks of a model's tokens and a cache's keys. Those change the figures, so they must stay in sight.
inline bool is_secret_member(std::string_view name, const json& value) {
  const std::string lowered = '_' + lower_case(name.substr(0, name.find_last_not_of("0123456789_") + 1));
  const auto ends_with = [&](std::string_view word) { return lowered.ends_with(word); };
  const auto ends_with_any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, ends_with);
  };
  if (ends_with("token") && value.is_number()) return false;
  if (ends_with_any({"_bos_token", "_eos_token", "_eot_token", "_pad_token", "_unk_token", "_sep_token", "_mask_token",
                     "_start_token", "_stop_token", "_end_token", "cache_key", "routing_key", "extra_key", "bypass"}))
    return false;
  return std::ranges::any_of(credential_words, ends_with) ||
         ends_with_any({"keys", "secrets", "passwords", "credentials", "cookies", "api_tokens", "access_tokens",
                        "auth_tokens", "_pat"});
}

/// Moves each text and number under a credential's name to `secrets`. Null stays, because it removes a field.
inline void take_secrets(json& value, std::string_view name, bool is_secret, std::vector<std::string>& secrets) {
  if (value.is_object()) {
    for (const auto& member : value.items()) {
      // In a JSON schema, "password" names a field of the answer.
      const bool is_schema = name == "properties" && member.value().is_object();
      const bool hides = is_secret || (!is_schema && is_secret_member(member.key(), member.value()));
      take_secrets(member.value(), member.key(), hides, secrets);
    }
  } else if (value.is_array()) {
    for (json& item : value) take_secrets(item, name, is_secret, secrets);
  } else if (is_secret && (value.is_string() || value.is_number())) {
    secrets.push_back(value.is_string() ? json_string(value) : dump_json(value));
    if (json_view(value).starts_with("Bearer ")) secrets.push_back(json_string(value).substr(7));  // Echoed alone.
    value = std::string(redacted_mark);
  }
}

struct masked_json {
  std::string text;                    ///< As it was given, if it has no secret or is no JSON.
  std::vector<std::string> secrets{};  ///< The longest first, because one may hold another.
};

inline masked_json mask_secret_members(std::string_view text) {
  masked_json masked{std::string(text)};
  json_reading reading = read_json(text);
  if (!reading.fault) take_secrets(reading.value, "", false, masked.secrets);
  if (!masked.secrets.empty()) masked.text = dump_json(reading.value);
  std::ranges::sort(masked.secrets, std::greater(), &std::string::size);
  return masked;
}

}  // namespace speedmatrix::detail
