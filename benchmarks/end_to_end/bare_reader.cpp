// The least that any client must do: keep the streams busy, and read their bytes. It parses nothing.
//
//   bare_reader PORT STREAMS PROMPT_TOKENS MAX_TOKENS BYTES_A_READ [--tls]     runs until it is killed

#include <fcntl.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "end_to_end/system_calls.hpp"
#include "event_shapes.hpp"

namespace speedmatrix::benchmarks {
namespace {

std::string chat_request(std::size_t prompt_tokens, const std::string& max_tokens) {
  const std::string body = R"({"stream":true,"max_tokens":)" + max_tokens +
                           R"(,"messages":[{"role":"user","content":")" + std::string(4 * prompt_tokens, 'a') +
                           R"("}]})";
  return "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: " + std::to_string(body.size()) +
         "\r\n\r\n" + body;
}

int connect_to(std::uint16_t port) {
  const int socket = checked(::socket(AF_INET, SOCK_STREAM, 0), "socket");
  const sockaddr_in server = loopback_address(port);
  checked(::connect(socket, reinterpret_cast<const sockaddr*>(&server), sizeof server), "connect");
  switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

class plain_stream {
 public:
  plain_stream(int socket, std::size_t /*bytes_a_read*/) : socket_(socket) {}

  void send(std::string_view bytes) const {
    while (!bytes.empty()) {
      const int sent = checked(static_cast<int>(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL)), "send");
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
  }

  void read(std::span<char> buffer, auto on_bytes) const {
    const ssize_t size = ::recv(socket_, buffer.data(), buffer.size(), 0);
    if (size <= 0) throw std::runtime_error("the server closed a connection");
    on_bytes(std::string_view(buffer.data(), static_cast<std::size_t>(size)));
  }

 private:
  int socket_;
};

/// OpenSSL reads ahead, so a record costs one call to the kernel at most.
class decrypting_stream {
 public:
  decrypting_stream(int socket, std::size_t bytes_a_read) {
    SSL_set_fd(ssl_.get(), socket);
    SSL_set_read_ahead(ssl_.get(), 1);
    SSL_set_default_read_buffer_len(ssl_.get(), bytes_a_read);
    if (SSL_connect(ssl_.get()) != 1) throw std::runtime_error("the TLS handshake failed");
    checked(::fcntl(socket, F_SETFL, O_NONBLOCK), "fcntl");
  }

  void send(std::string_view bytes) const {
    for (std::size_t sent = 0; SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &sent) != 1;)
      expect(SSL_ERROR_WANT_WRITE);
  }

  void read(std::span<char> buffer, auto on_bytes) const {
    do {
      std::size_t size = 0;
      if (SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &size) != 1) return expect(SSL_ERROR_WANT_READ);
      on_bytes(std::string_view(buffer.data(), size));
    } while (SSL_has_pending(ssl_.get()) != 0);
  }

 private:
  static SSL_CTX* settings() {
    static SSL_CTX* const shared = SSL_CTX_new(TLS_client_method());
    return shared;
  }

  void expect(int want) const {
    if (SSL_get_error(ssl_.get(), 0) != want) throw std::runtime_error("the server closed a connection");
  }

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_{SSL_new(settings()), SSL_free};
};

/// `tail` keeps a stream's last few bytes, because a read may end inside the last chunk.
bool ends_reply(std::string& tail, std::string_view bytes) {
  tail += bytes.substr(bytes.size() - std::min(bytes.size(), last_chunk.size()));
  tail.erase(0, tail.size() - std::min(tail.size(), last_chunk.size()));
  return tail == last_chunk;
}

template <class Stream>
[[noreturn]] void read_streams(std::uint16_t port, std::size_t count, std::size_t bytes_a_read,
                               const std::string& request) {
  const int poller = checked(::epoll_create1(0), "epoll_create1");
  std::vector<Stream> streams;
  while (streams.size() < count) {
    const int socket = connect_to(port);
    epoll_event wanted{.events = EPOLLIN, .data = {.u64 = streams.size()}};
    checked(::epoll_ctl(poller, EPOLL_CTL_ADD, socket, &wanted), "epoll_ctl");
    streams.emplace_back(socket, bytes_a_read);
  }
  for (const Stream& stream : streams) stream.send(request);

  std::vector<std::string> tails(count);
  std::vector<char> buffer(bytes_a_read);
  std::array<epoll_event, 128> ready{};
  while (true) {
    const int found = ::epoll_wait(poller, ready.data(), ready.size(), -1);
    for (const epoll_event& event : std::span(ready).first(static_cast<std::size_t>(std::max(found, 0)))) {
      const std::size_t number = event.data.u64;
      streams[number].read(buffer, [&](std::string_view bytes) {
        if (ends_reply(tails[number], bytes)) streams[number].send(request);
      });
    }
  }
}

}  // namespace
}  // namespace speedmatrix::benchmarks

int main(int count, char** arguments) try {
  using namespace speedmatrix::benchmarks;
  const bool secure = count == 7 && std::string_view(arguments[6]) == "--tls";
  if ((count != 6 && !secure) || std::stoi(arguments[2]) < 1 || std::stoi(arguments[5]) < 1)
    throw std::invalid_argument("usage: bare_reader PORT STREAMS PROMPT_TOKENS MAX_TOKENS BYTES_A_READ [--tls]");
  const auto port = static_cast<std::uint16_t>(std::stoul(arguments[1]));
  const std::size_t streams = std::stoul(arguments[2]);
  const std::string request = chat_request(std::stoul(arguments[3]), arguments[4]);
  const std::size_t bytes_a_read = std::stoul(arguments[5]);
  if (secure) read_streams<decrypting_stream>(port, streams, bytes_a_read, request);
  read_streams<plain_stream>(port, streams, bytes_a_read, request);
} catch (const std::exception& failure) {
  std::cerr << "bare_reader: " << failure.what() << '\n';
  return 1;
}
