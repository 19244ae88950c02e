#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/measure/detail/meter_set.hpp"
#include "speedmatrix/sweep/detail/block_watch.hpp"
#include "speedmatrix/sweep/detail/client_watch.hpp"
#include "speedmatrix/sweep/detail/load_gate.hpp"
#include "speedmatrix/sweep/detail/reply_reader.hpp"

namespace speedmatrix::detail {

/// A request that is ready to leave.
struct outgoing_request {
  std::size_t stream{0};
  std::size_t slot{0};  ///< Of the stream, in its worker.
  std::size_t replica{0};
  http_request message{};
  int max_tokens{0};
  bool keep_text{false};
  bool may_stay_open{false};  ///< After `[DONE]`, as the last reply of its server did.
};

/// One thread's streams: sends their requests, decodes the replies and counts their tokens. It tells the load only of
/// each request's start, first token and end. Once it is made, only that thread may use it.
class worker {
 public:
  /// `links` has a transport for each replica.
  worker(std::vector<transport*> links, const server_quotes& quotes, std::shared_ptr<worker_meter> meter,
         std::shared_ptr<load_gate> gate, bool detect_loops)
      : links_(std::move(links)), meter_(std::move(meter)), gate_(std::move(gate)), detect_loops_(detect_loops) {
    for (const transport* link : links_) quotes_.push_back(quotes.quotes_on(*link));
  }

  void send(outgoing_request request) {
    if (meter_->is_closed()) return;
    while (streams_.size() <= request.slot) streams_.emplace_back(*this, streams_.size());
    streams_[request.slot].open(std::move(request));
  }

  void close_streams() { streams_.clear(); }

  /// Any thread may ask for these.
  const std::vector<transport*>& links() const { return links_; }
  transport& loop() const { return *links_.front(); }

  void tell(auto news) const { gate_->enter(loop(), news); }

  client_watch& client() { return client_; }
  const block_watch& blocks() const { return blocks_; }

 private:
  /// One of the dispatcher's streams, and the request that it carries now.
  class stream final : public reply_handler {
   public:
    stream(worker& owner, std::size_t slot)
        : owner_(owner), slot_(slot), reader_(owner.decoder_, owner.detect_loops_), end_timer_(owner.loop()) {}
    ~stream() override { close(); }

    void open(outgoing_request request) {
      number_ = request.stream;
      link_ = owner_.links_[request.replica];
      reader_.reset(owner_.quotes_[request.replica], request.max_tokens, request.keep_text);
      may_stay_open_ = request.may_stay_open;
      latest_read_ = {};
      latest_delivery_ = {};
      exchange_ = link_->start(std::move(request.message), *this);
    }

   private:
    void close() {
      if (exchange_) link_->cancel(*exchange_);
      exchange_.reset();
      end_timer_.cancel();
    }

    /// The time is taken anew, because the first byte has to wait for the lock too.
    void on_sent(time_point /*at*/) override {
      owner_.tell([this](load_listener& load) { load.on_sent(number_, link_->now()); });
    }

    void on_event(const sse_event& event, time_point at) override {
      if (owner_.meter_->is_closed() || reader_.is_done()) return;
      owner_.blocks_.add(latest_read_, event.data.size(), at);
      if (auto fault = reader_.read(event.data, [&](const token_event& tokens) { count(tokens, at); })) {
        fail(std::move(*fault), at);
      } else if (reader_.is_done()) {
        limit_wait_for_end(at);
      }
    }

    void count(const token_event& event, time_point at) {
      worker_meter& meter = *owner_.meter_;
      if (event.has_text()) owner_.client_.add_token_event(latest_delivery_, at);
      // What was due before this event comes first, because a timer can be late.
      if (at >= meter.deadline()) owner_.gate_->try_enter(*link_, [at](load_listener& load) { load.on_time(at); });
      if (!meter.try_add(slot_, event, at))
        owner_.tell([&](load_listener& load) { load.on_event(number_, event, at); });
    }

    /// The end of the HTTP reply saves the connection, but a server that never sends it has still answered. A wait for
    /// it each time would hold up the next request, and lower the rate.
    void limit_wait_for_end(time_point done_at) {
      end_timer_.set(link_->now() + std::chrono::milliseconds(may_stay_open_ ? 1 : 100), [this, done_at] {
        close();
        end(http_response{.status = 200}, done_at, true);
      });
    }

    void on_end(result<http_response> reply, time_point at) override {
      exchange_.reset();
      end_timer_.cancel();
      end(reply, at, false);
    }

    void end(const result<http_response>& reply, time_point at, bool was_left_open) {
      if (auto fault = reader_.end(reply)) return fail(std::move(*fault), at);
      owner_.tell([&](load_listener& load) {
        load.on_closed(number_);
        load.on_finished(number_, at, reader_.finish_word(), reader_.text(), was_left_open);
      });
    }

    void fail(reply_fault fault, time_point at) {
      owner_.tell([&](load_listener& load) {
        load.on_failed(number_, at, reader_.finish_word(), std::move(fault));
        // At the load's end its owner hangs up, because some servers must be told before the connection closes.
        if (exchange_ && owner_.meter_->is_closed()) return;
        close();
        load.on_closed(number_);
      });
    }

    worker& owner_;
    std::size_t slot_;
    std::size_t number_{0};
    transport* link_{nullptr};
    bool may_stay_open_{false};
    reply_reader reader_;
    block_watch::read latest_read_;
    late_read_watch::delivery latest_delivery_;
    std::optional<transport::exchange_id> exchange_;
    timer end_timer_;
  };

  std::vector<transport*> links_;
  std::vector<server_quotes> quotes_;
  std::shared_ptr<worker_meter> meter_;
  std::shared_ptr<load_gate> gate_;
  bool detect_loops_;
  token_decoder decoder_;  ///< One for all its streams, so that it stays in the cache.
  block_watch blocks_;
  client_watch client_{links_};
  std::deque<stream> streams_;
};

}  // namespace speedmatrix::detail
