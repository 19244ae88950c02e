#pragma once

#include "speedmatrix/net/detail/executor.hpp"

#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/compose.hpp>
#include <asio/steady_timer.hpp>

#include <memory>
#include <optional>
#include <utility>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// An asynchronous call, apart from its completion handler. That waits on a timer which never expires, and is woken at
/// the end. So Asio owns the handler as it does any other, and the call itself need not be a template.
template <class T>
class pending_call : public std::enable_shared_from_this<pending_call<T>> {
 public:
  explicit pending_call(const asio::any_io_executor& executor) : ended_(executor, time_point::max()) {}
  pending_call(const pending_call&) = delete;
  pending_call& operator=(const pending_call&) = delete;
  virtual ~pending_call() = default;

  virtual void start() = 0;
  /// Called only before the end.
  virtual void cancel() = 0;

  /// The first outcome counts.
  void finish(result<T> outcome) {
    if (outcome_) return;
    const auto alive = this->shared_from_this();  // The completion handler may run on another thread.
    outcome_.emplace(std::move(outcome));
    ended_.expires_at(time_point{});
  }

  /// Starts the call when `token` says so, and completes with `void(result<T>)`.
  template <class CompletionToken>
  auto async_run(CompletionToken&& token) {
    return asio::async_compose<CompletionToken, void(result<T>)>(steps{this->shared_from_this()}, token, ended_);
  }

 private:
  /// The two steps that `asio::async_compose` takes.
  struct steps {
    std::shared_ptr<pending_call> call;

    template <class Self>
    void operator()(Self& self) {
      call->start();
      if (asio::cancellation_slot slot = self.get_cancellation_state().slot(); slot.is_connected()) {
        slot.assign([weak = std::weak_ptr(call)](asio::cancellation_type) {
          if (const auto pending = weak.lock(); pending && !pending->outcome_) pending->cancel();
        });
      }
      asio::steady_timer& ended = call->ended_;
      ended.async_wait(asio::bind_cancellation_slot(asio::cancellation_slot(), std::move(self)));
    }

    template <class Self>
    void operator()(Self& self, const asio::error_code& /*woken*/) {
      self.complete(result<T>(std::move(*call->outcome_)));
    }
  };

  asio::steady_timer ended_;
  std::optional<result<T>> outcome_;
};

}  // namespace speedmatrix::detail
