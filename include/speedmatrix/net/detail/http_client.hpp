#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/post.hpp>

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/detail/connection_pool.hpp"
#include "speedmatrix/net/detail/http_exchange.hpp"
#include "speedmatrix/net/detail/request_head.hpp"
#include "speedmatrix/net/detail/tls_stream.hpp"
#include "speedmatrix/net/detail/url.hpp"
#include "speedmatrix/net/server_options.hpp"
#include "speedmatrix/net/time_limits.hpp"

namespace speedmatrix::detail {

/// The requests in flight to one server: what `sse_client` and the live transport have in common. It keeps the promises
/// that `transport` makes about handlers, and may be destroyed from inside one.
class http_client : public std::enable_shared_from_this<http_client> {
 public:
  using exchange_id = transport::exchange_id;

  /// Fails with `bad_input`. It sends nothing yet.
  static result<std::shared_ptr<http_client>> create(const asio::any_io_executor& executor,
                                                     const server_options& options) {
    const result<url> server = parse_url(options.url);
    if (!server) return server.error();
    result<std::vector<http_header>> headers = standing_headers(*server, options);
    if (!headers) return headers.error();
    const result<stream_factory> make_stream =
        server->secure ? tls_stream_factory(server->host, options) : plain_stream_factory();
    if (!make_stream) return make_stream.error();
    return std::make_shared<http_client>(
        *server, std::move(*headers),
        connect_settings{.executor = executor,
                         .timers = std::make_shared<timer_queue>(executor),
                         .addresses = std::make_shared<address_book>(executor, server->host, server->port),
                         .make_stream = *make_stream,
                         .origin = server->origin(),
                         .timeout = options.connect_timeout});
  }

  http_client(url server, std::vector<http_header> headers, const connect_settings& settings)
      : executor_(settings.executor),
        server_(std::move(server)),
        headers_(std::move(headers)),
        pool_(std::make_shared<connection_pool>(settings)) {}
  http_client(const http_client&) = delete;
  http_client& operator=(const http_client&) = delete;

  ~http_client() {
    while (!exchanges_.empty()) exchanges_.begin()->second->cancel();
    pool_->close();
  }

  const asio::any_io_executor& executor() const { return executor_; }
  const url& server() const { return server_; }
  connection_pool& pool() const { return *pool_; }

  /// The request's target is the whole path.
  exchange_id start(http_request request, reply_handler& handler, time_limits limits = {}) {
    const exchange_id id = ++last_id_;
    result<std::string> head = request_head(request, headers_, server_.query);
    exchanges_.emplace(id, std::make_shared<http_exchange>(pool_, std::move(head), std::move(request), limits, handler,
                                                           [this, id] { exchanges_.erase(id); }));
    pool_->batch().set_streams(exchanges_.size());
    queued_.push_back(id);
    schedule_queued();
    return id;
  }

  void cancel(exchange_id id) {
    if (const auto exchange = find(id)) exchange->cancel();
  }

  /// A copy, which stays whole if a handler starts or cancels one, or destroys this client.
  std::vector<std::shared_ptr<http_exchange>> exchanges() const {
    std::vector<std::shared_ptr<http_exchange>> all;
    all.reserve(exchanges_.size());
    for (const auto& [id, exchange] : exchanges_) all.push_back(exchange);
    return all;
  }

  /// Ends every exchange, from inside this call. Their handlers must start no others.
  void fail_all(const error& failure) {
    while (!exchanges_.empty()) exchanges_.begin()->second->fail(failure);
  }

 private:
  /// Sending a thousand requests takes a while. Between turns of this length the first replies get their timestamps.
  static constexpr std::chrono::microseconds turn_length{500};

  std::shared_ptr<http_exchange> find(exchange_id id) const {
    const auto found = exchanges_.find(id);
    return found == exchanges_.end() ? nullptr : found->second;
  }

  void schedule_queued() {
    if (queued_.empty() || std::exchange(scheduled_, true)) return;
    asio::post(executor_, [client = weak_from_this()] { begin_queued(client); });
  }

  /// It holds no reference while a handler runs, so one that destroys the client's owner stops everything at once.
  static void begin_queued(const std::weak_ptr<http_client>& client) {
    const auto turn_end = std::chrono::steady_clock::now() + turn_length;
    std::shared_ptr<thread_meter> meter;
    if (const auto self = client.lock()) {
      self->scheduled_ = false;
      meter = self->pool_->timers().meter();
    }
    if (!meter) return;
    const thread_meter::turn metered(*meter);
    do {
      auto self = client.lock();
      if (!self || self->queued_.empty()) return;
      const auto exchange = self->find(self->queued_.front());
      self->queued_.pop_front();
      self->schedule_queued();
      self.reset();
      if (exchange) exchange->begin();
    } while (std::chrono::steady_clock::now() < turn_end);
  }

  asio::any_io_executor executor_;
  url server_;
  std::vector<http_header> headers_;
  std::shared_ptr<connection_pool> pool_;
  std::map<exchange_id, std::shared_ptr<http_exchange>> exchanges_;
  std::deque<exchange_id> queued_;
  bool scheduled_{false};
  exchange_id last_id_{0};
};

}  // namespace speedmatrix::detail
