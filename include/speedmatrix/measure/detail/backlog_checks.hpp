#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"

// Did the server keep up with an open load?

namespace speedmatrix::detail {

using request_milestone = time_point (*)(const request_record&);

/// A third of the time in which requests arrived. A load of so many requests goes on after the last, until it is empty.
inline time_window third_of_arrivals(const load_log& log, std::size_t number) {
  const time_point end = log.shape.requests ? std::min(log.requests.back().due, log.window.end) : log.window.end;
  const nanoseconds third = (end - log.window.start) / 3;
  const time_point start = log.window.start + third * static_cast<std::int64_t>(number);
  return {start, start + third};
}

/// How long requests usually took to reach a milestone: the median of those that arrived early and reached it.
class usual_time {
 public:
  usual_time() = default;

  /// The time to a reply's end goes with its length.
  usual_time(const load_log& log, request_milestone reached) : by_length_(reached == end_of_request) {
    const time_point early = third_of_arrivals(log, 0).end;
    std::vector<double> seconds;
    for (const request_record& request : log.requests) {
      if (request.due < early && request.answered() && reached(request) != time_point::max())
        seconds.push_back(to_seconds(reached(request) - request.due - request.own_delay) / size_of(request));
    }
    seconds_ = median_of(std::move(seconds)).value_or(0);
    // Every wait of a replay is seen to its end, so under a heavy overload even the early ones outlast the arrivals.
    if (log.shape.requests) seconds_ = std::min(seconds_, to_seconds(early - log.window.start) / 10);
  }

  /// When this request would have reached it. Our own delay is not the server's.
  time_point expected(const request_record& request) const {
    return request.due + request.own_delay + from_seconds(std::min(seconds_ * size_of(request), 1e9));
  }

 private:
  double size_of(const request_record& request) const { return by_length_ ? std::max(request.max_tokens, 1) : 1; }

  bool by_length_{false};
  double seconds_{0};
};

/// The mean number of requests in each third of the arrivals that had not reached a milestone in the time `allowed`.
/// Allowing the usual time takes out the noise of random arrivals: a server that keeps up has next to none overdue.
class backlog {
 public:
  backlog(const load_log& log, request_milestone reached, const usual_time& allowed) : log_(log), reached_(reached) {
    for (std::size_t third = 0; third < means_.size(); ++third) {
      const time_window part = third_of_arrivals(log, third);
      if (part.length() <= nanoseconds{}) return;
      for (const request_record& request : log.requests) {
        means_[third] +=
            to_seconds(overlap(part, {allowed.expected(request), reached(request)})) / to_seconds(part.length());
      }
    }
  }

  /// From each third to the next, and by more than chance. docs/method.md has the error rates.
  bool keeps_growing(const decode_cell& cell) const {
    const auto [first, middle, last] = means_;
    const double arrivals = *cell.arrivals_per_second * *cell.measured_seconds;
    const double chance = std::max({2.5, 0.35 * std::sqrt(arrivals), 2 * std::sqrt(first)});
    return last - first >= chance && middle >= first && last - middle >= (last - first) / 5;
  }

  std::string change_text() const {
    const time_point end = log_.shape.requests ? third_of_arrivals(log_, 2).end : log_.window.end;
    return " went from " + grouped(open_at(log_, log_.window.start, reached_)) + " to " +
           grouped(open_at(log_, end, reached_)) +
           (log_.shape.requests ? " by the last arrival" : " during the window");
  }

 private:
  const load_log& log_;
  request_milestone reached_;
  std::array<double, 3> means_{};
};

inline constexpr const char* overload_remedy = " The server can't keep up: lower the load, or add capacity.";

inline bool used_every_stream(const load_log& log) {
  return std::ranges::count(log.requests, log.shape.streams - 1, &request_record::stream) > 0;
}

inline std::optional<finding> check_waiting_requests(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  if (!log.shape.open) return std::nullopt;
  const backlog waiting(log, end_of_wait, usual_time(log, end_of_wait));
  // With no grace, the last arrivals had no time to be answered in. A request that was lost is no queue.
  const bool queue_was_left = log.shape.grace > nanoseconds{} &&
                              *cell.unanswered_requests > std::ranges::count_if(log.requests, starvation(log));
  if (!waiting.keeps_growing(cell) && !queue_was_left) return std::nullopt;

  std::string message = "Requests waiting for a first token" + waiting.change_text() + '.';
  if (queue_was_left) {
    message += " After " + seconds_text(log.shape.grace) + " more, " + grouped(*cell.unanswered_requests) +
               " were still waiting. Their wait so far counts as their TTFT, so the true TTFT is higher.";
  }
  if (used_every_stream(log)) {
    message += " The limit of " + counted(log.shape.streams, "request") +
               " in flight was reached, so some waited in the client. Raise --max-in-flight, or lower the load.";
  } else {
    message += overload_remedy;
  }
  return finding{warning_code::falling_behind, message};
}

/// A trace's requests may come all at once, and then no backlog grows, however long they wait for a stream.
inline std::optional<finding> check_waits_for_a_stream(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  if (!log.shape.open || !log.shape.requests || !used_every_stream(log) ||
      has_warning(cell, warning_code::falling_behind))
    return std::nullopt;
  const auto held = std::ranges::count_if(log.requests, [](const request_record& request) {
    return request.started() && request.sent - request.due - request.own_delay >= std::chrono::milliseconds(10);
  });
  if (held * 100 < std::ssize(log.requests)) return std::nullopt;
  return finding{warning_code::in_flight_limit, counted(held, "request") + " waited in the client for the limit of " +
                                                    grouped(log.shape.streams) +
                                                    " in flight, and TTFT includes that wait. Raise --max-in-flight."};
}

inline std::optional<finding> check_unfinished_requests(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  // Recorded traffic rises and falls as it likes, so more requests under way say nothing of the server.
  if (!log.shape.open || log.shape.requests || has_warning(cell, warning_code::falling_behind)) return std::nullopt;
  const auto ended_early = [&log](const request_record& request) {
    return request.finished() && request.ended <= log.window.start + log.window.length() / 10;
  };
  if (std::ranges::any_of(log.requests, ended_early)) {
    const backlog overdue(log, end_of_request, usual_time(log, end_of_request));
    if (!overdue.keeps_growing(cell)) return std::nullopt;
    return finding{warning_code::falling_behind, "Unfinished requests" + overdue.change_text() + '.' + overload_remedy};
  }

  const backlog unfinished(log, end_of_request, {});
  if (!unfinished.keeps_growing(cell)) return std::nullopt;
  finding not_steady{warning_code::not_steady,
                     "Unfinished requests" + unfinished.change_text() +
                         ", and none ended in the warm-up. Use a warm-up longer than one request, or a "
                         "lower output limit."};
  // A load that is still building up can show a miss, but not that the target holds.
  if (log.options.slo && meets_target(cell, *log.options.slo))
    not_steady.drop_figures = [](decode_cell& unproven) { unproven.slo_share.reset(); };
  return not_steady;
}

}  // namespace speedmatrix::detail
