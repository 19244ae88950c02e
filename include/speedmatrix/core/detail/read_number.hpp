#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace speedmatrix::detail {

/// Takes a decimal number off the front of `text`. Nothing if there is none, or if it is out of range.
template <std::integral Number>
std::optional<Number> take_number(std::string_view& text) {
  Number value{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return value;
}

/// As `std::from_chars`, which libc++ lacks for `double`, but only for finite numbers. `strtod` gets the digits without
/// their point, because it would look for the locale's.
template <std::same_as<double> Number>
std::optional<double> take_number(std::string_view& text) {
  std::string_view rest = text;
  const auto take = [&rest](char mark) { return rest.starts_with(mark) && (rest.remove_prefix(1), true); };
  const auto take_digits = [&rest] {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const std::string_view digits(rest.begin(), std::ranges::find_if_not(rest, is_digit));
    rest.remove_prefix(digits.size());
    return digits;
  };
  const double sign = take('-') ? -1 : 1;
  std::string digits(take_digits());
  const std::string_view fraction = take('.') ? take_digits() : "";
  if (digits.append(fraction).empty()) return std::nullopt;

  std::string_view after = rest;
  std::int64_t exponent = 0;
  if (take('e') || take('E')) {
    const int direction = take('-') ? -1 : (take('+'), 1);
    std::string_view power = take_digits();
    if (!power.empty()) {
      after = rest;
      exponent = std::int64_t{direction} * take_number<int>(power).value_or(2'000'000'000);
    }
  }
  const bool is_zero = digits.find_first_not_of('0') == std::string::npos;
  digits.append("e").append(std::to_string(exponent - std::ssize(fraction)));
  const double value = std::strtod(digits.c_str(), nullptr);
  if (std::isinf(value) || (value == 0 && !is_zero)) return std::nullopt;
  text = after;
  return sign * value;
}

/// The same, for a text that holds nothing else.
template <class Number>
std::optional<Number> read_number(std::string_view text) {
  const std::optional<Number> value = take_number<Number>(text);
  return text.empty() ? value : std::nullopt;
}

}  // namespace speedmatrix::detail
