#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/steady_timer.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/detail/http_client.hpp"
#include "speedmatrix/net/time_limits.hpp"

namespace speedmatrix::detail {

inline error request_cancelled() { return {error_kind::cancelled, "the request was cancelled"}; }

/// One call of `sse_client::async_stream`, apart from its completion handler. That waits on a timer which never
/// expires, and is woken at the end. So Asio owns the handler as it does any other, and almost nothing here is a
/// template.
class stream_call final : public reply_handler, public std::enable_shared_from_this<stream_call> {
 public:
  using sent_callback = std::function<void(time_point)>;
  using event_callback = std::function<void(const sse_event&, time_point)>;

  stream_call(const asio::any_io_executor& executor, const result<std::shared_ptr<http_client>>& client,
              http_request request, time_limits limits, sent_callback on_sent, event_callback on_event)
      : request_(std::move(request)),
        limits_(limits),
        on_sent_(std::move(on_sent)),
        on_event_(std::move(on_event)),
        ended_(executor, time_point::max()) {
    if (client) {
      client_ = *client;
    } else {
      reply_ = client.error();
    }
  }

  ~stream_call() override { leave_client(); }

  void start() {
    const auto client = client_.lock();
    if (!client) return on_end(std::move(reply_), {});
    id_ = client->start(std::move(request_), *this, limits_);
  }

  void cancel() {
    if (leave_client()) on_end(request_cancelled(), {});
  }

  void on_sent(time_point at) override {
    if (on_sent_) on_sent_(at);
  }

  void on_event(const sse_event& event, time_point at) override {
    if (on_event_) on_event_(event, at);
  }

  void on_end(result<http_response> reply, time_point /*at*/) override {
    const auto alive = shared_from_this();  // The completion handler may run on another thread.
    id_.reset();
    reply_ = std::move(reply);
    ended_.expires_at(time_point{});
  }

  asio::steady_timer& ended() { return ended_; }
  result<http_response> take_reply() { return std::move(reply_); }

 private:
  bool leave_client() {
    if (!id_) return false;
    if (const auto client = client_.lock()) client->cancel(*id_);
    id_.reset();
    return true;
  }

  std::weak_ptr<http_client> client_;
  http_request request_;
  time_limits limits_;
  sent_callback on_sent_;
  event_callback on_event_;
  asio::steady_timer ended_;
  std::optional<http_client::exchange_id> id_;
  result<http_response> reply_{request_cancelled()};
};

/// The two steps that `asio::async_compose` takes.
struct stream_operation {
  std::shared_ptr<stream_call> call;

  template <class Self>
  void operator()(Self& self) {
    call->start();
    if (asio::cancellation_slot slot = self.get_cancellation_state().slot(); slot.is_connected()) {
      slot.assign([weak = std::weak_ptr(call)](asio::cancellation_type) {
        if (const auto pending = weak.lock()) pending->cancel();
      });
    }
    asio::steady_timer& ended = call->ended();
    ended.async_wait(asio::bind_cancellation_slot(asio::cancellation_slot(), std::move(self)));
  }

  template <class Self>
  void operator()(Self& self, const asio::error_code& /*woken*/) {
    self.complete(call->take_reply());
  }
};

}  // namespace speedmatrix::detail
