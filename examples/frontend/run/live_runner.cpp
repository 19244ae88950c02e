#include <asio/io_context.hpp>
#include <utility>

#include "frontend/host/host_info.hpp"
#include "frontend/run/transport_runner.hpp"
#include "speedmatrix/net/detail/url.hpp"
#include "speedmatrix/net/live_transport.hpp"

namespace speedmatrix::frontend {
namespace {

class live_runner final : public transport_runner {
 public:
  result<void> open(const server_options& options) {
    auto made = make_live_transport(io_.get_executor(), options);
    if (!made) return made.error();
    server_ = std::move(*made);
    address_ = detail::parse_url(options.url).value();
    return {};
  }

  transport& server() override { return *server_; }

  void run() override {
    io_.restart();
    io_.run();
  }

  void finish() override { io_.stop(); }

  std::optional<int> local_port() const override {
    return address_.is_loopback() || is_this_host(address_.host) ? std::optional<int>(address_.port) : std::nullopt;
  }

 private:
  asio::io_context io_{1};  // One thread runs it.
  std::unique_ptr<transport> server_;
  detail::url address_;
};

}  // namespace

result<std::unique_ptr<transport_runner>> make_live_runner(const server_options& options) {
  auto runner = std::make_unique<live_runner>();
  if (const result<void> opened = runner->open(options); !opened) return opened.error();
  return std::unique_ptr<transport_runner>(std::move(runner));
}

}  // namespace speedmatrix::frontend
