#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/protocol/detail/server_api.hpp"

// What a server's refusals and errors mean.

namespace speedmatrix::detail {

/// Why a reply gives no figures.
struct reply_fault {
  cell_status status{cell_status::failed};
  std::string reason{};
  int http_status{0};                        ///< If the request was refused.
  std::optional<nanoseconds> retry_after{};  ///< The wait that the server asked for.
  std::string loop_excerpt{};

  bool mentions(std::string_view words) const { return contains(lower_case(reason), words); }

  bool is_too_long() const {
    return mentions("context length") || mentions("context size") || mentions("context window") ||
           mentions("context_length") || mentions("too long") || mentions("maximum allowed length") ||
           mentions("maximum model length") || mentions("max_model_len") ||  // vLLM
           mentions("max_num_tokens") || mentions("maximum input length");   // TensorRT-LLM
  }
};

/// A fault that `clause` gives in the server's own words.
inline reply_fault server_fault(std::string clause) {
  reply_fault fault{.reason = sentence(std::move(clause))};
  const bool pool_is_full = fault.mentions("context size has been exceeded") ||  // llama.cpp
                            fault.mentions("even after retracting") ||           // SGLang
                            fault.mentions("exceeds the kv memory budget") ||    // SGLang
                            (fault.mentions("kv cache") && (fault.mentions("full") || fault.mentions("space")));
  if (pool_is_full) {
    fault.status = cell_status::over_capacity;
    fault.reason = "The KV pool was full. " + fault.reason;
  }
  return fault;
}

/// For a reply whose HTTP status is no success.
inline reply_fault refusal_fault(const server_api& api, const http_response& reply) {
  reply_fault fault = server_fault("the server refused a request with " + api.refusal_text(reply));
  fault.http_status = reply.status;
  return fault;
}

}  // namespace speedmatrix::detail
