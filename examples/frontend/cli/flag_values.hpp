#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "speedmatrix/core/detail/read_number.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"

// The setters from which tables of flags are written. Each keeps a reference to its target.

namespace speedmatrix::frontend {

template <class Target, class Value>
flag_setter into(Target& target, result<Value> (*parse)(std::string_view)) {
  return [&target, parse](std::string_view text) -> result<void> {
    result<Value> value = parse(text);
    if (!value) return value.error();
    target = std::move(*value);
    return {};
  };
}

/// For a switch.
template <class Target, class Value>
flag_setter sets(Target& target, Value value) {
  return [&target, value](std::string_view) -> result<void> {
    target = value;
    return {};
  };
}

template <class Value>
flag_setter one_of(Value& target, std::vector<std::pair<std::string, Value>> choices) {
  return [&target, choices = std::move(choices)](std::string_view text) -> result<void> {
    std::vector<std::string> names;
    for (const auto& [name, value] : choices) {
      names.push_back(name);
      if (name != detail::plain_spelling(text)) continue;
      target = value;
      return {};
    }
    return usage_error("'" + detail::excerpt(text, 40) + "' is not one of " + detail::join(names, ", "));
  };
}

/// The flag, with values for tab completion to offer.
inline flag offering(std::vector<std::string> choices, flag entry) {
  entry.choices = std::move(choices);
  return entry;
}

/// A plain number. `expected` says what it should be, as in "a number from 0 to 100".
template <class Target, class Number>
flag_setter number_into(Target& target, Number low, Number high, std::string_view expected) {
  return [&target, low, high, expected](std::string_view typed) -> result<void> {
    const std::optional<Number> value = detail::read_number<Number>(detail::trimmed(typed));
    const Number number = value.value_or(low);
    const bool fits = value && number >= low && number <= high;
    if (!fits) return usage_error("'" + detail::excerpt(typed, 40) + "' is not " + std::string(expected));
    target = number;
    return {};
  };
}

/// Text as it is. An empty one, as an unset shell variable leaves, is an error.
inline flag_setter into(std::string& target) {
  return [&target](std::string_view text) -> result<void> {
    if (detail::trimmed(text).empty()) return usage_error("the value is empty");
    target = text;
    return {};
  };
}

}  // namespace speedmatrix::frontend
