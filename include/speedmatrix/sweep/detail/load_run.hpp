#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/worker.hpp"

namespace speedmatrix::detail {

/// The wait for a first token, when `streams` prompts that each take `cold_ttft` arrive together.
inline nanoseconds first_token_limit(const sweep_limits& limits, int streams = 1, nanoseconds cold_ttft = {}) {
  const double needed = std::min(3 * to_seconds(cold_ttft) * streams, 1e6);
  return limits.first_token.value_or(std::max<nanoseconds>(std::chrono::seconds(120), from_seconds(needed)));
}

/// A workload on a server: a dispatcher, its worker, and the clock that moves them. Every completion that a sweep asks
/// for goes through here, from a one-token probe to a cell.
class load_run {
 public:
  load_run(endpoint& server, std::unique_ptr<workload> load, const load_options& options, prompt_encoder encode,
           bool detect_loops)
      : server_(server),
        dispatcher_(std::move(load), options),
        worker_(server, dispatcher_, std::move(encode), detect_loops) {}

  void start() {
    stop_if_interrupted();
    dispatcher_.on_time(server_.api.now());
    worker_.carry_out_commands();
  }

  /// Runs until `deadline`, the dispatcher's next deadline or its end, whichever is first.
  task<> advance(time_point deadline = time_point::max()) {
    server_api& api = server_.api;
    const time_point wake_at = std::min({deadline, dispatcher_.next_deadline(), api.now() + std::chrono::hours(1)});
    worker_.set_owner_wake_time(wake_at);
    if (!api.interrupted() && !dispatcher_.done()) co_await api.wait_until(wake_at);
    dispatcher_.on_time(api.now());
    stop_if_interrupted();
    worker_.carry_out_commands();
  }

  /// Ends the requests that are still open: by id first where the server needs that, and then by closing them.
  task<> hang_up() {
    const std::vector<std::string> ids = worker_.open_request_ids();
    const bool aborted = co_await abort_all(ids);
    if (!aborted && server_.kind->may_outlive_connection()) server_.cancelled.may_run_on = true;
    if (std::ssize(ids) > std::ranges::count_if(dispatcher_.log().requests, &request_record::decoding))
      server_.cancelled.in_prefill = true;
    worker_.close_streams();
  }

  const dispatcher& state() const { return dispatcher_; }
  const worker& replies() const { return worker_; }

 private:
  /// True only if the server answers each abort with a success.
  task<bool> abort_all(const std::vector<std::string>& ids) {
    constexpr std::size_t aborts_at_once = 64;
    server_api& api = server_.api;
    for (auto next = ids.begin(); next != ids.end();) {
      std::deque<server_api::call> aborts;
      for (; next != ids.end() && aborts.size() < aborts_at_once; ++next) {
        if (auto request = server_.kind->abort_request(*next)) aborts.emplace_back(api, std::move(*request));
      }
      const auto answered = [](const server_api::call& abort) { return abort.reply.has_value(); };
      const time_point give_up = api.now() + std::chrono::seconds(3);
      while (!std::ranges::all_of(aborts, answered) && api.now() < give_up) co_await api.wait_until(give_up);
      if (aborts.empty() || !std::ranges::all_of(aborts, answered)) co_return false;
      for (const server_api::call& abort : aborts) {
        const result<http_response>& reply = *abort.reply;
        if (reply && reply->status / 100 == 2) continue;
        if (reply && (reply->status == 401 || reply->status == 403))
          server_.cancelled.abort_refusal = api.refusal_text(*reply);
        co_return false;
      }
    }
    co_return true;
  }

  void stop_if_interrupted() {
    if (server_.api.interrupted()) dispatcher_.stop({cell_status::not_run, "The run was interrupted."});
  }

  endpoint& server_;
  dispatcher dispatcher_;
  worker worker_;
};

}  // namespace speedmatrix::detail
