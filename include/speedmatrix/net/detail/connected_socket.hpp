#pragma once

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <asio/error.hpp>
#include <asio/ip/tcp.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// What a read or write came to. Bytes and a fault can come together.
struct transfer {
  std::size_t bytes{0};
  asio::error_code fault{};

  /// Until the socket is ready.
  bool must_wait() const { return bytes == 0 && !fault; }
};

#if defined(__linux__)

/// Linux switches stamping on in the background, so the first bytes of a machine's first such socket may have no stamp.
inline void ask_for_stamps(int handle) {
  const int on = 1;
  ::setsockopt(handle, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
}

inline std::optional<nanoseconds> stamp_of(const msghdr& message) {
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_TIMESTAMPNS) return std::nullopt;
  timespec stamp{};
  std::memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
  return std::chrono::seconds(stamp.tv_sec) + nanoseconds(stamp.tv_nsec);
}

/// After a request Linux delays its ACKs, and a server without TCP_NODELAY then holds the first token for 40 ms.
inline void stop_delaying_acks(int handle) {
  const int on = 1;
  ::setsockopt(handle, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

#else

inline void ask_for_stamps(int /*handle*/) {}
inline std::optional<nanoseconds> stamp_of(const msghdr& /*message*/) { return std::nullopt; }
inline void stop_delaying_acks(int /*handle*/) {}

#endif

/// The system calls on a connected socket, with or without TLS above them. None blocks.
class connected_socket {
 public:
  /// What the socket itself gave, before any TLS.
  struct receipt {
    bool any_bytes{false};
    /// When the last of them arrived, on the wall clock. Segments that wait together all get the stamp of the last.
    std::optional<nanoseconds> stamp{};
  };

  explicit connected_socket(asio::ip::tcp::socket socket)
      : socket_(std::move(socket)), handle_(socket_.native_handle()) {
    asio::error_code ignored;
    protocol_ = socket_.local_endpoint(ignored).protocol();
    socket_.set_option(asio::ip::tcp::no_delay(true), ignored);  // NOLINT(bugprone-unused-return-value)
    ask_for_stamps(handle_);
  }
  connected_socket(const connected_socket&) = delete;
  connected_socket& operator=(const connected_socket&) = delete;

  ~connected_socket() {
    if (!socket_.is_open()) ::close(handle_);
  }

  int handle() const { return handle_; }

  /// To wait on. It is closed between `leave_asio` and `rejoin_asio`.
  asio::ip::tcp::socket& asio_socket() { return socket_; }

  /// Aborts any waits. From now on the socket's bytes don't wake Asio's loop.
  void leave_asio() {
    asio::error_code ignored;
    socket_.release(ignored);
  }

  asio::error_code rejoin_asio() {
    asio::error_code fault;
    socket_.assign(protocol_, handle_, fault);  // NOLINT(bugprone-unused-return-value)
    return fault;
  }

  /// Aborts any waits. Asio keeps asking epoll about writing once it has waited for that, as it does to connect, and
  /// each later wait to read would then wake the loop twice. Only a socket that it sees as new is free of that.
  asio::error_code stop_watching_writes() {
    leave_asio();
    return rejoin_asio();
  }

  /// One `recvmsg`.
  transfer receive(std::span<char> buffer) {
    alignas(cmsghdr) std::array<char, 64> control;
    iovec room{.iov_base = buffer.data(), .iov_len = buffer.size()};
    msghdr message{};
    message.msg_iov = &room;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    const ssize_t size = ::recvmsg(handle_, &message, MSG_DONTWAIT);
    latest_ = size > 0 ? receipt{true, stamp_of(message)} : receipt{};
    return size == 0 ? transfer{.fault = asio::error::eof} : outcome(size);
  }

  /// Of the latest `receive`, once.
  receipt take_receipt() { return std::exchange(latest_, {}); }

  /// Sends a start of `pieces` that is short enough not to delay other streams.
  transfer send(std::span<const std::string_view> pieces) const {
    std::array<iovec, 16> parts;
    std::size_t room = std::size_t{256} << 10U;
    msghdr message{};
    message.msg_iov = parts.data();
    for (const std::string_view piece : pieces.first(std::min(pieces.size(), parts.size()))) {
      const std::size_t size = std::min(piece.size(), room);
      message.msg_iov[message.msg_iovlen++] = {.iov_base = const_cast<char*>(piece.data()), .iov_len = size};
      room -= size;
    }
    return outcome(::sendmsg(handle_, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
  }

 private:
  static transfer outcome(ssize_t size) {
    if (size >= 0) return {.bytes = static_cast<std::size_t>(size)};
    if (errno == EAGAIN || errno == EINTR) return {};
    return {.fault = {errno, asio::error::get_system_category()}};
  }

  asio::ip::tcp::socket socket_;
  int handle_;
  asio::ip::tcp protocol_{asio::ip::tcp::v4()};
  receipt latest_;
};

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
