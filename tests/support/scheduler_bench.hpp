#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/checks.hpp"
#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/measure/fixed_duration_scheduler.hpp"

namespace speedmatrix::test_support {

/// A reply of known timing, with a running count.
struct paced_reply {
  nanoseconds first_token{std::chrono::milliseconds(100)};
  nanoseconds gap{std::chrono::milliseconds(10)};
  std::int64_t tokens{1'000'000};
  std::int64_t tokens_per_event{1};
  bool ends{true};  ///< If not, it falls silent after its tokens.
};

using reply_script = std::function<paced_reply(std::size_t request, time_point now)>;

/// Any workload, behind as much of the scheduler's interface as the bench needs.
class workload_scheduler : public detail::dispatcher {
 public:
  explicit workload_scheduler(std::unique_ptr<workload> load, const detail::load_options& options = {})
      : dispatcher(std::move(load), options) {}

  void start(time_point now) { on_time(now); }
  void on_sent(std::size_t request, time_point at) { dispatcher::on_sent(stream_of(request), at); }
  void on_event(std::size_t request, const token_event& event, time_point at) {
    dispatcher::on_event(stream_of(request), event, at);
  }
  void on_finished(std::size_t request, time_point at) { dispatcher::on_finished(stream_of(request), at, "", ""); }
  decode_cell summary() const { return detail::judge_cell({log()}, {}); }

 private:
  std::size_t stream_of(std::size_t request) const {
    return static_cast<std::size_t>(log().requests.at(request).stream);
  }
};

/// Plays a server to a scheduler, with no transport between them.
template <class Scheduler>
class scheduler_bench {
 public:
  scheduler_bench(Scheduler& scheduler, reply_script reply_for)
      : scheduler_(scheduler), reply_for_(std::move(reply_for)) {}

  decode_cell run() {
    scheduler_.start(now);
    for (obey(); !scheduler_.done(); obey()) {
      if (events_.empty() || scheduler_.next_deadline() < events_.begin()->first) {
        scheduler_.on_time(now = scheduler_.next_deadline());
      } else {
        deliver_next();
      }
    }
    return scheduler_.summary();
  }

  time_point now{};
  std::vector<time_point> starts;
  std::vector<std::size_t> cancelled;

 private:
  struct event {
    std::size_t request;
    paced_reply reply;
    std::int64_t sent;
  };

  void obey() {
    while (const auto command = scheduler_.next_command()) {
      if (command->action == scheduler_command::kind::cancel) {
        cancelled.push_back(command->request);
        continue;
      }
      const paced_reply reply = reply_for_(command->request, now);
      starts.push_back(now);
      scheduler_.on_sent(command->request, now);
      events_.emplace(now + reply.first_token, event{command->request, reply, 0});
    }
  }

  void deliver_next() {
    auto [at, next] = *events_.begin();
    events_.erase(events_.begin());
    now = at;
    next.sent += next.reply.tokens_per_event;
    scheduler_.on_event(next.request, {.content = "x", .completion_tokens = next.sent}, now);
    if (next.sent < next.reply.tokens) {
      events_.emplace(now + next.reply.gap, next);
    } else if (next.reply.ends) {
      scheduler_.on_finished(next.request, now);
    }
  }

  Scheduler& scheduler_;
  reply_script reply_for_;
  std::multimap<time_point, event> events_;
};

inline reply_script always(paced_reply reply) {
  return [reply](std::size_t, time_point) { return reply; };
}

decode_cell play(auto scheduler, reply_script reply_for) {
  return scheduler_bench(scheduler, std::move(reply_for)).run();
}

}  // namespace speedmatrix::test_support
