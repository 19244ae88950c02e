#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/report/detail/result_fields.hpp"

// JSON to and from any record that has a `visit_fields`. Durations are in seconds.

namespace speedmatrix::detail {

inline constexpr std::size_t max_result_file_bytes = std::size_t{64} << 20U;
/// The largest plan has 256 × 256 cells for each of three loads.
inline constexpr std::size_t max_result_rows = 200'000;

template <class T, template <class...> class Template>
inline constexpr bool is_instance_of = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance_of<Template<Arguments...>, Template> = true;

class record_writer {
 public:
  /// An empty string is not known, so it is null.
  template <class T>
  static nlohmann::ordered_json write(const T& value) {
    if constexpr (is_instance_of<T, std::optional>) {
      return value ? write(*value) : nlohmann::ordered_json();
    } else if constexpr (is_instance_of<T, std::vector>) {
      auto list = nlohmann::ordered_json::array();
      for (const auto& item : value) list.push_back(write(item));
      return list;
    } else if constexpr (std::is_same_v<T, std::string>) {
      return value.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(value);
    } else if constexpr (std::is_same_v<T, nanoseconds>) {
      return to_seconds(value);
    } else if constexpr (std::is_enum_v<T>) {
      return std::string(value_name(value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      record_writer fields;
      visit_fields(value, fields);
      return std::move(fields.object_);
    }
  }

  template <class T>
  void operator()(const char* key, const T& value, key_rule rule = key_rule::may_be_absent) {
    auto& written = object_[key] = write(value);
    if (rule == key_rule::zero_is_null && written == 0) written = nullptr;
  }

  const nlohmann::ordered_json& object() const { return object_; }

 private:
  nlohmann::ordered_json object_ = nlohmann::ordered_json::object();
};

inline std::string json_text(const nlohmann::ordered_json& value, int indent = -1) {
  return value.dump(indent, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

/// Indented, unless that makes it too large to be read.
inline std::string json_file_text(const nlohmann::ordered_json& document) {
  std::string text = json_text(document, 2) + '\n';
  if (text.size() > max_result_file_bytes) text = json_text(document) + '\n';
  return text;
}

class record_reader {
 public:
  /// Unknown keys are ignored, and absent ones leave `value` as it was. An error names the first wrong key by its
  /// path, which starts with `path`.
  template <class T>
  static result<void> read(const nlohmann::json& source, T& value, std::string path = {}) {
    record_reader reader;
    reader.path_ = std::move(path);
    reader.read_value(source, value);
    if (reader.problem_.empty()) return {};
    return error{error_kind::bad_input, reader.problem_};
  }

  template <class T>
  void operator()(const char* key, T& value, key_rule rule = key_rule::may_be_absent) {
    const std::size_t parent = path_.size();
    path_.append(path_.empty() ? "" : ".").append(key);
    const auto found = object_->find(key);
    if (found != object_->end() && !found->is_null()) {
      read_value(*found, value);
    } else if (rule == key_rule::required) {
      complain("is missing");
    } else if constexpr (is_instance_of<T, std::optional>) {
      if (found != object_->end()) value.reset();
    }
    path_.resize(parent);
  }

 private:
  template <class T>
  void read_value(const nlohmann::json& source, T& value) {
    if constexpr (std::is_enum_v<T>) {
      read_name(source, value);
    } else if constexpr (std::is_integral_v<T>) {
      read_integer(source, value);
    } else if (expect(source.is_object(), "an object", source)) {
      const nlohmann::json* parent = std::exchange(object_, &source);
      visit_fields(value, *this);
      object_ = parent;
    }
  }

  template <class T>
  void read_value(const nlohmann::json& source, std::optional<T>& value) {
    read_value(source, value.emplace(T{}));
  }

  template <class T>
  void read_value(const nlohmann::json& source, std::vector<T>& values) {
    if (!expect(source.is_array(), "a list", source)) return;
    if (std::is_class_v<T> && source.size() > max_result_rows)
      return complain("has more than " + grouped(max_result_rows) + " entries, the limit for a result");
    values.clear();
    values.reserve(source.size());
    const std::size_t parent = path_.size();
    for (std::size_t i = 0; i < source.size() && problem_.empty(); ++i) {
      path_ += '[' + std::to_string(i) + ']';
      read_value(source[i], values.emplace_back());
      path_.resize(parent);
    }
  }

  void read_value(const nlohmann::json& source, std::string& value) {
    if (!source.is_null() && expect(source.is_string(), "text", source)) value = source.get<std::string>();
  }

  void read_value(const nlohmann::json& source, bool& value) {
    if (expect(source.is_boolean(), "true or false", source)) value = source.get<bool>();
  }

  void read_value(const nlohmann::json& source, double& value) {
    if (expect(source.is_number(), "a number", source)) value = source.get<double>();
  }

  void read_value(const nlohmann::json& source, nanoseconds& value) {
    const double seconds = source.is_number() ? source.get<double>() : -1;
    if (seconds == to_seconds(nanoseconds::max())) {  // No limit.
      value = nanoseconds::max();
    } else if (expect(seconds >= 0 && seconds < 9e9, "seconds, from 0 to 9e9", source)) {
      value = from_seconds(seconds);
    }
  }

  template <class T>
  void read_integer(const nlohmann::json& source, T& value) {
    const auto keep = [&](auto number) {
      if (expect(std::in_range<T>(number), "a whole number in range", source)) value = static_cast<T>(number);
    };
    if (source.is_number_unsigned()) return keep(source.get<std::uint64_t>());
    if (source.is_number_integer()) return keep(source.get<std::int64_t>());
    // Some tools write 8192 as 8192.0.
    const double number = source.is_number() ? source.get<double>() : 0.5;
    if (expect(number == std::trunc(number) && std::abs(number) < 9e18, "a whole number", source)) {
      keep(static_cast<std::int64_t>(number));
    }
  }

  template <class Enum>
  void read_name(const nlohmann::json& source, Enum& value) {
    const auto names = value_names(Enum{});
    const auto found = std::find(names.begin(), names.end(), source.is_string() ? source.get<std::string>() : "");
    if (found != names.end()) {
      value = static_cast<Enum>(found - names.begin());
    } else {
      expect(false, "one of " + join(std::vector<std::string>(names.begin(), names.end()), ", "), source);
    }
  }

  bool expect(bool fits, std::string_view wanted, const nlohmann::json& source) {
    if (fits) return true;
    const std::string found = source.is_array() ? "a list" : source.is_object() ? "an object" : source.dump();
    complain("should be " + std::string(wanted) + ", not " + excerpt(found, 60));
    return false;
  }

  void complain(const std::string& problem) {
    if (problem_.empty()) problem_ = path_ + ' ' + problem;
  }

  const nlohmann::json* object_{nullptr};
  std::string path_;
  std::string problem_;
};

}  // namespace speedmatrix::detail
