#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/config_fields.hpp"
#include "speedmatrix/json/detail/value.hpp"

// Which layers of a model have a KV cache. Each family of models has its own way to say so.

namespace speedmatrix::detail {

inline constexpr int max_model_layers = 10'000;

struct layer_counts {
  int full{0};
  int sliding{0};
  int other{0};  ///< Convolution, state-space or feed-forward layers.
};

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Whether a field asks for anything: it is not null, false, zero or empty.
inline bool is_switched_on(const json& value) { return !value.empty() && value != false && value != 0; }

/// Refuses a config with a field that is switched on and has one of `parts` in its name.
inline void refuse_fields(config_fields& fields, std::initializer_list<std::string_view> parts,
                          const std::string& why) {
  for (auto field = fields.all().begin(); field != fields.all().end(); ++field) {
    const auto in_name = [&](std::string_view part) { return contains(field.key(), part); };
    if (is_switched_on(*field) && std::any_of(parts.begin(), parts.end(), in_name))
      fields.cannot_size(why + " (" + config_fields::in_quotes(field.key()) + ')');
  }
}

inline std::optional<int> attention_window(config_fields& fields) {
  if (fields.at({"use_sliding_window"}) == false) return std::nullopt;
  const config_fields::names spellings{"sliding_window", "attention_chunk_size", "sliding_window_size", "window_size"};
  return is_switched_on(fields.at(spellings)) ? fields.size(spellings) : std::nullopt;
}

inline void count_layer(config_fields& fields, const std::string& type, layer_counts& counts) {
  if (is_one_of(type, {"full_attention", "attention", "global", "hybrid", "*", "1"})) {
    ++counts.full;
  } else if (is_one_of(type, {"sliding_attention", "chunked_attention", "local", "hybrid_sliding"})) {
    ++counts.sliding;
  } else if (is_one_of(type, {"linear_attention", "mamba", "conv", "mlp", "moe", "M", "E", "-", "0"})) {
    ++counts.other;
  } else {
    fields.cannot_size("it has layers of the unknown type " + config_fields::in_quotes(type));
  }
}

/// A type for each layer: a list of names, MiniMax's list of 0 and 1, or Nemotron-H's string of letters.
inline std::optional<layer_counts> layers_by_type(config_fields& fields) {
  const json& types =
      fields.at({"layer_types", "layers_block_type", "attention_layers", "attn_type_list", "hybrid_override_pattern"});
  if (types.is_null()) return std::nullopt;
  layer_counts counts;
  if (types.is_string()) {
    for (const char letter : types.get<std::string>()) count_layer(fields, std::string(1, letter), counts);
  } else {
    for (const auto& type : types)
      count_layer(fields, type.is_string() ? type.get<std::string>() : type.dump(), counts);
  }
  return counts;
}

/// The numbers of the attention layers, as in LFM2, Bamba and Kimi Linear.
inline std::optional<layer_counts> layers_by_index(config_fields& fields, int layers) {
  const json& indices = fields.at({"full_attn_idxs", "attn_layer_indices", "full_attn_layers"});
  if (indices.is_null()) return std::nullopt;
  const int first = fields.has("full_attn_layers") ? 1 : 0;
  std::set<int> attention;
  for (const auto& index : indices) {
    if (indices.is_array() && index.is_number_integer() && index >= first && index < first + layers) {
      attention.insert(index.get<int>());
    } else {
      fields.fail("its list of attention layers has " + excerpt(index.dump(), 40) + ", which is not one of its layers");
    }
  }
  const auto full = static_cast<int>(attention.size());
  return layer_counts{.full = full, .other = layers - full};
}

/// One attention layer in every few, as in Qwen3-Next and Jamba.
inline std::optional<layer_counts> layers_by_interval(config_fields& fields, int layers) {
  const std::optional<int> interval = fields.size({"full_attention_interval", "attn_layer_period"});
  if (!interval) return std::nullopt;
  const int offset =
      fields.has("attn_layer_period") ? fields.required_size({"attn_layer_offset"}, 0, *interval - 1) : *interval - 1;
  const int full = layers / *interval + (layers % *interval > offset ? 1 : 0);
  return layer_counts{.full = full, .other = layers - full};
}

/// How many layers slide, where the config gives a window and no list.
inline int sliding_layer_count(config_fields& fields, int layers) {
  const std::string family = fields.text({"model_type"});
  const config_fields::names pattern{"sliding_window_pattern", "_sliding_window_pattern", "global_attn_every_n_layers"};
  if (const std::string letters = fields.text(pattern); !letters.empty()) {  // "LLLG": local and global.
    int sliding = 0;
    for (std::size_t i = 0; i < static_cast<std::size_t>(layers); ++i) sliding += letters[i % letters.size()] == 'L';
    return sliding;
  }
  if (const std::optional<int> period = fields.size(pattern)) return layers - layers / *period;
  if (is_one_of(family, {"qwen2", "qwen3"}))
    return layers - std::min(layers, fields.required_size({"max_window_layers"}, 0));
  if (!is_one_of(family, {"mistral", "ministral3", "mixtral", "phi3", "phimoe", "qwen3_moe", "starcoder2"}))
    fields.cannot_size(R"(it has a sliding window, but no "layer_types" to say in which layers)");
  return layers;
}

inline layer_counts layers_by_window(config_fields& fields, int layers, std::optional<int> model_length) {
  // Every layer of Falcon-H1 has attention beside its state.
  if (fields.text({"model_type"}) != "falcon_h1") {
    refuse_fields(fields, {"mamba", "ssm_", "state_size", "conv_", "linear_", "lru_", "hybrid", "block_types"},
                  "it does not say which of its layers have attention and which a state");
  }
  refuse_fields(fields, {"local_attention", "attention_window", "attention_types", "swa_"},
                "it does not say which of its layers have a window");
  const std::optional<int> window = attention_window(fields);
  if (!window || (model_length && *window >= *model_length)) return {.full = layers};
  const int sliding = sliding_layer_count(fields, layers);
  return {.full = layers - sliding, .sliding = sliding};
}

inline layer_counts count_model_layers(config_fields& fields, std::optional<int> model_length) {
  const config_fields::names spellings{"num_hidden_layers", "n_layer", "n_layers", "num_layers"};
  if (const auto counts = layers_by_type(fields)) {
    const int listed = counts->full + counts->sliding + counts->other;
    if (const auto layers = fields.size(spellings); layers && *layers != listed)
      fields.fail("it has " + counted(*layers, "layer") + ", but lists the types of " + grouped(listed));
    return *counts;
  }
  const int layers = fields.required_size(spellings, 1, max_model_layers);
  if (const auto counts = layers_by_index(fields, layers)) return *counts;
  if (const auto counts = layers_by_interval(fields, layers)) return *counts;
  return layers_by_window(fields, layers, model_length);
}

}  // namespace speedmatrix::detail
