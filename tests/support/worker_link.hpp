#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/core/transport.hpp"

namespace speedmatrix::test_support {

/// Another worker's way to a server on virtual time. It can be slow to read.
class worker_link final : public transport {
 public:
  explicit worker_link(transport& server) : server_(server) {}

  nanoseconds lag{};  ///< From an event's arrival to its handler.
  std::optional<timestamp_source> source;
  std::optional<thread_usage> used;
  bool runs{true};
  int requests_sent{0};

  exchange_id start(http_request request, reply_handler& handler) override {
    ++requests_sent;
    if (lag == nanoseconds{}) return server_.start(std::move(request), handler);
    slow_reader& reader = readers_.emplace_back(*this, handler);
    return reader.id = server_.start(std::move(request), reader);
  }

  void cancel(exchange_id id) override {
    server_.cancel(id);
    for (slow_reader& reader : readers_) {
      if (reader.id == id) reader.unread.clear();
    }
  }

  void read_arrivals(time_point until) override {
    for (slow_reader& reader : readers_) reader.read(until);
  }

  void dispatch(std::function<void()> work) override {
    if (runs) work();
  }

  time_point now() const override { return server_.now(); }
  timer_id call_at(time_point when, std::function<void()> action) override {
    return server_.call_at(when, std::move(action));
  }
  void cancel_timer(timer_id id) override { server_.cancel_timer(id); }
  std::string address() const override { return server_.address(); }
  std::optional<timestamp_source> timestamps() const override { return source; }
  std::optional<thread_usage> usage() const override { return used; }

 private:
  /// For a reply that does not end.
  struct slow_reader final : reply_handler {
    slow_reader(worker_link& owner, reply_handler& listener) : link(owner), handler(listener) {}

    void on_sent(time_point at) override { handler.on_sent(at); }
    void on_end(result<http_response> reply, time_point at) override { handler.on_end(std::move(reply), at); }

    void on_event(const sse_event& event, time_point at) override {
      unread.emplace_back(at, event.data);
      link.call_at(at + link.lag, [this, at] { read(at + nanoseconds(1)); });
    }

    void read(time_point until) {
      while (!unread.empty() && unread.front().first < until) {
        const auto [at, data] = std::move(unread.front());
        unread.pop_front();
        handler.on_event({.data = data}, at);
      }
    }

    worker_link& link;
    reply_handler& handler;
    exchange_id id{0};
    std::deque<std::pair<time_point, std::string>> unread;
  };

  transport& server_;
  std::list<slow_reader> readers_;
};

}  // namespace speedmatrix::test_support
