#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/protocol/detail/server_api.hpp"
#include "speedmatrix/sweep/options.hpp"

namespace speedmatrix::detail {

/// A sweep's transports, by worker and then by replica. The first of all is its own.
using worker_links = std::vector<std::vector<transport*>>;

/// A worker that takes longer than this to answer is not being run.
inline constexpr nanoseconds worker_answer_limit = std::chrono::seconds(15);

inline std::string stuck_worker_reason() {
  return "A worker thread did not respond for " + seconds_text(worker_answer_limit) + ", so its streams were not read.";
}

inline worker_links links_of(transport& own, const sweep_options& options) {
  worker_links links{{&own}};
  links.front().insert(links.front().end(), options.replicas.begin(), options.replicas.end());
  links.insert(links.end(), options.workers.begin(), options.workers.end());
  return links;
}

inline result<void> check_links(const worker_links& links) {
  const std::vector<transport*>& own = links.front();
  for (const std::vector<transport*>& each : links) {
    if (std::ranges::count(each, nullptr) > 0)
      return error{error_kind::bad_input, "a replica's or a worker's transport is null"};
    if (!std::ranges::equal(each, own, {}, &transport::address, &transport::address)) {
      return error{error_kind::bad_input,
                   "each worker needs one transport to the sweep's server, and then one to each replica, in order"};
    }
  }
  return {};
}

/// Else a worker's streams would look like requests that the server never answers.
inline task<result<void>> check_workers_run(server_api& api, const worker_links& links) {
  const auto silent = std::make_shared<std::atomic<std::size_t>>(links.size() - 1);
  for (std::size_t worker = 1; worker < links.size(); ++worker)
    links[worker].front()->dispatch([silent] { --*silent; });
  const time_point give_up = api.now() + worker_answer_limit;
  while (*silent > 0 && api.now() < give_up && !api.interrupted()) co_await api.sleep(std::chrono::milliseconds(1));
  if (*silent == 0) co_return result<void>();
  co_return error{error_kind::bad_input, "nothing has run a worker's executor for " +
                                             seconds_text(worker_answer_limit) +
                                             ": give it a thread, and a work guard"};
}

}  // namespace speedmatrix::detail
