#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/measure/detail/early_close.hpp"
#include "speedmatrix/measure/detail/limit_watch.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/load_rules.hpp"
#include "speedmatrix/measure/detail/meter_set.hpp"
#include "speedmatrix/measure/detail/replica_dealer.hpp"
#include "speedmatrix/measure/detail/request_intake.hpp"
#include "speedmatrix/measure/detail/request_queue.hpp"
#include "speedmatrix/measure/detail/request_results.hpp"
#include "speedmatrix/measure/detail/stream_pool.hpp"
#include "speedmatrix/measure/scheduler_command.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// How a load's replies are read.
struct reading_setup {
  std::size_t workers{1};
  bool reads_lag{false};  ///< Events that have arrived may still be waiting to be read.
};

/// Runs any workload: gives its requests streams and replicas, holds them to the time limits, keeps the window, and
/// writes the log. It does no I/O and reads no clock.
///
/// Tell it what happened on each stream and when, in that stream's order. After each call, carry out its commands, and
/// call `on_time` no later than `next_deadline()`. A worker may count a reply's later events in its own meter instead.
class dispatcher : load_control {
 public:
  dispatcher(std::unique_ptr<workload> load, const load_options& options, reading_setup reading = {})
      : workload_(std::move(load)),
        log_(empty_log(workload_->shape(), options)),
        streams_(log_.shape.streams),
        meters_(reading.workers),
        limits_(log_.options),
        reads_lag_(reading.reads_lag) {}

  /// For a prompt that comes with a limit of its own, before it is sent.
  void set_output_limit(std::size_t stream, int tokens) { record_on(stream).max_tokens = tokens; }

  /// The request is made, and about to be written. Once every stream has been taken, a delay may be the server's.
  void on_ready(std::size_t stream, time_point at) {
    request_record& request = record_on(stream);
    if (!log_.shape.open || std::cmp_greater_equal(streams_.opened(), log_.shape.streams) || log_.errors.failed > 0)
      return;
    const nanoseconds delay = std::clamp<nanoseconds>(at - request.due, {}, std::chrono::minutes(30));
    request.own_delay = std::chrono::duration_cast<decltype(request.own_delay)>(delay);
  }

  void on_sent(std::size_t stream, time_point at) {
    const bool running = advance_to(at);
    request_record& request = record_on(stream);
    request.sent = at;
    request.written = true;  // Even as the load ends: the server has it all the same.
    if (!running) return;
    workload_->on_sent(result_on(stream), *this);
    on_time(at);
  }

  void on_event(std::size_t stream, const token_event& event, time_point at) {
    if (advance_to(at)) meters_.add(stream, event, at, [&] { on_first_token(stream); });
    if (needs_update_) on_time(at);
  }

  /// The reply is complete, and its stream is free.
  void on_finished(std::size_t stream, time_point at, std::string_view finish_reason, std::string_view text) {
    if (!advance_to(at)) return;
    request_record& request = record_on(stream);
    request.finish_reason = log_.texts.add(finish_reason);
    if (!request.answered() || meters_.reply(stream).tally.is_blank())
      return fail(stream, at, {.reason = "A reply ended without a single token."});
    request.finished_in_window = log_.window.contains(at) && !request.injected;
    end_request(stream, at, request_outcome::finished);
    go_on_after(stream, text);
  }

  /// Past the error budget, this ends the load. Else the stream rests as long as the server asked. False if the load
  /// had ended already.
  bool on_failed(std::size_t stream, time_point at, std::string_view finish_reason, early_end fault,
                 nanoseconds rest = {}) {
    if (!advance_to(at)) return false;
    record_on(stream).finish_reason = log_.texts.add(finish_reason);
    fail(stream, at, std::move(fault), rest);
    return true;
  }

  /// The server will never take this request, and that is no fault of the server's.
  void on_skipped(std::size_t stream, time_point at, const std::string& reason) {
    if (!advance_to(at)) return;
    end_request(stream, at, request_outcome::skipped, reason);
    --log_.errors.sent;
    if (++refused_in_a_row_ == most_refused_in_a_row)
      return stop({cell_status::not_run, "Too many requests in a row were too long. " + reason});
    go_on_after(stream, {});
  }

  /// The first call starts the load.
  void on_time(time_point now) {
    if (done()) return;
    now_ = std::max(now_, now);
    needs_update_ = false;
    if (is_closing_) return;
    if (!started_at_) {
      started_at_ = now_ = now;
      limits_.start(now);
      workload_->start(*this);
    }
    if (auto fault = intake_.admit(*workload_, *this, log_, queue_)) return stop(std::move(*fault));
    start_waiting_requests();
    if (!done()) move_window();
    if (!done() && !is_closing_) enforce_limits();
    if (!done()) set_deadline(is_closing_ ? time_point::max() : earliest_deadline());
  }

  /// The events from before this time must be read before the load can end, or be held to a time limit.
  std::optional<time_point> awaited_arrivals() const { return awaited_arrivals_; }

  void on_arrivals_read(time_point until) {
    read_until_ = until;
    if (done() || awaited_arrivals_ > until) return;
    awaited_arrivals_.reset();
    is_closing_ ? finish() : on_time(now_);
  }

  /// Ends the load without figures. The first reason stands.
  void stop(early_end why) {
    if (done()) return;
    log_.stopped = std::move(why);
    finish();
  }

  std::optional<scheduler_command> next_command() {
    if (commands_.empty()) return std::nullopt;
    const scheduler_command command = commands_.front();
    commands_.pop_front();
    return command;
  }

  /// `time_point::max()` when only an event can move things on.
  time_point next_deadline() const { return deadline_; }

  scheduler_phase phase() const { return phase_; }
  bool done() const { return phase_ == scheduler_phase::done; }
  const stream_pool& streams() const { return streams_; }
  const meter_set& meters() const { return meters_; }

  /// Complete once the load is done.
  const load_log& log() const { return log_; }

 private:
  static constexpr int most_refused_in_a_row = 1000;  ///< Skipped by the server, with no first token between.

  time_point now() const override { return now_; }

  void send(request_spec request) override {
    request.due = std::clamp(request.due.value_or(now_), *started_at_, now_ + forever);
    intake_.add(std::move(request));
  }

  void open_window(time_point at) override {
    if (!log_.window.has_start()) move_edge(&time_window::start, std::clamp(at, now_, now_ + forever));
  }

  void close_window(time_point at) override {
    if (log_.window.has_end()) return;
    move_edge(&time_window::end, std::clamp(at, now_, now_ + 3 * forever));
  }

  void set_timer(time_point at, std::uint32_t tag) override {
    intake_.add_timer(std::clamp(at, *started_at_, now_ + forever), tag);
  }

  void move_edge(time_point time_window::* edge, time_point at) {
    log_.window = meters_.move_edge(edge, at);
    early_.on_window_moved(log_, meters_, now_);
  }

  void set_deadline(time_point at) { meters_.set_deadline(deadline_ = at); }

  /// Does first what was due before `at`, because a timer can be late. False once the load is done.
  bool advance_to(time_point at) {
    if (at >= deadline_) on_time(at);
    now_ = std::max(now_, at);
    return !done();
  }

  request_record& record_on(std::size_t stream) { return log_.requests[*streams_.request_on(stream)]; }
  request_result result_on(std::size_t stream) const { return result_so_far(log_, *streams_.request_on(stream)); }

  int decoding() const { return static_cast<int>(streams_.busy() - limits_.awaiting()); }

  void on_first_token(std::size_t stream) {
    if (!log_.window.has_start()) now_ = std::max(now_, meters_.last_token());
    request_record& request = record_on(stream);
    request.reply = meters_.reply(stream);
    request.outcome = request_outcome::cancelled;
    refused_in_a_row_ = 0;
    end_wait(request);
    limits_.on_first_token(request);
    log_.most_decoding = std::max(log_.most_decoding, decoding());
    workload_->on_first_token(result_on(stream), *this);
    needs_update_ = true;  // Not from here: the meter is still in the middle of this event.
  }

  void end_wait(const request_record& request) {
    limits_.on_wait_ended(request, now_);
    if (request.injected) log_.injections.on_wait_ended(now_, meters_, log_.window);
  }

  void start_waiting_requests() {
    streams_.end_rests(now_);
    if (now_ >= log_.window.end && log_.shape.grace <= nanoseconds{}) return;
    // Else a wave that leaves some streams free would go to the replica that ended the last one latest.
    if (log_.options.replicas > 1 && deals_streams(log_.shape) && !queue_.empty()) streams_.start_over_if_idle();
    while (!queue_.empty() && streams_.has_free()) {
      auto [id, spec] = queue_.take();
      request_record& request = log_.requests[id];
      const std::size_t stream = streams_.take(id, std::move(spec));
      request.opening = !request.injected && stream >= own_streams_;
      if (request.opening) own_streams_ = stream + 1;
      if (request.injected) log_.injections.on_wait_began(now_, meters_);
      ++log_.errors.sent;
      request.stream = static_cast<int>(stream);
      request.replica = static_cast<std::uint16_t>(dealer_.deal(log_, request, streams_.spec_on(stream).affinity));
      request.sent = now_;
      meters_.begin_reply(stream, log_.options.counting.miscounts, request.injected);
      limits_.on_request_started(request, now_);
      commands_.push_back({scheduler_command::kind::start, id, request.stream});
    }
  }

  void move_window() {
    const time_window& window = log_.window;
    const bool has_run_out = intake_.next_due() == time_point::max() && queue_.empty() && streams_.busy() == 0;
    if (!window.has_start()) {
      if (has_run_out || now_ >= window.end) stop({.reason = "The load ended before its window was opened."});
      return;
    }
    if (has_run_out && !window.has_end()) log_.window.end = std::max(window.start, last_token_);
    phase_ = now_ < window.start ? scheduler_phase::warming_up : scheduler_phase::measuring;
    if (may_close_early() && now_ < window.end) close_if_precise();
    if (now_ < window.end) return;
    phase_ = scheduler_phase::finishing;
    const bool all_answered = queue_.empty() && limits_.awaiting() == 0;
    if (!all_answered && now_ < window.end + log_.shape.grace) return;
    if (!reads_lag_ || streams_.busy() == 0) return finish();
    is_closing_ = true;
    awaited_arrivals_ = std::min(now_, window.end + log_.shape.grace);
  }

  bool may_close_early() const { return early_close::applies_to(log_) && phase_ == scheduler_phase::measuring; }

  void close_if_precise() {
    if (!early_.has_new_slice(log_, now_)) return;
    streams_.for_each_busy(
        [this](std::size_t stream, std::size_t id) { log_.requests[id].reply = meters_.reply(stream); });
    if (const auto end = early_.earlier_end(log_, meters_)) move_edge(&time_window::end, *end);
  }

  /// A silence counts only as far as all has been read. Else our own pause would pass for the server's.
  void enforce_limits() {
    const time_point heard_until = reads_lag_ ? read_until_ : now_;
    if (auto late = limits_.late_first_token(log_, streams_, meters_, now_, heard_until)) return stop(std::move(*late));
    if (auto late = limits_.late_window(log_, now_)) return stop(std::move(*late));
    if (const auto stream = limits_.find_stalled(log_, streams_, meters_, heard_until)) {
      const std::string reason = "A stream stalled: nothing came for " + seconds_text(log_.options.stall_timeout) +
                                 " after " + counted(meters_.reply(*stream).whole.tokens, "token") + '.';
      end_request(*stream, now_, request_outcome::failed, reason);
      return stop({.reason = reason});
    }
    if (reads_lag_ && !awaited_arrivals_ && now_ >= limits_.next_deadline(log_)) awaited_arrivals_ = now_;
  }

  time_point earliest_deadline() const {
    const time_window& window = log_.window;
    time_point deadline = std::min(limits_.next_deadline(log_), streams_.next_rest_end());
    const auto consider = [&deadline](time_point at) { deadline = std::min(deadline, at); };
    if (phase_ == scheduler_phase::finishing) return std::min(deadline, window.end + log_.shape.grace);
    consider(intake_.next_due());
    consider(window.end);
    if (phase_ == scheduler_phase::warming_up) consider(window.start);
    if (may_close_early()) consider(early_.next_look(log_));
    return deadline;
  }

  void end_request(std::size_t stream, time_point at, request_outcome outcome, std::string_view error = {}) {
    request_record& request = record_on(stream);
    if (request.awaits_first_token()) end_wait(request);
    if (outcome == request_outcome::failed) meters_.cut_reply(stream, at);
    request.reply = meters_.reply(stream);
    // A finish reason stands in for a first token until the reply turns out to have had none.
    if (request.reply.tally.is_blank()) request.reply = {};
    request.outcome = outcome;
    request.error = log_.texts.add(error);
    request.ended = at;
    limits_.on_request_ended(request);
    if (request.answered() && !request.injected) last_token_ = std::max(last_token_, request.reply.whole.last);
  }

  /// Tells the workload of the stream's request, which has ended, and frees the stream.
  void go_on_after(std::size_t stream, std::string_view text, nanoseconds rest = {}) {
    workload_->on_result(result_on(stream), text, *this);
    if (rest > nanoseconds{}) {
      streams_.rest(stream, now_ + rest);
    } else {
      streams_.release(stream);
    }
    on_time(now_);
  }

  void fail(std::size_t stream, time_point at, early_end fault, nanoseconds rest = {}) {
    end_request(stream, at, request_outcome::failed, fault.reason);
    // What fails once the window has closed can't change what was measured in it.
    if (at >= log_.window.end && fault.status != cell_status::looped) return go_on_after(stream, {}, rest);
    if (fault.status != cell_status::failed) return stop(std::move(fault));
    ++log_.errors.failed;
    if (log_.errors.is_hopeless(log_.options.max_errors))
      return stop({.reason = log_.errors.verdict(log_.options.max_errors, fault.reason)});
    if (rest > log_.options.first_token_timeout) {
      return stop({.reason = "The server asked for a wait of " + seconds_text(rest) +
                             ", which is longer than the first-token timeout. " + fault.reason});
    }
    go_on_after(stream, {}, rest);
  }

  void finish() {
    phase_ = scheduler_phase::done;
    awaited_arrivals_.reset();
    set_deadline(time_point::max());
    meters_.close();
    now_ = std::max(now_, meters_.last_token());
    // A start that has not been handed out need not happen at all.
    for (const scheduler_command& unstarted : std::exchange(commands_, {})) {
      request_record& request = log_.requests[unstarted.request];
      if (request.written || !request.awaits_first_token()) continue;  // The caller did not wait to be told.
      request.stream = request_record::none;
      --log_.errors.sent;
      streams_.release(static_cast<std::size_t>(unstarted.stream));
    }
    streams_.for_each_busy([this](std::size_t stream, std::size_t id) {
      request_record& request = log_.requests[id];
      if (request.decoding()) meters_.cut_reply(stream, now_);
      request.reply = meters_.reply(stream);
      if (request.decoding()) log_.final_silences[id] = limits_.silence_of(request, now_);
      commands_.push_back({scheduler_command::kind::cancel, id, request.stream});
    });
    std::ranges::sort(commands_, {}, &scheduler_command::request);
    log_.tallies = meters_.tallies();
    log_.silences = meters_.silences(now_);
    log_.ended_at = now_;
  }

  std::unique_ptr<workload> workload_;
  load_log log_;
  request_intake intake_;
  request_queue queue_;
  stream_pool streams_;
  replica_dealer dealer_{log_.options.replicas};
  meter_set meters_;
  limit_watch limits_;
  std::deque<scheduler_command> commands_;
  scheduler_phase phase_{scheduler_phase::starting};
  std::optional<time_point> started_at_;
  time_point now_{};  ///< The latest time that it has heard of.
  time_point deadline_{time_point::max()};
  time_point last_token_{time_point::min()};  ///< Of the requests that have finished.
  early_close early_;
  bool reads_lag_;
  bool is_closing_{false};  ///< It is over, but for the awaited arrivals.
  std::optional<time_point> awaited_arrivals_;
  time_point read_until_{time_point::min()};
  std::size_t own_streams_{0};  ///< Those that have carried a request which was not injected.
  int refused_in_a_row_{0};
  bool needs_update_{false};
};

}  // namespace speedmatrix::detail
