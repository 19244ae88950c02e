#pragma once

#include <asio/any_io_executor.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/detail/http_client.hpp"
#include "speedmatrix/net/detail/pending_call.hpp"
#include "speedmatrix/net/time_limits.hpp"

namespace speedmatrix::detail {

inline error request_cancelled() { return {error_kind::cancelled, "the request was cancelled"}; }

/// One call of `sse_client::async_stream`.
class stream_call final : public pending_call<http_response>, reply_handler {
 public:
  using sent_callback = std::function<void(time_point)>;
  using event_callback = std::function<void(const sse_event&, time_point)>;

  stream_call(const asio::any_io_executor& executor, const result<std::shared_ptr<http_client>>& client,
              http_request request, time_limits limits, sent_callback on_sent, event_callback on_event)
      : pending_call(executor),
        request_(std::move(request)),
        limits_(limits),
        on_sent_(std::move(on_sent)),
        on_event_(std::move(on_event)) {
    if (client) {
      client_ = *client;
    } else {
      bad_options_ = client.error();
    }
  }

  ~stream_call() override { leave_client(); }

  void start() override {
    const auto client = client_.lock();
    if (!client) return finish(bad_options_.value_or(request_cancelled()));
    id_ = client->start(std::move(request_), *this, limits_);
  }

  void cancel() override {
    leave_client();
    finish(request_cancelled());
  }

 private:
  void on_sent(time_point at) override {
    if (on_sent_) on_sent_(at);
  }

  void on_event(const sse_event& event, time_point at) override {
    if (on_event_) on_event_(event, at);
  }

  void on_end(result<http_response> reply, time_point /*at*/) override {
    id_.reset();
    finish(std::move(reply));
  }

  void leave_client() {
    if (!id_) return;
    if (const auto client = client_.lock()) client->cancel(*id_);
    id_.reset();
  }

  std::weak_ptr<http_client> client_;
  std::optional<error> bad_options_;
  http_request request_;
  time_limits limits_;
  sent_callback on_sent_;
  event_callback on_event_;
  std::optional<http_client::exchange_id> id_;
};

}  // namespace speedmatrix::detail
