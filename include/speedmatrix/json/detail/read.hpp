#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/json/detail/value.hpp"

// The one way from outside text to a JSON value. Each caller words a fault for its own reader.

namespace speedmatrix::detail {

/// Copying, comparing and writing a value all recurse.
inline constexpr std::size_t max_json_depth = 128;

/// For JSON from a file. A value of three bytes can take 160 in memory, so the file's size alone is no bound.
inline constexpr std::size_t max_json_file_values = 3'000'000;

enum class json_fault_kind { syntax, cut_short, zero_byte, number_too_large, too_deep, too_many_values };

/// Why a text was refused, and where. A limit has no place of its own, and is put at the start.
struct json_fault {
  json_fault_kind kind;
  std::size_t offset{0};
  std::size_t line{1};
  std::size_t column{1};  ///< In bytes.
};

inline json_fault json_fault_at(json_fault_kind kind, std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return {.kind = kind,
          .offset = before.size(),
          .line = static_cast<std::size_t>(std::ranges::count(before, '\n')) + 1,
          .column = before.size() - (before.rfind('\n') + 1) + 1};
}

struct json_reading {
  json value{};  ///< Of no use after a fault.
  std::optional<json_fault> fault{};
};

/// Takes an element of the outermost array, and says whether to go on.
using json_element_sink = std::function<bool(json)>;

/// Hears nlohmann's SAX parser, and stops it at the limit on depth. A parser callback would be shorter, but with one
/// the time for an array of objects grows with the square of its length.
class json_builder {
 public:
  json_builder(std::string_view text, json_reading& reading, json_element_sink sink = {})
      : text_(text), reading_(reading), sink_(std::move(sink)) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  static bool binary(const json::binary_t& /*value*/) { return false; }  // Never in text.
  bool start_object(std::size_t /*size*/) { return open(json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(const std::string& name) {
    place_ = &(*open_.back())[name];
    return true;
  }

  bool parse_error(std::size_t bytes_read, const std::string& /*token*/, const json::exception& failure) {
    constexpr int number_overflow = 406;
    const json_fault_kind kind = failure.id == number_overflow ? json_fault_kind::number_too_large
                                 : bytes_read > text_.size()   ? json_fault_kind::cut_short
                                                               : json_fault_kind::syntax;
    return fail(json_fault_at(kind, text_, std::max<std::size_t>(bytes_read, 1) - 1));
  }

 private:
  bool put(json value) {
    if (sink_ && ++element_values_ > max_json_file_values) return fail({json_fault_kind::too_many_values});
    if (!open_.empty() && open_.back()->is_array()) place_ = &open_.back()->emplace_back();
    *place_ = std::move(value);
    return true;
  }

  bool add(json value) { return put(std::move(value)) && end_value(); }

  bool open(json::value_t type) {
    if (open_.size() == max_json_depth) return fail({json_fault_kind::too_deep});
    if (!put(type)) return false;
    open_.push_back(place_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return end_value();
  }

  bool end_value() {
    if (!sink_ || open_.size() != 1 || !reading_.value.is_array()) return true;
    json element = std::move(reading_.value.back());
    reading_.value.clear();
    element_values_ = 0;
    return sink_(std::move(element));
  }

  bool fail(const json_fault& fault) {
    reading_.fault = fault;
    return false;
  }

  std::string_view text_;
  json_reading& reading_;
  json_element_sink sink_;
  std::size_t element_values_{0};
  json* place_{&reading_.value};  ///< Where the latest value went, or where a key's value will go.
  std::vector<json*> open_;       ///< Arrays and objects, the outermost first.
};

/// How many values the outermost one holds, if the text is JSON: one after each comma, and a first in each list or
/// object that is not empty.
inline std::size_t count_json_values(std::string_view text) {
  std::size_t values = 0;
  bool in_string = false;
  bool escaped = false;
  bool just_opened = false;
  for (const char c : text) {
    if (in_string) {
      in_string = escaped || c != '"';
      escaped = !escaped && c == '\\';
    } else if (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
      if (c == ',' || (just_opened && c != ']' && c != '}')) ++values;
      just_opened = c == '[' || c == '{';
      in_string = c == '"';
    }
  }
  return values;
}

/// Reads standard JSON. `max_values` counts all that the outermost value holds.
inline json_reading read_json(std::string_view text, std::size_t max_values = max_json_file_values) {
  // nlohmann would take a zero byte for the end of the text.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos)
    return {.fault = json_fault_at(json_fault_kind::zero_byte, text, zero)};
  // Counted first, so that a refusal takes no memory. A value and its comma have two bytes at least.
  if (text.size() / 2 > max_values && count_json_values(text) > max_values)
    return {.fault = json_fault{json_fault_kind::too_many_values}};
  json_reading reading;
  json_builder builder(text, reading);
  json::sax_parse(text, &builder);
  return reading;
}

/// Reads an array of any length, of which only one element is in memory at a time. `text` has no zero byte.
inline std::optional<json_fault> read_json_elements(std::string_view text, json_element_sink sink) {
  json_reading reading;
  json_builder builder(text, reading, std::move(sink));
  json::sax_parse(text, &builder);
  return reading.fault;
}

}  // namespace speedmatrix::detail
