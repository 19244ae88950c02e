#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "speedmatrix/report/detail/record_json.hpp"

namespace speedmatrix::detail {

/// Writes what `record_writer` would, as one line and without a tree: a file may have millions of these.
class line_writer {
 public:
  line_writer() { text_.reserve(640); }

  /// `key` needs no escapes.
  template <class T>
  void operator()(std::string_view key, const T& value, key_rule rule = key_rule::may_be_absent) {
    text_.append(text_.empty() ? "{\"" : ",\"", 2).append(key).append("\":");
    const std::string written = text_of(value);
    text_ += rule == key_rule::zero_is_null && written == "0" ? "null" : std::string_view(written);
  }

  /// With its line end. There is at least one member.
  std::string line() && { return std::move(text_ += "}\n"); }

 private:
  template <class T>
  static std::string text_of(const T& value) {
    if constexpr (is_instance_of<T, std::optional>) {
      return value ? text_of(*value) : "null";
    } else if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else {
      return json_text(record_writer::write(value));
    }
  }

  std::string text_;
};

}  // namespace speedmatrix::detail
