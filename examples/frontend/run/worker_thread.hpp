#pragma once

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "speedmatrix/net/live_transport.hpp"

namespace speedmatrix::frontend {

/// A thread to measure on, with its own transports. Destroying it waits until it has closed its streams.
class worker_thread {
 public:
  /// An exception on this thread is thrown again from `home`, which must outlive it.
  explicit worker_thread(asio::io_context& home) : thread_([this, &home] { run(home); }) {}
  worker_thread(const worker_thread&) = delete;
  worker_thread& operator=(const worker_thread&) = delete;

  ~worker_thread() {
    asio::post(io_, [this] { links_.clear(); });
    idle_work_.reset();
    thread_.join();
  }

  result<void> add(const server_options& server) {
    auto made = make_live_transport(io_.get_executor(), server);
    if (!made) return made.error();
    links_.push_back(std::move(*made));
    return {};
  }

  std::vector<transport*> links() const {
    std::vector<transport*> all;
    all.reserve(links_.size());
    for (const auto& link : links_) all.push_back(link.get());
    return all;
  }

 private:
  void run(asio::io_context& home) {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (...) {
        asio::post(home, [thrown = std::current_exception()] { std::rethrow_exception(thrown); });
      }
    }
  }

  asio::io_context io_{1};  // One thread runs it.
  asio::executor_work_guard<asio::io_context::executor_type> idle_work_{io_.get_executor()};
  std::vector<std::unique_ptr<transport>> links_;
  std::thread thread_;
};

}  // namespace speedmatrix::frontend
