#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/measure/detail/time_window.hpp"

namespace speedmatrix::detail {

/// A time in which no stream got a token is kept from this length on.
inline constexpr nanoseconds shortest_silence = std::chrono::seconds(1);

/// The long times in which none of some streams got a token.
class silence_log {
 public:
  /// A token has come. `held_back` is how long the server may have spent on the tokens that came with it.
  void end_silence(time_point at, nanoseconds held_back = {}) {
    if (at - shortest_silence >= last_token_) silences_.push_back({{last_token_, at}, held_back});
    last_token_ = std::max(last_token_, at);
  }

  /// Keeps only the times in which the other's streams were silent too. Both must have been ended at one moment.
  void merge(const silence_log& other) {
    std::vector<silence> shared;
    auto theirs = other.silences_.begin();
    for (auto ours = silences_.cbegin(); ours != silences_.cend() && theirs != other.silences_.end();) {
      const time_point start = std::max(ours->span.start, theirs->span.start);
      const silence& first_over = ours->span.end <= theirs->span.end ? *ours++ : *theirs++;
      if (first_over.span.end - shortest_silence >= start)
        shared.push_back({{start, first_over.span.end}, first_over.held_back});
    }
    silences_ = std::move(shared);
  }

  /// In order, from the first token on.
  std::vector<time_window> unexplained() const {
    std::vector<time_window> spans;
    for (const auto& [span, held_back] : silences_) {
      if (span.start != time_point::min() && span.length() > held_back) spans.push_back(span);
    }
    return spans;
  }

  time_point last_token() const { return last_token_; }

 private:
  struct silence {
    time_window span;
    nanoseconds held_back;
  };

  time_point last_token_{time_point::min()};
  std::vector<silence> silences_;
};

}  // namespace speedmatrix::detail
