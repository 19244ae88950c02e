#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <utility>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/net/detail/braced_request.hpp"
#include "speedmatrix/net/detail/pending_call.hpp"
#include "speedmatrix/net/server_options.hpp"
#include "speedmatrix/net/time_limits.hpp"

namespace speedmatrix {
namespace detail {
class http_client;
}  // namespace detail

/// Reads server-sent events from one server over HTTP/1.1, any number of streams at once.
///
/// Connections are kept for later requests, and a request is sent once more if a kept one turns out to be dead. It does
/// not reconnect a stream that ends, or follow redirects. While nothing is pending it holds no work.
///
/// Not thread-safe: use it from its executor, which must be a single thread or a strand. It must not outlive that
/// executor's context. Destroying it, even from inside a callback, cancels what is pending.
class sse_client {
 public:
  using executor_type = asio::any_io_executor;
  /// Gets each event, with the time at which its last bytes arrived: the kernel's stamp on Linux, and elsewhere the
  /// time of the read. Events that are read together all have the time of the last.
  using event_callback = std::function<void(const sse_event&, time_point)>;
  using sent_callback = std::function<void(time_point)>;

  /// Sends nothing yet. If the options are bad, each request fails with `bad_input` and the reason.
  SPEEDMATRIX_DECL sse_client(executor_type executor, const server_options& options);
  sse_client(const sse_client&) = delete;
  sse_client& operator=(const sse_client&) = delete;
  ~sse_client() { cancel(); }

  executor_type get_executor() const { return executor_; }

  /// Sends `request`, calls `on_event` on the client's executor for each event, and completes with
  /// `void(result<http_response>)`. Any reply is a value: one that is not a 2xx event stream has its body there.
  ///
  /// The request's target goes after the URL's path, so the default, `/`, asks for the URL itself.
  /// Terminal cancellation is supported: no event follows it, and the result is `cancelled`.
  ///
  /// `on_sent` gets the time at which the first byte is written to an open connection, which is where a TTFT starts. It
  /// is called again if the request is sent once more, and never if there is no connection. Either callback may be
  /// null.
  template <class CompletionToken, std::convertible_to<http_request> Request = http_request>
  auto async_stream(Request request, time_limits limits, sent_callback on_sent, event_callback on_event,
                    CompletionToken&& token) {
    return make_call(std::move(request), limits, std::move(on_sent), std::move(on_event))
        ->async_run(std::forward<CompletionToken>(token));
  }

  /// The same without the time of sending.
  template <class CompletionToken, std::convertible_to<http_request> Request = http_request>
  auto async_stream(Request request, time_limits limits, event_callback on_event, CompletionToken&& token) {
    return async_stream(std::move(request), limits, nullptr, std::move(on_event), std::forward<CompletionToken>(token));
  }

  /// The same without time limits either.
  template <class CompletionToken, std::convertible_to<http_request> Request = http_request>
  auto async_stream(Request request, event_callback on_event, CompletionToken&& token) {
    return async_stream(std::move(request), {}, std::move(on_event), std::forward<CompletionToken>(token));
  }

  /// Most requests in braces come to these three, which are safe inside a co_await expression under g++ 12. The manual
  /// lists those that don't. The ones above are templates on the request only so that they lose the tie.
  template <class CompletionToken>
  auto async_stream(const detail::braced_request& request, time_limits limits, sent_callback on_sent,
                    event_callback on_event, CompletionToken&& token) {
    return async_stream(request.copy(), limits, std::move(on_sent), std::move(on_event),
                        std::forward<CompletionToken>(token));
  }

  template <class CompletionToken>
  auto async_stream(const detail::braced_request& request, time_limits limits, event_callback on_event,
                    CompletionToken&& token) {
    return async_stream(request.copy(), limits, std::move(on_event), std::forward<CompletionToken>(token));
  }

  template <class CompletionToken>
  auto async_stream(const detail::braced_request& request, event_callback on_event, CompletionToken&& token) {
    return async_stream(request.copy(), std::move(on_event), std::forward<CompletionToken>(token));
  }

  /// Cancels every pending request. The client can still be used.
  SPEEDMATRIX_DECL void cancel();

 private:
  SPEEDMATRIX_DECL std::shared_ptr<detail::pending_call<http_response>> make_call(http_request request,
                                                                                  time_limits limits,
                                                                                  sent_callback on_sent,
                                                                                  event_callback on_event);

  executor_type executor_;
  result<std::shared_ptr<detail::http_client>> client_;
};

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/net/impl/sse_client.ipp"
#endif
