#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>

namespace speedmatrix::detail {

/// How many bytes of the text make a prompt of so many tokens, from the counts that the server has given so far.
class length_model {
 public:
  void observe(std::size_t bytes, std::int64_t tokens) { bytes_at_[tokens] = static_cast<double>(bytes); }

  /// Whether two counts lie far enough apart to give a slope.
  bool is_calibrated() const {
    return !bytes_at_.empty() && bytes_at_.rbegin()->first - bytes_at_.begin()->first >= 32;
  }

  std::size_t bytes_for(std::int64_t tokens) const {
    auto [anchor_tokens, anchor_bytes] = bytes_at_.empty() ? count{usual_overhead, 0} : nearest(tokens);
    const double bytes = anchor_bytes + static_cast<double>(tokens - anchor_tokens) * bytes_a_token();
    return static_cast<std::size_t>(std::max(0.0, std::round(bytes)));
  }

  double bytes_a_token() const {
    if (!is_calibrated()) return usual_bytes_a_token;
    const auto [first, last] = std::pair(*bytes_at_.begin(), *bytes_at_.rbegin());
    return std::clamp((last.second - first.second) / static_cast<double>(last.first - first.first), 0.25, 16.0);
  }

  static constexpr double usual_bytes_a_token = 4.5;

 private:
  using count = std::pair<std::int64_t, double>;
  static constexpr std::int64_t usual_overhead = 32;

  count nearest(std::int64_t tokens) const {
    const auto above = bytes_at_.lower_bound(tokens);
    if (above == bytes_at_.begin()) return *above;
    const auto below = std::prev(above);
    return above != bytes_at_.end() && above->first - tokens < tokens - below->first ? *above : *below;
  }

  std::map<std::int64_t, double> bytes_at_;
};

}  // namespace speedmatrix::detail
