#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"

// The C library's functions for dates follow the program's locale, and HTTP does not.

namespace speedmatrix::detail {

inline constexpr std::array<std::string_view, 12> month_names{"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                              "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

/// Any of HTTP's three forms: "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT" and
/// "Sun Nov  6 08:49:37 1994".
inline std::optional<std::chrono::sys_seconds> parse_http_date(std::string_view text) {
  namespace chrono = std::chrono;
  const auto month = std::ranges::find_if(month_names, [text](std::string_view name) { return contains(text, name); });
  std::vector<std::uint16_t> numbers;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    std::uint16_t number = 0;
    const auto [stop, fault] = std::from_chars(at, end, number);
    if (fault == std::errc()) numbers.push_back(number);
    at = std::max(stop, at + 1);
  }
  if (month == month_names.end() || numbers.size() < 5) return std::nullopt;
  if (!contains(text, ",")) std::rotate(numbers.begin() + 1, numbers.begin() + 4, numbers.begin() + 5);
  const int year = numbers[1] >= 100 ? numbers[1] : numbers[1] + (numbers[1] < 70 ? 2000 : 1900);
  if (year > 9999 || numbers[0] > 31) return std::nullopt;
  const auto date = chrono::year(year) / static_cast<int>(month - month_names.begin() + 1) / numbers[0];
  if (!date.ok()) return std::nullopt;
  return chrono::sys_days(date) + chrono::hours(numbers[2]) + chrono::minutes(numbers[3]) + chrono::seconds(numbers[4]);
}

inline std::string http_date_text(std::chrono::sys_seconds moment) {
  namespace chrono = std::chrono;
  constexpr std::array weekdays{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
  const auto two_digits = [](auto number) { return std::to_string(100 + number).substr(1); };
  const chrono::sys_days day = chrono::floor<chrono::days>(moment);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss time(moment - day);
  return std::string(weekdays[chrono::weekday(day).c_encoding()]) + ", " + two_digits(unsigned{date.day()}) + ' ' +
         std::string(month_names[unsigned{date.month()} - 1]) + ' ' + std::to_string(int{date.year()}) + ' ' +
         two_digits(time.hours().count()) + ':' + two_digits(time.minutes().count()) + ':' +
         two_digits(time.seconds().count()) + " GMT";
}

}  // namespace speedmatrix::detail
