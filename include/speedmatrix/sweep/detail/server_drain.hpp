#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/sweep/detail/probes.hpp"
#include "speedmatrix/sweep/detail/progress.hpp"
#include "speedmatrix/sweep/detail/prompt_source.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"
#include "speedmatrix/sweep/detail/server_gauges.hpp"

namespace speedmatrix::detail {

/// Waits between rows until the server has finished with the requests that we cancelled, and warns where it has not.
class server_drain {
 public:
  server_drain(endpoint& server, const sweep_limits& limits, prompt_source& source, run_record& record,
               const progress_reporter& progress)
      : server_(server), gauges_(server), limits_(limits), source_(source), record_(record), progress_(progress) {}

  /// Call it before any load, once the server is warm.
  task<> learn_idle_state() {
    first_level_ = idle_level_ = level_of(gauges_.before_any_load());
    if (idle_level_ || !server_.kind->may_outlive_connection()) co_return;
    const timed_reply reply = co_await time_a_reply();
    if (reply.is_whole) first_reply_time_ = idle_reply_time_ = reply.time;
  }

  task<> wait() {
    const cancellations cancelled = std::exchange(server_.cancelled, {});
    leftover_.clear();
    if (!cancelled.abort_refusal.empty()) {
      record_.note("The server refused to abort our requests (" + cancelled.abort_refusal +
                   "), so the sweep waits for them to end after each cell. SGLang wants its admin key for that, if it "
                   "has one.");
    }
    if (idle_level_) {
      co_await wait_on_gauges(cancelled);
    } else {
      if (cancelled.in_prefill) co_await wait_for_prefill(first_token_limit(limits_));
      if (cancelled.may_run_on || idle_reply_time_ > first_reply_time_) co_await wait_on_reply_time();
    }
    server_.cancelled = {};  // A probe that got no answer is not waited for in turn.
  }

  /// Whether the last wait ended with the server still at work.
  bool left_work_behind() const { return !leftover_.empty(); }

  /// For a prefill point or a cell that was measured after the last wait.
  template <class Row>
  void warn_of_leftovers(Row& row) const {
    const bool is_known = std::ranges::count(row.warnings, warning_code::other_traffic, &warning::code) > 0;
    if (row.status != cell_status::valid || leftover_.empty() || is_known) return;
    row.warnings.push_back(
        {warning_code::other_traffic, server_.facts.label + "When this row began, " + leftover_ +
                                          ". It may have been running requests that we had cancelled. Lower "
                                          "--max-tokens, or use --request-count, which cancels none."});
  }

 private:
  static constexpr nanoseconds usual_wait = std::chrono::minutes(3);
  static constexpr nanoseconds wait_for_whole_replies = std::chrono::minutes(15);
  static constexpr int timed_tokens = 16;

  enum class gauge_state { idle, stale, busy, unknown };
  struct gauge_reading {
    gauge_state state{gauge_state::idle};
    std::optional<double> level{};
  };
  struct timed_reply {
    nanoseconds time{};
    bool is_whole{false};
  };

  time_point now() const { return server_.api.now(); }

  /// The requests on the server, or where it doesn't count those, the tokens that they hold.
  static std::optional<double> level_of(const server_load& load) {
    return load.running ? std::optional(*load.running + load.queued.value_or(0)) : load.kv_tokens;
  }

  /// A gauge that stays up is stale or shows other clients. Either way it is the idle level from then on.
  task<> wait_on_gauges(const cancellations& cancelled) {
    // On a server that is otherwise idle the work is surely ours, and ends at its output limit.
    const bool is_ours = cancelled.may_run_on && idle_level_ == 0.0;
    const time_point give_up = now() + (is_ours ? wait_for_whole_replies : usual_wait);
    gauge_reading end = co_await follow_gauges(give_up, is_ours);
    if (cancelled.in_prefill && end.state != gauge_state::busy) {
      const nanoseconds limit = std::max(first_token_limit(limits_), usual_wait);
      const bool timed_out = co_await wait_for_prefill(limit);
      if (timed_out) leftover_ = "the server had left a request for one token unanswered for " + seconds_text(limit);
      end = co_await follow_gauges(std::max(give_up, now() + usual_wait), is_ours);  // They may be decoding now.
    }
    if (end.state == gauge_state::unknown) leftover_ = "the server had stopped reporting its request counts";
    if (!end.level) co_return;
    if (end.state != gauge_state::idle)
      record_.note(
          "After a cell, the server still reported running requests: other clients', or ours that it had not "
          "cancelled.");
    if (end.state == gauge_state::stale) first_level_ = end.level;
    if (end.level > first_level_) leftover_ = "the server's request counts were still above their idle level";
    idle_level_ = end.level;
  }

  task<gauge_reading> follow_gauges(time_point give_up, bool is_ours) {
    using namespace std::chrono_literals;
    const auto work_in = [](const server_load& load) {
      return std::tuple(level_of(load), load.generated_tokens, load.kv_tokens);
    };
    const time_point began = now();
    time_point last_change = began;
    time_point last_answer = began;
    server_load before;
    while (!server_.api.interrupted()) {
      const server_load load = co_await gauges_.look();
      const std::optional<double> level = level_of(load);
      if (!level) {
        if (now() - last_answer > 10s) co_return gauge_reading{gauge_state::unknown};
        co_await server_.api.sleep(500ms);
        progress_.report();
        continue;
      }
      last_answer = now();
      if (level <= idle_level_) {
        note_if_long(now() - began);
        co_return gauge_reading{gauge_state::idle, level};
      }
      if (work_in(load) != work_in(before)) last_change = now();
      before = load;
      // Without a count of tokens, work can't be told from a stale gauge, and SGLang's is refreshed every 30 s.
      const nanoseconds patience = load.generated_tokens || load.kv_tokens ? 10s : 35s;
      const bool stands_still = now() - last_change > patience;
      if (stands_still && !is_ours) co_return gauge_reading{gauge_state::stale, level};
      if (now() >= give_up || now() - last_change > usual_wait) co_return gauge_reading{gauge_state::busy, level};
      co_await server_.api.sleep(std::clamp<nanoseconds>((now() - began) / 2, 5ms, 500ms));
      progress_.report();
    }
    co_return gauge_reading{};
  }

  /// A request for one token is answered only after the prefills ahead of it. Each rank gets one, as a server deals
  /// them out in turn. True if it timed out: such a server is hung, and is not asked again.
  task<bool> wait_for_prefill(nanoseconds limit) {
    if (!answers_probes_) co_return false;
    sweep_limits limits = limits_;
    limits.first_token = limit;
    prober probes(server_, limits);
    const prompt_encoder encode = [this](const request_spec&, std::size_t, int) { return source_.cold_prompt(0); };
    const time_point began = now();
    const probe_result outcome =
        co_await probes.warm(encode, std::min(server_.facts.ranks, 64), first_token_limit(probes.limits()));
    answers_probes_ = !outcome.fault || now() - began < limit;
    co_return !answers_probes_;
  }

  /// Without gauges, requests that run on show only in how much they slow another down.
  task<> wait_on_reply_time() {
    record_.note(
        "Cancelled requests can keep running behind this server, and it reports no request counts, so only the speed "
        "of a short reply "
        "told when they had ended. To be sure, measure a worker directly, or use --request-count, which cancels none.");
    if (!idle_reply_time_) co_return;
    const auto is_slower = [](nanoseconds time, nanoseconds idle) { return time > idle + idle / 4; };
    const time_point began = now();
    timed_reply reply = co_await time_a_reply();
    while (is_slower(reply.time, *idle_reply_time_) && now() - began < usual_wait && !server_.api.interrupted()) {
      co_await server_.api.sleep(std::chrono::seconds(1));
      progress_.report();
      reply = co_await time_a_reply();
    }
    const bool is_slow = is_slower(reply.time, *first_reply_time_);
    idle_reply_time_ = is_slow ? reply.time : *first_reply_time_;
    if (is_slow) {
      leftover_ = "a short reply took " + seconds_text(reply.time) + ", against " + seconds_text(*first_reply_time_) +
                  " on the idle server";
    }
  }

  task<timed_reply> time_a_reply() {
    prober probes(server_, limits_);
    const time_point began = now();
    const probe_result outcome = co_await probes.send(source_.cold_prompt(0), timed_tokens);
    co_return timed_reply{now() - began, !outcome.fault && outcome.first->finish_reason == "length"};
  }

  void note_if_long(nanoseconds waited) {
    if (waited < std::chrono::seconds(10)) return;
    record_.note(
        "The server stayed busy after a cell's requests were cancelled, so the sweep waited for it. A lower "
        "--max-tokens can shorten that wait.");
  }

  endpoint& server_;
  server_gauges gauges_;
  const sweep_limits& limits_;
  prompt_source& source_;
  run_record& record_;
  const progress_reporter& progress_;

  /// Of each pair, the first is the server's own, and the second what a wait settles for since one was given up.
  std::optional<double> first_level_;
  std::optional<double> idle_level_;
  std::optional<nanoseconds> first_reply_time_;
  std::optional<nanoseconds> idle_reply_time_;
  bool answers_probes_{true};
  std::string leftover_;  ///< The sign that the server was still at work, if it was.
};

/// A drain for each replica, since each has its own idle state.
class replica_drains {
 public:
  replica_drains(endpoint& server, const sweep_limits& limits, prompt_source& source, run_record& record,
                 const progress_reporter& progress)
      : server_(server) {
    for (endpoint* replica : server.replicas) drains_.emplace_back(*replica, limits, source, record, progress);
  }

  task<> learn_idle_state() { return on_each(&server_drain::learn_idle_state); }
  task<> wait() { return on_each(&server_drain::wait); }
  bool left_work_behind() const { return std::ranges::any_of(drains_, &server_drain::left_work_behind); }

  void warn_of_leftovers(auto& row) const {
    for (const server_drain& drain : drains_) drain.warn_of_leftovers(row);
  }

 private:
  task<> on_each(task<> (server_drain::*action)()) {
    const replica_step step = [&](endpoint&, std::size_t i) { return (drains_[i].*action)(); };
    co_await on_each_replica(server_, step);
  }

  endpoint& server_;
  std::deque<server_drain> drains_;
};

}  // namespace speedmatrix::detail
