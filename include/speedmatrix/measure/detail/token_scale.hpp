#pragma once

#include <algorithm>
#include <optional>

#include "speedmatrix/measure/detail/counting_style.hpp"
#include "speedmatrix/measure/detail/hidden_tokens.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"

namespace speedmatrix::detail {

/// The factor by which bytes a token can differ between two texts, as between prose and code.
inline constexpr double text_spread = 1.5;

/// Turns what was counted into the tokens that were streamed. A reply without a running count was counted in events,
/// which are scaled by its own length, else by those of the other replies, else by the probe's.
class token_scale {
 public:
  explicit token_scale(const counting_style& probe) : probe_(probe), tokens_per_event_(probe.tokens_per_event) {}

  explicit token_scale(const load_log& log) : token_scale(log.options.counting) {
    double bytes = 0;
    double text_events = 0;
    double tokens = 0;
    double events = 0;
    double disputed = 0;
    for (const request_record& request : log.requests) {
      const token_tally& tally = request.reply.tally;
      if (tally.exact()) continue;
      bytes += tally.text_bytes().value_or(0);
      text_events += tally.text_bytes() ? tally.text_events() : 0;
      const std::optional<reply_length> length = length_of(request);
      if (!length) continue;
      tokens += length->streamed;
      events += tally.tokens();
      disputed += length->is_disputed ? length->streamed : 0;
    }
    if (text_events > 0) bytes_per_event_ = bytes / text_events;
    const double by_text = tokens_per_event_by_text();
    if (events > 0) {
      tokens_per_event_ = tokens / events;
      is_confirmed_ =
          !can_compare_text() || (disputed < 0.2 * tokens && is_within(by_text / *tokens_per_event_, text_spread));
    } else if (tokens_per_event_) {
      is_confirmed_ = is_within(by_text / *tokens_per_event_, 1.1) || (!has_bundles() && by_text < *tokens_per_event_);
      tokens_per_event_ = expected_per_event(bytes_per_event_);
    }
  }

  /// These four describe the replies without a running count. The first is empty if no count tells.
  std::optional<double> tokens_per_event() const { return tokens_per_event_; }
  double bytes_per_event() const { return bytes_per_event_; }
  double tokens_per_event_by_text() const { return by_text(bytes_per_event_); }
  bool is_confirmed() const { return is_confirmed_; }  ///< Their text gives no reason to doubt the scale.

  double of(const request_record& request) const {
    const token_tally& tally = request.reply.tally;
    if (tally.has_running_count()) return 1;
    const std::optional<reply_length> length = length_of(request);
    return length ? length->streamed / tally.tokens() : tokens_per_event_.value_or(1);
  }

  double output_tokens(const request_record& request) const {
    return request.reply.whole.tokens * of(request) - hidden_opening(request);
  }

  double window_tokens(const request_record& request) const {
    const reply_count& reply = request.reply;
    const bool starts_inside = !reply.in_window.empty() && reply.in_window.first == reply.whole.first;
    return reply.in_window.tokens * of(request) - (starts_inside ? hidden_opening(request) : 0);
  }

  /// Those that the server made and never streamed. Nobody knows when it made them, so they are in no rate.
  double hidden_tokens(const request_record& request) const {
    const token_tally& tally = request.reply.tally;
    if (tally.has_running_count()) return tally.reasoned_first() ? tally.reasoning_tokens() : hidden_opening(request);
    if (const std::optional<reply_length> length = length_of(request)) return length->hidden;
    return std::max(tally.final_count().value_or(0) - output_tokens(request), 0.0);
  }

 private:
  struct reply_length {
    double streamed;
    double hidden{0};
    bool is_disputed{false};  ///< It rests on the text, and another reading is as likely.
  };

  static bool is_within(double ratio, double factor) { return ratio <= factor && ratio >= 1 / factor; }

  int hidden_opening(const request_record& request) const {
    return hidden_at_start(request.reply, probe_.text_is_whole);
  }
  bool has_bundles() const { return probe_.tokens_per_event > 1.5; }
  bool can_compare_text() const { return probe_.bytes_per_event > 0 && bytes_per_event_ > 0; }

  /// Tokens an event, if each has as much text as in the probe.
  double by_text(double bytes_per_event) const {
    const double ratio =
        probe_.bytes_per_event > 0 && bytes_per_event > 0 ? bytes_per_event / probe_.bytes_per_event : 1;
    return probe_.tokens_per_event.value_or(1) * ratio;
  }

  /// A busy server may put more tokens in an event than the probe saw. Text varies too, so only a clear change counts.
  double expected_per_event(double bytes_per_event) const {
    const double usual = probe_.tokens_per_event.value_or(1);
    const double now = by_text(bytes_per_event);
    return is_within(now / usual, text_spread) ? usual : std::max(now, std::min(usual, 1.0));
  }

  /// Of a finished reply without a running count: by the server's count, or else by the limit that it reached.
  std::optional<reply_length> length_of(const request_record& request) const {
    const reply_count& reply = request.reply;
    const token_tally& tally = reply.tally;
    if (tally.has_running_count() || tally.tokens() == 0) return std::nullopt;
    const nanoseconds ttft = reply.whole.first - request.sent;
    if (const auto answer = tokens_without_hidden_reasoning(reply, ttft, probe_))
      return reply_length{*answer, *tally.final_count() - *answer};
    if (probe_.events > 0 && (tally.final_count() || tally.reached_limit()))
      return checked_length(reply, ttft, tally.final_count().value_or(request.max_tokens));
    if (!tally.final_count() || probe_.hides_reasoning) return std::nullopt;
    return reply_length{static_cast<double>(*tally.final_count())};
  }

  /// A count gives way to the reply's text only where there was time for hidden tokens. An output limit always does,
  /// because the server may have a lower one of its own.
  reply_length checked_length(const reply_count& reply, nanoseconds ttft, double stated) const {
    const token_tally& tally = reply.tally;
    const double bytes_per_event = static_cast<double>(tally.text_bytes().value_or(0)) / tally.tokens();
    const double most_per_event = std::max(by_text(bytes_per_event), *probe_.tokens_per_event);
    const double tolerance = tally.text_bytes() ? 1.08 : 1.3;
    if (stated <= tolerance * most_per_event * (tally.tokens() + 1) + 8) return {stated};

    const double per_event = has_bundles() ? by_text(bytes_per_event) : expected_per_event(bytes_per_event);
    const double expected = per_event * tally.tokens();
    const bool had_time = probe_.hides_reasoning || had_time_for(reply, ttft, stated - expected, expected);
    if (!had_time && tally.final_count()) return {stated};
    const bool is_close = stated <= text_spread * most_per_event * tally.tokens() && !probe_.hides_reasoning;
    return {expected, had_time ? stated - expected : 0, is_close || has_bundles() || per_event > 1.5};
  }

  counting_style probe_;
  std::optional<double> tokens_per_event_;
  double bytes_per_event_{0};
  bool is_confirmed_{true};
};

}  // namespace speedmatrix::detail
