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
#include "speedmatrix/net/detail/batched_reads.hpp"
#include "speedmatrix/net/detail/byte_stream.hpp"
#include "speedmatrix/net/detail/connected_socket.hpp"
#include "speedmatrix/net/detail/connection_pool.hpp"
#include "speedmatrix/net/detail/reply_watchdog.hpp"
#include "speedmatrix/net/time_limits.hpp"
#include "speedmatrix/protocol/detail/http_date.hpp"
#include "speedmatrix/protocol/detail/response_decoder.hpp"

namespace speedmatrix::detail {

/// One request and its reply: get a connection, write, read, and hand the connection back.
///
/// It waits until the socket is ready, and then reads once. So a paced event costs one `recvmsg`, and a busy stream
/// gets one buffer a turn of the loop, like any other. Asio does the waiting, but for a steady stream `batched_reads`
/// does.
class http_exchange final : public socket_reader, public std::enable_shared_from_this<http_exchange> {
 public:
  /// `on_over` is called once, as soon as the exchange ends or is cancelled.
  http_exchange(std::shared_ptr<connection_pool> pool, result<std::string> head, http_request request,
                time_limits limits, reply_handler& handler, std::function<void()> on_over)
      : pool_(std::move(pool)),
        handler_(&handler),
        watchdog_(pool_->timers(), limits, [this](error late) { on_expiry(std::move(late)); }),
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

  /// Reads until the socket is empty, or its bytes are no older than `until`.
  void read_arrivals(time_point until) {
    while (stream_ && reading_ && read() && latest_at_ < until) {
    }
  }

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
      const std::shared_ptr<http_exchange> self = std::move(exchange);
      const thread_meter::turn metered(self->pool_->meter());
      if (fault) return self->on_closed(fault, now());
      if (!to_read) return self->write();
      self->waits_to_read_ = false;
      self->read();
    }
  };

  static time_point now() { return std::chrono::steady_clock::now(); }

  static void prefetch(const void* start, std::size_t bytes) {
    for (std::size_t line = 0; line < bytes; line += 64) __builtin_prefetch(static_cast<const char*>(start) + line);
  }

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
    if (std::exchange(batched_, false)) pool_->batch().remove(stream_->connection().handle());
    reading_ = waits_to_read_ = false;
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
    watched_writes_ = false;
    latest_at_ = sent_at_ = pool_->stamper().note_send(read_clocks());
    watchdog_.note_sent(sent_at_);
    guarded([&] { handler_->on_sent(sent_at_); });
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
    stop_delaying_acks(stream_->connection().handle());
    stream_->release_buffers();
    if (watched_writes_) {
      ++generation_;
      waits_to_read_ = false;
      if (const auto fault = stream_->connection().stop_watching_writes()) return on_closed(fault, now());
    }
    start_reading();
  }

  void start_reading() {
    reading_ = true;
    if (!batched_ && !std::exchange(waits_to_read_, true)) wait(wake_up{shared_from_this(), generation_, true});
  }

  void wait(wake_up&& next) {
    const auto readiness = next.to_read ? asio::socket_base::wait_read : asio::socket_base::wait_write;
    stream_->socket().async_wait(readiness, std::move(next));
  }

  void on_readable() override {
    const auto alive = shared_from_this();
    read();
  }

  /// Reads once, and sees to the next wait. False if the socket was empty or is gone.
  bool read() {
    // A thousand streams don't stay in the cache. Fetching this one during the system call saves 30% of our own time.
    prefetch(this, sizeof *this);
    prefetch(handler_, 640);  // About the size of a sweep's.
    const std::span<char> buffer = pool_->read_buffer();
    const transfer got = stream_->read(buffer);
    const auto [any_bytes, stamp] = stream_->connection().take_receipt();
    if (any_bytes || got.bytes > 0) {
      const read_times times = pool_->stamper().note_read(stamp, read_clocks(), sent_at_, latest_at_);
      const nanoseconds gap = times.arrived - std::exchange(latest_at_, times.arrived);
      events_ = 0;
      if (got.bytes > 0) {
        // By the read: an old stamp may only show that a full socket kept the server from sending.
        watchdog_.note_read(times.read);
        guarded([&] { decode({buffer.data(), got.bytes}, times.arrived, !got.fault); });
      }
      if (over()) return false;
      pace_.note_read(times.by_kernel, events_, gap, times.arrived - sent_at_);
    }
    const asio::error_code fault = got.fault ? got.fault : choose_wait();
    if (fault) on_closed(fault, any_bytes ? latest_at_ : now());
    return any_bytes && !fault;
  }

  asio::error_code choose_wait() {
    const bool steady = pace_.is_steady() && unsent_.empty();
    if (steady && !batched_) join_batch();
    if (!steady && batched_) {
      if (const auto fault = leave_batch()) return fault;
    }
    start_reading();
    return {};
  }

  void join_batch() {
    batched_ = pool_->batch().add(stream_->connection().handle(), *this);
    if (!batched_) return;
    ++generation_;
    waits_to_read_ = false;
    stream_->connection().leave_asio();
  }

  asio::error_code leave_batch() {
    batched_ = false;
    pool_->batch().remove(stream_->connection().handle());
    return stream_->connection().rejoin_asio();
  }

  void decode(std::string_view bytes, time_point at, bool still_open) {
    const result<void> fed = decoder_.feed(bytes, [&](const sse_event& event) {
      ++events_;
      watchdog_.note_event();
      handler_->on_event(event, at);
    });
    if (over()) return;
    if (!fed) return end(fed.error(), at);
    if (!decoder_.done()) return;
    if (still_open && decoder_.keep_alive() && unsent_.empty()) hand_back_stream();
    end(dated(decoder_.take_response()), at);
  }

  void hand_back_stream() {
    if (batched_ && leave_batch()) return;
    if (waits_to_read_) stream_->socket().cancel();
    pool_->put_idle(std::move(stream_));
  }

  /// A limit is on the server, so what has arrived while we were not reading counts.
  void on_expiry(error late) {
    const auto alive = shared_from_this();
    read_arrivals(now());
    if (!over() && !watchdog_.resume()) fail(std::move(late));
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
  bool waits_to_read_{false};  ///< In Asio.
  bool batched_{false};
  bool watched_writes_{false};
  time_point sent_at_;
  time_point latest_at_;
  std::size_t events_{0};
  stream_pace pace_;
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
