#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/protocol/detail/json.hpp"

namespace speedmatrix::benchmarks {

inline time_point now() { return std::chrono::steady_clock::now(); }

/// What the server really did. A token counts once the kernel has taken it. Times are CLOCK_MONOTONIC's, in seconds.
class server_truth {
 public:
  void on_request(time_point at, std::int64_t output_limit) {
    latest_request_ = at;
    latest_limit_ = output_limit;
    first_request_ = first_request_.value_or(at);
    ++streams_;
  }

  /// The limit tells a load's requests from a client's probes.
  void on_first_token(nanoseconds ttft, std::int64_t output_limit) {
    ttfts_ms_.push_back(to_milliseconds(ttft));
    output_limits_.push_back(output_limit);
  }

  void on_tokens(std::int64_t count) {
    const auto millisecond = static_cast<std::size_t>((now() - began_) / std::chrono::milliseconds(1));
    if (millisecond >= timeline_.size()) timeline_.resize(millisecond + 1);
    timeline_[millisecond] += count;
    tokens_ += count;
  }

  void on_reply_end() { --streams_; }

  /// A client has left in the middle of a reply, as it does when its window closes.
  void on_hang_up() {
    first_hang_up_ = first_hang_up_.value_or(now());
    --streams_;
  }

  /// Cheap enough to ask for during a run.
  detail::json totals() const {
    return {{"now", seconds(now())},
            {"tokens", tokens_},
            {"streams", streams_},
            {"latest_request", seconds(latest_request_)},
            {"latest_limit", latest_limit_}};
  }

  detail::json history() const {
    return {{"began", seconds(began_)},
            {"first_request", seconds(first_request_)},
            {"first_hang_up", seconds(first_hang_up_)},
            {"tokens_by_millisecond", timeline_},
            {"ttfts_ms", ttfts_ms_},
            {"output_limits", output_limits_}};
  }

  std::string prometheus_text() const {
    return "vllm:num_requests_running " + std::to_string(streams_) + "\nvllm:num_requests_waiting 0\n" +
           "vllm:generation_tokens_total " + std::to_string(tokens_) + '\n';
  }

 private:
  static detail::json seconds(std::optional<time_point> at) {
    return at ? detail::json(to_seconds(at->time_since_epoch())) : detail::json();
  }

  time_point began_{now()};
  std::optional<time_point> first_request_;
  std::optional<time_point> latest_request_;
  std::optional<time_point> first_hang_up_;
  std::int64_t latest_limit_{0};
  std::int64_t tokens_{0};
  std::int64_t streams_{0};
  std::vector<std::int64_t> timeline_;
  std::vector<double> ttfts_ms_;
  std::vector<std::int64_t> output_limits_;
};

}  // namespace speedmatrix::benchmarks
