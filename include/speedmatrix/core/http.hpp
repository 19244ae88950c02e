#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

struct http_header {
  std::string name{};
  std::string value{};

  bool operator==(const http_header&) const = default;
};

namespace detail {

inline std::string_view header_value(const std::vector<http_header>& headers, std::string_view name) {
  for (const http_header& candidate : headers) {
    if (candidate.name == name) return candidate.value;
  }
  return {};
}

}  // namespace detail

/// A request body in pieces, so that a thousand requests share one copy of a long prompt. Copies are cheap.
class http_body {
 public:
  http_body() = default;
  http_body(std::string text) { append(std::move(text)); }

  void append(std::string text) { append(std::make_shared<const std::string>(std::move(text))); }

  /// Appends part of a shared text, and keeps that text alive.
  void append(std::shared_ptr<const std::string> text, std::size_t offset = 0, std::size_t length = std::string::npos) {
    reserve_usual();
    pieces_.push_back(std::string_view(*text).substr(offset, length));
    owners_.push_back(std::move(text));
  }

  void append(const http_body& tail) {
    reserve_usual();
    pieces_.insert(pieces_.end(), tail.pieces_.begin(), tail.pieces_.end());
    owners_.insert(owners_.end(), tail.owners_.begin(), tail.owners_.end());
  }

  const std::vector<std::string_view>& pieces() const { return pieces_; }

  std::size_t size() const {
    std::size_t total = 0;
    for (const std::string_view piece : pieces_) total += piece.size();
    return total;
  }

  std::string joined() const {
    std::string text;
    text.reserve(size());
    for (const std::string_view piece : pieces_) text += piece;
    return text;
  }

 private:
  /// Most bodies then never grow.
  void reserve_usual() {
    pieces_.reserve(8);
    owners_.reserve(8);
  }

  std::vector<std::string_view> pieces_;
  std::vector<std::shared_ptr<const std::string>> owners_;
};

/// One request. The transport adds Host, Content-Length and the credentials.
struct http_request {
  std::string method{"GET"};
  std::string target{"/"};
  std::vector<http_header> headers{};
  http_body body{};  ///< Sent as application/json unless a header says otherwise.
  /// Read a 2xx reply as an event stream even when its Content-Type is missing or text/plain.
  bool expects_events{false};
};

/// A whole reply, of any status.
struct http_response {
  int status{0};
  std::vector<http_header> headers{};  ///< Names are in lower case.
  std::string body{};                  ///< Empty for an event stream, whose events were delivered one by one.

  bool ok() const { return status >= 200 && status < 300; }

  /// The first header of that lower-case name, or nothing.
  std::string_view header(std::string_view name) const { return detail::header_value(headers, name); }
};

/// One server-sent event. The views belong to the decoder, and last until the callback returns.
struct sse_event {
  std::string_view data{};
  std::string_view type{"message"};
  std::string_view id{};  ///< The last event id so far.
};

}  // namespace speedmatrix
