#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/net/detail/batched_reads.hpp"
#include "speedmatrix/net/detail/byte_stream.hpp"
#include "speedmatrix/net/detail/connector.hpp"
#include "speedmatrix/net/detail/read_stamper.hpp"
#include "speedmatrix/net/detail/timer_queue.hpp"

namespace speedmatrix::detail {

/// The idle connections to one server, and the way to new ones. Nothing waits on an idle connection.
class connection_pool {
 public:
  explicit connection_pool(connect_settings settings)
      : settings_(std::move(settings)), batch_(std::make_shared<batched_reads>(settings_.executor, timers().meter())) {}
  connection_pool(const connection_pool&) = delete;
  connection_pool& operator=(const connection_pool&) = delete;

  timer_queue& timers() const { return *settings_.timers; }
  thread_meter& meter() const { return *timers().meter(); }
  batched_reads& batch() const { return *batch_; }
  read_stamper& stamper() { return stamper_; }

  /// Every connection reads into this, so it stays in the cache and a connection needs no buffer. In bulk, an event
  /// costs a quarter less than with 64 KiB, and no less with more.
  std::span<char> read_buffer() { return *read_buffer_; }

  /// The most recently used connection that the server has not closed, or null.
  std::unique_ptr<byte_stream> take_idle() {
    while (!idle_.empty()) {
      std::unique_ptr<byte_stream> stream = std::move(idle_.back());
      idle_.pop_back();
      if (stream->is_reusable()) return stream;
    }
    return nullptr;
  }

  void put_idle(std::unique_ptr<byte_stream> stream) { idle_.push_back(std::move(stream)); }

  [[nodiscard]] std::shared_ptr<connector> connect(connector::callback done) const {
    auto attempt = std::make_shared<connector>(settings_, std::move(done));
    attempt->start();
    return attempt;
  }

  /// Opens connections until `count` are idle or one fails, and calls `ready` later.
  void fill(std::size_t count, std::function<void()> ready) {
    std::erase_if(idle_, [](const auto& stream) { return !stream->is_reusable(); });
    missing_ = std::max(missing_, count - std::min(count, idle_.size() + opening_.size()));
    waiting_.push_back(std::move(ready));
    open_missing();
  }

  /// Drops every connection, timer and callback.
  void close() {
    idle_.clear();
    opening_.clear();
    waiting_.clear();
    settings_.addresses->cancel();
    settings_.timers->clear();
  }

 private:
  using read_space = std::array<char, std::size_t{256} << 10U>;

  /// More would overflow a server's accept queue, and each dropped handshake costs a second.
  static constexpr std::size_t most_opening = 32;

  void open_missing() {
    for (; missing_ > 0 && opening_.size() < most_opening; --missing_) {
      const auto place = opening_.emplace(opening_.end());
      *place = connect([this, place](result<std::unique_ptr<byte_stream>> opened) {
        opening_.erase(place);
        if (opened) {
          put_idle(std::move(*opened));
        } else {
          missing_ = 0;
        }
        open_missing();
      });
    }
    if (!opening_.empty()) return;
    for (auto& ready : std::exchange(waiting_, {})) timers().call_at(timers().now(), std::move(ready));
  }

  connect_settings settings_;
  std::shared_ptr<batched_reads> batch_;
  read_stamper stamper_{read_clocks()};
  /// Not cleared, so a client that only reads small events takes up only its first pages.
  std::unique_ptr<read_space> read_buffer_{std::make_unique_for_overwrite<read_space>()};
  std::vector<std::unique_ptr<byte_stream>> idle_;
  std::list<std::shared_ptr<connector>> opening_;
  std::size_t missing_{0};
  std::vector<std::function<void()>> waiting_;
};

}  // namespace speedmatrix::detail
