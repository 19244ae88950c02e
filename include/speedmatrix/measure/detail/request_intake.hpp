#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/load_rules.hpp"
#include "speedmatrix/measure/detail/request_queue.hpp"
#include "speedmatrix/measure/detail/request_results.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// Holds a workload's timers and requests until their time. Then a request enters the log, and is queued or skipped.
class request_intake {
 public:
  /// `request.due` is set.
  void add(request_spec request) { schedule_.add(std::move(request)); }
  void add_timer(time_point at, std::uint32_t tag) { timers_.emplace(at, tag); }

  time_point next_due() const { return std::min(schedule_.next_due(), next_timer()); }

  /// Takes all that is due by `control.now()` and inside the window. Gives a reason if the load can't go on.
  std::optional<early_end> admit(workload& load, load_control& control, load_log& log, request_queue& queue) {
    const auto is_due = [&](time_point at) { return at <= control.now() && at < log.window.end; };
    for (std::size_t allowed = timers_.size() + longest_chain; is_due(next_timer());) {
      if (allowed-- == 0) return early_end{.reason = "The workload set one timer after another for the same moment."};
      const auto timer = timers_.extract(timers_.begin());
      load.on_timer(timer.key(), timer.mapped(), control);
    }

    const auto announced = static_cast<std::size_t>(std::max(log.shape.requests.value_or(0), 0));
    for (std::size_t allowed = schedule_.size() + announced + longest_chain; is_due(schedule_.next_due());) {
      request_spec spec = schedule_.take();
      const std::size_t id = log.requests.size();
      const std::string obstacle = reason_to_skip(spec, log.options);
      if (id > 0 && *spec.due <= log.requests.back().due && allowed-- == 0) return endless_chain(obstacle);
      log.requests.push_back(record_of_spec(spec, obstacle, log));
      load.on_due(result_so_far(log, id), control);
      if (obstacle.empty()) {
        queue.add(id, std::move(spec));
      } else {
        load.on_result(result_so_far(log, id), {}, control);
      }
    }
    return std::nullopt;
  }

 private:
  /// A workload that answers each due or skipped request with another at once would never let time move on.
  static constexpr std::size_t longest_chain = 100'000;

  static early_end endless_chain(const std::string& obstacle) {
    return {.reason = obstacle.empty() ? "The workload sent one request after another for the same moment."
                                       : "Too many requests in a row were skipped. " + obstacle};
  }

  static request_record record_of_spec(const request_spec& spec, const std::string& obstacle, load_log& log) {
    return {.due = *spec.due,
            .conversation = spec.conversation.value_or(request_record::none),
            .turn = spec.turn.value_or(request_record::none),
            .max_tokens = spec.max_tokens.value_or(log.options.max_tokens.value_or(request_record::none)),
            .error = log.texts.add(obstacle),
            .tag = spec.tag,
            .outcome = obstacle.empty() ? request_outcome::unanswered : request_outcome::skipped,
            .warmup = spec.warmup,
            .injected = spec.injected};
  }

  time_point next_timer() const { return timers_.empty() ? time_point::max() : timers_.begin()->first; }

  request_schedule schedule_;
  std::multimap<time_point, std::uint32_t> timers_;
};

}  // namespace speedmatrix::detail
