#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/sweep/detail/each_replica.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"

namespace speedmatrix::detail {

/// Adds one of `count` replicas' loads. A sum that one of them lacks is not known.
inline void add_load(server_load& sum, const server_load& one, std::size_t count) {
  using load = server_load;
  for (const auto figure : {&load::running, &load::queued, &load::kv_tokens, &load::generated_tokens, &load::drafts,
                            &load::draft_tokens, &load::accepted_tokens, &load::prompt_tokens})
    sum.*figure = sum.*figure && one.*figure ? std::optional(*(sum.*figure) + *(one.*figure)) : std::nullopt;
  for (const auto figure : {&load::accept_rate, &load::accept_length}) {
    std::optional<double>& mean = sum.*figure;
    mean = mean && one.*figure ? std::optional(*mean + (*(one.*figure) - *mean) / static_cast<double>(count))
                               : std::nullopt;
  }
  sum.cached_tokens += one.cached_tokens;
  if (sum.omits_first_tokens != one.omits_first_tokens) sum.generated_tokens.reset();
}

/// One look at the load of all replicas. The replies stay unparsed until `read`, so that it can be taken inside a
/// window.
class load_scrape {
 public:
  explicit load_scrape(endpoint& server) : server_(server), asked_at_(server.api.now()) {
    for (endpoint* replica : server.replicas) {
      for (const std::string& route : replica->gauge_routes) calls_.emplace_back(replica->api, get_request(route));
    }
  }

  bool is_complete() const {
    return std::all_of(calls_.begin(), calls_.end(), [](const auto& call) { return call.reply.has_value(); });
  }

  task<> wait_until(time_point give_up) const {
    auto call = calls_.begin();
    for (endpoint* replica : server_.replicas) {
      server_api& api = replica->api;
      for (const auto end = call + std::ssize(replica->gauge_routes); call != end; ++call) {
        while (!call->reply && !api.interrupted() && api.now() < give_up) co_await api.wait_until(give_up);
      }
    }
  }

  time_point asked_at() const { return asked_at_; }

  /// When the last reply came.
  time_point taken_at() const { return std::ranges::max_element(calls_, {}, &server_api::call::ended_at)->ended_at; }

  server_load read() const {
    server_load sum;
    auto call = calls_.begin();
    for (std::size_t count = 0; const endpoint* replica : server_.replicas) {
      server_load load;
      for (const auto end = call + std::ssize(replica->gauge_routes); call != end; ++call) {
        if (call->succeeded()) replica->kind->read_load((*call->reply)->body, load);
      }
      if (++count == 1) sum = load;
      if (count > 1) add_load(sum, load, count);
    }
    return sum;
  }

 private:
  endpoint& server_;
  time_point asked_at_;
  std::deque<server_api::call> calls_;  ///< By replica, and then by route.
};

/// The routes that show the load of a server, or of all its replicas.
class server_gauges {
 public:
  explicit server_gauges(endpoint& server) : server_(server) {}

  /// Finds the routes that answer, and takes a first look. Call it before any request.
  task<> find() {
    const replica_step find_its_routes = [](endpoint& replica, std::size_t) { return find_routes(replica); };
    co_await on_each_replica(server_, find_its_routes);
    if (server_.replicas.size() > 1) server_.before_any_load = co_await look();
  }

  const server_load& before_any_load() const { return server_.before_any_load; }

  task<server_load> look() const {
    const load_scrape scrape(server_);
    co_await scrape.wait_until(server_.api.now() + server_api::usual_limit);
    co_return scrape.read();
  }

 private:
  static task<> find_routes(endpoint& server) {
    const std::vector<std::string> candidates = server.kind->load_routes();
    for (std::string route : candidates) {
      result<http_response> reply = co_await server.api.get(route);
      if (reply && (reply->status == 307 || reply->status == 308)) reply = co_await server.api.get(route += '/');
      if (reply && reply->ok()) server.gauge_routes.push_back(route);
    }
    const server_gauges its_own(server);
    server.before_any_load = co_await its_own.look();
  }

  endpoint& server_;
};

}  // namespace speedmatrix::detail
