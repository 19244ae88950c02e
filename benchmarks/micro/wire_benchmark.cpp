// From a server's bytes to token events, without a socket. The argument is the number of events.
// Last comes the other way: the body of a request.

#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "event_shapes.hpp"
#include "micro/cost_per_item.hpp"
#include "speedmatrix/protocol/detail/completion_template.hpp"
#include "speedmatrix/protocol/detail/response_decoder.hpp"
#include "speedmatrix/protocol/sse_decoder.hpp"
#include "speedmatrix/protocol/token_decoder.hpp"

namespace speedmatrix::benchmarks::wire {

constexpr std::size_t read_size = 65536;

void measure_events(benchmark::State& state, auto&& round) {
  for (int warm_up = 0; warm_up < 3; ++warm_up) round();
  const cost_per_item cost(state, static_cast<std::size_t>(state.range(0)));
  for ([[maybe_unused]] auto iteration : state) round();
}

std::vector<std::string> events_of(server_shape shape, const benchmark::State& state) {
  std::vector<std::string> events;
  for (std::int64_t count = 1; count <= state.range(0); ++count)
    events.push_back(token_event_json(shape, static_cast<std::uint64_t>(count)));
  return events;
}

void feed_in_reads(auto& decoder, std::string_view bytes, auto&& on_event) {
  for (std::size_t at = 0; at < bytes.size(); at += read_size)
    benchmark::DoNotOptimize(decoder.feed(bytes.substr(at, read_size), on_event).has_value());
}

void sse_decoding(benchmark::State& state, server_shape shape) {
  std::string bytes;
  for (const std::string& event : events_of(shape, state)) bytes += "data: " + event + "\n\n";
  sse_decoder decoder;
  measure_events(state, [&] {
    feed_in_reads(decoder, bytes, [](const sse_event& event) { benchmark::DoNotOptimize(event.data.size()); });
  });
}

void token_decoding(benchmark::State& state, server_shape shape) {
  const std::vector<std::string> events = events_of(shape, state);
  token_decoder decoder;
  measure_events(state, [&] {
    for (const std::string& event : events) benchmark::DoNotOptimize(decoder.decode(event).value());
  });
}

/// What each event would cost without the fast path.
void token_decoding_with_a_json_tree(benchmark::State& state, server_shape shape) {
  const std::vector<std::string> events = events_of(shape, state);
  measure_events(state, [&] {
    for (const std::string& event : events)
      benchmark::DoNotOptimize(detail::read_event_fields(detail::parse_json(event).value()).counts[0]);
  });
}

void bytes_to_token_events(benchmark::State& state, server_shape shape) {
  const std::string bytes = token_chunks(shape, static_cast<std::size_t>(state.range(0)));
  detail::response_decoder http;
  token_decoder tokens;
  const auto on_event = [&](const sse_event& event) { benchmark::DoNotOptimize(tokens.decode(event.data).value()); };
  feed_in_reads(http, event_stream_head, on_event);
  measure_events(state, [&] { feed_in_reads(http, bytes, on_event); });
}

/// An item is a request with an id, as SGLang gets it. Workers do this under the lock that they share.
void request_body(benchmark::State& state) {
  const detail::completion_template completions(
      {.model = "lfm",
       .optional_fields = {detail::stream_option("include_usage"), detail::stream_option("continuous_usage_stats"),
                           detail::top_level_field("ignore_eos", true)}});
  const detail::encoded_prompt prompt{.json_text = {R"("Go on.")"}};
  const detail::json own_fields = {{"rid", "speedmatrix-4c1b9e07a2f3-0000000001"}};
  const cost_per_item cost(state, 1);
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(completions.request(prompt, 4096, own_fields).body.size());
}

BENCHMARK_CAPTURE(sse_decoding, sglang, server_shape::sglang)->Arg(400)->Arg(4000);
BENCHMARK_CAPTURE(token_decoding, sglang, server_shape::sglang)->Arg(400)->Arg(4000);
BENCHMARK_CAPTURE(token_decoding, vllm, server_shape::vllm)->Arg(4000);
BENCHMARK_CAPTURE(token_decoding, llama_cpp, server_shape::llama_cpp)->Arg(4000);
BENCHMARK_CAPTURE(token_decoding, openai, server_shape::openai)->Arg(4000);
BENCHMARK_CAPTURE(token_decoding_with_a_json_tree, sglang, server_shape::sglang)->Arg(400);
BENCHMARK_CAPTURE(bytes_to_token_events, sglang, server_shape::sglang)->Arg(400)->Arg(4000);
BENCHMARK_CAPTURE(bytes_to_token_events, vllm, server_shape::vllm)->Arg(400)->Arg(4000);
BENCHMARK_CAPTURE(bytes_to_token_events, llama_cpp, server_shape::llama_cpp)->Arg(400)->Arg(4000);
BENCHMARK(request_body);

}  // namespace speedmatrix::benchmarks::wire
