#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/protocol/detail/retry.hpp"
#include "speedmatrix/protocol/detail/server_quotes.hpp"

// What a server's refusals and errors mean.

namespace speedmatrix::detail {

/// Why a reply gives no figures.
struct reply_fault {
  cell_status status{cell_status::failed};
  std::string reason{};
  int http_status{0};                        ///< If the request was refused.
  std::optional<nanoseconds> retry_after{};  ///< The wait that the server asked for.
  std::string loop_excerpt{};
  bool busy{false};      ///< The server may take the same request later.
  bool too_long{false};  ///< It never will: the prompt and output limit don't fit the model.

  bool mentions(std::string_view words) const { return contains(lower_case(reason), words); }
};

/// A server's message, read for the phrases by which servers are known to say a thing.
class server_words {
 public:
  explicit server_words(std::string_view message) : lowered_(lower_case(message)) {}

  bool say_pool_is_full() const {
    return contains_any(lowered_, {"context size has been exceeded",                             // llama.cpp
                                   "even after retracting", "exceeds the kv memory budget"}) ||  // SGLang
           (contains_any(lowered_, {"kv cache"}) && contains_any(lowered_, {"full", "space"}));
  }

  bool say_busy() const {
    return contains_any(lowered_, {"rate limit", "too many requests", "overloaded", "queue is full"});
  }

  bool say_too_long() const {
    if (contains_any(lowered_, {"too long"}))
      return !contains_any(lowered_,
                           {"took too long", "taking too long", "waited too long", "waiting too long", "queue"});
    return contains_any(lowered_, {
                                      "context length",
                                      "context size",
                                      "context window",
                                      "context limit",
                                      "context_length",          //
                                      "maximum allowed length",  // SGLang
                                      "maximum model length",
                                      "max_model_len",  // vLLM
                                      "max_num_tokens",
                                      "maximum input length",  // TensorRT-LLM
                                      "`inputs` must have less than",
                                      "`inputs` tokens + `max_new_tokens`",  // TGI
                                      "maximum number of tokens allowed",
                                      "input token count",                  // Gemini
                                      "reduce the length of the messages",  // Cerebras, Groq
                                      "input tokens exceed",                // OpenAI
                                      "maximum prompt length",              // xAI
                                      "max input length",
                                      "maximum allowed input length",  // OpenRouter
                                      "range of input length",         // DashScope
                                      "model token limit",             // Moonshot
                                  });
  }

 private:
  std::string lowered_;
};

/// A fault that `clause` gives in the server's own words. `message` is all of them, where the clause has an excerpt.
inline reply_fault server_fault(const std::string& clause, std::string_view message = {}, int http_status = 0) {
  const server_words words(message.empty() ? clause : message);
  reply_fault fault{.reason = sentence(clause), .http_status = http_status};
  const bool timed_out = http_status == 408 || http_status == 504;
  if (words.say_pool_is_full()) {
    fault.status = cell_status::over_capacity;
    fault.reason = "The KV cache was full. " + fault.reason;
  } else if (is_busy_status(http_status) || words.say_busy()) {
    fault.busy = true;
  } else if (!timed_out && words.say_too_long()) {
    fault.too_long = true;
    fault.status = cell_status::not_run;
    fault.reason = "The context doesn't fit the model. " + fault.reason;
  }
  return fault;
}

/// For a reply whose HTTP status is no success.
inline reply_fault refusal_fault(const server_quotes& quotes, const http_response& reply) {
  reply_fault fault = server_fault("the server refused a request with " + quotes.refusal_text(reply),
                                   server_error_message(reply.body), reply.status);
  fault.retry_after = retry_after(reply);
  if (fault.retry_after && fault.status == cell_status::failed) fault.busy = true;
  return fault;
}

}  // namespace speedmatrix::detail
