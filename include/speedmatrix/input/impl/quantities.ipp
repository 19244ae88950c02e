#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"
#include "speedmatrix/input/quantities.hpp"

namespace speedmatrix {
namespace detail {

inline result<std::int64_t> read_context(std::string_view entry) {
  return entry == "max" ? max_context : parse_token_count(entry);
}

inline result<double> read_rate(std::string_view entry) {
  const auto number = read_typed_number(entry, {{"", 1}, {"/s", 1}});
  if (!number || number->value < 1e-6 || number->value > 1e6)
    return bad_value(entry, "is not a rate above 0 and up to 1,000,000 a second");
  return number->value;
}

/// "1,024" is no list, but "1,128" is.
inline bool has_padded_group(std::string_view /*left*/, std::string_view right) { return right[0] == '0'; }

/// "8,192" and "32,768" are in doubt. Rising round sizes, such as "256,512" and "100,500", are a list.
inline bool could_be_one_context(std::string_view left, std::string_view right) {
  const int first = std::stoi(std::string(left));
  const int second = std::stoi(std::string(right));
  const auto is_round = [](int size) { return (size % 32 == 0 && size >= 64) || size % 50 == 0; };
  return right[0] == '0' || first > second || !is_round(first) || !is_round(second);
}

inline result<double> read_speed_up(std::string_view entry) {
  const auto number = read_typed_number(entry, {{"", 1}, {"x", 1}, {"×", 1}});
  if (!number || number->value < 1e-6 || number->value > 1e6)
    return bad_value(entry, "is not a speed-up above 0 and up to 1,000,000, such as 0.5 or 2");
  return number->value;
}

/// A mean or a deviation, which need not be whole.
inline std::optional<double> read_moment(std::string_view text) {
  const auto number = read_typed_number(text, {{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}});
  return number ? std::optional(number->value) : std::nullopt;
}

inline result<distribution> read_range(std::string_view text, std::string_view low, std::string_view high) {
  const result<std::int64_t> first = parse_token_count(low);
  const result<std::int64_t> last = parse_token_count(high);
  if (!first || !last) return bad_value(text, "is not a range, such as 512..4096 or 1K..8K");
  if (*first > *last) return bad_value(text, "is a range that ends before it starts");
  return distribution::uniform(static_cast<double>(*first), static_cast<double>(*last));
}

/// Other tools take milliseconds, so a number without a unit is seconds only below `surely_seconds`.
inline result<void> set_time_limit(std::optional<nanoseconds>& limit, std::string_view value, double surely_seconds) {
  const auto time = parse_duration(value);
  if (!time) return time.error();
  if (*time == nanoseconds{}) return bad_value(value, "is a limit that no server can meet");
  const bool has_unit = value.find_first_not_of("0123456789.") != std::string_view::npos;
  if (!has_unit && to_seconds(*time) >= surely_seconds) return bad_value(value, "needs a unit: ms or s");
  limit = *time;
  return {};
}

inline result<void> set_service_limit(service_target& target, std::string_view name, std::string_view value) {
  if (name == "ttft") return set_time_limit(target.ttft, value, 100);
  if (name == "tpot") return set_time_limit(target.tpot, value, 1);
  if (name == "gap") return set_time_limit(target.gap, value, 10);
  if (name == "e2e") return set_time_limit(target.e2e, value, 1000);
  if (name == "tps") {
    const auto rate = read_rate(value);
    if (!rate) return rate.error();
    target.tokens_per_second = *rate;
  } else if (name == "share") {
    const auto share = parse_fraction(value);
    if (!share) return share.error();
    target.share = *share;
  } else {
    return bad_value(name, "is not a part of a service target: use ttft, tps, tpot, gap, e2e or share");
  }
  return {};
}

}  // namespace detail

result<std::int64_t> parse_token_count(std::string_view text) {
  const auto number = detail::read_typed_number(text, {{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}});
  // "8.192" and "8.000" are thousands in much of the world.
  if (!number || (number->bare && (number->has_point || number->value != std::floor(number->value))))
    return detail::bad_value(text, "is not a number of tokens, such as 8192, 8K or 1M");
  if (number->value > 0x1p40) return detail::bad_value(text, "is too many tokens: the limit is 1,048,576M");
  return static_cast<std::int64_t>(number->value);
}

result<int> parse_count(std::string_view text) {
  const auto number = detail::read_typed_number(text, {{"", 1}});
  if (!number || number->has_point || number->value != std::floor(number->value) || number->value < 1 ||
      number->value > 1e6)
    return detail::bad_value(text, "is not a whole number from 1 to 1,000,000");
  return static_cast<int>(number->value);
}

result<nanoseconds> parse_duration(std::string_view text) {
  const auto number = detail::read_typed_number(
      text,
      {{"", 1}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  if (!number) return detail::bad_value(text, "is not a time, such as 30, 2s, 500ms or 5m");
  if (number->value > 30 * 24 * 3600) return detail::bad_value(text, "is longer than the limit of 30 days");
  return from_seconds(number->value);
}

result<double> parse_bytes(std::string_view text) {
  const auto number = detail::read_typed_number(text, {{"", 1},
                                                       {"b", 1},
                                                       {"kb", 1e3},
                                                       {"mb", 1e6},
                                                       {"gb", 1e9},
                                                       {"tb", 1e12},
                                                       {"kib", 0x1p10},
                                                       {"mib", 0x1p20},
                                                       {"gib", 0x1p30},
                                                       {"tib", 0x1p40},
                                                       {"k", 0x1p10},
                                                       {"m", 0x1p20},
                                                       {"g", 0x1p30},
                                                       {"t", 0x1p40},
                                                       {"mi", 0x1p20},
                                                       {"gi", 0x1p30}});
  if (!number) return detail::bad_value(text, "is not a size, such as 96GiB or 27.8GB");
  if (number->bare && number->value > 0 && number->value < 0x1p20)
    return detail::bad_value(text, "needs a unit, such as GiB or MiB");
  if (number->value > 0x1p50) return detail::bad_value(text, "is larger than the limit of 1,024 TiB");
  return number->value;
}

result<double> parse_percent(std::string_view text) {
  const auto number = detail::read_typed_number(text, {{"", 1}, {"%", 1}});
  if (!number || number->value > 100) return detail::bad_value(text, "is not a percentage from 0% to 100%");
  return number->value / 100;
}

result<double> parse_fraction(std::string_view text) {
  const auto number = detail::read_typed_number(text, {{"", 1}, {"%", 1}});
  const double fraction = !number ? 0 : number->bare ? number->value : number->value / 100;
  if (fraction <= 0 || fraction > 1)
    return detail::bad_value(text, "is not a share above 0 and up to 1, such as 0.9 or 90%");
  return fraction;
}

result<std::vector<std::int64_t>> parse_contexts(std::string_view text) {
  return detail::read_list(text, detail::could_be_one_context, detail::read_context);
}

result<std::vector<int>> parse_counts(std::string_view text) {
  return detail::read_list(text, detail::has_padded_group, parse_count);
}

result<std::vector<double>> parse_rates(std::string_view text) {
  return detail::read_list(text, detail::has_padded_group, detail::read_rate);
}

result<std::vector<double>> parse_speed_ups(std::string_view text) {
  return detail::read_list(text, detail::has_padded_group, detail::read_speed_up);
}

result<distribution> parse_distribution(std::string_view text) {
  const std::string spelling = detail::plain_spelling(text);
  const std::string_view plain = spelling;
  if (const std::size_t dots = plain.find(".."); dots != std::string_view::npos)
    return detail::read_range(text, plain.substr(0, dots), plain.substr(dots + 2));
  if (const result<std::int64_t> value = parse_token_count(text))
    return distribution::fixed(static_cast<double>(*value));
  const std::vector<std::string_view> parts = detail::separated_pieces(plain, ":,;");
  if (parts.size() == 3 && (parts[0] == "normal" || parts[0] == "lognormal")) {
    const std::optional<double> mean = detail::read_moment(parts[1]);
    const std::optional<double> deviation = detail::read_moment(parts[2]);
    if (mean && deviation)
      return (parts[0] == "normal" ? distribution::normal : distribution::lognormal)(*mean, *deviation);
  }
  return detail::bad_value(text, "is not a distribution, such as 512, 1K..8K, normal:300,150 or lognormal:4000,2500");
}

result<service_target> parse_service_target(std::string_view text) {
  const std::string plain = detail::plain_spelling(text);
  service_target target;
  std::vector<std::string_view> seen;
  for (const std::string_view part : detail::separated_pieces(plain, ",;")) {
    const std::size_t equals = part.find('=');
    if (equals == std::string_view::npos) return detail::bad_value(part, "is not a limit, such as ttft=2s or tps=20");
    const std::string_view name = detail::trimmed(part.substr(0, equals));
    if (std::find(seen.begin(), seen.end(), name) != seen.end()) return detail::bad_value(name, "is given twice");
    seen.push_back(name);
    const auto set = detail::set_service_limit(target, name, detail::trimmed(part.substr(equals + 1)));
    if (!set) return set.error();
  }
  if (!detail::sets_a_limit(target)) return detail::bad_value(text, "sets no limit, such as ttft=2s or tps=20");
  return target;
}

}  // namespace speedmatrix
