#pragma once

#include <string>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/config_fields.hpp"
#include "speedmatrix/input/detail/config_layers.hpp"
#include "speedmatrix/json/detail/value.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"

// Finds the language model in a config.json, and reads the shape of its attention.

namespace speedmatrix::detail {

/// The part of a multimodal model's config that describes its language model.
inline json language_part(const json& config) {
  for (const char* name : {"text_config", "llm_config", "language_config", "thinker_config"}) {
    if (config.contains(name) && config[name].is_object()) return language_part(config[name]);
  }
  return config;
}

/// What transformers assumes for a family where the general rules would give another value.
inline json family_defaults(const std::string& family) {
  if (family == "gemma3_text") {
    return {{"num_attention_heads", 8},    {"num_key_value_heads", 4}, {"head_dim", 256},
            {"sliding_window_pattern", 6}, {"sliding_window", 4096},   {"max_position_embeddings", 131072}};
  }
  if (family == "gemma2") return {{"head_dim", 256}, {"sliding_window_pattern", 2}};
  if (is_one_of(family, {"mistral", "mixtral"})) return {{"num_key_value_heads", 8}};
  if (family == "gemma") return {{"head_dim", 256}};
  if (family == "gpt_oss") return {{"head_dim", 64}, {"sliding_window_pattern", 2}};
  if (is_one_of(family, {"cohere2", "olmo3", "llama4_text"})) return {{"sliding_window_pattern", 4}};
  if (is_one_of(family, {"qwen3", "qwen3_vl_text", "ministral3"})) return {{"head_dim", 128}};
  if (family == "qwen3_next") return {{"head_dim", 256}, {"full_attention_interval", 4}};
  if (is_one_of(family, {"falcon", "gpt_bigcode"})) return {{"multi_query", true}};
  return json::object();
}

/// The fields of each object such as MiniMax-M3's "sparse_attention_config", named "outer.inner".
inline json nested_sparse_fields(const json& config) {
  json nested = json::object();
  for (auto outer = config.begin(); outer != config.end(); ++outer) {
    if (!outer->is_object() || !contains(outer.key(), "sparse")) continue;
    const std::string prefix = excerpt(outer.key(), 40) + '.';
    for (auto inner = outer->begin(); inner != outer->end(); ++inner) nested[prefix + inner.key()] = *inner;
  }
  return nested;
}

/// The language model's fields in one flat object, with its family's defaults.
inline config_fields language_fields(const json& config) {
  const json own = language_part(config);
  json flat = family_defaults(config_fields(own).text({"model_type"}));
  for (const auto& [outer, inner] : {std::pair{"attn_config", "kv_n_heads"}, std::pair{"attn_config", "attn_type"},
                                     std::pair{"linear_attn_config", "full_attn_layers"}}) {
    if (own.contains(outer) && own[outer].contains(inner)) flat[inner] = own[outer][inner];
  }
  flat.update(nested_sparse_fields(config));  // Servers also look for them beside the language model's part.
  flat.update(nested_sparse_fields(own));
  flat.update(own);
  return config_fields(std::move(flat));
}

/// Designs whose cache is not "the same keys and values in each attention layer".
inline void refuse_unusual_caches(config_fields& fields) {
  const std::string family = fields.text({"model_type"});
  if (fields.at({"is_encoder_decoder"}) == true) fields.cannot_size("it has an encoder and a decoder");
  if (contains(fields.at({"architectures"}).dump(), "MaskedLM") ||
      (contains(family, "bert") && fields.at({"is_decoder"}) != true))
    fields.cannot_size("it is an encoder, which has no KV cache");
  if (family.starts_with("rwkv") || is_one_of(family, {"mamba", "mamba2", "falcon_mamba", "xlstm"}))
    fields.cannot_size("it has a fixed state in place of a KV cache");
  if (family.starts_with("zamba") || family.starts_with("gemma4") || family.starts_with("longcat_flash"))
    fields.cannot_size("the layers of " + config_fields::in_quotes(family) + " don't all cache alike");
  refuse_fields(fields, {"kv_shared", "kv_source", "kv_reuse", "use_cla", "mb_per_layer"},
                "some of its layers share a KV cache");
  refuse_fields(fields,
                {"per_layer_config", "block_configs", "global_head_dim", "global_key_value", "swa_head_dim",
                 "swa_num_key_value", "key_value_heads_per_layer"},
                "its layers differ in their KV heads");
  refuse_fields(fields,
                {"index_head_dim", "index_topk", "indexer_", "compress_rat", "sparse_index", "sparse_topk",
                 "sparse_attention_freq", "use_sparse_attention"},
                "its sparse attention has a cache of its own");
  refuse_fields(fields, {"cross_attention_layers", "cross_layer_interval"}, "some of its layers attend to images");
  refuse_fields(fields, {"_loops", "loop_num", "total_ut_steps", "_cycles"}, "it runs its layers more than once");
}

inline constexpr int max_head_size = 1'000'000;

inline int read_kv_heads(config_fields& fields, int heads) {
  // Falcon names as many KV heads as query heads even when it has one.
  const bool multi_query = fields.at({"multi_query"}) == true && fields.at({"new_decoder_architecture"}) != true;
  if (multi_query || fields.text({"attn_type"}) == "multiquery_attention") return 1;
  if (fields.at({"multi_query_attention"}) == true) return fields.required_size({"multi_query_group_num"}, 1, heads);
  return fields.size({"num_key_value_heads", "num_kv_heads", "n_kv_heads", "n_head_kv", "kv_n_heads"}, 1, heads)
      .value_or(heads);
}

inline void read_attention_shape(config_fields& fields, kv_geometry& geometry) {
  if (const auto rank = fields.size({"kv_lora_rank"}, 1, max_head_size)) {
    geometry.latent_dim = *rank + fields.required_size({"qk_rope_head_dim"}, 0, max_head_size);
    return;
  }
  const int heads = fields.required_size({"num_attention_heads", "n_head", "n_heads", "num_heads"}, 1, max_head_size);
  geometry.kv_heads = read_kv_heads(fields, heads);
  if (const auto given = fields.size({"head_dim", "attention_head_dim", "kv_channels"}, 1, max_head_size)) {
    geometry.head_dim = *given;
  } else {
    const int width = fields.required_size({"hidden_size", "n_embd", "n_embed", "d_model"});
    if (width % heads != 0)
      fields.fail(R"("head_dim" is missing, and )" + grouped(heads) + " heads don't divide a width of " +
                  grouped(width));
    geometry.head_dim = width / heads;
  }
  if (fields.size({"v_head_dim"}).value_or(geometry.head_dim) != geometry.head_dim)
    fields.cannot_size(R"(its keys and values differ in size ("v_head_dim"))");
}

}  // namespace speedmatrix::detail
