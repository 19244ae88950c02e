#pragma once

#include <asio/buffer.hpp>
#include <asio/error.hpp>
#include <asio/ip/tcp.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// The system calls on a connected socket, with or without TLS above them. None blocks.

namespace speedmatrix::detail {

/// What a read or write came to. Bytes and a fault can come together.
struct transfer {
  std::size_t bytes{0};
  asio::error_code fault{};

  /// Until the socket is ready.
  bool must_wait() const { return bytes == 0 && !fault; }
};

inline void prepare_socket(asio::ip::tcp::socket& socket) {
  asio::error_code ignored;
  socket.set_option(asio::ip::tcp::no_delay(true), ignored);  // NOLINT(bugprone-unused-return-value)
  socket.non_blocking(true, ignored);                         // NOLINT(bugprone-unused-return-value)
}

/// One `recv`.
inline transfer receive_some(asio::ip::tcp::socket& socket, std::span<char> buffer) {
  transfer got;
  got.bytes = socket.read_some(asio::mutable_buffer(buffer.data(), buffer.size()), got.fault);
  if (got.fault && got.fault == asio::error::would_block) got.fault.clear();
  return got;
}

/// Sends a start of `pieces` that is short enough not to delay other streams.
inline transfer send_some(asio::ip::tcp::socket& socket, std::span<const std::string_view> pieces) {
  std::array<asio::const_buffer, 16> buffers;
  std::size_t room = std::size_t{256} << 10U;
  for (std::size_t i = 0; i < std::min(pieces.size(), buffers.size()); ++i) {
    buffers[i] = asio::const_buffer(pieces[i].data(), std::min(pieces[i].size(), room));
    room -= buffers[i].size();
  }
  transfer sent;
  sent.bytes = socket.write_some(buffers, sent.fault);
  if (sent.fault == asio::error::would_block) sent.fault.clear();
  return sent;
}

/// After a request Linux delays its ACKs, and a server without TCP_NODELAY then holds the first token for 40 ms.
inline void stop_delaying_acks([[maybe_unused]] asio::ip::tcp::socket& socket) {
#if defined(TCP_QUICKACK)
  const int on = 1;
  ::setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
#endif
}

/// Aborts any waits. Asio keeps asking epoll about writing once it has waited for that, as it does to connect, and each
/// later wait to read would then wake the loop twice. Only a socket that it sees as new is free of that.
inline asio::error_code stop_watching_writes(asio::ip::tcp::socket& socket) {
  asio::error_code fault;
  const asio::ip::tcp protocol = socket.local_endpoint(fault).protocol();
  if (fault) return fault;
  const auto handle = socket.release(fault);
  if (!fault) socket.assign(protocol, handle, fault);  // NOLINT(bugprone-unused-return-value)
  if (!fault) socket.non_blocking(true, fault);        // NOLINT(bugprone-unused-return-value)
  return fault;
}

/// A system error in plain words, with the remedy where there is one.
inline std::string socket_fault_text(const asio::error_code& fault) {
  if (fault == asio::error::connection_refused) return "connection refused; is the server running on that port?";
  if (fault == asio::error::no_descriptors) return "too many open files; raise the limit with ulimit -n";
  if (fault == asio::error::eof) return "the server closed the connection";
  if (fault == asio::error::connection_reset || fault == asio::error::broken_pipe)
    return "the server reset the connection";
  std::string text = fault.message();
  if (!text.empty() && text[0] >= 'A' && text[0] <= 'Z') text[0] = static_cast<char>(text[0] - 'A' + 'a');
  return text;
}

}  // namespace speedmatrix::detail
