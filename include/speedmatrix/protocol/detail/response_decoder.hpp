#pragma once

#include <llhttp.h>

#include <concepts>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/protocol/detail/limits.hpp"
#include "speedmatrix/protocol/detail/plain_chunk.hpp"
#include "speedmatrix/protocol/sse_decoder.hpp"

namespace speedmatrix::detail {

/// Turns the bytes of one HTTP/1 reply into events, if it is a 2xx event stream, or else into a body.
///
///     decoder.reset(request);
///     for each read:  decoder.feed(bytes, on_event), until it fails or `done()`
///     at a close:     decoder.finish()
///     once done:      decoder.take_response()
///
/// Every failure is `broken`.
class response_decoder {
 public:
  response_decoder() { reset({}); }
  explicit response_decoder(const http_request& request) { reset(request); }
  response_decoder(const response_decoder&) = delete;
  response_decoder& operator=(const response_decoder&) = delete;

  /// Prepares for the reply to `request`. Not for use inside `on_event`.
  void reset(const http_request& request) {
    llhttp_init(&parser_, HTTP_RESPONSE, &callbacks());
    parser_.data = this;
    events_.reset();
    reply_ = {.expects_events = request.expects_events, .answers_head = request.method == "HEAD"};
  }

  /// Calls `on_event` for each event that `bytes` completes. An exception from it leaves through this call.
  template <std::invocable<const sse_event&> OnEvent>
  result<void> feed(std::string_view bytes, OnEvent&& on_event) {
    auto deliver = [&](const sse_event& event) {
      if (!reply_.stopped) on_event(event);
    };
    listener_ = &deliver;
    feed_events_ = [](sse_decoder& events, std::string_view body, void* listener) {
      return events.feed(body, *static_cast<decltype(deliver)*>(listener));
    };
    note_arrival(bytes);
    while (!bytes.empty() && reading()) {
      if (!reply_.between_chunks || !feed_plain_chunks(bytes, deliver)) run_llhttp(bytes);
    }
    if (!bytes.empty()) reply_.keep_alive = false;  // Bytes after the reply would be taken for the next one.
    listener_ = nullptr;
    if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
    return outcome();
  }

  /// The server has closed the connection. That ends a reply without a length, and cuts any other.
  result<void> finish() {
    if (reading()) llhttp_finish(&parser_);
    reply_.keep_alive = false;
    if (reading()) fail(cut_message());
    return outcome();
  }

  /// No more events come, not even from the bytes being fed. For use inside `on_event`.
  void stop() { reply_.stopped = true; }

  bool started() const { return !reply_.opening.empty(); }
  bool done() const { return reply_.done; }
  /// Zero until the headers are whole.
  int status() const { return reply_.response.status; }
  /// Whether the reply is done, and its connection can carry another request.
  bool keep_alive() const { return reply_.keep_alive; }
  http_response take_response() { return std::move(reply_.response); }

 private:
  struct reply_state {
    bool expects_events{false};
    bool answers_head{false};
    bool streams{false};
    bool stopped{false};
    bool done{false};
    bool keep_alive{false};
    bool header_open{false};
    bool chunk_has_events{false};
    bool between_chunks{false};  ///< Of a stream. llhttp is in the same state there, however many chunks it has seen.
    std::string opening{};       ///< The first bytes, to name a protocol that is not HTTP.
    std::optional<std::string> failure{};
    std::size_t header_bytes{0};
    http_response response{};
  };

  // What a callback can tell llhttp.
  static constexpr int go_on = 0;
  static constexpr int no_body = 1;
  static constexpr int halt = -1;

  /// llhttp is C, so an exception waits here until it has returned.
  template <auto Step, class... Span>
  static int call(llhttp_t* parser, Span... span) {
    auto& self = *static_cast<response_decoder*>(parser->data);
    try {
      if constexpr (sizeof...(Span) == 0) {
        return (self.*Step)();
      } else {
        return (self.*Step)(std::string_view(span...));
      }
    } catch (...) {
      self.exception_ = std::current_exception();
      self.stop();
      return halt;
    }
  }

  static const llhttp_settings_t& callbacks() {
    static constexpr llhttp_settings_t table = [] {
      llhttp_settings_t settings{};
      settings.on_header_field = call<&response_decoder::on_header_name, const char*, std::size_t>;
      settings.on_header_field_complete = call<&response_decoder::on_header_name_end>;
      settings.on_header_value = call<&response_decoder::on_header_value, const char*, std::size_t>;
      settings.on_headers_complete = call<&response_decoder::on_headers_end>;
      settings.on_body = call<&response_decoder::on_body, const char*, std::size_t>;
      settings.on_chunk_complete = call<&response_decoder::on_chunk_end>;
      settings.on_message_complete = call<&response_decoder::on_end>;
      return settings;
    }();
    return table;
  }

  bool reading() const { return !reply_.done && !reply_.stopped && !reply_.failure; }

  result<void> outcome() const {
    if (reply_.failure && !reply_.stopped) return error{error_kind::broken, *reply_.failure};
    return {};
  }

  int fail(std::string message) {
    reply_.failure = std::move(message);
    return halt;
  }

  void note_arrival(std::string_view bytes) {
    if (bytes.empty()) return;
    reply_.keep_alive = false;
    if (reading() && reply_.opening.size() < 5) reply_.opening += bytes.substr(0, 5 - reply_.opening.size());
  }

  /// Takes the plain chunks that open `bytes`, and says if there was one.
  bool feed_plain_chunks(std::string_view& bytes, auto& deliver) {
    const std::size_t size = bytes.size();
    try {
      while (reading()) {
        const std::string_view chunk = take_plain_chunk(bytes);
        if (chunk.empty()) break;
        if (const result<void> fed = events_.feed(chunk, deliver); !fed) fail(fed.error().message);
      }
    } catch (...) {
      stop();
      throw;
    }
    return bytes.size() < size;
  }

  /// Takes bytes up to the end of a stream's chunk or of the reply.
  void run_llhttp(std::string_view& bytes) {
    reply_.between_chunks = false;
    const llhttp_errno_t outcome = llhttp_execute(&parser_, bytes.data(), bytes.size());
    if (outcome == HPE_OK) {
      bytes = {};
    } else if (outcome == HPE_PAUSED) {
      bytes.remove_prefix(static_cast<std::size_t>(llhttp_get_error_pos(&parser_) - bytes.data()));
      llhttp_resume(&parser_);
    } else if (reading()) {
      fail(malformed_message());
    }
  }

  std::string malformed_message() const {
    const std::string& opening = reply_.opening;
    if (opening[0] == '\x15' || opening[0] == '\x16') return "the server speaks TLS on this port: use https://";
    if (!std::string_view("HTTP/").starts_with(opening)) {
      return "the server does not speak HTTP/1 on this port: its reply starts with \"" + printable(opening) + '"';
    }
    const char* reason = llhttp_get_error_reason(&parser_);
    return std::string("the reply is not valid HTTP: ") + (reason != nullptr ? reason : "it can't be parsed");
  }

  std::string cut_message() const {
    if (!started()) return "the server closed the connection without a reply";
    if (status() == 0) return "the server closed the connection in the middle of the reply's headers";
    if (reply_.streams) return "the server closed the connection in the middle of the stream";
    return "the server closed the connection in the middle of its reply (HTTP " + std::to_string(status()) + ')';
  }

  int count_header_bytes(std::size_t size) {
    reply_.header_bytes += size;
    if (reply_.header_bytes <= limits::header_bytes) return go_on;
    return fail("the reply's headers are longer than the limit of " + std::to_string(limits::header_bytes >> 10U) +
                " KiB");
  }

  int on_header_name(std::string_view piece) {
    if (status() != 0) return go_on;  // A trailer.
    const bool opens = !std::exchange(reply_.header_open, true);
    if (count_header_bytes(piece.size() + (opens ? 32 : 0)) == halt) return halt;
    if (opens) reply_.response.headers.emplace_back();
    reply_.response.headers.back().name += lower_case(piece);
    return go_on;
  }

  int on_header_name_end() {
    reply_.header_open = false;
    return go_on;
  }

  int on_header_value(std::string_view piece) {
    if (status() != 0 || reply_.response.headers.empty()) return go_on;
    if (count_header_bytes(piece.size()) == halt) return halt;
    reply_.response.headers.back().value += piece;
    return go_on;
  }

  int on_headers_end() {
    http_response& response = reply_.response;
    if (parser_.status_code == 101 || parser_.upgrade != 0) return fail("the server switched to another protocol");
    if (parser_.status_code < 100) return fail("the reply is not valid HTTP: its status is below 100");
    if (parser_.status_code < 200) {
      response.headers.clear();
      return count_header_bytes(32) == halt ? halt : no_body;
    }
    response.status = parser_.status_code;
    for (http_header& header : response.headers) header.value = std::string(trimmed(header.value));
    if (reply_.answers_head || response.status == 204 || response.status == 304) return no_body;
    if (const std::string coding = compression(); !coding.empty()) {
      return fail("the reply (HTTP " + std::to_string(status()) + ") is compressed with " + excerpt(coding, 40) +
                  ": switch off compression in the server or its proxy");
    }
    const std::string type = lower_case(response.header("content-type"));
    const bool untyped = type.empty() || type.starts_with("text/plain");
    reply_.streams = response.ok() && (type.starts_with("text/event-stream") || (untyped && reply_.expects_events));
    const bool has_length = (parser_.flags & F_CONTENT_LENGTH) != 0;
    return !reply_.streams && has_length && parser_.content_length > body_limit() ? body_too_long() : go_on;
  }

  std::string compression() const {
    for (const auto& [name, value] : reply_.response.headers) {
      if (name != "content-encoding" && name != "transfer-encoding") continue;
      std::string coding = lower_case(value);
      if (!coding.empty() && coding != "identity" && coding != "none" && coding != "chunked") return coding;
    }
    return {};
  }

  /// Every stream of a cell may get a body in place of its events, all at once.
  std::size_t body_limit() const { return reply_.expects_events ? limits::event_bytes : limits::body_bytes; }

  int body_too_long() {
    return fail("the reply (HTTP " + std::to_string(status()) + ") is longer than the limit of " +
                std::to_string(body_limit() >> 20U) + " MiB");
  }

  int feed_stream(std::string_view piece) {
    const result<void> fed = feed_events_(events_, piece, listener_);
    if (!fed) return fail(fed.error().message);
    return reply_.stopped ? halt : go_on;
  }

  int on_body(std::string_view piece) {
    reply_.chunk_has_events = reply_.streams;
    if (reply_.streams) return feed_stream(piece);
    if (reply_.response.body.size() + piece.size() > body_limit()) return body_too_long();
    reply_.response.body += piece;
    return go_on;
  }

  /// Pauses llhttp, so that the plain chunks that follow can go past it. The last chunk is empty, and does not.
  int on_chunk_end() {
    reply_.between_chunks = std::exchange(reply_.chunk_has_events, false);
    return reply_.between_chunks ? static_cast<int>(HPE_PAUSED) : go_on;
  }

  int on_end() {
    if (status() == 0) return go_on;  // A 1xx reply: the real one follows.
    reply_.done = true;
    reply_.keep_alive = llhttp_should_keep_alive(&parser_) != 0;
    return HPE_PAUSED;
  }

  llhttp_t parser_{};
  result<void> (*feed_events_)(sse_decoder&, std::string_view, void*){nullptr};
  void* listener_{nullptr};
  std::exception_ptr exception_;
  sse_decoder events_;
  reply_state reply_;
};

}  // namespace speedmatrix::detail
