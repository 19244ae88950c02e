#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "speedmatrix/measure/detail/request_results.hpp"
#include "speedmatrix/measure/workload.hpp"
#include "speedmatrix/sweep/detail/load_run.hpp"

// Completions outside any cell: to learn what the server accepts, to size and time a prompt, and to warm its cache.

namespace speedmatrix::detail {

/// A few requests at once, each with its number as its affinity if `spread`.
class probe_workload final : public workload {
 public:
  probe_workload(int count, bool spread) : workload({.streams = count}), spread_(spread) {}

  void start(load_control& load) override {
    load.open_window(load.now());
    for (int number = 0; number < shape().streams; ++number)
      load.send({.affinity = spread_ ? std::optional(number) : std::nullopt});
  }

 private:
  bool spread_;
};

struct probe_result {
  std::optional<reply_fault> fault{};
  std::optional<request_result> first{};  ///< Nothing if the sweep was interrupted before it.
  token_tally tally{};                    ///< Of the first.

  /// Without a fault.
  nanoseconds ttft() const { return *first->ttft; }
};

class prober {
 public:
  prober(endpoint& server, const sweep_limits& limits) : server_(server), limits_(limits) {}

  const sweep_limits& limits() const { return limits_; }

  task<probe_result> send(encoded_prompt prompt, int max_tokens, std::optional<nanoseconds> wait = std::nullopt) {
    prompt_encoder encode = [prompt = std::move(prompt)](const request_spec&, std::size_t, int) { return prompt; };
    return run(std::make_unique<probe_workload>(1, false), std::move(encode), max_tokens,
               wait.value_or(first_token_limit(limits_)));
  }

  /// Asks for one token on each of `streams` at once, and in every slot where the server has a cache for each.
  task<probe_result> warm(prompt_encoder encode, int streams, nanoseconds cold_ttft) {
    return run(std::make_unique<probe_workload>(streams, server_.slots().has_value()), std::move(encode), 1,
               first_token_limit(limits_, streams, cold_ttft));
  }

 private:
  task<probe_result> run(std::unique_ptr<workload> load, prompt_encoder encode, int max_tokens, nanoseconds wait) {
    if (server_.api.interrupted()) co_return probe_result{.fault = reply_fault{.status = cell_status::not_run}};
    const load_options options{.stall_timeout = limits_.stall, .first_token_timeout = wait, .max_tokens = max_tokens};
    load_run probe(server_, std::move(load), options, std::move(encode), false);
    probe.start();
    while (!probe.state().done()) co_await probe.advance();
    co_await probe.hang_up();

    const load_log& log = probe.state().log();
    probe_result outcome{probe.replies().fault(), result_of(log, 0, token_scale(log)), log.requests[0].reply.tally};
    if (!outcome.fault && log.stopped)
      outcome.fault = reply_fault{.status = log.stopped->status, .reason = log.stopped->reason};
    co_return outcome;
  }

  endpoint& server_;
  sweep_limits limits_;
};

}  // namespace speedmatrix::detail
