#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/credential_words.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/net/detail/url.hpp"
#include "speedmatrix/net/detail/url_text.hpp"
#include "speedmatrix/net/server_options.hpp"

namespace speedmatrix::detail {

inline std::string base64_text(std::string_view bytes) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < 3; ++i)
      bits = (bits << 8U) | (i < group.size() ? static_cast<unsigned char>(group[i]) : 0U);
    for (std::size_t i = 0; i < 4; ++i) text += i <= group.size() ? alphabet[(bits >> (18 - 6 * i)) & 63U] : '=';
  }
  return text;
}

/// The Authorization header's value, or nothing. The URL wins, since the key may only be left in the environment.
inline std::string authorization_value(const url& server, std::string_view api_key) {
  if (!server.user.empty() || !server.password.empty())
    return "Basic " + base64_text(server.user + ':' + server.password);
  return trimmed(api_key).empty() ? "" : "Bearer " + std::string(trimmed(api_key));
}

/// Everything secret that goes to a server, in each form in which it may come back.
class sent_secrets {
 public:
  sent_secrets(const url& server, const server_options& options) {
    add(options.api_key);
    add(server.password.empty() ? server.user : server.password);
    add_header_value(authorization_value(server, ""));
    for (const auto& [name, value] : options.headers) {
      if (looks_secret(name)) add_header_value(value);
      if (lower_case(name) == "cookie") add_pairs(value, ';', [](std::string_view) { return true; });
    }
    add_pairs(server.query, '&', looks_secret);
    std::ranges::sort(secrets_, std::greater(), &std::string::size);  // A secret may hold a shorter one.
  }

  std::string redact(std::string text) const {
    for (const std::string& secret : secrets_) text = without_secret(std::move(text), secret);
    return text;
  }

 private:
  static bool looks_secret(std::string_view name) {
    const std::string lowered = lower_case(name);
    return contains_any(lowered, {"sig", "session", "code"}) ||
           std::ranges::any_of(credential_words, [&](std::string_view word) { return contains(lowered, word); });
  }

  void add(std::string_view secret) {
    secret = trimmed(secret);
    for (std::string form : {std::string(secret), percent_decoded(secret)}) {
      if (!form.empty() && std::ranges::find(secrets_, form) == secrets_.end()) secrets_.push_back(std::move(form));
    }
  }

  /// Of "Bearer abc", servers may echo only the "abc".
  void add_header_value(std::string_view value) {
    const auto [scheme, token] = split_at_first(trimmed(value), ' ');
    const std::string name = lower_case(scheme);
    if (name != "bearer" && name != "basic") add(value);
    add(token);
  }

  void add_pairs(std::string_view pairs, char separator, bool (*is_secret)(std::string_view name)) {
    while (!pairs.empty()) {
      const auto [pair, rest] = split_at_first(pairs, separator);
      if (const auto [name, value] = split_at_first(pair, '='); is_secret(name)) add(value);
      pairs = rest;
    }
  }

  std::vector<std::string> secrets_;
};

}  // namespace speedmatrix::detail
