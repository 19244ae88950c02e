#pragma once

#include <memory>
#include <utility>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/net/detail/pending_call.hpp"
#include "speedmatrix/sweep/sweep.hpp"

namespace speedmatrix {
namespace detail {

class sweep_call final : public pending_call<sweep_result> {
 public:
  sweep_call(const asio::any_io_executor& executor, sweep& measured) : pending_call(executor), sweep_(measured) {}

  void start() override {
    sweep_.start([call = std::make_shared<reporter>(weak_from_this())](result<sweep_result> outcome) {
      call->finish(std::move(outcome));
    });
  }

  void cancel() override { sweep_.stop(); }

 private:
  /// A sweep that is destroyed drops its callback, and this then ends the call.
  class reporter {
   public:
    explicit reporter(std::weak_ptr<pending_call> call) : call_(std::move(call)) {}
    reporter(const reporter&) = delete;
    reporter& operator=(const reporter&) = delete;
    ~reporter() { finish(error{error_kind::cancelled, "the sweep was destroyed before it ended"}); }

    void finish(result<sweep_result> outcome) {
      if (const auto call = std::exchange(call_, {}).lock()) call->finish(std::move(outcome));
    }

   private:
    std::weak_ptr<pending_call> call_;
  };

  sweep& sweep_;
};

}  // namespace detail

/// Starts `measured` as `sweep::start` does, and completes with `void(result<sweep_result>)` through any Asio
/// completion token. `executor` is that of the sweep's transport, and this must be called from it.
///
/// Terminal cancellation is `sweep::stop`: the result holds what has been measured. If the sweep is destroyed while it
/// runs, the result is `cancelled`.
template <class CompletionToken>
auto async_run(const asio::any_io_executor& executor, sweep& measured, CompletionToken&& token) {
  return std::make_shared<detail::sweep_call>(executor, measured)->async_run(std::forward<CompletionToken>(token));
}

}  // namespace speedmatrix
