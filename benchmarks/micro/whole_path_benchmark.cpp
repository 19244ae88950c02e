// All that a cell does with a server's bytes, through the sweep's own code: HTTP, SSE, token events, the loop detector
// and the scheduler. Only the socket is left out. An item is a token event, and bears its share of its request.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "event_shapes.hpp"
#include "micro/cost_per_item.hpp"
#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/protocol/detail/response_decoder.hpp"
#include "speedmatrix/sweep/detail/load_run.hpp"

namespace speedmatrix::benchmarks::whole_path {

/// One reply, cut into the pieces that the socket would give.
using reads = std::vector<std::string>;

reads reply_in_reads(server_shape shape, std::size_t tokens, std::size_t events_a_read, std::uint64_t reply) {
  reads pieces{std::string(event_stream_head)};
  for (std::size_t token = 0; token < tokens; ++token) {
    if (token % events_a_read == 0) pieces.emplace_back();
    pieces.back() += event_chunk(token_event_json(shape, token + 1, reply));
  }
  pieces.push_back(event_chunk(R"({"choices":[{"index":0,"delta":{},"finish_reason":"length"}]})") +
                   event_chunk("[DONE]") + std::string(last_chunk));
  return pieces;
}

/// Gives each open request one of `replies`, a read at a time and in turns. They are drawn at random, because streams
/// that all had the same id and words would be too easy. No timer fires.
class replay_transport final : public transport {
 public:
  void replay(const std::vector<reads>& replies) {
    std::deque<exchange> open = std::exchange(started_, {});
    for (exchange& each : open) each.reply = &replies[random_.below(replies.size())];
    for (std::size_t turn = 0; turn < replies.front().size(); ++turn) {
      for (exchange& each : open) {
        const std::string& bytes = (*each.reply)[turn];
        now_ += std::chrono::microseconds(1);
        if (!each.http.feed(bytes, [&](const sse_event& event) { each.handler.on_event(event, now_); })) return;
      }
    }
    for (exchange& each : open) each.handler.on_end(each.http.take_response(), now_);
  }

  exchange_id start(http_request request, reply_handler& handler) override {
    started_.emplace_back(request, handler);
    return 0;
  }

  void cancel(exchange_id /*id*/) override {}
  time_point now() const override { return now_; }
  timer_id call_at(time_point /*when*/, std::function<void()> /*callback*/) override { return 0; }
  void cancel_timer(timer_id /*id*/) override {}
  std::string address() const override { return "replay"; }

 private:
  struct exchange {
    exchange(const http_request& request, reply_handler& listener) : http(request), handler(listener) {}

    detail::response_decoder http;
    reply_handler& handler;
    const reads* reply{nullptr};
  };

  std::deque<exchange> started_;
  detail::random_source random_{1};
  time_point now_;
};

void measure_replies(benchmark::State& state, server_shape shape, std::size_t streams, std::size_t tokens,
                     std::size_t events_a_read) {
  std::vector<reads> replies(std::min<std::size_t>(streams + 1, 32));
  for (std::size_t reply = 0; reply < replies.size(); ++reply)
    replies[reply] = reply_in_reads(shape, tokens, events_a_read, reply + 1);
  replay_transport link;
  detail::endpoint server(link);
  server.kind = std::make_unique<detail::engine>();
  auto load = std::make_unique<detail::sustained_workload>(
      static_cast<int>(streams), detail::sustained_timing{.duration = std::chrono::hours(24)});
  const auto prompt = [](const request_spec&, std::size_t, int) { return detail::encoded_prompt{{R"("Go on.")"}}; };
  detail::load_run run(server, std::move(load), {.max_tokens = static_cast<int>(tokens)}, prompt, true);
  run.start();
  link.replay(replies);
  const cost_per_item cost(state, streams * tokens);
  for ([[maybe_unused]] auto iteration : state) link.replay(replies);
  const auto rounds = static_cast<std::size_t>(state.iterations()) + 1;
  if (run.state().meters().tokens() != static_cast<std::int64_t>(rounds * streams * tokens))
    state.SkipWithError("the scheduler did not count every token");
}

/// One stream in full reads. The argument is the tokens of a reply.
void bytes_to_scheduler(benchmark::State& state, server_shape shape) {
  measure_replies(state, shape, 1, static_cast<std::size_t>(state.range(0)), 128);
}

/// One event a read, as from a real server. The argument is the number of streams.
void bytes_to_scheduler_by_streams(benchmark::State& state, server_shape shape) {
  measure_replies(state, shape, static_cast<std::size_t>(state.range(0)), 2048, 1);
}

BENCHMARK_CAPTURE(bytes_to_scheduler, sglang, server_shape::sglang)->Arg(4096)->Arg(40'960);
BENCHMARK_CAPTURE(bytes_to_scheduler, vllm, server_shape::vllm)->Arg(4096)->Arg(40'960);
BENCHMARK_CAPTURE(bytes_to_scheduler, llama_cpp, server_shape::llama_cpp)->Arg(4096)->Arg(40'960);
BENCHMARK_CAPTURE(bytes_to_scheduler_by_streams, sglang, server_shape::sglang)->Arg(100)->Arg(1000);

}  // namespace speedmatrix::benchmarks::whole_path
