#include <algorithm>
#include <cstdint>
#include <optional>

#include "frontend/cli/flag_values.hpp"
#include "frontend/commands/capacity_page.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/commands/kv_estimate.hpp"
#include "speedmatrix/core/detail/sort_unique.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/measure/detail/context_ladder.hpp"

namespace speedmatrix::frontend {
namespace {

result<int> print_capacity(const kv_inputs& inputs, capacity_grid grid, std::optional<std::int64_t> max_tokens) {
  const auto sized = size_model(inputs);
  if (!sized) return sized.error();
  const std::int64_t length = sized->model.model_length.value_or(assumed_model_length);
  grid.max_tokens = max_tokens.value_or(detail::output_limit(length, grid.contexts));
  if (grid.max_tokens < 1) return usage_error("--max-tokens must be at least 1");
  if (!sized->model.model_length && std::count(grid.contexts.begin(), grid.contexts.end(), max_context) > 0) {
    return usage_error("--contexts: the config gives no length, so \"max\" needs to be a number");
  }
  if (grid.contexts.empty()) grid.contexts = detail::context_ladder(length, grid.max_tokens);
  std::replace(grid.contexts.begin(), grid.contexts.end(), max_context,
               detail::longest_context(length, grid.max_tokens));
  detail::sort_unique(grid.contexts);
  detail::sort_unique(grid.concurrency);
  return print_and_finish(capacity_page(*sized, grid));
}

}  // namespace

result<int> capacity_command(const command_use& use) {
  kv_inputs inputs;
  capacity_grid grid{.concurrency = plan{}.concurrency};
  std::optional<std::int64_t> max_tokens;
  const std::vector<flag> grid_flags{
      {"--contexts", "LIST", "Prompt lengths in tokens (default: 8k,16k … max)", into(grid.contexts, parse_contexts)},
      {"--concurrency", "LIST", "Requests at once (default: 1,2,4 … 128)", into(grid.concurrency, parse_counts)},
      {"--max-tokens", "N", "Output tokens per request (default: 4096)", into(max_tokens, parse_token_count)}};
  return use(
      {.name = "speedmatrix capacity",
       .summary = "Estimate the size of a model's KV cache, and how many requests fit in it.",
       .examples = {"--config config.json --gpu-memory 96GiB --weights 26GiB"},
       .groups = {{"Model and GPU (the first three are required)", geometry_flags(inputs)}, {"Requests", grid_flags}},
       .run = [&](const given_flags&) { return print_capacity(inputs, grid, max_tokens); }});
}

}  // namespace speedmatrix::frontend
