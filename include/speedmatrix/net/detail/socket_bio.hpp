#pragma once

#if defined(SPEEDMATRIX_WITH_OPENSSL)

#include <openssl/bio.h>

#include <asio/error.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "speedmatrix/net/detail/connected_socket.hpp"

namespace speedmatrix::detail {

/// How OpenSSL reaches a socket. Its own way would raise SIGPIPE, and would read any number of times in one call.
///
/// OpenSSL is told of no socket fault, only to try again. So after a failed write it can still read the answer.
class socket_bio {
 public:
  using method = std::unique_ptr<BIO_METHOD, void (*)(BIO_METHOD*)>;

  explicit socket_bio(connected_socket& socket) : socket_(socket) {}
  socket_bio(const socket_bio&) = delete;
  socket_bio& operator=(const socket_bio&) = delete;

  /// Null if memory has run out.
  static method make_method() {
    method made(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "speedmatrix"), BIO_meth_free);
    if (!made) return made;
    BIO_meth_set_read_ex(made.get(), receive);
    BIO_meth_set_write_ex(made.get(), send);
    BIO_meth_set_ctrl(made.get(), [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }

  /// A BIO that must outlive neither this nor `calls`. Null if memory has run out.
  BIO* make_bio(const method& calls) {
    BIO* const bio = BIO_new(calls.get());
    if (bio == nullptr) return nullptr;
    BIO_set_data(bio, this);
    BIO_set_init(bio, 1);
    return bio;
  }

  /// Forgets the last fault. With `may_receive`, OpenSSL gets one `recv` from now on.
  void reset(bool may_receive) {
    fault_.clear();
    may_receive_ = may_receive;
    unread_ = {};
  }

  /// Reads the socket now, and keeps what came in `room` until OpenSSL has asked for it.
  void receive_ahead(std::span<char> room) {
    const transfer got = socket_.receive(room);
    fault_ = got.fault;
    unread_ = {room.data(), got.bytes};
  }

  bool has_unread() const { return !unread_.empty(); }

  const asio::error_code& fault() const { return fault_; }

 private:
  static int receive(BIO* bio, char* data, std::size_t size, std::size_t* received) {
    auto& self = *static_cast<socket_bio*>(BIO_get_data(bio));
    if (self.has_unread()) {
      const std::size_t copied = self.unread_.copy(data, size);
      self.unread_.remove_prefix(copied);
      return self.report(bio, {.bytes = copied}, BIO_FLAGS_READ, received);
    }
    const bool allowed = std::exchange(self.may_receive_, false);
    return self.report(bio, allowed ? self.socket_.receive({data, size}) : transfer{}, BIO_FLAGS_READ, received);
  }

  static int send(BIO* bio, const char* data, std::size_t size, std::size_t* sent) {
    auto& self = *static_cast<socket_bio*>(BIO_get_data(bio));
    const std::string_view piece(data, size);
    return self.report(bio, self.socket_.send({&piece, 1}), BIO_FLAGS_WRITE, sent);
  }

  int report(BIO* bio, const transfer& moved, int direction, std::size_t* bytes) {
    if (moved.fault) fault_ = moved.fault;
    *bytes = moved.bytes;
    BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    if (moved.bytes == 0) BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    return moved.bytes > 0 ? 1 : 0;
  }

  connected_socket& socket_;
  asio::error_code fault_;
  bool may_receive_{false};
  std::string_view unread_;
};

}  // namespace speedmatrix::detail

#endif
