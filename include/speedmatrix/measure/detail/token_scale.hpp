#pragma once

#include <optional>

#include "speedmatrix/measure/detail/load_log.hpp"

namespace speedmatrix::detail {

/// Turns what was counted into tokens. A reply without a running count was counted in events, which are scaled by its
/// own final count, else by those of the other replies, else by what was known beforehand.
class token_scale {
 public:
  explicit token_scale(std::optional<double> tokens_per_event) : tokens_per_event_(tokens_per_event) {}

  explicit token_scale(const load_log& log) : token_scale(log.options.tokens_per_event) {
    double tokens = 0;
    double events = 0;
    for (const request_record& request : log.requests) {
      const token_tally& tally = request.reply.tally;
      if (tally.exact() || !tally.final_count()) continue;
      tokens += *tally.final_count();
      events += tally.tokens();
    }
    if (events > 0) tokens_per_event_ = tokens / events;
  }

  /// Nothing if the server never gave a count.
  std::optional<double> tokens_per_event() const { return tokens_per_event_; }

  double of(const request_record& request) const {
    return request.reply.tally.scale().value_or(tokens_per_event_.value_or(1));
  }
  double output_tokens(const request_record& request) const { return request.reply.whole.tokens * of(request); }
  double window_tokens(const request_record& request) const { return request.reply.in_window.tokens * of(request); }

 private:
  std::optional<double> tokens_per_event_;
};

}  // namespace speedmatrix::detail
