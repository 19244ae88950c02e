#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/sweep/detail/endpoint.hpp"

namespace speedmatrix::detail {

/// One look at the server's load. The replies stay unparsed until `read`, so that it can be taken inside a window.
class load_scrape {
 public:
  load_scrape(server_api& api, const std::vector<std::string>& routes) : asked_at_(api.now()) {
    for (const std::string& route : routes) calls_.emplace_back(api, get_request(route));
  }

  bool is_complete() const {
    return std::all_of(calls_.begin(), calls_.end(), [](const auto& call) { return call.reply.has_value(); });
  }

  time_point asked_at() const { return asked_at_; }

  /// When the last reply came.
  time_point taken_at() const { return std::ranges::max_element(calls_, {}, &server_api::call::ended_at)->ended_at; }

  server_load read(const engine& server) const {
    server_load load;
    for (const server_api::call& call : calls_) {
      if (call.succeeded()) server.read_load((*call.reply)->body, load);
    }
    return load;
  }

 private:
  time_point asked_at_;
  std::deque<server_api::call> calls_;
};

/// The routes that show the server's load.
class server_gauges {
 public:
  explicit server_gauges(endpoint& server) : server_(server) {}

  /// Finds the routes that answer, and takes a first look. Call it before any request.
  task<> find() {
    const std::vector<std::string> candidates = server_.kind->load_routes();
    for (std::string route : candidates) {
      result<http_response> reply = co_await server_.api.get(route);
      if (reply && (reply->status == 307 || reply->status == 308)) reply = co_await server_.api.get(route += '/');
      if (reply && reply->ok()) routes_.push_back(route);
    }
    before_any_load_ = co_await look();
  }

  const std::vector<std::string>& routes() const { return routes_; }
  const server_load& before_any_load() const { return before_any_load_; }

  task<server_load> look() const {
    const time_point give_up = server_.api.now() + server_api::usual_limit;
    const load_scrape scrape(server_.api, routes_);
    while (!scrape.is_complete() && !server_.api.interrupted() && server_.api.now() < give_up)
      co_await server_.api.wait_until(give_up);
    co_return scrape.read(*server_.kind);
  }

 private:
  endpoint& server_;
  std::vector<std::string> routes_;
  server_load before_any_load_;
};

}  // namespace speedmatrix::detail
