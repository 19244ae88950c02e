#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/protocol/detail/prometheus.hpp"

namespace speedmatrix::detail {

inline std::string_view label_of(const metric_sample& sample, std::string_view name) {
  const auto label = sample.labels.find(name);
  return label == sample.labels.end() ? std::string_view() : label->second;
}

inline constexpr std::string_view worker_label = "worker_addr";

/// One engine's metrics, under its prefix and by whole name.
class metric_set {
 public:
  /// Series that differ in `rank_label`, or in the worker that a router names, add up. Any others repeat one figure.
  metric_set(std::string_view text, std::string_view prefix, std::string_view rank_label) : rank_label_(rank_label) {
    for (metric_sample& sample : parse_prometheus(text)) {
      const bool ours = sample.name.starts_with(prefix) && sample.name.find_first_of(":_") == prefix.size();
      if (!ours || !std::isfinite(sample.value) || sample.value < 0) continue;
      sample.name.erase(0, prefix.size() + 1);
      samples_.push_back(std::move(sample));
    }
  }

  template <class Predicate>
  void drop_if(Predicate unwanted) {
    std::erase_if(samples_, unwanted);
  }

  /// One series for each rank. With a `mode`, only of those that have it as their label of that name.
  std::vector<const metric_sample*> by_rank(std::string_view name, std::string_view mode = {}) const {
    std::map<std::pair<std::string_view, std::string_view>, const metric_sample*> largest;
    for (const metric_sample& sample : samples_) {
      if (sample.name != name || (!mode.empty() && label_of(sample, "mode") != mode)) continue;
      const metric_sample*& kept = largest[{label_of(sample, worker_label), label_of(sample, rank_label_)}];
      if (kept == nullptr || sample.value > kept->value) kept = &sample;
    }
    std::vector<const metric_sample*> series;
    series.reserve(largest.size());
    for (const auto& [rank, sample] : largest) series.push_back(sample);
    return series;
  }

  std::optional<double> total(std::string_view name, std::string_view mode = {}) const {
    std::optional<double> sum;
    for (const metric_sample* sample : by_rank(name, mode)) sum = sum.value_or(0) + sample->value;
    return sum;
  }

  std::optional<double> mean(std::string_view name) const {
    const auto sum = total(name);
    return sum ? std::optional(*sum / static_cast<double>(by_rank(name).size())) : std::nullopt;
  }

  /// vLLM and llama.cpp name these alike.
  void read_draft_counters(server_load& load) const {
    load.drafts = total("spec_decode_num_drafts_total");
    load.draft_tokens = total("spec_decode_num_draft_tokens_total");
    load.accepted_tokens = total("spec_decode_num_accepted_tokens_total");
  }

 private:
  std::string_view rank_label_;
  std::vector<metric_sample> samples_;
};

}  // namespace speedmatrix::detail
