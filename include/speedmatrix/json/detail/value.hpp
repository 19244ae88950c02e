#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// A JSON value from outside. Nothing here throws, whatever its type.

namespace speedmatrix::detail {

using json = nlohmann::json;

/// Bad UTF-8 becomes U+FFFD.
inline std::string dump_json(const json& value, int indent = -1) {
  return value.dump(indent, ' ', false, json::error_handler_t::replace);
}

inline const json& null_json() {
  static const json null;
  return null;
}

/// An object's member, or null.
inline const json& json_at(const json& object, std::string_view key) {
  const auto member = object.find(key);
  return member == object.end() ? null_json() : *member;
}

/// An array's first element, or null.
inline const json& json_first(const json& array) {
  return array.is_array() && !array.empty() ? array.front() : null_json();
}

inline std::optional<double> json_number(const json& value) {
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

/// A whole number that fits, however it is written: 4096, 4096.0 or 4.096e3.
inline std::optional<std::int64_t> json_integer(const json& value) {
  if (value.is_number_unsigned() && value.get<std::uint64_t>() >> 63U != 0) return std::nullopt;
  if (value.is_number_integer()) return value.get<std::int64_t>();
  const auto number = json_number(value);
  if (!number || !(std::abs(*number) < 0x1p63) || *number != std::floor(*number)) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

/// Empty if the value is not a string.
inline std::string_view json_view(const json& value) {
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : std::string_view();
}

inline std::string json_string(const json& value) { return std::string(json_view(value)); }

}  // namespace speedmatrix::detail
