#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/compose.hpp>

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/net/detail/http_client.hpp"
#include "speedmatrix/net/detail/stream_call.hpp"
#include "speedmatrix/net/server_options.hpp"
#include "speedmatrix/net/time_limits.hpp"

namespace speedmatrix {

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

  /// Sends nothing yet. If the options are bad, each request fails with `bad_input` and the reason.
  sse_client(executor_type executor, const server_options& options)
      : executor_(std::move(executor)), client_(detail::http_client::create(executor_, options)) {}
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
  template <class CompletionToken>
  auto async_stream(http_request request, time_limits limits, std::function<void(time_point)> on_sent,
                    event_callback on_event, CompletionToken&& token) {
    if (client_) request.target = under_url_path(request.target);
    auto call = std::make_shared<detail::stream_call>(executor_, client_, std::move(request), limits,
                                                      std::move(on_sent), std::move(on_event));
    return asio::async_compose<CompletionToken, void(result<http_response>)>(detail::stream_operation{std::move(call)},
                                                                             token, executor_);
  }

  /// The same without the time of sending.
  template <class CompletionToken>
  auto async_stream(http_request request, time_limits limits, event_callback on_event, CompletionToken&& token) {
    return async_stream(std::move(request), limits, nullptr, std::move(on_event), std::forward<CompletionToken>(token));
  }

  /// The same without time limits either.
  template <class CompletionToken>
  auto async_stream(http_request request, event_callback on_event, CompletionToken&& token) {
    return async_stream(std::move(request), {}, std::move(on_event), std::forward<CompletionToken>(token));
  }

  /// Cancels every pending request. The client can still be used.
  void cancel() {
    if (client_) (*client_)->fail_all(detail::request_cancelled());
  }

 private:
  std::string under_url_path(const std::string& target) const {
    std::string path = (*client_)->server().path;
    if (target.empty() || target == "/") return path.empty() ? "/" : path;
    if (path.ends_with('/')) path.pop_back();
    return path + (target.starts_with('/') ? "" : "/") + target;
  }

  executor_type executor_;
  result<std::shared_ptr<detail::http_client>> client_;
};

}  // namespace speedmatrix
