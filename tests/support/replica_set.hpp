#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "support/mock_server.hpp"

namespace speedmatrix::test_support {

/// Mock servers at "http://gpu0", "http://gpu1" and so on, on one virtual clock.
class replica_set {
 public:
  explicit replica_set(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      mock_server& server = servers_.emplace_back();
      server.clock = &clock;
      links.emplace_back(clock, server, "http://gpu" + std::to_string(i));
    }
  }

  /// The way to one of them.
  class link final : public transport {
   public:
    link(virtual_transport& shared, mock_server& server, std::string address)
        : name(std::move(address)), shared_(shared), server_(server) {}

    std::string name;
    bool is_up{true};  ///< If not, it cuts each new request off.

    exchange_id start(http_request request, reply_handler& handler) override {
      request.headers.push_back({"host", name});
      return shared_.start(std::move(request), handler);
    }

    void serve(const served_request& request, const reply_handle& reply) const {
      if (is_up) return server_.serve(request, reply);
      server_.after(std::chrono::milliseconds(20), [reply] { reply->cut(); });
    }

    /// As a server that dies.
    void go_down() {
      is_up = false;
      for (const completion& request : server_.completions) request.reply->cut();
    }

    void cancel(exchange_id id) override { shared_.cancel(id); }
    time_point now() const override { return shared_.now(); }
    void cancel_timer(timer_id id) override { shared_.cancel_timer(id); }
    timer_id call_at(time_point when, std::function<void()> action) override {
      return shared_.call_at(when, std::move(action));
    }
    std::string address() const override { return name; }

   private:
    virtual_transport& shared_;
    mock_server& server_;
  };

  mock_server& operator[](std::size_t number) { return servers_[number]; }
  auto begin() { return servers_.begin(); }
  auto end() { return servers_.end(); }

  result<sweep_result> try_sweep(const plan& wanted, sweep_options options = {}) {
    for (std::size_t i = 1; i < links.size(); ++i) options.replicas.push_back(&links[i]);
    std::optional<result<sweep_result>> outcome;
    sweep run(links.front(), wanted, std::move(options));
    running = &run;
    run.start([&outcome](result<sweep_result> ended) { outcome.emplace(std::move(ended)); });
    clock.run();
    running = nullptr;
    return outcome.value();
  }

  sweep_result measure(const plan& wanted, const sweep_options& options = {}) {
    return try_sweep(wanted, options).value();
  }

  std::deque<link> links;
  sweep* running{nullptr};

 private:
  std::deque<mock_server> servers_;

 public:
  /// Last, so that what it has pending goes before the servers.
  virtual_transport clock{[this](const served_request& request, const reply_handle& reply) {
    for (const link& each : links) {
      if (each.name == request.header("host")) each.serve(request, reply);
    }
  }};
};

}  // namespace speedmatrix::test_support
