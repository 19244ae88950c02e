#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/request.hpp"

namespace speedmatrix::detail {

/// Which request each stream carries. The stream freed last is taken first, so a restart stays on its stream.
class stream_pool {
 public:
  explicit stream_pool(int limit) : limit_(static_cast<std::size_t>(limit)) {}

  std::size_t opened() const { return streams_.size(); }
  std::size_t busy() const { return opened() - free_.size() - resting_.size(); }
  bool has_free() const { return !free_.empty() || opened() < limit_; }

  /// Gives the request a stream. `spec` may be null.
  std::size_t take(std::size_t request, std::unique_ptr<request_spec> spec) {
    if (free_.empty()) {
      free_.push_back(opened());
      streams_.emplace_back();
    }
    const std::size_t stream = free_.back();
    free_.pop_back();
    streams_[stream] = {request, std::move(spec)};
    return stream;
  }

  void release(std::size_t stream) {
    streams_[stream] = {};
    free_.push_back(stream);
  }

  /// If all are free, the first is taken first again.
  void start_over_if_idle() {
    if (free_.size() == opened()) std::iota(free_.rbegin(), free_.rend(), std::size_t{0});
  }

  /// Frees the stream, but not before `until`.
  void rest(std::size_t stream, time_point until) {
    streams_[stream] = {};
    resting_.emplace(until, stream);
  }

  time_point next_rest_end() const { return resting_.empty() ? time_point::max() : resting_.begin()->first; }

  void end_rests(time_point now) {
    for (; next_rest_end() <= now; resting_.erase(resting_.begin())) free_.push_back(resting_.begin()->second);
  }

  std::optional<std::size_t> request_on(std::size_t stream) const { return streams_[stream].request; }
  const request_spec& spec_on(std::size_t stream) const {
    return streams_[stream].spec ? *streams_[stream].spec : plain_;
  }

  /// Calls `visit(stream, request)` for each stream that carries one.
  void for_each_busy(auto visit) const {
    for (std::size_t stream = 0; stream < opened(); ++stream) {
      if (streams_[stream].request) visit(stream, *streams_[stream].request);
    }
  }

 private:
  struct cargo {
    std::optional<std::size_t> request;
    std::unique_ptr<request_spec> spec;
  };

  std::size_t limit_;
  std::vector<cargo> streams_;
  std::vector<std::size_t> free_;
  std::multimap<time_point, std::size_t> resting_;
  request_spec plain_;
};

}  // namespace speedmatrix::detail
