#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/protocol/detail/error_message.hpp"

namespace speedmatrix::detail {

inline bool is_redirect(int status) { return status >= 300 && status < 400; }

/// Makes a server's own words fit for a message.
class server_quotes {
 public:
  explicit server_quotes(const transport& link) : link_(&link) {}

  /// The credentials in our requests' bodies, which a server may echo and the transport does not know.
  void keep_secret(std::vector<std::string> secrets) { body_secrets_ = std::move(secrets); }

  /// For the same requests on another transport.
  server_quotes quotes_on(const transport& link) const {
    server_quotes other = *this;
    other.link_ = &link;
    return other;
  }

  std::string quoted(std::string_view text) const {
    std::string words = link_->redact(std::string(trimmed(text)));
    for (const std::string& secret : body_secrets_) words = without_secret(std::move(words), secret);
    return excerpt(words);
  }

  /// "HTTP 400: the server's message"
  std::string refusal_text(const http_response& reply) const {
    // A redirect's body tends to repeat its target, credentials and all.
    const std::string_view target = is_redirect(reply.status) ? reply.header("location") : "";
    const std::string message = quoted(target.empty() ? server_error_message(reply.body)
                                                      : "a redirect to " + location_without_credentials(target));
    return "HTTP " + std::to_string(reply.status) + (message.empty() ? "" : ": " + message);
  }

 private:
  const transport* link_;
  std::vector<std::string> body_secrets_;
};

}  // namespace speedmatrix::detail
