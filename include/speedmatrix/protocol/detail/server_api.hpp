#pragma once

#include <chrono>
#include <coroutine>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/protocol/detail/retry.hpp"
#include "speedmatrix/protocol/detail/server_quotes.hpp"

namespace speedmatrix::detail {

inline http_request get_request(std::string route) { return {.target = std::move(route)}; }

inline http_request post_request(std::string route, http_body body) {
  return {.method = "POST", .target = std::move(route), .body = std::move(body)};
}

/// A transport as one coroutine sees it: requests and pauses to await, and an interruption that cuts them short.
class server_api : public server_quotes {
 public:
  /// A request under way. Its end wakes the coroutine, and destroying it cancels it.
  class call final : public reply_handler {
   public:
    call(server_api& api, http_request request) : api_(api), id_(api.link_.start(std::move(request), *this)) {}
    ~call() override { api_.link_.cancel(id_); }

    std::optional<result<http_response>> reply;
    time_point ended_at{};

    bool succeeded() const { return reply && reply->has_value() && (*reply)->ok(); }

   private:
    void on_end(result<http_response> response, time_point at) override {
      reply.emplace(std::move(response));
      ended_at = at;
      api_.wake();
    }

    server_api& api_;
    transport::exchange_id id_;
  };

  static constexpr nanoseconds usual_limit = std::chrono::seconds(15);

  explicit server_api(transport& link) : server_quotes(link), link_(link), alarm_(link) {}

  transport& link() const { return link_; }
  time_point now() const { return link_.now(); }

  void interrupt() {
    interrupted_ = true;
    wake();
  }
  bool interrupted() const { return interrupted_; }

  /// Suspends until `deadline` or the next `wake()`. Await it in a loop that checks what it waits for.
  auto wait_until(time_point deadline) {
    struct awaiter : std::suspend_always {
      server_api* api;
      time_point deadline;
      void await_suspend(std::coroutine_handle<> waiter) const {
        api->waiter_ = waiter;
        api->resume_at(deadline);
      }
    };
    return awaiter{{}, this, deadline};
  }

  /// The coroutine goes on from the event loop, never from inside this call.
  void wake() {
    if (waiter_ && !waking_) resume_at(now());
    waking_ = static_cast<bool>(waiter_);
  }

  task<> sleep(nanoseconds span) {
    const time_point deadline = now() + span;
    while (!interrupted_ && now() < deadline) co_await wait_until(deadline);
  }

  /// The reply, whatever its status.
  task<result<http_response>> send(http_request request, nanoseconds limit = usual_limit) {
    if (interrupted_) co_return interruption();
    const std::string route = request.target;
    const time_point deadline = now() + limit;
    call pending(*this, std::move(request));
    while (!pending.reply && !interrupted_ && now() < deadline) co_await wait_until(deadline);
    if (pending.reply) co_return std::move(*pending.reply);
    if (interrupted_) co_return interruption();
    co_return error{error_kind::timed_out,
                    link_.address() + " did not answer " + route + " within " + seconds_text(limit)};
  }

  /// As `send`, but a busy server is waited for and asked again.
  task<result<http_response>> send_with_retries(http_request request, nanoseconds limit = usual_limit) {
    while (true) {
      result<http_response> reply = co_await send(request, limit);
      const bool busy = reply && is_busy_status(reply->status);
      if (!busy) pauses_.reset();
      const std::optional<nanoseconds> pause = busy ? pauses_.next(retry_after(*reply)) : std::nullopt;
      if (!pause) co_return reply;
      co_await sleep(*pause);
    }
  }

  task<result<http_response>> get(std::string route, nanoseconds limit = usual_limit) {
    return send_with_retries(get_request(std::move(route)), limit);
  }

  /// For routes that a server may lack: the JSON of a successful reply, and null for anything else.
  task<json> get_json(std::string route) { return json_of(get_request(std::move(route)), usual_limit); }

  task<json> post_json(std::string route, http_body body) {
    return json_of(post_request(std::move(route), std::move(body)), 4 * usual_limit);
  }

  static error interruption() { return {error_kind::cancelled, "interrupted"}; }

 private:
  void resume_at(time_point when) {
    alarm_.set(when, [this] {
      waking_ = false;
      std::exchange(waiter_, nullptr).resume();
    });
  }

  task<json> json_of(http_request request, nanoseconds limit) {
    const result<http_response> reply = co_await send_with_retries(std::move(request), limit);
    if (!reply || !reply->ok()) co_return json();
    result<json> parsed = parse_json(reply->body);
    co_return parsed ? std::move(*parsed) : json();
  }

  transport& link_;
  timer alarm_;
  retry_pauses pauses_{2};
  std::coroutine_handle<> waiter_;
  bool waking_{false};
  bool interrupted_{false};
};

}  // namespace speedmatrix::detail
