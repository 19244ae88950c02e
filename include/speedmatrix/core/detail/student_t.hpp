#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

// Student's t distribution, for the few samples that repeats give.

namespace speedmatrix::detail {

/// The chance of a value above `t`, by the finite series of Abramowitz and Stegun 26.7.3 and 26.7.4. More than 200
/// degrees of freedom count as 200, which errs a little on the wide side.
inline double student_tail(double t, double degrees) {
  const int count = static_cast<int>(std::clamp(degrees, 1.0, 200.0));
  const double angle = std::atan(t / std::sqrt(count));
  const double cosine = std::cos(angle);
  const bool is_odd = count % 2 == 1;
  double sum = 0;
  double term = is_odd ? cosine : 1;
  for (int power = is_odd ? 1 : 0; power <= count - 2; power += 2) {
    sum += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  const double within = is_odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
  return (1 - within) / 2;
}

/// The value that is exceeded with the chance `tail`.
inline double student_quantile(double tail, double degrees) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 40; ++step) {
    const double middle = (low + high) / 2;
    (student_tail(std::tan(middle), degrees) > tail ? low : high) = middle;
  }
  return std::tan(high);
}

}  // namespace speedmatrix::detail
