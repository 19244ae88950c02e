#include "frontend/commands/kv_estimate.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "frontend/cli/flag_values.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"
#include "speedmatrix/input/quantities.hpp"

namespace speedmatrix::frontend {
namespace {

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
  constexpr std::size_t max_config_mib = 16;
  const auto bytes = read_file(std::string(path), max_config_mib);
  if (!bytes) return bytes.error();
  auto config = parse_model_config(*bytes);
  if (!config) return error{error_kind::bad_input, detail::printable(path) + ": " + config.error().message};
  return config;
}

}  // namespace

std::vector<flag> geometry_flags(kv_inputs& inputs) {
  constexpr detail::flag_rules with_config{.needs = "--config"};
  kv_deployment& setup = inputs.deployment;
  return {{"--config", "FILE", "The model's Hugging Face config.json", into(inputs.model, load_model_config),
           detail::flag_rules{.needs = "--gpu-memory --weights"}},
          {"--gpu-memory", "SIZE", "Memory of one GPU, such as 96GiB", into(inputs.gpu_memory, parse_bytes)},
          {"--weights", "SIZE", "Total size of the weight files, such as 25.9GiB",
           into(setup.weight_bytes, parse_bytes), with_config},
          {"--memory-fraction", "F", "Share of GPU memory for weights and KV cache (default: 0.9)",
           into(setup.memory_fraction, parse_fraction), with_config},
          {"--tensor-parallel,--tp", "N", "GPUs that the model is split over (default: 1)",
           into(setup.tensor_parallel, parse_count), with_config},
          offering({"bf16", "fp16", "fp32", "fp8", "int8", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0"},
                   {"--kv-type", "TYPE", "Data type of the KV cache, such as fp8 or q8_0 (default: bf16)",
                    into(inputs.element_bytes, parse_kv_type), with_config}),
          {"--draft-config", "FILE", "The config.json of a draft model", into(inputs.draft, load_model_config),
           with_config},
          {"--draft-weights", "SIZE", "Size of the draft model's weights, if --weights leaves them out",
           into(inputs.draft_weights, parse_bytes), detail::flag_rules{.needs = "--draft-config"}}};
}

result<sized_model> size_model(const kv_inputs& inputs) {
  if (!inputs.model || !inputs.gpu_memory) return usage_error("--config is needed: the model's config.json");
  sized_model sized{.model = *inputs.model, .draft = inputs.draft, .deployment = inputs.deployment};
  kv_deployment& setup = sized.deployment;
  setup.gpu_memory_bytes = *inputs.gpu_memory;
  sized.model.geometry.element_bytes = inputs.element_bytes;
  setup.model = sized.model.geometry;
  if (sized.draft) {
    sized.draft->geometry.element_bytes = inputs.element_bytes;
    setup.draft = sized.draft->geometry;
  }
  setup.weight_bytes += inputs.draft_weights;
  auto capacity = kv_capacity::estimate(setup);
  if (!capacity) return capacity.error();
  sized.capacity = std::move(*capacity);
  return sized;
}

result<std::int64_t> estimate_kv_budget(const kv_inputs& inputs) {
  const auto sized = size_model(inputs);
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
