#pragma once

#include <string>
#include <string_view>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/config_attention.hpp"
#include "speedmatrix/input/detail/config_fields.hpp"
#include "speedmatrix/input/detail/config_layers.hpp"
#include "speedmatrix/input/detail/json_document.hpp"
#include "speedmatrix/input/model_config.hpp"
#include "speedmatrix/json/detail/standard_form.hpp"

namespace speedmatrix {

result<model_config> parse_model_config(std::string_view bytes) {
  const auto text = detail::decode_text(bytes);
  if (!text) return text.error();
  if (detail::trimmed(*text).empty()) return error{error_kind::bad_input, "the file is empty"};
  const auto document = detail::parse_json_document(detail::to_standard_json(*text));
  if (!document) return document.error();
  if (!document->is_object()) return error{error_kind::bad_input, "this is not a model's config: it is no JSON object"};

  detail::config_fields fields = detail::language_fields(*document);
  detail::refuse_unusual_caches(fields);
  const auto length = fields.size({"max_position_embeddings", "n_positions", "max_seq_len", "max_sequence_length",
                                   "seq_length", "model_max_length"});
  const detail::layer_counts layers = detail::count_model_layers(fields, length);
  if (layers.full + layers.sliding == 0) fields.cannot_size("none of its layers has a KV cache");

  model_config config{.model_type = fields.text({"model_type"}),
                      .geometry = {.attention_layers = layers.full, .sliding_layers = layers.sliding},
                      .layers = layers.full + layers.sliding + layers.other,
                      .model_length = length,
                      .dtype = fields.text({"dtype", "torch_dtype"})};
  if (config.dtype.empty()) config.dtype = detail::config_fields(*document).text({"dtype", "torch_dtype"});
  if (layers.sliding > 0) {
    config.geometry.sliding_window = detail::attention_window(fields).value_or(0);
    if (config.geometry.sliding_window == 0) fields.fail(R"(it has sliding layers, but no "sliding_window")");
  }
  detail::read_attention_shape(fields, config.geometry);
  if (fields.fault()) return error{error_kind::bad_input, *fields.fault()};
  return config;
}

}  // namespace speedmatrix
