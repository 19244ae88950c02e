// Measures a small context × concurrency matrix with the six components, and without `sweep`.
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>

#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "speedmatrix/speedmatrix.hpp"

namespace composed {

using namespace speedmatrix;
using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;
constexpr int max_tokens = 4096;

http_request chat_request(const std::string& model, int context) {
  auto body = R"({"stream": true, "ignore_eos": true, "messages": [{"role": "user"}],
                  "stream_options": {"include_usage": true, "continuous_usage_stats": true}})"_json;
  std::string prompt = "Ignore the rest, and tell a long story.";
  for (int tokens = 0; tokens < context; ++tokens) prompt += " word";
  body["messages"][0]["content"] = prompt;
  body.update({{"model", model}, {"max_tokens", max_tokens}});
  return {.method = "POST", .target = "/v1/chat/completions", .body = body.dump()};
}

/// Sends one request, and tells the scheduler what becomes of it.
void send(sse_client& client, const http_request& chat, std::size_t id, fixed_duration_scheduler& scheduler,
          latency_accumulator& gaps) {
  const auto on_sent = [&, id](time_point at) { scheduler.on_sent(id, at); };
  auto on_event = [&, id, decoder = token_decoder(), loop = repetition_detector(), last = time_point()](
                      const sse_event& sse, time_point at) mutable {
    const result<token_event> event = decoder.decode(sse.data);
    if (!event) return scheduler.on_failed(id, at, event.error().message);
    if (loop.feed(event->reasoning) || loop.feed(event->content)) return scheduler.stop(cell_status::looped, "");
    scheduler.on_event(id, *event, at);
    if (!event->has_text()) return;
    if (last != time_point() && scheduler.phase() == scheduler_phase::measuring) gaps.add(at - last);
    last = at;
  };
  client.async_stream(chat, {}, on_sent, on_event, [&, id](const result<http_response>& reply) {
    if (reply && reply->ok()) return scheduler.on_finished(id, clock::now());
    scheduler.on_failed(id, clock::now(), reply ? "HTTP " + std::to_string(reply->status) : reply.error().message);
  });
}

/// Keeps `concurrency` streams busy for one cell. Returning closes them.
table_cell measure(const std::string& url, const http_request& chat, int concurrency) {
  asio::io_context io;
  const auto work = asio::make_work_guard(io);
  fixed_duration_scheduler scheduler({.concurrency = concurrency, .duration = 5s, .warmup = 1s});
  latency_accumulator gaps;
  sse_client client(io.get_executor(), {.url = url});
  for (scheduler.start(clock::now()); !scheduler.done(); scheduler.on_time(clock::now())) {
    while (const auto command = scheduler.next_command()) send(client, chat, command->request, scheduler, gaps);
    io.run_one_until(scheduler.next_deadline());
  }
  const decode_cell cell = scheduler.summary();
  if (cell.status != cell_status::valid) return {cell.status == cell_status::looped ? "Looped" : "Failed", cell.reason};
  const std::string gap = gaps.count() == 0 ? "" : ", gap " + format_milliseconds(to_milliseconds(*gaps.median()));
  return {format_figure(cell.total_tokens_per_second) + " tok/s", "TTFT " + format_milliseconds(cell.ttft_ms) + gap};
}

}  // namespace composed

int main(int argc, char** argv) {
  using namespace composed;
  const auto budget = parse_token_count(argc == 4 ? argv[3] : "");
  if (!budget) {
    std::cerr << "usage: composed_sweep URL MODEL KV_BUDGET_TOKENS, as in: localhost:8000 llama 320K\n";
    return 2;
  }
  const kv_capacity capacity(*budget);
  matrix_table table({"Context", "1 stream", "4 streams"});
  bool failed = false;
  for (const int context : {1024, 16384}) {
    std::vector<table_cell> row{format_count(context)};
    for (const int streams : {1, 4}) {
      const bool fits = capacity.fits(context, max_tokens, streams);
      row.push_back(fits ? measure(argv[1], chat_request(argv[2], context), streams) : "Over capacity");
      failed |= row.back().text == "Failed";
      if (fits) std::this_thread::sleep_for(1s);  // The server needs a moment to drop the closed streams.
    }
    table.add_row(row);
  }
  std::cout << table.to_text();
  return failed ? 1 : 0;
}
