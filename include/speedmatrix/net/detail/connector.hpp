#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/ip/tcp.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/net/detail/address_book.hpp"
#include "speedmatrix/net/detail/byte_stream.hpp"
#include "speedmatrix/net/detail/connected_socket.hpp"
#include "speedmatrix/net/detail/timer_queue.hpp"

namespace speedmatrix::detail {

/// All that it takes to open a connection to one server.
struct connect_settings {
  asio::any_io_executor executor{};
  std::shared_ptr<timer_queue> timers{};
  std::shared_ptr<address_book> addresses{};
  stream_factory make_stream{};
  std::string origin{};
  nanoseconds timeout{};
};

/// Opens one connection: name, each address in turn, then TLS. Its owner stops it by letting it go.
class connector : public std::enable_shared_from_this<connector> {
 public:
  using callback = std::function<void(result<std::unique_ptr<byte_stream>>)>;

  connector(connect_settings settings, callback done)
      : settings_(std::move(settings)),
        done_(std::move(done)),
        socket_(settings_.executor),
        timer_(*settings_.timers) {}

  /// Calls back later. Every failure is `unreachable`.
  void start() {
    deadline_ = deadline_after(settings_.timers->now(), settings_.timeout);
    if (!settings_.addresses->endpoints().empty()) return on_addresses({});
    give_up_at(deadline_, "the name's look-up got no answer");
    settings_.addresses->look_up(next(&connector::on_addresses));
  }

 private:
  /// A handler that does nothing once the connector has gone, or has moved on.
  struct step {
    std::weak_ptr<connector> owner;
    unsigned number;
    void (connector::*member)(const asio::error_code&);

    void operator()(const asio::error_code& fault) const {
      const auto self = owner.lock();
      if (!self || self->step_number_ != number) return;
      const thread_meter::turn metered(*self->settings_.timers->meter());
      (*self.*member)(fault);
    }
  };

  step next(void (connector::*member)(const asio::error_code&)) { return {weak_from_this(), ++step_number_, member}; }

  void give_up_at(time_point when, std::string cause) {
    timer_.set(when, [this, cause = std::move(cause)] { fail(cause + " in " + seconds_text(settings_.timeout)); });
  }

  void on_addresses(const asio::error_code& fault) {
    endpoints_ = settings_.addresses->endpoints();
    if (endpoints_.empty()) return fail("its name can't be resolved: " + socket_fault_text(fault));
    connect();
  }

  void connect() {
    // An address that swallows packets must leave time for the others.
    const bool is_last_address = tried_ + 1 == endpoints_.size();
    const bool has_worked_before = tried_ == 0 && settings_.addresses->first_has_worked();
    if (is_last_address || has_worked_before) {
      give_up_at(deadline_, "no answer");
    } else {
      const time_point now = settings_.timers->now();
      timer_.set(now + (deadline_ - now) / 2, [this] { on_connected(asio::error::timed_out); });
    }
    socket_ = asio::ip::tcp::socket(settings_.executor);
    socket_.async_connect(endpoints_[tried_], next(&connector::on_connected));
  }

  void on_connected(const asio::error_code& fault) {
    if (fault) return on_address_failed(fault);
    settings_.addresses->note_success(endpoints_[tried_]);
    stream_ = settings_.make_stream(std::move(socket_));
    give_up_at(deadline_, "no answer to the TLS handshake");
    continue_handshake({});
  }

  void on_address_failed(const asio::error_code& fault) {
    // That this machine has no IPv6 says less than whatever another address said.
    if (!fault_ || fault_ == asio::error::network_unreachable || fault_ == asio::error::address_family_not_supported)
      fault_ = fault;
    if (++tried_ < endpoints_.size()) return connect();
    fail(socket_fault_text(fault_));
  }

  void continue_handshake(const asio::error_code& fault) {
    if (fault) return fail(socket_fault_text(fault));
    const result<handshake_state> state = stream_->handshake();
    if (!state) return fail(state.error().message);
    if (*state != handshake_state::done) {
      const auto wait =
          *state == handshake_state::wants_read ? asio::socket_base::wait_read : asio::socket_base::wait_write;
      return stream_->socket().async_wait(wait, next(&connector::continue_handshake));
    }
    if (const auto failure = stream_->connection().stop_watching_writes()) return fail(socket_fault_text(failure));
    finish(std::move(stream_));
  }

  void fail(const std::string& cause) {
    finish(error{error_kind::unreachable, "can't connect to " + settings_.origin + ": " + cause});
  }

  /// The callback may destroy this connector.
  void finish(result<std::unique_ptr<byte_stream>> outcome) {
    ++step_number_;
    timer_.cancel();
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  connect_settings settings_;
  callback done_;
  asio::ip::tcp::socket socket_;
  std::unique_ptr<byte_stream> stream_;
  timer timer_;
  time_point deadline_;
  std::vector<address_book::endpoint> endpoints_;
  std::size_t tried_{0};
  unsigned step_number_{0};
  asio::error_code fault_;
};

}  // namespace speedmatrix::detail
