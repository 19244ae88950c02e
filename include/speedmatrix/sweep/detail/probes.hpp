#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/request_results.hpp"
#include "speedmatrix/measure/workload.hpp"
#include "speedmatrix/sweep/detail/load_run.hpp"

// Completions outside any cell: to learn what the server accepts, to size and time a prompt, and to warm its cache.

namespace speedmatrix::detail {

/// A few requests at once, each with its number as its affinity if `spread`.
class probe_workload final : public workload {
 public:
  probe_workload(std::vector<int> numbers, bool spread)
      : workload({.streams = static_cast<int>(numbers.size())}), numbers_(std::move(numbers)), spread_(spread) {}

  void start(load_control& load) override {
    load.open_window(load.now());
    for (const int number : numbers_) load.send({.affinity = spread_ ? std::optional(number) : std::nullopt});
  }

 private:
  std::vector<int> numbers_;
  bool spread_;
};

struct probe_result {
  std::optional<reply_fault> fault{};
  std::optional<request_result> first{};  ///< Nothing if the sweep was interrupted before it.
  reply_count reply{};                    ///< Of the first.

  /// Without a fault.
  nanoseconds ttft() const { return *first->ttft; }
};

/// Sends probes so that none fails where the load's own request would not: it waits for a busy server, and asks for
/// more tokens where few are refused.
class prober {
 public:
  using prompt_maker = std::function<encoded_prompt()>;

  prober(endpoint& server, const sweep_limits& limits) : server_(server), limits_(limits) {}

  const sweep_limits& limits() const { return limits_; }

  task<probe_result> send(encoded_prompt prompt, int max_tokens, std::optional<nanoseconds> wait = std::nullopt) {
    return send_fresh([prompt = std::move(prompt)] { return prompt; }, max_tokens, wait);
  }

  /// Makes a prompt for each try, because one that failed may have left its own in the server's cache.
  task<probe_result> send_fresh(prompt_maker make, int max_tokens, std::optional<nanoseconds> wait = std::nullopt) {
    return find_limit({.encode = [make = std::move(make)](const request_spec&, std::size_t, int) { return make(); },
                       .max_tokens = std::max(max_tokens, server_.probing.least_limit),
                       .wait = wait.value_or(first_token_limit(limits_))});
  }

  /// Asks for one token on each of `streams` at once, and in every slot where the server has a cache for each.
  task<probe_result> warm(prompt_encoder encode, int streams, nanoseconds wait) {
    std::vector<int> numbers(static_cast<std::size_t>(streams));
    std::iota(numbers.begin(), numbers.end(), 0);
    return send_with_retries({.encode = std::move(encode),
                              .max_tokens = server_.probing.least_limit,
                              .wait = wait,
                              .numbers = std::move(numbers),
                              .spread = server_.slots().has_value()});
  }

 private:
  struct batch {
    prompt_encoder encode;
    int max_tokens;
    nanoseconds wait;
    std::vector<int> numbers{0};  ///< The streams whose prompts have not been answered yet.
    bool spread{false};
    bool was_stopped{false};  ///< Its last try ran into a time limit, or another fault that is no chance.
  };

  /// A model that reasons unseen may spend a small limit without sending a token.
  static bool may_need_another_limit(const probe_result& outcome) {
    if (!outcome.fault || outcome.fault->status != cell_status::failed || outcome.fault->busy) return false;
    if (outcome.first && outcome.first->first_token) return false;
    const int status = outcome.fault->http_status;
    return status == 400 || status == 422 || outcome.fault->mentions("_tokens") ||
           (outcome.first && outcome.first->finish_reason == "length");
  }

  /// In steps up to the load's own, so that a probe stays as short as it can.
  std::vector<int> limits_after(int refused) const {
    const int own = server_.probing.load_limit;
    std::vector<int> others;
    for (const int limit : {16, 64, 256, 1024}) {
      if (limit > refused && (limit < own || limit == 16)) others.push_back(limit);
    }
    if (own != refused && own > 16) others.push_back(own);
    return others;
  }

  /// Messages differ too much to be read, so other output limits are simply tried.
  task<probe_result> find_limit(batch probe) {
    probe_terms& terms = server_.probing;
    const int wanted = probe.max_tokens;
    probe_result outcome = co_await send_with_retries(probe);
    if (terms.accepted_limits.contains(wanted) || !may_need_another_limit(outcome)) co_return outcome;
    const std::vector<int> others = limits_after(wanted);
    for (const int limit : others) {
      probe.max_tokens = limit;
      probe_result other = co_await send_with_retries(probe);
      if (!other.fault && limit > wanted) terms.least_limit = limit;
      if (!other.fault) co_return other;
      // If no limit helps, the refusal of a modest one is the likeliest to name the true cause.
      if (limit == others.front()) outcome = other;
      if (!may_need_another_limit(other)) break;
    }
    co_return outcome;
  }

  bool may_pass(const reply_fault& fault, const batch& probe) const {
    const int status = fault.http_status;
    const bool is_our_request = status >= 300 && status < 500 && status != 408 && status != 409;
    return fault.busy || (server_.probing.expects_errors && !probe.was_stopped && !is_our_request);
  }

  task<probe_result> send_with_retries(batch probe) {
    probe_terms& terms = server_.probing;
    for (int tries = 1;; ++tries) {
      co_await server_.wait_if_asked();
      probe_result outcome = co_await send_once(probe);
      if (!outcome.fault) terms.accepted_limits.insert(probe.max_tokens);
      if (!outcome.fault || !may_pass(*outcome.fault, probe)) {
        terms.pauses.reset();
        co_return outcome;
      }
      reply_fault& fault = *outcome.fault;
      const std::optional<nanoseconds> pause = terms.pauses.next(fault.retry_after);
      if (!pause) {
        if (tries > 1) fault.reason += " That was the last of " + grouped(tries) + " tries.";
        if (fault.retry_after) fault.reason += " It asked for a wait of " + seconds_text(*fault.retry_after) + '.';
        co_return outcome;
      }
      co_await server_.api.sleep(*pause);
    }
  }

  /// Takes the requests that finish out of the batch. One that fails does not end the others.
  task<probe_result> send_once(batch& probe) {
    if (server_.api.interrupted()) {
      probe.was_stopped = true;
      co_return probe_result{.fault = reply_fault{.status = cell_status::not_run}};
    }
    const std::vector<int> numbers = std::exchange(probe.numbers, {});
    const load_options options{.stall_timeout = limits_.stall,
                               .first_token_timeout = probe.wait,
                               .max_tokens = probe.max_tokens,
                               .max_errors = error_budget{.count = static_cast<int>(numbers.size())}};
    const auto encode = [&](const request_spec& spec, std::size_t request, int /*stream*/) {
      return probe.encode(spec, static_cast<std::size_t>(numbers[request]), numbers[request]);
    };
    load_run run(server_, std::make_unique<probe_workload>(numbers, probe.spread), options, encode, false);
    run.start();
    while (!run.state().done()) co_await run.advance();
    co_await run.hang_up();

    const load_log& log = run.state().log();
    probe.was_stopped = log.stopped.has_value();
    for (std::size_t id = 0; id < numbers.size(); ++id) {
      if (!log.requests[id].finished()) probe.numbers.push_back(numbers[id]);
    }
    co_return probe_result{fault_of(run), result_of(log, 0, token_scale(log)), log.requests[0].reply};
  }

  static std::optional<reply_fault> fault_of(const load_run& run) {
    const load_log& log = run.state().log();
    const std::optional<reply_fault>& latest = run.fault();
    if (log.stopped && !(latest && log.stopped->reason.ends_with(latest->reason)))
      return reply_fault{.status = log.stopped->status, .reason = log.stopped->reason};
    if (latest) return latest;
    const auto failed = std::ranges::find_if(log.requests, &request_record::failed);
    if (failed == log.requests.end()) return std::nullopt;
    return reply_fault{.reason = log.texts[failed->error]};
  }

  endpoint& server_;
  sweep_limits limits_;
};

}  // namespace speedmatrix::detail
