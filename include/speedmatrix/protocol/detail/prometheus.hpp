#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/read_number.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/protocol/detail/limits.hpp"

namespace speedmatrix::detail {

struct metric_sample {
  std::string name{};
  std::map<std::string, std::string, std::less<>> labels{};
  double value{0};

  bool operator==(const metric_sample&) const = default;
};

/// Reads one line of Prometheus's text format: `name{label="value",...} number [timestamp]`.
class metric_line {
 public:
  explicit metric_line(std::string_view line) : rest_(trimmed(line)) {}

  std::optional<metric_sample> read() {
    metric_sample sample{.name = take_name()};
    if (sample.name.empty()) return std::nullopt;
    if (take('{') && !take_labels(sample)) return std::nullopt;
    take('+');
    const std::optional<double> value = read_number<double>(rest_.substr(0, rest_.find_first_of(" \t")));
    if (!value) return std::nullopt;
    sample.value = *value;
    return sample;
  }

 private:
  /// A label takes several times its text in memory.
  static constexpr std::size_t most_labels = 1000;

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

  bool take(char c) {
    skip_blanks();
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string take_name() {
    skip_blanks();
    const auto end = std::ranges::find_if_not(rest_, [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == ':';
    });
    std::string name(rest_.begin(), end);
    rest_.remove_prefix(name.size());
    return name;
  }

  std::optional<std::string> take_quoted() {
    if (!take('"')) return std::nullopt;
    std::string text;
    for (std::size_t at = 0; at < rest_.size(); ++at) {
      if (rest_[at] == '"') {
        rest_.remove_prefix(at + 1);
        return text;
      }
      const bool escaped = rest_[at] == '\\' && at + 1 < rest_.size();
      if (escaped) ++at;
      text += escaped && rest_[at] == 'n' ? '\n' : rest_[at];
    }
    return std::nullopt;
  }

  bool take_labels(metric_sample& sample) {
    while (!take('}')) {
      std::string name = take_name();
      auto value = take('=') ? take_quoted() : std::nullopt;
      if (name.empty() || !value || sample.labels.size() == most_labels) return false;
      sample.labels[std::move(name)] = std::move(*value);
      if (!take(',')) return take('}');
    }
    return true;
  }

  std::string_view rest_;
};

/// The samples of a page of metrics. Comments, lines that can't be read, NaN and infinities are left out.
inline std::vector<metric_sample> parse_prometheus(std::string_view page) {
  if (page.starts_with(utf8_bom)) page.remove_prefix(utf8_bom.size());
  std::vector<metric_sample> samples;
  while (!page.empty() && samples.size() < limits::metric_samples) {
    const std::string_view line = page.substr(0, page.find('\n'));
    page.remove_prefix(std::min(line.size() + 1, page.size()));
    if (auto sample = metric_line(line).read()) samples.push_back(std::move(*sample));
  }
  return samples;
}

}  // namespace speedmatrix::detail
