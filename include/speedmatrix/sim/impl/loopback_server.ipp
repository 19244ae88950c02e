#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "speedmatrix/net/detail/timer_queue.hpp"
#include "speedmatrix/sim/detail/listener.hpp"
#include "speedmatrix/sim/loopback_server.hpp"

namespace speedmatrix {

loopback_server::loopback_server(const asio::any_io_executor& executor)
    : timers_(std::make_shared<detail::timer_queue>(executor)),
      listener_(std::make_unique<detail::listener>(executor, *this)) {}

loopback_server::~loopback_server() {
  close();
  timers_->clear();
}

result<std::string> loopback_server::listen(http_service service, std::uint16_t port) {
  return listener_->listen(std::move(service), port);
}

void loopback_server::close() { listener_->close(); }

time_point loopback_server::now() const { return timers_->now(); }

event_loop::timer_id loopback_server::call_at(time_point when, std::function<void()> callback) {
  return timers_->call_at(when, std::move(callback));
}

void loopback_server::cancel_timer(timer_id id) { timers_->cancel_timer(id); }

}  // namespace speedmatrix
