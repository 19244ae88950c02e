#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/ip/tcp.hpp>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/sim/detail/served_connection.hpp"
#include "speedmatrix/sim/service.hpp"

namespace speedmatrix::detail {

/// A port on 127.0.0.1, and the connections that it has accepted.
class listener {
 public:
  listener(const asio::any_io_executor& executor, event_loop& loop) : loop_(loop), retry_(loop), acceptor_(executor) {}

  result<std::string> listen(http_service service, std::uint16_t port = 0) {
    close();
    const asio::ip::tcp::endpoint wanted(asio::ip::address_v4::loopback(), port);
    asio::error_code failure;
    if (acceptor_.open(wanted.protocol(), failure) ||
        acceptor_.set_option(asio::socket_base::reuse_address(true), failure) || acceptor_.bind(wanted, failure) ||
        acceptor_.listen(asio::socket_base::max_listen_connections, failure)) {
      close();
      return error{error_kind::unreachable,
                   "can't listen on 127.0.0.1:" + std::to_string(port) + ": " + failure.message()};
    }
    service_ = std::make_shared<http_service>(std::move(service));
    accept();
    return "http://127.0.0.1:" + std::to_string(acceptor_.local_endpoint(failure).port());
  }

  void close() {
    asio::error_code ignored;
    std::ignore = acceptor_.close(ignored);
    retry_.cancel();
    for (const auto& [id, connection] : std::exchange(connections_, {})) connection->close();
    service_.reset();
  }

 private:
  void accept() {
    acceptor_.async_accept(
        [this, listening = std::weak_ptr(service_)](const asio::error_code& failure, asio::ip::tcp::socket socket) {
          if (listening.expired()) return;
          if (failure) {  // Most likely out of descriptors, until some client leaves.
            retry_.set(loop_.now() + std::chrono::milliseconds(50), [this] { accept(); });
            return;
          }
          adopt(std::move(socket));
          accept();
        });
  }

  void adopt(asio::ip::tcp::socket socket) {
    const std::uint64_t id = ++last_connection_;
    const auto connection =
        std::make_shared<served_connection>(std::move(socket), *service_, [this, id] { connections_.erase(id); });
    connections_.emplace(id, connection);
    connection->start();
  }

  event_loop& loop_;
  timer retry_;
  asio::ip::tcp::acceptor acceptor_;
  std::shared_ptr<http_service> service_;  ///< Set while listening.
  std::map<std::uint64_t, std::shared_ptr<served_connection>> connections_;
  std::uint64_t last_connection_{0};
};

}  // namespace speedmatrix::detail
