#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"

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
      if (name != detail::lower_case(text)) continue;
      target = value;
      return {};
    }
    return usage_error("'" + detail::excerpt(text, 40) + "' is not one of " + detail::join(names, ", "));
  };
}

/// Text as it is. An empty one, as an unset shell variable leaves, is an error.
flag_setter into(std::string& target);

/// Text that may be empty.
result<std::string> parse_any_text(std::string_view text);

/// From 0 up.
result<int> parse_whole_number(std::string_view text);

/// From 1 up.
result<int> parse_positive_number(std::string_view text);

result<std::uint64_t> parse_seed(std::string_view text);

result<double> parse_temperature(std::string_view text);

/// "Name: value". The error never repeats the text, which may be a credential.
result<http_header> parse_header(std::string_view text);

/// A shell command in which each key, token, password or secret reads "<redacted>".
std::string without_credentials(std::string_view command);

}  // namespace speedmatrix::frontend
