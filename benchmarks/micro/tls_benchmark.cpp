// From a TLS socket to token events: our stream against asio::ssl::stream. The same thread plays the server, outside
// the timed part. The readers take turns, and each counter is the median of Asio's CPU time over ours in the same turn.

#if defined(SPEEDMATRIX_WITH_OPENSSL)

#include <benchmark/benchmark.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ssl/context.hpp>
#include <asio/ssl/stream.hpp>
#include <asio/write.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "event_shapes.hpp"
#include "micro/allocation_counter.hpp"
#include "speedmatrix/net/detail/tls_stream.hpp"
#include "speedmatrix/protocol/detail/response_decoder.hpp"
#include "speedmatrix/protocol/token_decoder.hpp"

namespace speedmatrix::benchmarks::tls {

using asio::ip::tcp;
using asio_stream = asio::ssl::stream<tcp::socket>;

/// What all the readers share, as the streams of a cell do.
struct client {
  asio::io_context io{1};
  asio::ssl::context asio_context{asio::ssl::context::tls_client};
  detail::stream_factory make_stream{detail::tls_stream_factory("localhost", {.insecure = true}).value()};
  std::vector<char> buffer = std::vector<char>(65536);
  token_decoder tokens;
  std::size_t events{0};

  void decode(detail::response_decoder& http, std::string_view bytes) {
    const auto on_event = [&](const sse_event& event) { events += tokens.decode(event.data).has_value() ? 1U : 0U; };
    benchmark::DoNotOptimize(http.feed(bytes, on_event).has_value());
  }
};

/// Waits and reads as `http_exchange` does.
struct ours {
  client& owner;
  std::unique_ptr<detail::byte_stream> stream;
  detail::response_decoder http;

  ours(client& shared, tcp::socket socket) : owner(shared), stream(owner.make_stream(std::move(socket))) {
    while (stream->handshake().value() != detail::handshake_state::done) owner.io.poll();
    stream->release_buffers();
    read();
  }

  void read() {
    stream->socket().async_wait(tcp::socket::wait_read, [this](const asio::error_code& fault) {
      if (fault) return;
      owner.decode(http, {owner.buffer.data(), stream->read(owner.buffer).bytes});
      read();
    });
  }
};

/// Also gives Asio's stream the settings that make it fastest.
void open_asio_stream(auto& stream, asio::io_context& io) {
  bool done = false;
  stream.async_handshake(asio::ssl::stream_base::client, [&](const asio::error_code&) { done = true; });
  while (!done) io.run_one();  // NOLINT(bugprone-infinite-loop): the handler sets it.
  SSL_clear_mode(stream.native_handle(), SSL_MODE_RELEASE_BUFFERS);
  SSL_set_read_ahead(stream.native_handle(), 1);
}

/// Asio's stream as its manual uses it. A pending read needs a buffer of its own.
struct asio_async {
  client& owner;
  asio_stream stream;
  detail::response_decoder http;
  std::array<char, 16384> record{};

  asio_async(client& shared, tcp::socket socket) : owner(shared), stream(std::move(socket), owner.asio_context) {
    open_asio_stream(stream, owner.io);
    read();
  }

  void read() {
    stream.async_read_some(asio::buffer(record), [this](const asio::error_code& fault, std::size_t size) {
      if (fault) return;
      owner.decode(http, {record.data(), size});
      read();
    });
  }
};

/// Saves the `recv` that would only find the socket empty.
struct read_once_socket : tcp::socket {
  explicit read_once_socket(tcp::socket socket) : tcp::socket(std::move(socket)) {}

  std::size_t read_some(const asio::mutable_buffer& buffer, asio::error_code& fault) {
    if (std::exchange(may_read, false)) return tcp::socket::read_some(buffer, fault);
    fault = asio::error::would_block;
    return 0;
  }

  bool may_read{false};
};

/// Asio's stream used as ours is: wait for the socket, read it once, and take every record.
struct asio_nonblocking {
  client& owner;
  asio::ssl::stream<read_once_socket> stream;
  detail::response_decoder http;

  asio_nonblocking(client& shared, tcp::socket socket) : owner(shared), stream(std::move(socket), owner.asio_context) {
    open_asio_stream(stream, owner.io);
    stream.next_layer().non_blocking(true);
    read();
  }

  void read() {
    stream.next_layer().async_wait(tcp::socket::wait_read, [this](asio::error_code fault) {
      if (fault) return;
      stream.next_layer().may_read = true;
      std::size_t size = 0;
      while (!fault) size += stream.read_some(asio::buffer(owner.buffer) + size, fault);
      owner.decode(http, {owner.buffer.data(), size});
      read();
    });
  }
};

asio::ssl::context self_signed_server() {
  asio::ssl::context context(asio::ssl::context::tls_server);
  const std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> maker(EVP_PKEY_CTX_new_id(EVP_PKEY_ED25519, nullptr),
                                                                     EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  EVP_PKEY_keygen_init(maker.get());
  EVP_PKEY_keygen(maker.get(), &key);
  X509* const certificate = X509_new();
  X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_sign(certificate, key, nullptr);
  SSL_CTX_use_certificate(context.native_handle(), certificate);
  SSL_CTX_use_PrivateKey(context.native_handle(), key);
  X509_free(certificate);
  EVP_PKEY_free(key);
  return context;
}

/// What the server writes to each stream before the client reads. A write is a TLS record, or several of 16 KiB.
struct traffic {
  std::size_t streams;
  std::size_t writes;
  std::size_t events_a_write;
};

constexpr traffic paced{100, 1, 1};
constexpr traffic backlog{16, 128, 1};
constexpr traffic bulk{16, 1, 128};

double thread_seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

template <class Reader>
class connections {
 public:
  explicit connections(traffic load) : writes_(load.writes), events_(load.streams * load.writes * load.events_a_write) {
    for (std::size_t event = 0; event < load.writes * load.events_a_write; ++event)
      writes_[event / load.events_a_write] += event_chunk(token_event_json(server_shape::sglang, event + 1));
    tcp::acceptor acceptor(client_.io, {asio::ip::address_v4::loopback(), 0});
    while (readers_.size() < load.streams) open(acceptor);
  }

  /// The first round warms the caches after another reader's turn.
  double seconds_an_event() {
    run_round();
    return run_round() / static_cast<double>(events_);
  }

  double allocations_an_event() {
    const std::uint64_t before = allocations();
    run_round();
    return static_cast<double>(allocations() - before) / static_cast<double>(events_);
  }

 private:
  void open(tcp::acceptor& acceptor) {
    tcp::socket socket(client_.io);
    socket.connect(acceptor.local_endpoint());
    socket.set_option(tcp::no_delay(true));
    asio_stream& server = servers_.emplace_back(acceptor.accept(), server_context_);
    server.next_layer().set_option(tcp::no_delay(true));
    bool accepted = false;
    server.async_handshake(asio_stream::server, [&](const asio::error_code&) { accepted = true; });
    readers_.emplace_back(client_, std::move(socket));
    while (!accepted) client_.io.run_one();  // NOLINT(bugprone-infinite-loop): the handler sets it.
    asio::write(server, asio::buffer(event_stream_head));
  }

  double run_round() {
    for (asio_stream& server : servers_) {
      for (const std::string& bytes : writes_) asio::write(server, asio::buffer(bytes));
    }
    const double start = thread_seconds();
    for (client_.events = 0; client_.events < events_;) client_.io.run_one();
    return thread_seconds() - start;
  }

  std::vector<std::string> writes_;
  std::size_t events_;
  client client_;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{client_.io.get_executor()};
  asio::ssl::context server_context_{self_signed_server()};
  std::deque<asio_stream> servers_;
  std::deque<Reader> readers_;
};

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void tls_to_token_events(benchmark::State& state, traffic load) {
  connections<ours> with_ours(load);
  connections<asio_async> with_async(load);
  connections<asio_nonblocking> with_nonblocking(load);
  std::vector<double> seconds;
  std::vector<double> async_ratios;
  std::vector<double> nonblocking_ratios;
  for ([[maybe_unused]] auto iteration : state) {
    seconds.push_back(with_ours.seconds_an_event());
    async_ratios.push_back(with_async.seconds_an_event() / seconds.back());
    nonblocking_ratios.push_back(with_nonblocking.seconds_an_event() / seconds.back());
  }
  state.counters["time/item"] = median_of(seconds);
  state.counters["allocations/item"] = with_ours.allocations_an_event();
  state.counters["asio_async"] = median_of(async_ratios);
  state.counters["asio_nonblocking"] = median_of(nonblocking_ratios);
}

BENCHMARK_CAPTURE(tls_to_token_events, paced, paced);
BENCHMARK_CAPTURE(tls_to_token_events, backlog, backlog);
BENCHMARK_CAPTURE(tls_to_token_events, bulk, bulk);

}  // namespace speedmatrix::benchmarks::tls

#endif
