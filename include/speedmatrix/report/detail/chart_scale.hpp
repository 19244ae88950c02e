#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/matrix_table.hpp"

namespace speedmatrix::detail {

/// Where values fall along one axis of a chart. Any values, however absurd, give finite places and a few ticks.
class chart_scale {
 public:
  chart_scale(const chart_axis& axis, const std::vector<double>& values) : logarithmic_(axis.logarithmic) {
    double least = largest;
    double most = smallest;
    for (const double value : values) {
      least = std::min(least, bounded(value));
      most = std::max(most, bounded(value));
    }
    least = std::min(least, most);
    if (!logarithmic_) {
      choose_linear(most, axis.whole);
    } else if (axis.ticks.empty()) {
      choose_logarithmic(least, most);
    } else {
      const double margin = std::max(0.06 * std::log10(most / least), 0.02);
      low_ = std::log10(least) - margin;
      high_ = std::log10(most) + margin;
      for (const chart_tick& tick : axis.ticks) {
        if (tick.value >= least && tick.value <= most) ticks_.push_back(tick);
      }
    }
  }

  /// From 0 at the axis's start to 1 at its end.
  double place(double value) const {
    return std::clamp(((logarithmic_ ? std::log10(bounded(value)) : bounded(value)) - low_) / (high_ - low_), 0.0, 1.0);
  }

  const std::vector<chart_tick>& ticks() const { return ticks_; }

 private:
  static constexpr double smallest = 1e-3;
  static constexpr double largest = 1e12;

  static double bounded(double value) { return value > smallest ? std::min(value, largest) : smallest; }

  /// `top` is the last tick, so that an axis which reaches 10K says 5K too.
  void add_tick(double value, double top) {
    const bool thousands = value >= 1e3 && top >= 1e4;
    const char* unit = value >= 1e6 ? "M" : thousands ? "K" : "";
    const double scaled = value / (value >= 1e6 ? 1e6 : thousands ? 1e3 : 1);
    ticks_.push_back({value, (scaled >= 1000 ? format_figure(scaled, 0) : compact(scaled)) + unit});
  }

  /// From zero, in steps of 1, 2 or 5 times a power of ten.
  void choose_linear(double most, bool whole) {
    const double power = std::pow(10.0, std::floor(std::log10(most / 6)));
    double step = power;
    for (const double factor : {2.0, 5.0, 10.0}) {
      if (most / step > 6) step = power * factor;
    }
    if (whole) step = std::max(step, 1.0);
    const int steps = static_cast<int>(std::ceil(most * 1.04 / step));
    high_ = steps * step;
    for (int i = 0; i <= steps; ++i) add_tick(i * step, high_);
  }

  /// Between round values, with ticks at 2 and 5 too where the range is narrow.
  void choose_logarithmic(double least, double most) {
    std::vector<double> round_values;
    const bool narrow = most / least < 100;
    for (int exponent = -4; exponent <= 13; ++exponent) {
      for (const double factor : {1.0, 2.0, 5.0}) {
        if (narrow || factor == 1.0) round_values.push_back(factor * std::pow(10.0, exponent));
      }
    }
    const auto first = std::lower_bound(round_values.begin(), round_values.end(), least) - 1;
    const auto last = std::upper_bound(round_values.begin(), round_values.end(), most);
    low_ = std::log10(*first);
    high_ = std::log10(*last);
    for (auto value = first; value <= last; ++value) add_tick(*value, *last);
  }

  bool logarithmic_;
  double low_{0};
  double high_{1};
  std::vector<chart_tick> ticks_;
};

}  // namespace speedmatrix::detail
