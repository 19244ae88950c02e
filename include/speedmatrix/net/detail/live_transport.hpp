#pragma once

#include <asio/dispatch.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/detail/api_routes.hpp"
#include "speedmatrix/net/detail/credentials.hpp"
#include "speedmatrix/net/detail/http_client.hpp"
#include "speedmatrix/net/detail/thread_meter.hpp"
#include "speedmatrix/net/server_options.hpp"

namespace speedmatrix::detail {

class live_transport final : public transport {
 public:
  live_transport(std::shared_ptr<http_client> client, const server_options& options)
      : routes_(client->server().path), secrets_(client->server(), options), client_(std::move(client)) {}

  time_point now() const override { return client_->pool().timers().now(); }

  timer_id call_at(time_point when, std::function<void()> callback) override {
    return client_->pool().timers().call_at(when, std::move(callback));
  }

  void cancel_timer(timer_id id) override { client_->pool().timers().cancel_timer(id); }

  exchange_id start(http_request request, reply_handler& handler) override {
    request.target = routes_.path_of(request.target);
    return client_->start(std::move(request), handler);
  }

  void cancel(exchange_id id) override { client_->cancel(id); }

  void open_connections(int count, std::function<void()> ready) override {
    client_->pool().fill(static_cast<std::size_t>(std::max(count, 0)), std::move(ready));
  }

  std::string address() const override { return client_->server().origin() + redact(routes_.root()); }

  std::string redact(std::string text) const override { return secrets_.redact(std::move(text)); }

  std::optional<thread_usage> usage() const override { return client_->pool().meter().totals(); }

  std::optional<timestamp_source> timestamps() const override { return client_->pool().stamper().source(); }

  void read_arrivals(time_point until) override {
    until = std::min(until, now());
    for (const auto& exchange : client_->exchanges()) exchange->read_arrivals(until);
  }

  void dispatch(std::function<void()> work) override {
    asio::dispatch(client_->executor(), [meter = client_->pool().timers().meter(), work = std::move(work)] {
      const thread_meter::turn metered(*meter);
      work();
    });
  }

 private:
  api_routes routes_;
  sent_secrets secrets_;
  std::shared_ptr<http_client> client_;
};

}  // namespace speedmatrix::detail
