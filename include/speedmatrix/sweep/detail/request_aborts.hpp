#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/sweep/detail/each_replica.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"

namespace speedmatrix::detail {

/// A request that a server may still be working on.
struct open_request {
  std::string id{};
  std::size_t replica{0};
  std::size_t request{0};  ///< In the log.
  bool is_decoding{false};
};

/// Asks the server to end them by their ids. True only if it answers each abort with a success.
inline task<bool> abort_all(endpoint& server, const std::vector<open_request>& requests) {
  constexpr std::size_t aborts_at_once = 64;
  server_api& api = server.api;
  for (auto next = requests.begin(); next != requests.end();) {
    std::deque<server_api::call> aborts;
    for (; next != requests.end() && aborts.size() < aborts_at_once; ++next) {
      if (auto request = server.kind->abort_request(next->id)) aborts.emplace_back(api, std::move(*request));
    }
    const auto answered = [](const server_api::call& abort) { return abort.reply.has_value(); };
    const time_point give_up = api.now() + std::chrono::seconds(3);
    while (!std::ranges::all_of(aborts, answered) && api.now() < give_up) co_await api.wait_until(give_up);
    if (aborts.empty() || !std::ranges::all_of(aborts, answered)) co_return false;
    for (const server_api::call& abort : aborts) {
      const result<http_response>& reply = *abort.reply;
      if (reply && reply->status / 100 == 2) continue;
      if (reply && (reply->status == 401 || reply->status == 403))
        server.cancelled.abort_refusal = api.refusal_text(*reply);
      co_return false;
    }
  }
  co_return true;
}

/// Aborts each on its own replica, and notes there what may be left for the wait after the row.
inline task<> abort_on_replicas(endpoint& server, std::vector<open_request> requests) {
  std::vector<std::vector<open_request>> by_replica(server.replicas.size());
  for (open_request& request : requests) by_replica[request.replica].push_back(std::move(request));
  const replica_step abort_its_own = [&by_replica](endpoint& replica, std::size_t number) -> task<> {
    const std::vector<open_request>& its_own = by_replica[number];
    if (!std::ranges::all_of(its_own, &open_request::is_decoding)) replica.cancelled.in_prefill = true;
    const bool aborted = co_await abort_all(replica, its_own);
    if (!aborted && replica.kind->may_outlive_connection()) replica.cancelled.may_run_on = true;
  };
  co_await on_each_replica(server, abort_its_own);
}

}  // namespace speedmatrix::detail
