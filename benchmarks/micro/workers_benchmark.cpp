// A cell's load on several workers, each with a thread and an io_context, on the real clock. Their transports replay
// token_server's bytes, so no server takes a core. end_to_end/workers.py runs this and makes the tables.

#include <benchmark/benchmark.h>

#include <asio/dispatch.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "end_to_end/reply_text.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/net/detail/timer_queue.hpp"
#include "speedmatrix/protocol/detail/response_decoder.hpp"
#include "speedmatrix/sweep/detail/load_run.hpp"

namespace speedmatrix::benchmarks::replayed {

/// The head and the first token, and then reads of 64 KiB.
std::vector<std::string> reply_in_reads(std::int64_t tokens, std::uint64_t number) {
  reply_text text({.prompt_tokens = 1024, .tokens = tokens}, number);
  std::vector<std::string> reads{std::string(event_stream_head)};
  text.append_token(reads.front());
  std::string rest;
  while (!text.done()) text.append_token(rest);
  for (std::size_t at = 0; at < rest.size(); at += 65536) reads.push_back(rest.substr(at, 65536));
  return reads;
}

/// Gives its open requests a read each, in turns, for as long as it has any.
class replaying_transport final : public transport {
 public:
  explicit replaying_transport(std::int64_t tokens)
      : replies_{reply_in_reads(tokens, 1), reply_in_reads(tokens, 2), reply_in_reads(tokens, 3)} {}

  asio::io_context& io() { return io_; }
  std::int64_t requests_ended() const { return requests_ended_; }

  /// The time in all the calls that take the load's lock: an upper bound on the time for which they hold it.
  nanoseconds time_in_locking_calls() const { return time_in_locking_calls_; }

  exchange_id start(http_request request, reply_handler& handler) override {
    const exchange_id id = ++last_id_;
    open_.emplace_back(id, request, handler, replies_[id % replies_.size()]);
    if (!std::exchange(is_reading_, true)) asio::post(io_, [this] { take_turn(); });
    return id;
  }

  void cancel(exchange_id id) override {
    if (const auto found = std::ranges::find(open_, id, &exchange::id); found != open_.end()) found->is_over = true;
  }

  time_point now() const override { return timers_->now(); }
  timer_id call_at(time_point when, std::function<void()> callback) override {
    return timers_->call_at(when, std::move(callback));
  }
  void cancel_timer(timer_id id) override { timers_->cancel_timer(id); }
  void dispatch(std::function<void()> work) override { asio::dispatch(io_, std::move(work)); }
  std::string address() const override { return "replay"; }

 private:
  struct exchange {
    exchange(exchange_id number, const http_request& request, reply_handler& listener,
             const std::vector<std::string>& reply)
        : id(number), http(request), handler(listener), reads(reply) {}

    exchange_id id;
    detail::response_decoder http;
    reply_handler& handler;
    const std::vector<std::string>& reads;
    std::size_t next_read{0};
    bool is_over{false};
  };

  void take_turn() {
    if (!open_.front().is_over) read(open_.front());
    if (open_.front().is_over) {
      open_.pop_front();
    } else {
      open_.splice(open_.end(), open_, open_.begin());
    }
    is_reading_ = !open_.empty();
    if (is_reading_) asio::post(io_, [this] { take_turn(); });
  }

  void read(exchange& each) {
    const bool is_first = each.next_read == 0;
    if (is_first) locking([&] { each.handler.on_sent(now()); });
    const time_point at = now();
    const auto on_event = [&](const sse_event& event) {
      if (each.is_over) return;
      if (is_first) return locking([&] { each.handler.on_event(event, at); });
      each.handler.on_event(event, at);
    };
    const bool decoded = each.http.feed(each.reads[each.next_read++], on_event).has_value();
    if (each.is_over || (decoded && each.next_read < each.reads.size())) return;
    each.is_over = true;
    ++requests_ended_;
    locking([&] { each.handler.on_end(each.http.take_response(), at); });
  }

  void locking(auto call) {
    const time_point began = now();
    call();
    time_in_locking_calls_ += now() - began;
  }

  asio::io_context io_{1};
  std::shared_ptr<detail::timer_queue> timers_{std::make_shared<detail::timer_queue>(io_.get_executor())};
  std::vector<std::vector<std::string>> replies_;
  std::list<exchange> open_;
  exchange_id last_id_{0};
  bool is_reading_{false};
  std::int64_t requests_ended_{0};
  nanoseconds time_in_locking_calls_{};
};

/// The transports, and a thread for each but the first.
class worker_threads {
 public:
  worker_threads(std::size_t workers, std::int64_t tokens) {
    while (links.size() < workers) guards_.emplace_back(links.emplace_back(tokens).io().get_executor());
    for (std::size_t worker = 1; worker < workers; ++worker)
      threads_.emplace_back([&io = links[worker].io()] { io.run(); });
  }

  void join() {
    guards_.clear();
    for (std::thread& thread : threads_) thread.join();
  }

  std::deque<replaying_transport> links;

 private:
  std::deque<asio::executor_work_guard<asio::io_context::executor_type>> guards_;
  std::vector<std::thread> threads_;
};

detail::task<> run_until_interrupted(detail::load_run& run, bool& ended) {
  run.start();
  while (run.phase() != scheduler_phase::done) co_await run.advance();
  co_await run.hang_up();
  ended = true;
}

/// The arguments are the workers, and the tokens of a reply.
void workers(benchmark::State& state) {
  constexpr int streams = 64;
  const auto count = static_cast<std::size_t>(state.range(0));
  const auto tokens = static_cast<int>(state.range(1));
  worker_threads team(count, tokens);
  asio::io_context& io = team.links.front().io();
  detail::endpoint server(team.links.front());
  for (std::size_t worker = 1; worker < count; ++worker) server.links.push_back({&team.links[worker]});
  server.kind = std::make_unique<detail::engine>();
  server.requests.optional_fields = {detail::top_level_field("ignore_eos", true),
                                     detail::stream_option("include_usage"),
                                     detail::stream_option("continuous_usage_stats")};
  auto load = std::make_unique<detail::sustained_workload>(streams,
                                                           detail::sustained_timing{.duration = std::chrono::hours(1)});
  const auto prompt = [](const request_spec&, std::size_t, int) { return detail::encoded_prompt{{R"("Go on.")"}}; };
  detail::load_run run(server, std::move(load), {.max_tokens = tokens}, prompt, true, count);
  const auto tokens_so_far = [&run] {
    const auto held = run.lock();
    return run.state().meters().tokens();
  };

  bool ended = false;
  detail::task<> cell = run_until_interrupted(run, ended);
  asio::post(io, [&cell] { cell.start(); });
  io.run_for(std::chrono::milliseconds(50));
  const std::int64_t warm_up = tokens_so_far();
  for ([[maybe_unused]] auto iteration : state) io.run_for(std::chrono::milliseconds(50));
  state.counters["events"] = {static_cast<double>(tokens_so_far() - warm_up), benchmark::Counter::kIsRate};

  if (ended) state.SkipWithError("the load ended by itself");
  server.api.interrupt();
  while (!ended) io.run_one();  // NOLINT(bugprone-infinite-loop): the task sets it.
  team.join();
  nanoseconds locking{};
  std::int64_t requests = 0;
  for (const replaying_transport& link : team.links) {
    locking += link.time_in_locking_calls();
    requests += link.requests_ended();
  }
  state.counters["locking/request"] = to_seconds(locking) / static_cast<double>(std::max<std::int64_t>(requests, 1));
}

BENCHMARK(workers)->ArgsProduct({{1, 2, 4, 8, 16}, {4096, 64}})->UseRealTime();

}  // namespace speedmatrix::benchmarks::replayed
