#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "speedmatrix/measure/detail/counting_style.hpp"
#include "speedmatrix/measure/detail/hidden_tokens.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"

namespace speedmatrix::detail {

/// Turns what was counted into the tokens that were streamed. A reply without a running count was counted in events,
/// which are scaled by its own final count, else by those of the other replies, else by the probe's.
class token_scale {
 public:
  explicit token_scale(const counting_style& probe) : probe_(probe), tokens_per_event_(probe.tokens_per_event) {}

  explicit token_scale(const load_log& log) : token_scale(log.options.counting) {
    double tokens = 0;
    double events = 0;
    double all_bytes = 0;
    double all_events = 0;
    for (const request_record& request : log.requests) {
      const token_tally& tally = request.reply.tally;
      if (tally.exact()) continue;
      all_bytes += tally.text_bytes().value_or(0);
      all_events += tally.text_bytes() ? tally.text_events() : 0;
      const std::optional<double> streamed = streamed_tokens(request);
      tokens += streamed.value_or(0);
      events += streamed ? tally.tokens() : 0;
    }
    if (all_events > 0) bytes_per_event_ = all_bytes / all_events;
    if (events > 0) {
      tokens_per_event_ = tokens / events;
    } else if (tokens_per_event_) {
      tokens_per_event_ = scaled_by_text(bytes_per_event_);
      if (has_bundles())
        doubt_ = std::abs(*probe_.tokens_per_event * text_ratio(bytes_per_event_) / *tokens_per_event_ - 1);
    }
  }

  /// Of the replies without a running count. Nothing if no count tells.
  std::optional<double> tokens_per_event() const { return tokens_per_event_; }
  double bytes_per_event() const { return bytes_per_event_; }
  /// Where only the probe tells, the share by which the text of these events disagrees with it.
  double doubt() const { return doubt_; }

  double of(const request_record& request) const {
    const token_tally& tally = request.reply.tally;
    if (tally.has_running_count()) return 1;
    const std::optional<double> streamed = streamed_tokens(request);
    return streamed ? *streamed / tally.tokens() : tokens_per_event_.value_or(1);
  }

  double output_tokens(const request_record& request) const {
    return request.reply.whole.tokens * of(request) - hidden_at_start(request.reply);
  }

  double window_tokens(const request_record& request) const {
    const reply_count& reply = request.reply;
    const bool starts_inside = !reply.in_window.empty() && reply.in_window.first == reply.whole.first;
    return reply.in_window.tokens * of(request) - (starts_inside ? hidden_at_start(reply) : 0);
  }

  /// Those that the server made and never streamed. Nobody knows when it made them, so they are in no rate.
  double hidden_tokens(const request_record& request) const {
    const token_tally& tally = request.reply.tally;
    if (tally.has_running_count()) return hidden_at_start(request.reply);
    if (tokens_without_hidden_reasoning(tally)) return tally.reasoning_tokens();
    const double missing = std::max(stated_length(request).value_or(0) - output_tokens(request), 0.0);
    // Without a count, the server may just have a lower limit of its own.
    return tally.final_count() || (missing > 0 && had_time_for(request, missing, output_tokens(request))) ? missing : 0;
  }

 private:
  double text_ratio(double bytes_per_event) const {
    return probe_.bytes_per_event > 0 && bytes_per_event > 0 ? bytes_per_event / probe_.bytes_per_event : 1;
  }

  /// A busy server may put more tokens in an event than the probe saw. Text varies too, so only a clear change counts.
  double scaled_by_text(double bytes_per_event) const {
    const double ratio = text_ratio(bytes_per_event);
    const double tokens = probe_.tokens_per_event.value_or(1);
    return ratio > 1.5 || ratio < 1 / 1.5 ? std::max(tokens * ratio, std::min(tokens, 1.0)) : tokens;
  }

  /// A finished reply's tokens by the server's count, or else by the limit that it reached.
  std::optional<double> stated_length(const request_record& request) const {
    const token_tally& tally = request.reply.tally;
    if (tally.has_running_count() || tally.tokens() == 0) return std::nullopt;
    if (tally.final_count()) return tally.final_count();
    return tally.reached_limit() && probe_.events > 0 ? std::optional(request.max_tokens) : std::nullopt;
  }

  /// The stated length is believed as far as the reply's text bears it out.
  std::optional<double> streamed_tokens(const request_record& request) const {
    const token_tally& tally = request.reply.tally;
    if (const auto answer = tokens_without_hidden_reasoning(tally)) return answer;
    const std::optional<double> length = stated_length(request);
    if (!length || probe_.events == 0) return probe_.hides_reasoning ? std::nullopt : length;
    const double usual = *probe_.tokens_per_event;
    if (!tally.text_bytes()) {
      const double expected = usual * tally.tokens();
      return *length > 1.3 * expected && had_time_for(request, *length - expected, expected) ? expected : *length;
    }
    const double bytes_per_event = static_cast<double>(*tally.text_bytes()) / tally.tokens();
    const double ratio = text_ratio(bytes_per_event);
    if (*length <= 1.08 * usual * std::max(ratio, 1.0) * (tally.tokens() + 1) + 8) return length;
    if (!has_bundles() && ratio <= 1.5) return std::min(scaled_by_text(bytes_per_event) * tally.tokens(), *length);
    // Text alone is a rough measure of large events.
    const double expected = std::min(usual * ratio * tally.tokens(), *length);
    return *length > 1.3 * expected || had_time_for(request, 4 * (*length - expected), expected) ? expected : *length;
  }

  /// Whether the wait for the first token was long enough to make the missing ones in.
  static bool had_time_for(const request_record& request, double missing, double streamed) {
    const token_span& reply = request.reply.whole;
    return to_seconds(reply.first - request.sent) >= missing * to_seconds(reply.length()) / streamed / 4;
  }

  bool has_bundles() const { return probe_.tokens_per_event > 1.5; }

  counting_style probe_;
  std::optional<double> tokens_per_event_;
  double bytes_per_event_{0};
  double doubt_{0};
};

}  // namespace speedmatrix::detail
