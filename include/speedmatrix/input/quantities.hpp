#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/distribution.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"

// Sizes, times and lists as people type them, in either case and whatever the locale. None is negative or infinite. A
// list has up to 1,024 entries with commas or spaces between them, and keeps their order. An error is `bad_input` and
// starts with the value in quotes, so that the caller can put the option's name before it.

namespace speedmatrix {

/// "8192", "2,830,000", "8K", "1.5k" or "1M", up to 2^40. K is 1,024, M is K × K, and a part of a token is dropped.
SPEEDMATRIX_DECL result<std::int64_t> parse_token_count(std::string_view text);

/// A whole number from 1 to 1,000,000.
SPEEDMATRIX_DECL result<int> parse_count(std::string_view text);

/// "30" (seconds), "2s", "500ms", "5m" or "1.5h", from 0 to 30 days.
SPEEDMATRIX_DECL result<nanoseconds> parse_duration(std::string_view text);

/// "96GiB", "97887 MiB" or "27.8GB", up to 1,024 TiB. GB is a power of 1,000; GiB and G are powers of 1,024. A bare
/// number is bytes, and one as small as "96" is refused, since its unit was surely forgotten.
SPEEDMATRIX_DECL result<double> parse_bytes(std::string_view text);

/// "1%" or "1" as 0.01, from 0% to 100%.
SPEEDMATRIX_DECL result<double> parse_percent(std::string_view text);

/// "0.9" or "90%" as 0.9, above 0 and up to 1.
SPEEDMATRIX_DECL result<double> parse_fraction(std::string_view text);

/// "8K, 16k,max", with `max_context` for "max". "8,192" is refused, since it could be one size or two.
SPEEDMATRIX_DECL result<std::vector<std::int64_t>> parse_contexts(std::string_view text);

/// "1,2,4": each as for `parse_count`.
SPEEDMATRIX_DECL result<std::vector<int>> parse_counts(std::string_view text);

/// "0.5,1,2" a second, each from a millionth to a million.
SPEEDMATRIX_DECL result<std::vector<double>> parse_rates(std::string_view text);

/// "0.5,1,2x": how many times as fast, each from a millionth to a million.
SPEEDMATRIX_DECL result<std::vector<double>> parse_speed_ups(std::string_view text);

/// "512", "1K..8K" (uniform), "normal:300,150" or "lognormal:4000,2500". The last two give the mean and the standard
/// deviation of the values themselves.
SPEEDMATRIX_DECL result<distribution> parse_distribution(std::string_view text);

/// "ttft=2s,tps=20,share=95%". It needs at least one of `ttft`, `tps`, `tpot`, `gap` and `e2e`.
SPEEDMATRIX_DECL result<service_target> parse_service_target(std::string_view text);

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/input/impl/quantities.ipp"
#endif
