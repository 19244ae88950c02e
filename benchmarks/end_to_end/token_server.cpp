// An OpenAI-compatible server on loopback that does nothing but send tokens, and tells what it really sent.
//
//   token_server                     bulk: each reply as fast as the client reads it
//   token_server TTFT_MS STEP_MS     paced: a first token after TTFT_MS, and then one at each step of the engine
//
// Either may begin with `--tls FILE`, where the file holds a key and its certificate. It prints its port, and runs
// until it is killed. /totals and /history give the truth.

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <iostream>
#include <memory>
#include <optional>
#include <queue>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "end_to_end/reply_text.hpp"
#include "end_to_end/server_tls.hpp"
#include "end_to_end/server_truth.hpp"
#include "end_to_end/system_calls.hpp"
#include "speedmatrix/measure/detail/prompt_text.hpp"
#include "speedmatrix/protocol/detail/request_decoder.hpp"

namespace speedmatrix::benchmarks {
namespace {

using detail::json;
using detail::json_at;

struct pace {
  nanoseconds ttft{};
  nanoseconds step{};
};

/// A prompt has a token for every four bytes.
completion_order read_order(const json& body) {
  std::size_t bytes = detail::json_view(json_at(body, "prompt")).size();
  for (const json& message : json_at(body, "messages")) {
    const json& content = json_at(message, "content");
    for (const json& part : content) bytes += detail::json_view(part.is_object() ? json_at(part, "text") : part).size();
  }
  const auto limit = detail::json_integer(json_at(body, "max_completion_tokens"));
  const auto tokens = limit.value_or(detail::json_integer(json_at(body, "max_tokens")).value_or(16));
  return {.chat = body.contains("messages"),
          .prompt_tokens = static_cast<std::int64_t>(bytes / 4 + 4),
          .tokens = std::clamp<std::int64_t>(tokens, 1, 1 << 17)};
}

struct connection {
  int socket{-1};  ///< -1 once it is closed.
  std::string_view unsent{};
  std::int64_t unsent_tokens{0};
  bool streaming{false};
  bool awaits_room{false};
  std::string own_bytes{};
  std::shared_ptr<const std::string> stock_bytes{};
  std::optional<reply_text> paced{};
  detail::request_decoder requests{};
  std::unique_ptr<server_tls::session> tls{};
};

/// When a paced stream's next token is due.
struct turn {
  time_point due;
  std::shared_ptr<connection> stream;

  bool operator<(const turn& other) const { return due != other.due ? due > other.due : stream > other.stream; }
};

class token_server {
 public:
  token_server(std::optional<pace> pacing, const server_tls* tls) : pace_(pacing), tls_(tls) {
    const sockaddr_in any_port = loopback_address(0);
    checked(::bind(listener_, reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port), "bind");
    checked(::listen(listener_, 65535), "listen");
    switch_on(listener_, SOL_SOCKET, SO_TIMESTAMPNS);  // Connections inherit these.
    switch_on(listener_, IPPROTO_TCP, TCP_NODELAY);
    // Where the default is BBR, the kernel would pace our sends. Every Linux has Reno.
    checked(::setsockopt(listener_, IPPROTO_TCP, TCP_CONGESTION, "reno", 4), "setsockopt");
    watch(poller_, EPOLL_CTL_ADD, listener_, EPOLLIN);
  }

  std::uint16_t port() const {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    checked(::getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
    return ntohs(address.sin_port);
  }

  [[noreturn]] void run() {
    std::array<epoll_event, turns_between_polls> ready{};
    while (true) {
      sleep_until_needed();
      const int count = ::epoll_wait(poller_, ready.data(), ready.size(), 0);
      for (const epoll_event& event : std::span(ready).first(static_cast<std::size_t>(std::max(count, 0))))
        handle(event);
      send_first_tokens();
      send_due_tokens();
    }
  }

 private:
  static constexpr std::size_t turns_between_polls = 64;
  static constexpr std::size_t bytes_a_send = std::size_t{256} << 10U;

  void sleep_until_needed() const {
    time_point due = now() + std::chrono::milliseconds(500);
    if (!prefilling_.empty()) due = std::min(due, prefilling_.front().due);
    if (!decoding_.empty()) due = std::min(due, decoding_.top().due);
    const timespec limit{.tv_sec = 0, .tv_nsec = (due - now()).count()};
    pollfd anything{.fd = poller_, .events = POLLIN, .revents = 0};
    if (limit.tv_nsec > 0) ::ppoll(&anything, 1, &limit, nullptr);
  }

  void handle(const epoll_event& event) {
    if (event.data.fd == listener_) return accept_all();
    const std::shared_ptr<connection> client = connections_[static_cast<std::size_t>(event.data.fd)];
    if (event.events != EPOLLOUT) receive(client);
    if ((event.events & EPOLLOUT) != 0) flush(*client);
  }

  void accept_all() {
    for (int socket = 0; (socket = ::accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
      watch(poller_, EPOLL_CTL_ADD, socket, EPOLLIN);
      const auto index = static_cast<std::size_t>(socket);
      if (index >= connections_.size()) connections_.resize(index + 1);
      connections_[index] = std::make_shared<connection>();
      connections_[index]->socket = socket;
      if (tls_ != nullptr) connections_[index]->tls = std::make_unique<server_tls::session>(*tls_, socket);
    }
    if (errno == EMFILE) checked(-1, "accept");
  }

  void close(connection& client) {
    ::close(std::exchange(client.socket, -1));
    if (client.streaming) truth_.on_hang_up();
  }

  void receive(const std::shared_ptr<connection>& client) {
    const auto [size, at] = receive_stamped(client->socket, buffer_);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0 || client->streaming || !client->unsent.empty()) return close(*client);  // No client pipelines.
    std::string_view bytes(buffer_.data(), static_cast<std::size_t>(size));
    if (client->tls) {
      if (!client->tls->decrypt(bytes, plain_)) return close(*client);
      bytes = plain_;
    }
    if (bytes.empty()) return;
    const auto request = client->requests.feed(bytes);
    if (!request) return close(*client);
    if (*request) answer(client, **request, at);
  }

  void answer(const std::shared_ptr<connection>& client, const detail::decoded_request& request, time_point at) {
    const std::string& path = request.target;
    if (path == "/v1/chat/completions" || path == "/v1/completions") return complete(client, request.body, at);
    if (path == "/v1/models")
      return reply(*client, R"({"data":[{"id":"tokens","owned_by":"vllm","max_model_len":1048576}]})");
    if (path == "/health") return reply(*client, "{}");
    if (path == "/metrics") return reply(*client, truth_.prometheus_text(), "text/plain");
    if (path == "/book.txt") return reply(*client, detail::prompt_text(1, 100'000), "text/plain");
    if (path == "/totals") return reply(*client, truth_.totals().dump());
    if (path == "/history") return reply(*client, truth_.history().dump());
    reply(*client, R"({"detail":"Not Found"})", "application/json", "404 Not Found");
  }

  void reply(connection& client, const std::string& body, const std::string& type = "application/json",
             const std::string& status = "200 OK") {
    client.own_bytes = "HTTP/1.1 " + status + "\r\nContent-Type: " + type +
                       "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
    send(client, client.own_bytes, 0);
  }

  void complete(const std::shared_ptr<connection>& client, const std::string& request, time_point at) {
    const json body = detail::parse_json(request).value_or(json());
    const completion_order order = read_order(body);
    if (json_at(body, "stream") != true) return reply(*client, reply_text(order, ++replies_).whole_json());
    truth_.on_request(at, order.tokens);
    client->streaming = true;
    if (pace_) {
      client->paced.emplace(order, ++replies_);
      prefilling_.push_back({at + pace_->ttft, client});
      return send(*client, event_stream_head, 0);
    }
    client->stock_bytes = stock_.take(order);
    send(*client, *client->stock_bytes, order.tokens);
  }

  void send_first_tokens() {
    while (!prefilling_.empty() && prefilling_.front().due <= now()) {
      turn first = std::move(prefilling_.front());
      prefilling_.pop_front();
      if (first.stream->socket < 0) continue;
      const time_point at = now();
      truth_.on_first_token(at - first.due + pace_->ttft, first.stream->paced->tokens());
      take_turn(std::move(first), at + pace_->step);  // No engine has a second token sooner than a step later.
    }
  }

  void send_due_tokens() {
    const time_point at = now();
    for (std::size_t sent = 0; sent < turns_between_polls && !decoding_.empty() && decoding_.top().due <= at; ++sent) {
      turn next = decoding_.top();
      decoding_.pop();
      // It makes up for a hiccup, but builds no debt when it has more streams than it can pace.
      const time_point due = next.due + pace_->step * (at - next.due > std::chrono::milliseconds(200) ? 20 : 1);
      // Like a batching engine, it steps all streams together, whenever their requests came.
      take_turn(std::move(next), due - due.time_since_epoch() % pace_->step);
    }
  }

  /// A stream whose client has stopped reading misses its turn.
  void take_turn(turn current, time_point next_due) {
    connection& client = *current.stream;
    if (client.socket < 0) return;
    if (client.unsent.empty()) {
      client.own_bytes.clear();
      client.paced->append_token(client.own_bytes);
      if (client.paced->done()) client.paced.reset();
      send(client, client.own_bytes, 1);
    }
    if (client.paced) decoding_.push({next_due, std::move(current.stream)});
  }

  void send(connection& client, std::string_view bytes, std::int64_t tokens) {
    client.unsent = bytes;
    client.unsent_tokens = tokens;
    flush(client);
  }

  void flush(connection& client) {
    if (client.socket < 0 || client.unsent.empty()) return;
    const auto size = static_cast<std::int64_t>(client.unsent.size());
    const std::string_view piece = client.unsent.substr(0, bytes_a_send);
    const ssize_t sent =
        client.tls ? client.tls->send(piece) : ::send(client.socket, piece.data(), piece.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return close(client);
    if (sent > 0) {
      const std::int64_t tokens = client.unsent_tokens * sent / size;  // Exact by the end.
      if (tokens > 0) truth_.on_tokens(tokens);
      client.unsent_tokens -= tokens;
      client.unsent.remove_prefix(static_cast<std::size_t>(sent));
    }
    const bool more = !client.unsent.empty();
    if (std::exchange(client.awaits_room, more) != more)
      watch(poller_, EPOLL_CTL_MOD, client.socket, more ? EPOLLIN | EPOLLOUT : EPOLLIN);
    if (!more && !client.paced && std::exchange(client.streaming, false)) truth_.on_reply_end();
  }

  std::optional<pace> pace_;
  const server_tls* tls_;
  int poller_{checked(::epoll_create1(0), "epoll_create1")};
  int listener_{checked(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket")};
  std::vector<std::shared_ptr<connection>> connections_;  ///< By socket.
  std::deque<turn> prefilling_;
  std::priority_queue<turn> decoding_;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{64} << 10U);
  std::string plain_;
  reply_stock stock_;
  server_truth truth_;
  std::uint64_t replies_{0};
};

std::optional<pace> read_pace(std::span<char*> arguments) {
  if (arguments.empty()) return std::nullopt;
  if (arguments.size() != 2 || std::stoi(arguments[1]) < 1)
    throw std::invalid_argument("usage: token_server [--tls FILE] [TTFT_MS STEP_MS]");
  return pace{std::chrono::milliseconds(std::stoi(arguments[0])), std::chrono::milliseconds(std::stoi(arguments[1]))};
}

}  // namespace
}  // namespace speedmatrix::benchmarks

int main(int count, char** arguments) try {
  using namespace speedmatrix::benchmarks;
  const bool secure = count > 2 && std::string_view(arguments[1]) == "--tls";
  const auto tls = secure ? std::make_unique<server_tls>(arguments[2]) : nullptr;
  token_server server(read_pace({arguments + (secure ? 3 : 1), arguments + count}), tls.get());
  std::cout << server.port() << '\n' << std::flush;
  server.run();
} catch (const std::exception& failure) {
  std::cerr << "token_server: " << failure.what() << '\n';
  return 1;
}
