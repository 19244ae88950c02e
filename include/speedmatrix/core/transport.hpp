#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"

namespace speedmatrix {

/// Hears what becomes of one request. Each `at` of a reply is the moment at which its bytes arrived, before any
/// parsing. These never go back within a reply, but one reply may hear of an earlier moment than another has just heard
/// of.
class reply_handler {
 public:
  reply_handler() = default;
  reply_handler(const reply_handler&) = delete;
  reply_handler& operator=(const reply_handler&) = delete;
  virtual ~reply_handler() = default;

  /// The first byte is being written to an open connection. Comes again if the request is resent on a fresh one.
  virtual void on_sent(time_point /*at*/) {}
  virtual void on_event(const sse_event& /*event*/, time_point /*at*/) {}
  /// The last call: the whole reply, whatever its status, or why there is none.
  virtual void on_end(result<http_response> reply, time_point at) = 0;
};

/// Running totals for the thread that reads the replies. Where several take turns, only for their time in the
/// transport.
struct thread_usage {
  nanoseconds running{};   ///< On a CPU.
  nanoseconds runnable{};  ///< Ready, but kept off the CPU. Zero where the system doesn't say.
};

/// The way to one server, over sockets or on virtual time. Not thread-safe, but for `dispatch`.
///
/// No handler is called from inside `start` or `cancel`, and both may be called from inside a handler. A handler may be
/// destroyed once its `on_end` has begun or its exchange is cancelled. Only opening a connection has a time limit here.
class transport : public event_loop {
 public:
  using exchange_id = std::uint64_t;

  /// Sends a request. Its target is a route such as `/v1/models`; the transport adds any path prefix and credentials.
  virtual exchange_id start(http_request request, reply_handler& handler) = 0;

  /// Closes the exchange's connection. Its handler hears nothing more. An exchange that has ended is ignored.
  virtual void cancel(exchange_id id) = 0;

  /// Opens connections until `count` are idle, so that no handshake delays a timestamp. Calls `ready` later, even if
  /// some failed: the requests that follow report that.
  virtual void open_connections(int /*count*/, std::function<void()> ready) { call_at(now(), std::move(ready)); }

  /// The server's address for reports, without credentials.
  virtual std::string address() const = 0;

  /// `text` without the credentials that this transport sends. Servers echo them.
  virtual std::string redact(std::string text) const { return text; }

  virtual std::optional<thread_usage> usage() const { return std::nullopt; }

  /// Of most replies so far. Nothing where handlers hear of all things in order and at once, as on virtual time.
  virtual std::optional<timestamp_source> timestamps() const { return std::nullopt; }

  /// Hands the handlers, from inside this call, all that arrived before `until` and has not been read yet. It must not
  /// be called from inside a handler.
  virtual void read_arrivals(time_point /*until*/) {}

  /// Runs `work` on this transport's thread: at once if that is the caller's, and else in the order of the calls.
  virtual void dispatch(std::function<void()> work) { work(); }  // NOLINT(performance-unnecessary-value-param)
};

}  // namespace speedmatrix
