#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/measure/repetition_detector.hpp"
#include "speedmatrix/protocol/detail/error_message.hpp"
#include "speedmatrix/protocol/detail/event_fields.hpp"
#include "speedmatrix/protocol/detail/server_quotes.hpp"
#include "speedmatrix/protocol/token_decoder.hpp"
#include "speedmatrix/sweep/detail/reply_fault.hpp"

namespace speedmatrix::detail {

/// Reads one stream's replies, one after another, and says what is wrong with one in plain words.
class reply_reader {
 public:
  reply_reader(token_decoder& decoder, bool detect_loops) : decoder_(decoder), detect_loops_(detect_loops) {}

  /// Call it before each reply.
  void reset(const server_quotes& quotes, std::int64_t max_tokens, bool keep_text) {
    quotes_ = &quotes;
    max_tokens_ = max_tokens;
    keep_text_ = keep_text;
    text_.clear();
    finish_word_.clear();
    content_.reset();
    reasoning_.reset();
    events_ = 0;
    text_events_ = 0;
    finished_ = false;
    done_ = false;
  }

  /// Hands the event to `count`, and says if it spoils the reply.
  template <class Count>
  std::optional<reply_fault> read(std::string_view data, Count count) {
    const result<token_event> event = decoder_.decode(data);
    if (!event) return event_fault(event.error());
    if (event->finish != finish_reason::none) {
      note_finish(finish_word_of(decoder_));
      if (!is_normal_finish(lower_case(finish_word_))) {
        if (event->has_text()) count(*event);
        return failure(event->finish == finish_reason::aborted
                           ? "the server aborted a request"
                           : "the server ended a reply with the finish reason \"" + finish_word_ + '"');
      }
    }
    ++events_;
    // Only its end closes a probe or a burst. A proxy may split tokens, and reasoning may not count against the limit.
    if (!event->content.empty() && ++text_events_ > 16 * max_tokens_ + 8192) return endless_fault();
    done_ = done_ || event->done;
    count(*event);
    if (keep_text_) text_ += event->content;
    if (!detect_loops_) return std::nullopt;
    if (!event->content.empty() && content_.feed(event->content)) return loop_fault("text", *content_.found());
    if (!event->reasoning.empty() && reasoning_.feed(event->reasoning))
      return loop_fault("reasoning", *reasoning_.found());
    return std::nullopt;
  }

  /// `[DONE]` has come, so nothing that follows can matter.
  bool is_done() const { return done_; }

  std::string_view finish_word() const { return finish_word_; }
  std::string_view text() const { return text_; }  ///< If it was to be kept.

  /// Nothing if the reply was complete.
  std::optional<reply_fault> end(const result<http_response>& reply) const {
    if (finished_ && (done_ || reply)) return std::nullopt;
    if (!reply) {
      return failure(
          (events_ > 0 ? "a stream broke off after " + counted(events_, "event") + ": " : "a request failed: ") +
          quotes_->quoted(reply.error().message));
    }
    if (!reply->ok()) return refusal_fault(*quotes_, *reply);
    if (events_ > 0) return failure("a stream ended after " + counted(events_, "event") + " without a finish reason");
    if (trimmed(reply->body).empty()) return failure("the server's reply held no event");
    return server_fault("the server answered without an event stream: " +
                        quotes_->quoted(server_error_message(reply->body)));
  }

 private:
  void note_finish(std::string_view word) {
    finish_word_ = word == "length" ? std::string(word) : quotes_->quoted(word);
    finished_ = true;
  }

  static reply_fault failure(std::string clause) { return {.reason = sentence(std::move(clause))}; }

  reply_fault event_fault(const error& cause) const {
    if (cause.kind == error_kind::refused)
      return server_fault("the server sent an error: " + quotes_->quoted(cause.message));
    return failure(quotes_->quoted(cause.message));
  }

  reply_fault endless_fault() const {
    return failure("the server ignores the output limit of " + counted(max_tokens_, "token") +
                   ": a reply was still going after " + counted(text_events_, "event"));
  }

  reply_fault loop_fault(const std::string& part, const repetition& loop) const {
    return {.status = cell_status::looped,
            .reason = "A reply's " + part + " repeated a cycle of " + counted(loop.period, "character") + ' ' +
                      grouped(loop.length / loop.period) + " times.",
            .loop_excerpt = quotes_->quoted(loop.excerpt)};
  }

  const server_quotes* quotes_{nullptr};
  token_decoder& decoder_;
  repetition_detector content_;
  repetition_detector reasoning_;
  std::int64_t events_{0};
  std::int64_t text_events_{0};
  std::int64_t max_tokens_{0};
  bool detect_loops_;
  bool keep_text_{false};
  bool finished_{false};
  bool done_{false};
  std::string finish_word_;
  std::string text_;
};

}  // namespace speedmatrix::detail
