#pragma once

#include <asio/error.hpp>
#include <asio/post.hpp>
#include <asio/socket_base.hpp>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/detail/byte_stream.hpp"
#include "speedmatrix/net/detail/connection_pool.hpp"
#include "speedmatrix/net/detail/reply_watchdog.hpp"
#include "speedmatrix/net/detail/socket_calls.hpp"
#include "speedmatrix/net/time_limits.hpp"
#include "speedmatrix/protocol/detail/http_date.hpp"
#include "speedmatrix/protocol/detail/response_decoder.hpp"

namespace speedmatrix::detail {

/// One request and its reply: get a connection, write, read, and hand the connection back.
///
/// It waits until the socket is ready, and then reads once. So a paced event costs one `recv`, and a busy stream gets
/// one buffer a turn of the loop, like any other.
class http_exchange : public std::enable_shared_from_this<http_exchange> {
 public:
  /// `on_over` is called once, as soon as the exchange ends or is cancelled.
  http_exchange(std::shared_ptr<connection_pool> pool, result<std::string> head, http_request request,
                time_limits limits, reply_handler& handler, std::function<void()> on_over)
      : pool_(std::move(pool)),
        handler_(&handler),
        watchdog_(pool_->timers(), limits, [this](error late) { fail(std::move(late)); }),
        decoder_(request),
        head_(std::move(head)),
        body_(std::move(request.body)),
        on_over_(std::move(on_over)) {}

  void begin() {
    if (over()) return;
    if (!head_) return fail(head_.error());
    stream_ = pool_->take_idle();
    reused_ = stream_ != nullptr;
    if (reused_) return send();
    connect();
  }

  /// The handler hears nothing more.
  void cancel() {
    if (over()) return;
    const auto alive = shared_from_this();
    handler_ = nullptr;
    decoder_.stop();
    watchdog_.stop();
    connector_.reset();
    drop_stream();
    on_over_();
  }

  void fail(error failure) { end(std::move(failure), now()); }

 private:
  /// A socket that was closed while idle fails within a round trip. One that fails later has lost a request that the
  /// server was working on, and sending it again would hide that.
  static constexpr std::chrono::seconds resend_window{5};

  /// Continues the exchange, unless that has left the connection or the wait that this belongs to.
  struct wake_up {
    std::shared_ptr<http_exchange> exchange;
    unsigned generation;
    bool to_read;

    void operator()(const asio::error_code& fault = {}) {
      if (generation != exchange->generation_) return;
      if (fault) return exchange->on_closed(fault, now());
      if (to_read) return exchange->read(*this);
      exchange->write();
    }
  };

  static time_point now() { return std::chrono::steady_clock::now(); }
  bool over() const { return handler_ == nullptr; }

  /// A date in Retry-After counts from the reply's Date. HTTP lets a recipient add one that is missing.
  static http_response dated(http_response reply) {
    if (parse_http_date(reply.header("retry-after")) && reply.header("date").empty()) {
      const auto today = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
      reply.headers.push_back({"date", http_date_text(today)});
    }
    return reply;
  }

  void drop_stream() {
    ++generation_;
    stream_.reset();
  }

  void connect() {
    connector_ = pool_->connect([this](result<std::unique_ptr<byte_stream>> opened) {
      const auto alive = shared_from_this();
      connector_.reset();
      if (!opened) return fail(opened.error());
      stream_ = std::move(*opened);
      send();
    });
  }

  void send() {
    unsent_.assign(1, *head_);
    unsent_.insert(unsent_.end(), body_.pieces().begin(), body_.pieces().end());
    reading_ = watched_writes_ = false;
    const time_point at = now();
    watchdog_.note_sent(at);
    guarded([&] { handler_->on_sent(at); });
    if (!over()) write();
  }

  void write() {
    const transfer sent = stream_->write(unsent_);
    last_write_ = now();
    mark_sent(sent.bytes);
    // A server that has hung up may have left an answer to read, such as 413.
    const bool hung_up = sent.fault == asio::error::broken_pipe || sent.fault == asio::error::connection_reset;
    if (sent.fault && !hung_up) return on_closed(sent.fault, last_write_);
    if (hung_up || unsent_.empty()) return stop_writing();
    if (sent.bytes > 0) {
      asio::post(stream_->socket().get_executor(), wake_up{shared_from_this(), generation_, false});
    } else {
      watched_writes_ = true;
      wait(wake_up{shared_from_this(), generation_, false});
    }
    start_reading();
  }

  void mark_sent(std::size_t bytes) {
    auto piece = unsent_.begin();
    for (; piece != unsent_.end() && piece->size() <= bytes; ++piece) bytes -= piece->size();
    if (piece != unsent_.end()) piece->remove_prefix(bytes);
    unsent_.erase(unsent_.begin(), piece);
  }

  void stop_writing() {
    stop_delaying_acks(stream_->socket());
    stream_->release_buffers();
    if (watched_writes_) {
      ++generation_;
      reading_ = false;
      if (const auto fault = stop_watching_writes(stream_->socket())) return on_closed(fault, now());
    }
    start_reading();
  }

  void start_reading() {
    if (!std::exchange(reading_, true)) wait(wake_up{shared_from_this(), generation_, true});
  }

  void wait(wake_up&& next) {
    const auto readiness = next.to_read ? asio::socket_base::wait_read : asio::socket_base::wait_write;
    stream_->socket().async_wait(readiness, std::move(next));
  }

  void read(wake_up& woken) {
    const std::span<char> buffer = pool_->read_buffer();
    const transfer got = stream_->read(buffer);
    const time_point at = now();
    if (got.bytes > 0) guarded([&] { decode({buffer.data(), got.bytes}, at, !got.fault); });
    if (over()) return;
    if (got.fault) return on_closed(got.fault, at);
    wait(std::move(woken));
  }

  void decode(std::string_view bytes, time_point at, bool still_open) {
    watchdog_.note_read(at);
    const result<void> fed = decoder_.feed(bytes, [&](const sse_event& event) {
      watchdog_.note_event();
      handler_->on_event(event, at);
    });
    if (over()) return;
    if (!fed) return end(fed.error(), at);
    if (!decoder_.done()) return;
    if (still_open && decoder_.keep_alive() && unsent_.empty()) pool_->put_idle(std::move(stream_));
    end(dated(decoder_.take_response()), at);
  }

  void on_closed(const asio::error_code& fault, time_point at) {
    if (!decoder_.started() && std::exchange(reused_, false) && at - last_write_ < resend_window) {
      drop_stream();
      return connect();
    }
    // A server that refuses a request it has not read ends its answer with a reset.
    if (fault != asio::error::eof && decoder_.status() < 400) {
      const char* when = decoder_.started() ? " in the middle of the reply" : " before any reply";
      return end(error{error_kind::broken, socket_fault_text(fault) + when}, at);
    }
    const result<void> finished = decoder_.finish();
    if (!finished) return end(finished.error(), at);
    end(dated(decoder_.take_response()), at);
  }

  void end(result<http_response> reply, time_point at) {
    if (over()) return;
    const auto alive = shared_from_this();
    reply_handler& handler = *handler_;
    cancel();
    handler.on_end(std::move(reply), at);
  }

  /// A handler's exception leaves through `io_context::run`. If that is called again, the exchange must not hang.
  void guarded(auto&& call_handler) {
    try {
      call_handler();
    } catch (...) {
      if (stream_)
        asio::post(stream_->socket().get_executor(), [self = shared_from_this()] {
          self->fail({error_kind::cancelled, "a callback threw an exception"});
        });
      drop_stream();
      throw;
    }
  }

  std::shared_ptr<connection_pool> pool_;
  std::unique_ptr<byte_stream> stream_;
  reply_handler* handler_;
  unsigned generation_{0};
  bool reused_{false};
  bool reading_{false};
  bool watched_writes_{false};
  reply_watchdog watchdog_;
  response_decoder decoder_;
  result<std::string> head_;
  http_body body_;
  std::vector<std::string_view> unsent_;
  time_point last_write_;
  std::shared_ptr<connector> connector_;
  std::function<void()> on_over_;
};

}  // namespace speedmatrix::detail
