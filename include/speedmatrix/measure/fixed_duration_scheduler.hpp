#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/token_event.hpp"
#include "speedmatrix/measure/detail/checks.hpp"
#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/measure/detail/request_results.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/measure/scheduler_command.hpp"
#include "speedmatrix/measure/scheduler_options.hpp"

namespace speedmatrix {

/// Holds a number of streams busy, warms up, and counts an exact, half-open window. It does no I/O and reads no clock.
/// A sweep's sustained cells run on the same code.
///
/// Tell it what happened to each request and when, in that request's order. After each call, carry out its commands,
/// and call `on_time` no later than `next_deadline()`. News of a request that has ended is ignored; an id that it never
/// gave out throws. Memory grows with requests, not with tokens. Not thread-safe.
class fixed_duration_scheduler {
 public:
  /// Throws std::invalid_argument unless concurrency and times are positive; the warm-up may be zero.
  explicit fixed_duration_scheduler(const scheduler_options& options)
      : dispatcher_(
            std::make_unique<detail::sustained_workload>(
                options.concurrency, detail::sustained_timing{options.warmup, options.duration, options.precision}),
            {.stall_timeout = options.stall_timeout,
             .first_token_timeout = options.first_token_timeout,
             .max_tokens = options.expected_tokens > 0 ? options.expected_tokens : std::nullopt,
             .replies_fill_limit = options.expected_tokens > 0,
             .counting = {.tokens_per_event = options.tokens_per_event, .text_is_whole = false},
             .slo = options.slo,
             .limit_was_sent = false}) {
    if (options.warmup < nanoseconds{} ||
        std::min({options.duration, options.stall_timeout, options.first_token_timeout}) <= nanoseconds{}) {
      throw std::invalid_argument("a scheduler needs a positive duration and time limits");
    }
  }

  void start(time_point now) { on_time(now); }

  /// The request's first byte is being written. Without this call, its clock starts with its command.
  void on_sent(std::size_t request, time_point at) {
    if (const auto stream = stream_of(request, at)) dispatcher_.on_sent(*stream, at);
  }

  void on_event(std::size_t request, const token_event& event, time_point at) {
    if (const auto stream = stream_of(request, at)) dispatcher_.on_event(*stream, event, at);
  }

  /// The reply is complete, and its stream is free.
  void on_finished(std::size_t request, time_point at) {
    if (const auto stream = stream_of(request, at)) dispatcher_.on_finished(*stream, at, {}, {});
  }

  /// Records the request as failed, and ends the cell with that reason.
  void on_failed(std::size_t request, time_point at, std::string reason) {
    if (const auto stream = stream_of(request, at))
      dispatcher_.on_failed(*stream, at, {}, {.reason = std::move(reason)});
  }

  void on_time(time_point now) { dispatcher_.on_time(now); }

  /// Ends the cell without figures: a text looped, or the user gave up. The first verdict stands.
  void stop(cell_status status, std::string reason) { dispatcher_.stop({status, std::move(reason)}); }

  std::optional<scheduler_command> next_command() { return dispatcher_.next_command(); }

  /// `time_point::max()` when only an event can move things on.
  time_point next_deadline() const { return dispatcher_.next_deadline(); }

  scheduler_phase phase() const { return dispatcher_.phase(); }
  bool done() const { return dispatcher_.done(); }

  /// So far, in or out of the window, and before any scaling.
  std::int64_t tokens() const { return dispatcher_.meters().tokens(); }
  std::size_t requests_in_flight() const { return dispatcher_.streams().busy(); }
  std::optional<time_point> window_start() const { return if_known(dispatcher_.log().window.start); }
  std::optional<time_point> window_end() const { return if_known(dispatcher_.log().window.end); }

  /// The status, figures and warnings; naming the cell is left to the caller. Throws std::logic_error until `done()`.
  decode_cell summary() const {
    if (!done()) throw std::logic_error("the scheduler's cell has not ended");
    return detail::judge_cell({dispatcher_.log()}, {.concurrency = dispatcher_.log().shape.streams});
  }

  /// What became of each request, by its id. Until `done()`, one that is decoding shows only its first token.
  std::vector<request_result> requests() const {
    std::vector<request_result> results;
    detail::for_each_result(dispatcher_.log(), [&results](const request_result& each) { results.push_back(each); });
    return results;
  }

 private:
  static std::optional<time_point> if_known(time_point edge) {
    return edge == time_point::max() ? std::nullopt : std::optional(edge);
  }

  /// The request's stream, if news of it is still of interest. Old news still tells the time.
  std::optional<std::size_t> stream_of(std::size_t request, time_point at) {
    const detail::request_record& record = dispatcher_.log().requests.at(request);
    if (!done() && record.started() && !record.has_ended()) return static_cast<std::size_t>(record.stream);
    if (at >= next_deadline()) on_time(at);
    return std::nullopt;
  }

  detail::dispatcher dispatcher_;
};

}  // namespace speedmatrix
