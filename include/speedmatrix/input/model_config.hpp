#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/measure/kv_capacity.hpp"

namespace speedmatrix {

/// What a Hugging Face config.json says about a language model's KV cache. The strings are the file's own text.
struct model_config {
  std::string model_type{};
  /// Its elements have 2 bytes whatever `dtype` says: by default, servers load a float32 model in 16 bits too.
  kv_geometry geometry{};
  int layers{0};  ///< With or without a KV cache.
  std::optional<std::int64_t> model_length{};
  std::string dtype{};

  bool operator==(const model_config&) const = default;
};

/// Reads the bytes of a config.json: grouped-query, multi-query and latent attention, sliding windows, hybrid models,
/// and the language part of a multimodal one. A design that it can't size exactly is an error that names the field in
/// question. Every error is `bad_input`.
SPEEDMATRIX_DECL result<model_config> parse_model_config(std::string_view bytes);

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/input/impl/model_config.ipp"
#endif
