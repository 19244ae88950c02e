#pragma once

#include <array>
#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "speedmatrix/core/http.hpp"

namespace speedmatrix::detail {

struct header_view {
  std::string_view name{};
  std::string_view value{};
};

/// It has no initializer_list, which g++ 12 refuses inside a co_await expression (GCC bug 98056). A longer list than
/// this takes is an `http_request`'s, and so is refused there.
class headers_view {
 public:
  headers_view() = default;
  headers_view(header_view first, header_view second = {}, header_view third = {}, header_view fourth = {})
      : listed_{first, second, third, fourth} {}
  template <std::same_as<std::vector<http_header>> Headers>
  headers_view(const Headers& named) : named_(&named) {}

  std::vector<http_header> copy() const {
    if (named_ != nullptr) return *named_;
    std::vector<http_header> headers;
    for (const auto& [name, value] : listed_) {
      if (name.data() != nullptr) headers.push_back({std::string(name), std::string(value)});
    }
    return headers;
  }

 private:
  std::array<header_view, 4> listed_{};
  const std::vector<http_header>* named_{nullptr};
};

class body_view {
 public:
  body_view() = default;
  template <std::convertible_to<std::string_view> Text>
  body_view(const Text& text) : text_(text) {}
  body_view(const http_body& named) : named_(&named) {}

  http_body copy() const {
    if (named_ != nullptr) return *named_;
    return text_.empty() ? http_body() : http_body(std::string(text_));
  }

 private:
  std::string_view text_;
  const http_body* named_{nullptr};
};

/// An `http_request` that is written in braces as an argument. It owns nothing, because g++ 12 destroys the members of
/// an aggregate twice if it is built inside a co_await expression (GCC bug 99576).
struct braced_request {
  std::string_view method{"GET"};
  std::string_view target{"/"};
  headers_view headers{};
  body_view body{};
  bool expects_events{false};

  http_request copy() const {
    return {std::string(method), std::string(target), headers.copy(), body.copy(), expects_events};
  }
};

static_assert(std::is_trivially_destructible_v<braced_request>);

}  // namespace speedmatrix::detail
