#pragma once

#include <asio/ip/tcp.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/net/detail/connected_socket.hpp"

namespace speedmatrix::detail {

enum class handshake_state { done, wants_read, wants_write };

/// An open connection, plain or TLS. No call blocks or keeps a buffer, so one buffer serves all connections, and an
/// idle one holds no work.
class byte_stream {
 public:
  explicit byte_stream(asio::ip::tcp::socket socket) : socket_(std::move(socket)) {}
  byte_stream(const byte_stream&) = delete;
  byte_stream& operator=(const byte_stream&) = delete;
  virtual ~byte_stream() = default;

  virtual result<handshake_state> handshake() = 0;

  /// Reads the socket once, so all that it gives has one time of arrival.
  virtual transfer read(std::span<char> buffer) = 0;

  /// Sends a start of `pieces`.
  virtual transfer write(std::span<const std::string_view> pieces) = 0;

  /// Whether an idle connection is still open, with nothing to read.
  virtual bool is_reusable() = 0;

  /// Frees what a long reply does not need.
  virtual void release_buffers() {}

  connected_socket& connection() { return socket_; }
  asio::ip::tcp::socket& socket() { return socket_.asio_socket(); }

 private:
  connected_socket socket_;
};

/// Wraps a connected socket in what the URL's scheme needs.
using stream_factory = std::function<std::unique_ptr<byte_stream>(asio::ip::tcp::socket)>;

class plain_stream final : public byte_stream {
 public:
  using byte_stream::byte_stream;

  result<handshake_state> handshake() override { return handshake_state::done; }
  transfer read(std::span<char> buffer) override { return connection().receive(buffer); }
  transfer write(std::span<const std::string_view> pieces) override { return connection().send(pieces); }

  bool is_reusable() override {
    char byte = 0;
    return read({&byte, 1}).must_wait();
  }
};

inline stream_factory plain_stream_factory() {
  return [](asio::ip::tcp::socket socket) { return std::make_unique<plain_stream>(std::move(socket)); };
}

}  // namespace speedmatrix::detail
