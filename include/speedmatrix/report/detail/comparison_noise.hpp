#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <vector>

#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/core/detail/student_t.hpp"

// How far chance moves a figure between repeats. docs/compare.md explains it, and gives the rates that it leads to.

namespace speedmatrix::detail {

/// The chance that noise alone takes any figure of a comparison beyond its margin, on the worse side.
inline constexpr double false_alarm_chance = 0.015;

/// A relative variance, in the form that can be pooled.
struct spread {
  double squares{0};
  double degrees{0};

  spread operator+(const spread& more) const { return {squares + more.squares, degrees + more.degrees}; }
  double deviation() const { return degrees > 0 ? std::sqrt(std::max(squares, 0.0) / degrees) : 0; }
  double reach(double tail) const { return student_quantile(tail, degrees) * deviation(); }
};

/// Each repeat's distance from their mean, as a share of it. Nothing for fewer than two.
inline std::vector<double> deviations_of(std::vector<double> repeats) {
  const double mean =
      std::accumulate(repeats.begin(), repeats.end(), 0.0) / std::max(static_cast<double>(repeats.size()), 1.0);
  if (repeats.size() < 2 || !std::isnormal(mean) || std::ranges::min(repeats) < 0) return {};
  for (double& each : repeats) each = each / mean - 1;
  return repeats;
}

inline spread spread_of(const std::vector<double>& deviations) {
  if (deviations.empty()) return {};
  return {std::inner_product(deviations.begin(), deviations.end(), deviations.begin(), 0.0),
          static_cast<double>(deviations.size() - 1)};
}

/// The repeats of one figure of one row, in the baseline and the candidate.
struct repeated_figure {
  std::array<std::vector<double>, 2> deviations{};
  std::array<int, 2> repeats{1, 1};

  spread own_spread() const { return spread_of(deviations[0]) + spread_of(deviations[1]); }
};

/// The noise of one kind of figure, pooled over the rows of both sides.
class repeat_noise {
 public:
  /// `judged` is the number of figures in the whole comparison, any of which could raise a false alarm.
  repeat_noise(const std::vector<const repeated_figure*>& rows, std::size_t judged)
      : tail_(false_alarm_chance / static_cast<double>(judged)) {
    for (const repeated_figure* row : rows) pooled_ = pooled_ + row->own_spread();
    if (!is_known()) return;
    critical_ = student_quantile(tail_, pooled_.degrees);
    reach_ = std::min(critical_ * pooled_.deviation(), reach_in_two_parts(rows));
  }

  bool is_known() const { return pooled_.degrees > 0; }

  /// The most that noise moves the logarithm of the ratio of the two means. A side without repeats is taken to be as
  /// noisy as the other.
  double margin(const repeated_figure& row) const {
    const double reach = is_erratic(row) ? critical_ * row.own_spread().deviation() : reach_;
    return reach * std::sqrt(1.0 / row.repeats[0] + 1.0 / row.repeats[1]);
  }

  /// The repeats on each side with which a logarithm of this size would be beyond the margin, if not too many.
  std::optional<int> repeats_to_show(const repeated_figure& row, double size) const {
    const double deviation = (is_erratic(row) ? row.own_spread() : pooled_).deviation();
    const auto [first, second] = row.repeats;
    for (int repeats = std::min(first, second) + 1; repeats <= limits::repeats; ++repeats) {
      const double before = std::max(first, repeats);
      const double after = std::max(second, repeats);
      const double degrees = pooled_.degrees * (before + after - 2) / (first + second - 2);
      if (student_tail(size / (deviation * std::sqrt(1 / before + 1 / after)), degrees) < tail_) return repeats;
    }
    return std::nullopt;
  }

 private:
  /// Pooling takes all rows to be equally steady, which this one plainly is not.
  bool is_erratic(const repeated_figure& row) const { return row.own_spread().deviation() > 2 * pooled_.deviation(); }

  /// What moves all rows of a round together is one draw and not one for each row, so it needs no correction for their
  /// number. That narrows the margin only where most of the noise is of this kind.
  double reach_in_two_parts(const std::vector<const repeated_figure*>& rows) const {
    const auto count = static_cast<double>(rows.size());
    spread shared;
    for (const std::size_t side : {0U, 1U}) {
      std::vector<double> rounds(rows.front()->deviations[side].size());
      for (const repeated_figure* row : rows) {
        if (row->deviations[side].size() != rounds.size()) return HUGE_VAL;
        for (std::size_t i = 0; i < rounds.size(); ++i) rounds[i] += row->deviations[side][i] / count;
      }
      shared = shared + spread_of(rounds);
    }
    const spread rest{pooled_.squares - count * shared.squares, pooled_.degrees - shared.degrees};
    return rest.degrees > 0 ? shared.reach(0.025) + rest.reach(tail_) : HUGE_VAL;
  }

  double tail_;
  spread pooled_{};
  double critical_{0};
  double reach_{0};
};

}  // namespace speedmatrix::detail
