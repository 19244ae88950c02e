#pragma once

#include <asio/ip/address.hpp>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"

// The steps of `parse_url`. No message quotes the URL: in a mistyped one, any part may be the password.

namespace speedmatrix::detail {

inline error bad_url(const std::string& fault) { return {error_kind::bad_input, "the URL " + fault}; }

/// What comes before the first `separator`, and what comes after it.
constexpr std::pair<std::string_view, std::string_view> split_at_first(std::string_view text, char separator) {
  const std::size_t at = std::min(text.find(separator), text.size());
  return {text.substr(0, at), text.substr(std::min(at + 1, text.size()))};
}

constexpr bool is_ascii_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

inline std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape =
        text.size() >= 3 && text[0] == '%' && std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    decoded += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

/// Encodes only what a request line can't hold, so a text that is already encoded stays as it is.
inline std::string percent_encoded(std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte > ' ' && byte < 0x7F) {
      encoded += c;
    } else {
      encoded += {'%', digits[byte >> 4U], digits[byte & 15U]};
    }
  }
  return encoded;
}

struct url_parts {
  std::string scheme{};
  std::string_view user{};
  std::string_view password{};
  std::string_view host{};
  std::string_view port{};
  std::string_view path{};
  std::string_view query{};
};

inline result<std::string> take_url_scheme(std::string_view& text) {
  const auto [name, rest] = split_at_first(text, ':');
  const std::string scheme = lower_case(name);
  const bool known = scheme == "http" || scheme == "https";
  if (rest.starts_with("//") && !contains(name, "/")) {
    if (!known) return bad_url("must start with http:// or https://");
    text = rest.substr(2);
    return scheme;
  }
  const bool mistyped =
      (known && rest.find_first_of("/\\") == 0) || scheme.starts_with("http//") || scheme.starts_with("https//");
  if (mistyped) return bad_url("must start with http:// or https://");
  return std::string();
}

inline result<url_parts> split_url(std::string_view text) {
  text = trimmed(text);
  if (text.empty()) return bad_url("is empty");
  if (std::ranges::any_of(text, is_ascii_control)) return bad_url("holds a line break or another control character");
  const result<std::string> scheme = take_url_scheme(text);
  if (!scheme) return scheme.error();

  url_parts parts{.scheme = *scheme};
  std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  const std::string_view rest = text.substr(authority.size());
  std::tie(parts.path, parts.query) = split_at_first(split_at_first(rest, '#').first, '?');
  // In user:12/34@host the first half of the password would pass for a port, and the second be shown as a path.
  const std::size_t stray = (parts.path.empty() ? rest : parts.path).find('@');
  if (stray != std::string_view::npos && rest[stray - 1] != '/') {
    return bad_url(
        "has an @ after its host: in a password write / as %2F, ? as %3F and # as %23, and elsewhere @ as %40");
  }
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    std::tie(parts.user, parts.password) = split_at_first(authority.substr(0, at), ':');
    authority.remove_prefix(at + 1);
  }
  const std::size_t colon = authority.rfind(':');
  const bool has_port = colon != std::string_view::npos && !authority.ends_with(']');
  parts.host = has_port ? authority.substr(0, colon) : authority;
  if (has_port) parts.port = authority.substr(colon + 1);
  if (parts.host.empty() && !parts.port.empty()) parts.host = "localhost";
  return parts;
}

inline result<std::string> read_ipv6_host(std::string_view bracketed) {
  auto [address, zone] = split_at_first(bracketed.substr(1, bracketed.size() - 2), '%');
  if (zone.size() > 2 && zone.starts_with("25")) zone.remove_prefix(2);
  asio::error_code fault;
  asio::ip::make_address_v6(std::string(address), fault);
  const bool plain_zone =
      lower_case(zone).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
  if (fault || !plain_zone) return bad_url("has a bad IPv6 address");
  return lower_case(address) + (zone.empty() ? "" : "%") + std::string(zone);
}

inline result<std::string> read_url_host(std::string_view text) {
  if (text.empty()) return bad_url("has no host");
  if (text.starts_with('[') && text.ends_with(']')) return read_ipv6_host(text);
  if (text.find_first_of(", ") != std::string_view::npos)
    return bad_url("has a bad host, with a comma or a space: give several servers as --replicas URL,URL");
  if (text.find_first_of("[]:") != std::string_view::npos) {
    return bad_url("has a bad host or port: an IPv6 address needs brackets, as in [::1]:8000");
  }
  const std::string host = lower_case(text);
  if (host.size() > 254 || host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") != std::string::npos) {
    return bad_url("has a bad host: a name has up to 253 ASCII letters, digits, dots, hyphens and underscores");
  }
  if (host.find_first_not_of("0123456789.") == std::string::npos) {
    asio::error_code fault;
    asio::ip::make_address_v4(host, fault);
    if (fault) return bad_url("has a bad host: give a name or a whole address, as in localhost:8000 or 127.0.0.1:8000");
  }
  return host;
}

/// Zero where there is none.
inline result<std::uint16_t> read_url_port(std::string_view text) {
  std::uint16_t port = 0;
  if (text.empty()) return port;
  const char* const stop = std::from_chars(text.data(), text.data() + text.size(), port).ptr;
  if (stop != text.data() + text.size() || port == 0) {
    return bad_url("has a bad port: it must be a number from 1 to 65535");
  }
  return port;
}

constexpr bool is_localhost_name(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  return host == "localhost" || host.ends_with(".localhost");
}

/// A dotted name outside the domains that are kept for private networks.
constexpr bool is_public_name(std::string_view host) {
  if (!contains(host, ".") || contains(host, ":") || host.find_first_not_of("0123456789.") == std::string_view::npos)
    return false;
  return !is_localhost_name(host) && !host.ends_with(".local") && !host.ends_with(".internal") &&
         !host.ends_with(".lan") && !host.ends_with(".svc");
}

}  // namespace speedmatrix::detail
