#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix {

struct comparison_options {
  std::string baseline_label{"baseline"};
  std::string candidate_label{"candidate"};
  /// The slowdown to tolerate, as a fraction such as 0.05. Without it, nothing counts as a regression.
  std::optional<double> max_regression{};
  bool allow_simulated{false};  ///< Set a simulated result against a real one. The report then says so.
};

/// The speeds that are compared, all in tokens a second.
enum class compared_figure {
  prefill,
  total,
  per_request,  ///< In an open loop only, where the total follows the arrivals until the server falls behind.
};

enum class change_verdict {
  faster,
  slower,
  within_noise,
  lost,        ///< Valid in the baseline only.
  gained,      ///< Valid in the candidate only.
  no_figures,  ///< Nothing to set against each other.
};

/// One speed of a row that both results have.
struct figure_change {
  compared_figure figure{compared_figure::total};
  std::size_t baseline_row{0};  ///< An index into `prefill` or `decode`, as `figure` says.
  std::size_t candidate_row{0};
  std::optional<double> baseline{};
  std::optional<double> candidate{};
  std::optional<double> change{};  ///< Candidate ÷ baseline − 1.
  /// The size of change at which the two 95% intervals part. Empty unless both sides have one.
  std::optional<double> noise{};
  change_verdict verdict{change_verdict::no_figures};
  bool regression{false};  ///< Lost, or slower by more than both `max_regression` and the noise.
};

/// Two results and what changed between them. It owns copies of both.
struct comparison {
  sweep_result baseline{};
  sweep_result candidate{};
  comparison_options options{};
  std::vector<figure_change> changes{};  ///< Prefill first, in the baseline's order.

  bool regressed() const {
    return std::any_of(changes.begin(), changes.end(), [](const figure_change& each) { return each.regression; });
  }
};

namespace detail {

/// A prefill point has no interval, but its clock is good to no more than a few milliseconds.
inline constexpr double prefill_jitter_ms = 5;

struct compared_speed {
  std::size_t row{0};
  std::optional<double> value{};  ///< Empty unless the row is valid.
  std::optional<rate_interval> range{};
  bool valid{false};

  double reach(bool upward) const {
    return range ? std::max(0.0, upward ? range->high - *value : *value - range->low) : 0;
  }
};

template <class Row>
compared_speed speed_of(const std::vector<Row>& rows, const Row& row, std::optional<double> value,
                        std::optional<rate_interval> range = {}) {
  const bool valid = row.status == cell_status::valid;
  return {static_cast<std::size_t>(&row - rows.data()), valid ? value : std::nullopt, range, valid};
}

inline figure_change change_between(compared_figure figure, const compared_speed& before, const compared_speed& after) {
  figure_change found{figure, before.row, after.row, before.value, after.value};
  if (before.valid != after.valid) found.verdict = before.valid ? change_verdict::lost : change_verdict::gained;
  if (!before.value || !after.value || *before.value <= 0) return found;

  const double difference = *after.value - *before.value;
  const bool rose = difference > 0;
  const double reach = before.reach(rose) + after.reach(!rose);
  found.change = difference / *before.value;
  if (before.range && after.range) found.noise = reach / *before.value;
  found.verdict = rose ? change_verdict::faster : change_verdict::slower;
  if (std::abs(difference) <= reach) found.verdict = change_verdict::within_noise;
  return found;
}

/// Calls `visit` with each pair of rows that have the same key. Both lists are sorted by it.
template <class Row, class Key, class Visit>
void for_common_rows(const std::vector<Row>& first, const std::vector<Row>& second, Key key, Visit visit) {
  auto other = second.begin();
  for (const Row& row : first) {
    while (other != second.end() && key(*other) < key(row)) ++other;
    if (other != second.end() && key(*other) == key(row)) visit(row, *other);
  }
}

inline void add_prefill_changes(comparison& both) {
  const auto& before = both.baseline.prefill;
  const auto& after = both.candidate.prefill;
  const auto key = [](const prefill_point& point) { return point.context; };
  for_common_rows(before, after, key, [&](const prefill_point& a, const prefill_point& b) {
    figure_change found = change_between(compared_figure::prefill, speed_of(before, a, a.tokens_per_second),
                                         speed_of(after, b, b.tokens_per_second));
    if (found.change && a.ttft_ms && std::abs(*found.change * *a.ttft_ms) <= prefill_jitter_ms * (1 + *found.change)) {
      found.verdict = change_verdict::within_noise;
    }
    both.changes.push_back(found);
  });
}

inline void add_decode_changes(comparison& both) {
  const auto& before = both.baseline.decode;
  const auto& after = both.candidate.decode;
  const auto key = [](const decode_cell& cell) { return cell.identity(); };
  for_common_rows(before, after, key, [&](const decode_cell& a, const decode_cell& b) {
    both.changes.push_back(change_between(
        compared_figure::total, speed_of(before, a, a.total_tokens_per_second, a.total_tokens_per_second_interval),
        speed_of(after, b, b.total_tokens_per_second, b.total_tokens_per_second_interval)));
    if (!a.request_rate || !both.changes.back().change) return;
    both.changes.push_back(change_between(compared_figure::per_request,
                                          speed_of(before, a, a.per_request_tokens_per_second),
                                          speed_of(after, b, b.per_request_tokens_per_second)));
  });
}

/// Two searches may try no cell alike, and yet each finds the load that a context carries.
inline bool searched_alike(const sweep_result& first, const sweep_result& second) {
  const auto searched = [](const plan& settings) { return settings.search && settings.slo; };
  const auto same_row = [](const decode_cell& a, const decode_cell& b) {
    return a.context == b.context && a.mode == b.mode;
  };
  return searched(first.run.settings) && searched(second.run.settings) &&
         std::find_first_of(first.decode.begin(), first.decode.end(), second.decode.begin(), second.decode.end(),
                            same_row) != first.decode.end();
}

}  // namespace detail

/// Sets two results, with their rows sorted as `sweep_result` says, against each other. `render_comparison` draws it.
/// Fails with bad_input if they have no cell in common (without a gate, two searches need only a context), if a gate
/// would have no figure to judge, or if one alone is simulated and `options` do not allow that.
inline result<comparison> compare_results(sweep_result baseline, sweep_result candidate,
                                          comparison_options options = {}) {
  if (baseline.simulated != candidate.simulated && !options.allow_simulated) {
    return error{error_kind::bad_input, std::string(baseline.simulated ? "the baseline" : "the candidate") +
                                            " is simulated and the other result is real"};
  }
  comparison both{std::move(baseline), std::move(candidate), std::move(options)};
  detail::add_prefill_changes(both);
  const std::size_t prefill_changes = both.changes.size();
  detail::add_decode_changes(both);
  const bool prefill_only = both.baseline.decode.empty() || both.candidate.decode.empty();
  const bool needs_cells = both.options.max_regression || !detail::searched_alike(both.baseline, both.candidate);
  if (needs_cells && both.changes.size() == (prefill_only ? 0 : prefill_changes)) {
    return error{error_kind::bad_input,
                 "the two results have no cell in common: none has the same context, load and mode in both"};
  }
  if (const auto limit = both.options.max_regression) {
    const auto empty = [](const figure_change& each) { return each.verdict == change_verdict::no_figures; };
    if (std::all_of(both.changes.begin(), both.changes.end(), empty)) {
      return error{error_kind::bad_input, "none of the cells in common has a figure, so there is nothing to gate on"};
    }
    constexpr double rounding = 1e-12;  // Exactly the limit is not beyond it.
    for (figure_change& each : both.changes) {
      each.regression = each.verdict == change_verdict::lost ||
                        (each.verdict == change_verdict::slower && -*each.change > *limit + rounding);
    }
  }
  return both;
}

}  // namespace speedmatrix
