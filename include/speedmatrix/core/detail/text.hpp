#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix::detail {

inline constexpr char32_t replacement_character = 0xFFFD;
inline constexpr std::string_view replacement_utf8 = "\xEF\xBF\xBD";
inline constexpr std::string_view utf8_bom = "\xEF\xBB\xBF";

constexpr bool is_utf8_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

struct code_point {
  char32_t value;    ///< U+FFFD when not valid.
  std::size_t size;  ///< Bytes used, at least one.
  bool valid;
};

/// The code point that opens `text`, which is not empty. Bad bytes are grouped as the WHATWG decoder groups them.
constexpr code_point first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  if (lead < 0xC2 || lead > 0xF4) return {replacement_character, 1, false};
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t value = lead & (0x7FU >> size);
  for (std::size_t i = 1; i < size; ++i, low = 0x80, high = 0xBF) {
    const unsigned byte = i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
    if (byte < low || byte > high) return {replacement_character, i, false};
    value = (value << 6U) | (byte & 0x3FU);
  }
  return {value, size, true};
}

/// The longest start of `text` that has at most `max_bytes` and cuts no character.
constexpr std::string_view utf8_prefix(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && is_utf8_continuation(text[max_bytes])) --max_bytes;
  return text.substr(0, max_bytes);
}

/// Outside text as one line that can't steer a terminal: white space controls become spaces, and other controls,
/// direction overrides and bad UTF-8 become U+FFFD.
inline std::string printable(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const auto [c, size, valid] = first_code_point(text);
    const bool control = c < 0x20 || (c >= 0x7F && c < 0xA0);
    const bool reorders = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    if (c == '\t' || c == '\n' || c == '\r' || c == 0x2028 || c == 0x2029) {
      line += ' ';
    } else {
      line += !valid || control || reorders ? replacement_utf8 : text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  return line;
}

/// `printable`, cut to fit in a message.
inline std::string excerpt(std::string_view text, std::size_t max_bytes = 300) {
  return printable(utf8_prefix(text, max_bytes)) + (text.size() > max_bytes ? "…" : "");
}

constexpr std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [text](std::string_view word) { return contains(text, word); });
}

/// Takes the first line off `text`.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

/// ASCII only, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lowered;
}

inline std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) text.append(i > 0 ? separator : "").append(parts[i]);
  return text;
}

inline std::string capitalized(std::string text) {
  if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') text[0] = static_cast<char>(text[0] - 'a' + 'A');
  return text;
}

/// A clause as a sentence: a capital first, and one full stop last.
inline std::string sentence(std::string clause) {
  if (clause.empty()) return clause;
  if (!clause.starts_with("http")) clause = capitalized(std::move(clause));
  return contains(".!?", std::string_view(&clause.back(), 1)) ? clause : clause + '.';
}

inline constexpr std::string_view redacted_mark = "<redacted>";

/// A short secret, such as "x", goes only where it stands as a word of its own.
inline std::string without_whole_secret(std::string text, std::string_view secret) {
  const auto in_word = [&](std::size_t at) {
    const char c = at < text.size() ? text[at] : ' ';
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '_';
  };
  if (secret.empty()) return text;
  for (std::size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
    if (secret.size() < 8 && ((at > 0 && in_word(at - 1)) || in_word(at + secret.size()))) continue;
    text.replace(at, secret.size(), redacted_mark);
    at += redacted_mark.size() - 1;
  }
  return text;
}

/// Replaces `secret` with "<redacted>": as it is, as JSON writes it, and where an end of the text cuts it short.
inline std::string without_secret(std::string text, std::string_view secret) {
  std::string escaped;
  for (const char c : secret) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  if (escaped != secret) text = without_whole_secret(std::move(text), escaped);
  text = without_whole_secret(std::move(text), secret);
  for (std::size_t size = secret.size(); size >= 8; --size) {
    if (text.ends_with(secret.substr(0, size))) text.replace(text.size() - size, size, redacted_mark);
    if (text.starts_with(secret.substr(secret.size() - size))) text.replace(0, size, redacted_mark);
  }
  return text;
}

/// FNV-1a: the same on every platform, and not for security.
constexpr std::uint64_t fingerprint(std::string_view text, std::uint64_t hash = 0xCBF29CE484222325U) {
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3U;
  return hash;
}

}  // namespace speedmatrix::detail
