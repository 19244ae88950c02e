#include <algorithm>
#include <asio/io_context.hpp>
#include <deque>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "frontend/host/host_info.hpp"
#include "frontend/run/transport_runner.hpp"
#include "frontend/run/worker_thread.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/net/detail/url.hpp"
#include "speedmatrix/net/live_transport.hpp"

namespace speedmatrix::frontend {
namespace {

class live_runner final : public transport_runner {
 public:
  explicit live_runner(int workers) {
    while (std::ssize(threads_) + 1 < workers) threads_.emplace_back(io_);
  }

  result<void> add(const server_options& options) {
    auto made = make_live_transport(io_.get_executor(), options);
    if (!made) return made.error();
    servers_.push_back(std::move(*made));
    addresses_.push_back(detail::parse_url(options.url).value());
    for (worker_thread& thread : threads_) {
      if (result<void> added = thread.add(options); !added) return added;
    }
    return {};
  }

  transport& server() override { return *servers_.front(); }

  std::vector<transport*> replicas() override {
    std::vector<transport*> others;
    for (std::size_t i = 1; i < servers_.size(); ++i) others.push_back(servers_[i].get());
    return others;
  }

  std::vector<std::vector<transport*>> workers() override {
    std::vector<std::vector<transport*>> links(threads_.size());
    std::ranges::transform(threads_, links.begin(), &worker_thread::links);
    return links;
  }

  void run() override {
    io_.restart();
    io_.run();
  }

  void finish() override { io_.stop(); }

  std::optional<int> local_port() const override {
    const auto is_local = [](const detail::url& address) {
      return address.is_loopback() || is_this_host(address.host);
    };
    return std::ranges::all_of(addresses_, is_local) ? std::optional<int>(addresses_.front().port) : std::nullopt;
  }

 private:
  asio::io_context io_{1};  // One thread runs it.
  std::vector<std::unique_ptr<transport>> servers_;
  std::vector<detail::url> addresses_;
  std::deque<worker_thread> threads_;  ///< Beside this one.
};

}  // namespace

result<std::unique_ptr<transport_runner>> make_live_runner(const std::vector<server_options>& servers,
                                                           int workers) try {
  auto runner = std::make_unique<live_runner>(workers);
  for (std::size_t i = 0; i < servers.size(); ++i) {
    const result<void> added = runner->add(servers[i]);
    if (added) continue;
    // A mistyped URL is not quoted, because any part of it may be a password.
    const std::string place = servers.size() > 1 ? "--replicas, entry " + std::to_string(i + 1) + ": " : "";
    return error{added.error().kind, place + added.error().message};
  }
  return std::unique_ptr<transport_runner>(std::move(runner));
} catch (const std::system_error& lack) {
  return error{error_kind::bad_input, "can't set up " + detail::counted(workers, "worker") + " (" + lack.what() +
                                          "): lower --workers, or raise the limit with ulimit"};
}

}  // namespace speedmatrix::frontend
