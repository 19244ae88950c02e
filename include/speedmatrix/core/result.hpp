#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

enum class error_kind {
  bad_input,    ///< An option, a plan or a file is wrong.
  unreachable,  ///< No connection: name, address, port or TLS.
  refused,      ///< The server answered with an error.
  broken,       ///< The reply was cut, malformed or past a limit.
  timed_out,
  cancelled,
};

/// A failure, with a message that names its cause in plain words.
struct error {
  error_kind kind{error_kind::bad_input};
  std::string message{};

  bool operator==(const error&) const = default;
};

/// A value or an error, with the member names of std::expected. Asking for the one that is absent throws.
template <class T>
class [[nodiscard]] result {
 public:
  result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  result(speedmatrix::error failure) : state_(std::in_place_index<1>, std::move(failure)) {}

  bool has_value() const noexcept { return state_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }

  T& value() & { return checked(*this); }
  const T& value() const& { return checked(*this); }
  T value() && { return std::move(checked(*this)); }
  T value_or(T fallback) const& { return has_value() ? T(value()) : std::move(fallback); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

  const speedmatrix::error& error() const { return std::get<1>(state_); }

 private:
  /// Apart, so that the check itself is small enough to inline.
  [[noreturn]] void throw_for_value() const {
    throw std::logic_error("value() of a failed result: " + error().message);
  }

  static auto& checked(auto& self) {
    if (!self.has_value()) self.throw_for_value();
    return std::get<0>(self.state_);
  }

  std::variant<T, speedmatrix::error> state_;
};

/// Success or an error.
template <>
class [[nodiscard]] result<void> {
 public:
  result() = default;
  result(speedmatrix::error failure) : failure_(std::move(failure)) {}

  bool has_value() const noexcept { return !failure_; }
  explicit operator bool() const noexcept { return has_value(); }
  const speedmatrix::error& error() const { return failure_.value(); }

  /// Throws std::logic_error for a failure.
  void value() const {
    if (failure_) throw std::logic_error("value() of a failed result: " + failure_->message);
  }

 private:
  std::optional<speedmatrix::error> failure_;
};

}  // namespace speedmatrix
