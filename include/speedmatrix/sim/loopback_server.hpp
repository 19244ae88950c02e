#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/net/detail/executor.hpp"
#include "speedmatrix/sim/service.hpp"

namespace speedmatrix {
namespace detail {
class listener;
class timer_queue;
}  // namespace detail

/// Serves an `http_service` on 127.0.0.1 in real time, and is the event loop for that service's timers.
///
///     loopback_server server(context.get_executor());
///     simulated_engine engine(server, lfm_profile());
///     const result<std::string> url = server.listen(engine.service());
///
/// It speaks HTTP/1.1 with keep-alive, and answers 400 past 64 KiB of headers or 64 MiB of body. Not thread-safe: the
/// executor must be a single thread or a strand. Neither `close` nor the destructor may be called from the service.
class loopback_server : public event_loop {
 public:
  SPEEDMATRIX_DECL explicit loopback_server(const asio::any_io_executor& executor);
  loopback_server(const loopback_server&) = delete;
  loopback_server& operator=(const loopback_server&) = delete;
  SPEEDMATRIX_DECL ~loopback_server() override;

  /// Returns the address, such as "http://127.0.0.1:8000". Port 0 picks a free one. Ends any earlier listening.
  SPEEDMATRIX_DECL result<std::string> listen(http_service service, std::uint16_t port = 0);

  /// Stops listening and closes every connection, as a server that dies does. Timers go on.
  SPEEDMATRIX_DECL void close();

  SPEEDMATRIX_DECL time_point now() const override;
  SPEEDMATRIX_DECL timer_id call_at(time_point when, std::function<void()> callback) override;
  SPEEDMATRIX_DECL void cancel_timer(timer_id id) override;

 private:
  std::shared_ptr<detail::timer_queue> timers_;
  std::unique_ptr<detail::listener> listener_;
};

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/sim/impl/loopback_server.ipp"
#endif
