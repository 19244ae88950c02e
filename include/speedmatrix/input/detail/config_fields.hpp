#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/value.hpp"

namespace speedmatrix::detail {

/// The fields of a model's config. It remembers the first fault, so that its user can read on and check once.
class config_fields {
 public:
  /// The spellings of one field, the usual one first.
  using names = std::initializer_list<const char*>;

  static constexpr int max_size = 1'000'000'000;

  explicit config_fields(json object) : object_(std::move(object)) {}

  const json& all() const { return object_; }

  /// Null if absent.
  const json& at(names spellings) const {
    const char* name = spelling_used(spellings);
    return name != nullptr ? object_[name] : null_json();
  }

  bool has(const char* name) const { return !at({name}).is_null(); }

  std::string text(names spellings) const { return json_string(at(spellings)); }

  std::optional<int> size(names spellings, int least = 1, int most = max_size) {
    const json& value = at(spellings);
    if (value.is_null()) return std::nullopt;
    const auto number = json_integer(value);
    if (number && *number >= least && *number <= most) return static_cast<int>(*number);
    fail(in_quotes(spelling_used(spellings)) + " is " + excerpt(value.dump(), 40) + ", not a whole number from " +
         grouped(least) + " to " + grouped(most));
    return std::nullopt;
  }

  /// 1 after a fault, which is safe to divide by.
  int required_size(names spellings, int least = 1, int most = max_size) {
    if (at(spellings).is_null()) fail(in_quotes(*spellings.begin()) + " is missing");
    return size(spellings, least, most).value_or(1);
  }

  void fail(std::string why) {
    if (!fault_) fault_ = std::move(why);
  }

  void cannot_size(const std::string& why) { fail("can't size this architecture: " + why); }

  const std::optional<std::string>& fault() const { return fault_; }

  static std::string in_quotes(const std::string& name) { return '"' + excerpt(name, 60) + '"'; }

 private:
  const char* spelling_used(names spellings) const {
    for (const char* name : spellings) {
      if (!json_at(object_, name).is_null()) return name;
    }
    return nullptr;
  }

  json object_;
  std::optional<std::string> fault_;
};

}  // namespace speedmatrix::detail
