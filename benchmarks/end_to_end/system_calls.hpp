#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <span>
#include <system_error>

#include "speedmatrix/core/time.hpp"

// The few Linux calls of the server and the bare reader. Neither uses Asio, so its cost counts against speedmatrix.

namespace speedmatrix::benchmarks {

/// For calls that fail only when the machine can't run the benchmark.
inline int checked(int outcome, const char* call) {
  if (outcome < 0) throw std::system_error(errno, std::generic_category(), call);
  return outcome;
}

inline sockaddr_in loopback_address(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

inline void switch_on(int socket, int level, int option) {
  const int on = 1;
  checked(::setsockopt(socket, level, option, &on, sizeof on), "setsockopt");
}

inline void watch(int poller, int operation, int socket, std::uint32_t events) {
  epoll_event wanted{.events = events, .data = {.fd = socket}};
  checked(::epoll_ctl(poller, operation, socket, &wanted), "epoll_ctl");
}

/// How far the calendar is ahead of the monotonic clock. A pause between the readings would move a stamp by its length.
inline nanoseconds calendar_lead() {
  while (true) {
    const time_point before = std::chrono::steady_clock::now();
    const nanoseconds calendar = std::chrono::system_clock::now().time_since_epoch();
    if (std::chrono::steady_clock::now() - before < std::chrono::microseconds(20))
      return calendar - before.time_since_epoch();
  }
}

struct stamped_read {
  ssize_t size{0};
  time_point arrived{};
};

/// With SO_TIMESTAMPNS the kernel tells when the bytes came, so the time that they waited for us is known too.
inline stamped_read receive_stamped(int socket, std::span<char> buffer) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
  iovec room{.iov_base = buffer.data(), .iov_len = buffer.size()};
  msghdr message{};
  message.msg_iov = &room;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  stamped_read got{.size = ::recvmsg(socket, &message, 0), .arrived = std::chrono::steady_clock::now()};
  if (const cmsghdr* header = got.size > 0 ? CMSG_FIRSTHDR(&message) : nullptr) {
    timespec stamp{};
    std::memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
    got.arrived = time_point(std::chrono::seconds(stamp.tv_sec) + nanoseconds(stamp.tv_nsec) - calendar_lead());
  }
  return got;
}

}  // namespace speedmatrix::benchmarks
