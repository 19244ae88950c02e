#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/ip/tcp.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/net/detail/url_text.hpp"

namespace speedmatrix::detail {

/// A host's addresses, looked up once. An address or `localhost` needs no look-up, and so no thread of Asio's.
class address_book : public std::enable_shared_from_this<address_book> {
 public:
  using endpoint = asio::ip::tcp::endpoint;
  using callback = std::function<void(const asio::error_code&)>;

  address_book(const asio::any_io_executor& executor, std::string host, std::uint16_t port)
      : resolver_(executor), host_(std::move(host)), port_(port) {
    asio::error_code not_an_address;
    if (const auto address = asio::ip::make_address(host_, not_an_address); !not_an_address) {
      endpoints_ = {{address, port}};
    } else if (is_localhost_name(host_)) {
      endpoints_ = {{asio::ip::address_v4::loopback(), port}, {asio::ip::address_v6::loopback(), port}};
    }
  }

  /// Empty until a look-up has succeeded. The one that last took a connection comes first.
  const std::vector<endpoint>& endpoints() const { return endpoints_; }
  bool first_has_worked() const { return first_has_worked_; }

  void note_success(const endpoint& good) {
    const auto place = std::ranges::find(endpoints_, good);
    if (place != endpoints_.end()) std::rotate(endpoints_.begin(), place, place + 1);
    first_has_worked_ = true;
  }

  /// Callers that come while a look-up is under way share it.
  void look_up(callback done) {
    waiting_.push_back(std::move(done));
    if (waiting_.size() > 1) return;
    resolver_.async_resolve(
        host_, std::to_string(port_), asio::ip::tcp::resolver::numeric_service,
        [self = shared_from_this()](const asio::error_code& fault, const asio::ip::tcp::resolver::results_type& found) {
          for (const auto& entry : found) self->endpoints_.push_back(entry.endpoint());
          for (const callback& waiter : std::exchange(self->waiting_, {})) waiter(fault);
        });
  }

  /// A look-up that the system has begun still runs to its end.
  void cancel() { resolver_.cancel(); }

 private:
  asio::ip::tcp::resolver resolver_;
  std::string host_;
  std::uint16_t port_;
  std::vector<endpoint> endpoints_;
  bool first_has_worked_{false};
  std::vector<callback> waiting_;
};

}  // namespace speedmatrix::detail
