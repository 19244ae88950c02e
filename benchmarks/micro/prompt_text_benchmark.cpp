#include <benchmark/benchmark.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "micro/cost_per_item.hpp"
#include "speedmatrix/measure/detail/even_text.hpp"
#include "speedmatrix/measure/detail/prompt_text.hpp"
#include "speedmatrix/sweep/detail/ideal_cache.hpp"
#include "speedmatrix/sweep/detail/segment_text.hpp"

namespace speedmatrix::prompt_text_benchmark {

/// An item is a token, taken as five bytes. The larger size is a 256K prompt.
void prompt_of_tokens(benchmark::State& state) {
  const auto tokens = static_cast<std::size_t>(state.range(0));
  std::uint64_t seed = 0;
  const benchmarks::cost_per_item cost(state, tokens);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(detail::prompt_text(++seed, 5 * tokens));
}
BENCHMARK(prompt_of_tokens)->Arg(26'214)->Arg(262'144)->Unit(benchmark::kMillisecond);

/// An item is a new prompt of 4K tokens with a shared prefix, made and entered in the ideal cache.
void prompt_of_segments(benchmark::State& state) {
  const detail::segment_text text(detail::escaped_text(detail::even_text(1, std::size_t{1} << 19U)), {}, true);
  const detail::load_log log;
  detail::ideal_cache ideal;
  std::array prompt{prompt_segment{.tokens = 1024}, prompt_segment{.tokens = 3072}};
  const benchmarks::cost_per_item cost(state, 1);
  for ([[maybe_unused]] auto iteration : state) {
    ++prompt.back().id;
    benchmark::DoNotOptimize(text.encode(prompt, 1));
    benchmark::DoNotOptimize(ideal.add(prompt, 1, log));
  }
}
BENCHMARK(prompt_of_segments);

}  // namespace speedmatrix::prompt_text_benchmark
