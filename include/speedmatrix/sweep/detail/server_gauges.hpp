#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/progress.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"

namespace speedmatrix::detail {

/// One look at the server's load. The replies stay unparsed until `read`, so that it can be taken inside a window.
class load_scrape {
 public:
  load_scrape(server_api& api, const std::vector<std::string>& routes) {
    for (const std::string& route : routes) calls_.emplace_back(api, get_request(route));
  }

  bool is_complete() const {
    return std::all_of(calls_.begin(), calls_.end(), [](const auto& call) { return call.reply.has_value(); });
  }

  /// When the last reply came. The counters are in the last route.
  time_point taken_at() const { return calls_.back().ended_at; }

  server_load read(const engine& server) const {
    server_load load;
    for (const server_api::call& call : calls_) {
      if (call.succeeded()) server.read_load((*call.reply)->body, load);
    }
    return load;
  }

 private:
  std::deque<server_api::call> calls_;
};

/// Knows the server's idle level, and waits for it to return there.
class server_gauges {
 public:
  explicit server_gauges(endpoint& server) : server_(server) {}

  /// Finds the routes that answer, and the idle level. Call it before any load.
  task<> find() {
    const std::vector<std::string> candidates = server_.kind->load_routes();
    for (std::string route : candidates) {
      result<http_response> reply = co_await server_.api.get(route);
      if (reply && (reply->status == 307 || reply->status == 308)) reply = co_await server_.api.get(route += '/');
      if (reply && reply->ok()) routes_.push_back(route);
    }
    const server_load load = co_await look();
    idle_level_ = requests_in(load);
  }

  const std::vector<std::string>& routes() const { return routes_; }

  /// A gauge that stays up is stale or shows other clients. Either way it is the idle level from then on.
  task<> drain(run_record& record, const progress_reporter& progress) {
    using namespace std::chrono_literals;
    const time_point began = server_.api.now();
    time_point last_change = began;
    server_load before;
    while (!server_.api.interrupted()) {
      const server_load load = co_await look();
      if (!load.running) break;
      if (load.generated_tokens != before.generated_tokens || requests_in(load) != requests_in(before))
        last_change = server_.api.now();
      before = load;
      // Without a counter, work can't be told from a stale gauge, and SGLang's is refreshed every 30 s.
      const nanoseconds patience = load.generated_tokens ? 10s : 35s;
      const bool stuck = server_.api.now() - last_change > patience || server_.api.now() - began > 3min;
      if (requests_in(load) <= idle_level_ || stuck) {
        if (requests_in(load) > idle_level_) {
          record.note(
              "After a cell the server went on showing requests that were not ours or that it had not stopped.");
        }
        idle_level_ = requests_in(load);
        break;
      }
      co_await server_.api.sleep(std::clamp<nanoseconds>((server_.api.now() - began) / 2, 5ms, 500ms));
      progress.report();
    }
  }

 private:
  static double requests_in(const server_load& load) { return load.running.value_or(0) + load.queued.value_or(0); }

  task<server_load> look() {
    const time_point give_up = server_.api.now() + server_api::usual_limit;
    const load_scrape scrape(server_.api, routes_);
    while (!scrape.is_complete() && !server_.api.interrupted() && server_.api.now() < give_up)
      co_await server_.api.wait_until(give_up);
    co_return scrape.read(*server_.kind);
  }

  endpoint& server_;
  std::vector<std::string> routes_;
  double idle_level_{0};
};

}  // namespace speedmatrix::detail
