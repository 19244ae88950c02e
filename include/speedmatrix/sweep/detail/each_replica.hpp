#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"

// Does one thing on all replicas side by side, so that a rack takes no longer than its slowest server.

namespace speedmatrix::detail {

using replica_step = std::function<task<>(endpoint& replica, std::size_t number)>;
using fallible_replica_step = std::function<task<result<void>>(endpoint& replica, std::size_t number)>;

inline task<> count_when_done(task<> work, std::size_t& done, server_api& waiter) {
  co_await work;
  ++done;
  waiter.wake();
}

/// A step may wait only on its own replica's `api`.
inline task<> on_each_replica(endpoint& server, const replica_step& step) {
  const std::size_t count = server.replicas.size();
  if (count == 1) co_return co_await step(server, 0);
  std::size_t done = 0;
  std::vector<task<>> steps;
  steps.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    steps.emplace_back(count_when_done(step(*server.replicas[i], i), done, server.api)).start();
  // NOLINTNEXTLINE(bugprone-infinite-loop): the steps count it up.
  while (done < count) co_await server.api.wait_until(server.api.now() + std::chrono::hours(1));
}

/// The first replica's failure, if any has one, with its address.
inline task<result<void>> try_on_each_replica(endpoint& server, const fallible_replica_step& step) {
  std::vector<result<void>> outcomes(server.replicas.size());
  const replica_step keep_outcome = [&](endpoint& replica, std::size_t i) -> task<> {
    outcomes[i] = co_await step(replica, i);
  };
  co_await on_each_replica(server, keep_outcome);
  std::optional<error> first;
  std::size_t others = 0;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i]) continue;
    others += first ? 1U : 0U;
    if (first) continue;
    first = outcomes[i].error();
    const std::string address = server.replicas[i]->api.link().address();
    if (outcomes.size() > 1 && !contains(first->message, address))
      first->message.insert(0, "replica " + address + ": ");
  }
  if (!first) co_return result<void>();
  if (others > 0) first->message += "; " + counted(others, "more replica") + " can't be used either";
  co_return *first;
}

}  // namespace speedmatrix::detail
