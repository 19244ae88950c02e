#include "frontend/commands/capacity_command.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/commands/capacity_page.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/sort_unique.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"
#include "speedmatrix/input/model_config.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/measure/detail/context_ladder.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"

namespace speedmatrix::frontend {
namespace {

/// Stands in for the length of a model whose config gives none.
constexpr std::int64_t assumed_model_length = 131072;

/// The spellings of SGLang, vLLM and llama.cpp. The last one's blocks of 32 elements carry their scales with them.
result<double> parse_kv_type(std::string_view text) {
  static constexpr auto types = std::to_array<std::pair<std::string_view, double>>({
      {"auto", 2},         {"bf16", 2},         {"bfloat16", 2},     {"fp16", 2},         {"f16", 2},
      {"float16", 2},      {"half", 2},         {"fp32", 4},         {"f32", 4},          {"float32", 4},
      {"fp8", 1},          {"fp8_e4m3", 1},     {"fp8_e5m2", 1},     {"int8", 1},         {"q8_0", 34.0 / 32},
      {"q5_1", 24.0 / 32}, {"q5_0", 22.0 / 32}, {"q4_1", 20.0 / 32}, {"q4_0", 18.0 / 32}, {"iq4_nl", 18.0 / 32},
  });
  for (const auto& [name, bytes] : types) {
    if (name == detail::plain_spelling(text)) return bytes;
  }
  return detail::bad_value(text, "is not a KV type: use bf16, fp16, fp32, fp8, int8, q8_0, q5_1, q5_0, q4_1 or q4_0");
}

result<model_config> load_model_config(std::string_view path) {
  const auto bytes = read_file(std::string(path));
  if (!bytes) return bytes.error();
  auto config = parse_model_config(*bytes);
  if (!config) return error{error_kind::bad_input, detail::printable(path) + ": " + config.error().message};
  return config;
}

/// Parses flags one after another, and keeps the first error.
class capacity_flags {
 public:
  /// Leaves `value` as it is if the flag was not given.
  template <class Value, class Parsed>
  void read(const std::string& flag, const std::string& text, result<Parsed> (*parse)(std::string_view), Value& value) {
    if (failure_ || text.empty()) return;
    if (auto parsed = parse(text)) {
      value = std::move(*parsed);
    } else {
      failure_ = error{error_kind::bad_input, flag + ": " + parsed.error().message};
    }
  }

  void require(bool holds, const std::string& message) {
    if (!failure_ && !holds) failure_ = error{error_kind::bad_input, message};
  }

  const std::optional<error>& failure() const { return failure_; }

 private:
  std::optional<error> failure_;
};

result<sized_model> size_model(const capacity_arguments& arguments) {
  capacity_flags flags;
  flags.require(!arguments.config.empty(), "--config is needed: the model's config.json");
  flags.require(!arguments.gpu_memory.empty(), "--gpu-memory is needed: the memory of one GPU, such as 96GiB");
  flags.require(!arguments.weights.empty(),
                "--weights is needed: the size of the model's weight files, such as 27.8GB");
  flags.require(arguments.draft_weights.empty() || !arguments.draft_config.empty(),
                "--draft-weights needs --draft-config, since the draft has a KV cache too");

  sized_model sized;
  kv_deployment& setup = sized.deployment;
  double draft_weights = 0;
  double element_bytes = kv_geometry{}.element_bytes;
  flags.read("--gpu-memory", arguments.gpu_memory, parse_bytes, setup.gpu_memory_bytes);
  flags.read("--weights", arguments.weights, parse_bytes, setup.weight_bytes);
  flags.read("--draft-weights", arguments.draft_weights, parse_bytes, draft_weights);
  flags.read("--memory-fraction", arguments.memory_fraction, parse_fraction, setup.memory_fraction);
  flags.read("--tensor-parallel", arguments.tensor_parallel, parse_count, setup.tensor_parallel);
  flags.read("--kv-type", arguments.kv_type, parse_kv_type, element_bytes);
  flags.read("--config", arguments.config, load_model_config, sized.model);
  flags.read("--draft-config", arguments.draft_config, load_model_config, sized.draft);
  if (flags.failure()) return *flags.failure();

  sized.model.geometry.element_bytes = element_bytes;
  setup.model = sized.model.geometry;
  if (sized.draft) {
    sized.draft->geometry.element_bytes = element_bytes;
    setup.draft = sized.draft->geometry;
  }
  setup.weight_bytes += draft_weights;
  auto capacity = kv_capacity::estimate(setup);
  if (!capacity) return capacity.error();
  sized.capacity = std::move(*capacity);
  return sized;
}

result<capacity_grid> read_grid(const capacity_arguments& arguments, const model_config& model) {
  const std::int64_t length = model.model_length.value_or(assumed_model_length);
  capacity_grid grid{.concurrency = plan{}.concurrency};
  capacity_flags flags;
  flags.read("--contexts", arguments.contexts, parse_contexts, grid.contexts);
  grid.max_tokens = detail::output_limit(length, grid.contexts);
  flags.read("--max-tokens", arguments.max_tokens, parse_token_count, grid.max_tokens);
  flags.read("--concurrency", arguments.concurrency, parse_counts, grid.concurrency);
  flags.require(grid.max_tokens > 0, "--max-tokens must be at least 1");
  flags.require(model.model_length || std::count(grid.contexts.begin(), grid.contexts.end(), max_context) == 0,
                "--contexts: the config gives no length, so \"max\" needs to be a number");
  if (flags.failure()) return *flags.failure();

  if (grid.contexts.empty()) grid.contexts = detail::context_ladder(length, grid.max_tokens);
  std::replace(grid.contexts.begin(), grid.contexts.end(), max_context,
               detail::longest_context(length, grid.max_tokens));
  detail::sort_unique(grid.contexts);
  detail::sort_unique(grid.concurrency);
  return grid;
}

}  // namespace

result<int> capacity_command(const capacity_arguments& arguments) {
  const auto sized = size_model(arguments);
  if (!sized) return sized.error();
  const auto grid = read_grid(arguments, sized->model);
  if (!grid) return grid.error();
  if (const auto printed = print(capacity_page(*sized, *grid)); !printed) return printed.error();
  return 0;
}

result<std::int64_t> estimate_kv_budget(const capacity_arguments& arguments) {
  const auto sized = size_model(arguments);
  if (!sized) return sized.error();
  if (!sized->has_windows()) return sized->capacity.budget_tokens();
  const kv_deployment& setup = sized->deployment;
  const auto length = static_cast<double>(sized->model.model_length.value_or(assumed_model_length));
  double bytes_per_token = 0;
  for (const kv_geometry& shape : {setup.model, setup.draft.value_or(kv_geometry{})}) {
    const double kept = std::min(1.0, static_cast<double>(shape.sliding_window) / length);
    bytes_per_token +=
        (shape.attention_layers + kept * shape.sliding_layers) * shape.layer_bytes(setup.tensor_parallel);
  }
  return static_cast<std::int64_t>(std::min(setup.pool_bytes() / bytes_per_token, 0x1p62));
}

}  // namespace speedmatrix::frontend
