#pragma once

#include <optional>

#include "speedmatrix/measure/detail/load_log.hpp"

namespace speedmatrix::detail {

/// Tells how much of a request's prompt the server had cached. Servers leave out a zero, so a missing count is one
/// where other replies show that it would have come by then: SGLang sends it all along, and vLLM as a request ends.
class cached_tokens {
 public:
  explicit cached_tokens(const load_log& log) {
    for (const request_record& request : log.requests) {
      if (!request.reply.cached_tokens) continue;
      is_reported_ = true;
      comes_early_ = comes_early_ || !request.reply.tally.finished();
      is_believable_ = is_believable_ && *request.reply.cached_tokens <=
                                             request.reply.prompt_tokens.value_or(*request.reply.cached_tokens);
    }
  }

  /// False if some reply had more cached tokens than prompt tokens. Then no count is used.
  bool is_believable() const { return is_believable_; }

  /// Nothing if it is not known.
  std::optional<int> operator()(const request_record& request) const {
    const int length = request.reply.prompt_tokens.value_or(0);
    const bool is_known = request.reply.cached_tokens || comes_early_ || (is_reported_ && request.finished());
    if (length == 0 || !is_known || !is_believable_) return std::nullopt;
    return request.reply.cached_tokens.value_or(0);
  }

 private:
  bool is_reported_{false};
  bool comes_early_{false};
  bool is_believable_{true};
};

}  // namespace speedmatrix::detail
