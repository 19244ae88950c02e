#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"

// Dates and times of day, as logs write them and spreadsheets rewrite them.

namespace speedmatrix::detail {

/// Takes up to four digits off `text`. Without one it returns -1.
inline int take_small_number(std::string_view& text, std::size_t most_digits = 4) {
  int value = -1;
  for (; most_digits > 0 && !text.empty() && is_decimal_digit(text[0]); --most_digits, text.remove_prefix(1))
    value = std::max(value, 0) * 10 + (text[0] - '0');
  return value;
}

inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// How far ahead of UTC "z", "utc", "+01:00" or "-0500" is. No zone counts as UTC.
inline std::optional<std::chrono::minutes> zone_offset(std::string_view text) {
  if (take_prefix(text, "z") || take_prefix(text, "utc") || take_prefix(text, "gmt")) text = trimmed(text);
  if (text.empty()) return std::chrono::minutes(0);
  const bool behind = take_prefix(text, "-");
  if (!behind && !take_prefix(text, "+")) return std::nullopt;
  const int hours = take_small_number(text, 2);
  take_prefix(text, ":");
  const int minutes = hours * 60 + std::max(take_small_number(text, 2), 0);
  if (hours < 0 || (!text.empty() && text != " utc")) return std::nullopt;
  return std::chrono::minutes(behind ? -minutes : minutes);
}

/// "18:17", "18:17:03.9799600+00:00" or "6:17:03 pm", from midnight in UTC.
inline std::optional<nanoseconds> time_of_day(std::string_view text) {
  int hour = take_small_number(text, 2);
  const int minute = take_prefix(text, ":") ? take_small_number(text, 2) : -1;
  const bool has_seconds = take_prefix(text, ":");
  const int second = has_seconds ? take_small_number(text, 2) : 0;
  nanoseconds fraction{};
  if (has_seconds && (take_prefix(text, ".") || take_prefix(text, ","))) {
    for (nanoseconds unit = std::chrono::seconds(1); !text.empty() && is_decimal_digit(text[0]); text.remove_prefix(1))
      fraction += (unit /= 10) * (text[0] - '0');
  }
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 60) return std::nullopt;
  text = trimmed(text);
  if (take_prefix(text, "am")) hour %= 12;
  if (take_prefix(text, "pm")) hour = hour % 12 + 12;
  const auto zone = zone_offset(trimmed(text));
  if (!zone) return std::nullopt;
  return std::chrono::seconds(hour * 3600 + minute * 60 + second) + fraction - *zone;
}

/// A date's meaning if its day comes before its month, and if after. Most dates have one meaning for both.
struct date_readings {
  std::optional<std::chrono::sys_days> day_first{};
  std::optional<std::chrono::sys_days> month_first{};
};

inline std::optional<std::chrono::sys_days> calendar_day(int year, int month, int day) {
  if (year >= 0 && year < 100) year += year < 70 ? 2000 : 1900;
  if (year < 1970 || year > 2099 || month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  return date.ok() ? std::optional(std::chrono::sys_days(date)) : std::nullopt;
}

/// "2024-01-31", "31.01.2024", "1/31/24", "31 jan 2024" or "wed, jan 31, 2024".
inline date_readings read_date(std::string_view text) {
  constexpr std::array<std::string_view, 12> months{"jan", "feb", "mar", "apr", "may", "jun",
                                                    "jul", "aug", "sep", "oct", "nov", "dec"};
  std::vector<int> numbers;
  int month = 0;
  for (std::string_view word : separated_pieces(text.substr(0, 64), " -/.,:")) {
    if (const auto named = std::ranges::find(months, word.substr(0, 3)); named != months.end())
      month = static_cast<int>(named - months.begin()) + 1;
    if (is_decimal_digit(word[0])) numbers.push_back(take_small_number(word));
  }
  if (numbers.size() != (month == 0 ? 3U : 2U)) return {};
  const auto only = [](auto day) { return date_readings{day, day}; };
  const bool year_first = numbers[0] > 31;
  if (month != 0) return only(calendar_day(numbers[year_first ? 0 : 1], month, numbers[year_first ? 1 : 0]));
  if (year_first) return only(calendar_day(numbers[0], numbers[1], numbers[2]));
  if (contains(text, ".")) return only(calendar_day(numbers[2], numbers[1], numbers[0]));
  return {calendar_day(numbers[2], numbers[1], numbers[0]), calendar_day(numbers[2], numbers[0], numbers[1])};
}

/// The times of one file, from midnight of its first date. So 01/02/2024 needs no meaning while it is the only date.
class clock_times {
 public:
  /// An error is the rest of a sentence about the text.
  result<nanoseconds> read(std::string_view written) {
    text_.assign(written);
    for (char& c : text_) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    if (contains(text_, "\xAF") || contains(text_, "\xA0")) text_ = plain_spelling(text_);
    const std::string_view text = text_;
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return problem("has no time of day");
    const std::size_t hour = text.substr(0, colon).find_last_not_of("0123456789") + 1;
    const std::optional<nanoseconds> time = time_of_day(text.substr(hour));
    const bool has_seconds = text.substr(colon + 1).find(':') == 2;
    if (hour == 0 && !has_seconds) {
      return problem("could be hours or minutes. If a spreadsheet has cut the times short, use the original file");
    }
    if (!time) return problem(not_a_time);
    has_seconds_ |= has_seconds;
    if (hour == 0) return without_date(*time);
    if (text.substr(0, hour) != date_) {
      if (const result<void> changed = change_date(text.substr(0, hour)); !changed) return changed.error();
    }
    return days_ + *time;
  }

  bool has_only_minutes() const { return !date_.empty() && !has_seconds_; }

 private:
  static constexpr const char* not_a_time = "is not a time such as 2024-01-31 18:17:03.98";

  static error problem(const char* text) { return {error_kind::bad_input, text}; }

  result<nanoseconds> without_date(nanoseconds time) {
    if (!date_.empty()) return problem("has no date, unlike the times above it");
    if (undated_ && std::chrono::abs(time - *undated_) > std::chrono::hours(12))
      return problem("may be on another day than the time above it: add the dates");
    undated_ = time;
    return time;
  }

  result<void> change_date(std::string_view text) {
    if (undated_) return problem("has a date, unlike the times above it");
    const date_readings date = read_date(text);
    if (date_.empty()) first_ = date;
    if (!date.day_first) first_.day_first.reset();
    if (!date.month_first) first_.month_first.reset();
    if (!first_.day_first && !first_.month_first) return problem(not_a_time);
    days_ = first_.day_first ? *date.day_first - *first_.day_first : *date.month_first - *first_.month_first;
    if (first_.month_first && days_ != *date.month_first - *first_.month_first)
      return problem("could have the day or the month first: write dates as 2024-01-31");
    date_ = text;
    return {};
  }

  std::string text_;
  std::string date_;     ///< The latest, as written.
  date_readings first_;  ///< Less any reading that a later date has ruled out.
  std::chrono::days days_{};
  std::optional<nanoseconds> undated_;
  bool has_seconds_{false};
};

}  // namespace speedmatrix::detail
