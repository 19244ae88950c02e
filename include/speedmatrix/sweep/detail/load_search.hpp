#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/service_level.hpp"

namespace speedmatrix::detail {

/// Picks the loads to try, until one that meets the target and one that misses it are neighbours, or within 5%.
class load_search {
 public:
  /// Bisects the concurrency from 1 to `highest`.
  static load_search of_counts(const decode_cell& column, int highest) {
    return {column, 1, 1, static_cast<double>(highest)};
  }

  /// Doubles or halves the rate or speed-up of `first`, within these bounds, and then bisects it.
  static load_search of_rates(const decode_cell& first, double lowest, double highest) {
    return {first, lowest, size_of(first), highest};
  }

  static bool is_count(const decode_cell& cell) { return !cell.request_rate && !cell.speed_up; }

  static double size_of(const decode_cell& cell) {
    return cell.speed_up.value_or(cell.request_rate.value_or(cell.concurrency));
  }

  std::optional<decode_cell> next() const {
    const std::optional<double> size = is_count(column_) ? next_count() : next_rate();
    if (!size || is_stuck_) return std::nullopt;
    decode_cell cell = column_;
    if (is_count(cell)) {
      cell.concurrency = static_cast<int>(*size);
    } else {
      (cell.speed_up ? cell.speed_up : cell.request_rate) = size;
    }
    return cell;
  }

  /// Nothing in a search of rates.
  std::optional<decode_cell> highest_count_cell() const {
    if (!is_count(column_)) return std::nullopt;
    decode_cell cell = column_;
    cell.concurrency = static_cast<int>(highest_);
    return cell;
  }

  /// A cell that tells neither way ends the search.
  void learn(const decode_cell& tried, const service_target& target) {
    const std::optional<bool> met = target_verdict(tried, target);
    is_stuck_ = !met.has_value() && tried.status != cell_status::over_capacity;
    (met.value_or(false) ? meets_ : misses_) = size_of(tried);
  }

  /// With the next one. For a rate it is a guess, until one has met the target and one has missed it.
  int steps_left() const {
    const auto halvings = [](double span) { return std::max(static_cast<int>(std::ceil(std::log2(span))), 1); };
    if (is_count(column_)) return halvings(std::min(misses_, highest_ + 1) - meets_);
    if (misses_ == unknown) return 6 + static_cast<int>(std::log2(highest_ / std::max(first_, meets_)) / 2);
    return meets_ == 0 ? 5 : halvings(std::log(misses_ / meets_) / std::log(near_enough));
  }

 private:
  static constexpr double unknown = std::numeric_limits<double>::infinity();
  static constexpr double near_enough = 1.05;

  load_search(decode_cell column, double lowest, double first, double highest)
      : column_(std::move(column)), lowest_(lowest), first_(first), highest_(highest) {}

  std::optional<double> next_count() const {
    const double misses = std::min(misses_, highest_ + 1);
    return misses - meets_ > 1 ? std::optional(std::floor((meets_ + misses) / 2)) : std::nullopt;
  }

  std::optional<double> next_rate() const {
    if (meets_ == 0 && misses_ == unknown) return first_;
    if (misses_ == unknown) return meets_ < highest_ ? std::optional(std::min(2 * meets_, highest_)) : std::nullopt;
    if (meets_ == 0) return misses_ / 2 >= lowest_ ? std::optional(rounded(misses_ / 2)) : std::nullopt;
    return misses_ > near_enough * meets_ ? std::optional(rounded(std::sqrt(meets_ * misses_))) : std::nullopt;
  }

  /// To three digits, so that a report's column is the very load that was tried.
  static double rounded(double value) {
    const double exponent = 2 - std::floor(std::log10(value));
    const double scale = std::pow(10.0, std::abs(exponent));
    return exponent >= 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
  }

  decode_cell column_;
  double lowest_;
  double first_;
  double highest_;
  double meets_{0};
  double misses_{unknown};
  bool is_stuck_{false};
};

}  // namespace speedmatrix::detail
