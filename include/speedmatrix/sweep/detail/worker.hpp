#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/sweep/detail/block_watch.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/reply_reader.hpp"

namespace speedmatrix::detail {

/// Gives the prompt of a request that is about to leave on a stream.
using prompt_encoder = std::function<encoded_prompt(const request_spec& spec, std::size_t request, int stream)>;

/// One thread's streams: sends what the dispatcher starts, decodes the replies, and tells it what they hold.
/// Destroying it closes them.
class worker {
 public:
  worker(endpoint& server, dispatcher& load, prompt_encoder encode, bool detect_loops)
      : server_(server), load_(load), encode_(std::move(encode)), detect_loops_(detect_loops) {}

  /// Cancelling is left to the owner, because some servers must be told before the connection closes.
  void carry_out_commands() {
    while (const auto command = load_.next_command()) {
      if (command->action == scheduler_command::kind::start) send(command->request, command->stream);
    }
    if (load_.done() || load_.next_deadline() < owner_wakes_at_) server_.api.wake();
  }

  /// The owner sleeps until then, and is woken if the dispatcher needs it sooner.
  void set_owner_wake_time(time_point at) { owner_wakes_at_ = at; }

  std::vector<std::string> open_request_ids() const {
    std::vector<std::string> ids;
    for (const stream& each : streams_) {
      if (each.is_open()) ids.push_back(each.id());
    }
    return ids;
  }

  void close_streams() { streams_.clear(); }

  const block_watch& blocks() const { return blocks_; }

  /// Of the latest reply that failed.
  const std::optional<reply_fault>& fault() const { return fault_; }

 private:
  /// One of the dispatcher's streams, and the request that it carries now.
  class stream final : public reply_handler {
   public:
    stream(worker& owner, std::size_t number)
        : owner_(owner),
          number_(number),
          reader_(owner.server_.api, owner.server_.decoder, owner.detect_loops_),
          end_timer_(link()) {}
    ~stream() override { close(); }

    void open(std::string id, http_request message, int max_tokens, bool keep_text) {
      id_ = std::move(id);
      reader_.reset(max_tokens, keep_text);
      latest_read_ = {};
      exchange_ = link().start(std::move(message), *this);
    }

    bool is_open() const { return exchange_.has_value(); }
    const std::string& id() const { return id_; }

   private:
    transport& link() const { return owner_.server_.api.link(); }

    void close() {
      if (exchange_) link().cancel(*exchange_);
      exchange_.reset();
      end_timer_.cancel();
    }

    void on_sent(time_point at) override {
      owner_.load_.on_sent(number_, at);
      owner_.carry_out_commands();
    }

    void on_event(const sse_event& event, time_point at) override {
      if (owner_.load_.done() || reader_.is_done()) return;
      owner_.blocks_.add(latest_read_, event.data.size(), at);
      const auto count = [&](const token_event& tokens) { owner_.load_.on_event(number_, tokens, at); };
      if (auto fault = reader_.read(event.data, count)) {
        fail(std::move(*fault), at);
      } else if (reader_.is_done()) {
        limit_wait_for_end(at);
      }
      owner_.carry_out_commands();
    }

    /// The end of the HTTP reply saves the connection, but a server that never sends it has still answered.
    void limit_wait_for_end(time_point done_at) {
      end_timer_.set(done_at + std::chrono::milliseconds(100), [this] {
        close();
        on_end(http_response{.status = 200}, link().now());
      });
    }

    void on_end(result<http_response> reply, time_point at) override {
      exchange_.reset();
      end_timer_.cancel();
      if (auto fault = reader_.end(reply)) {
        fail(std::move(*fault), at);
      } else {
        owner_.load_.on_finished(number_, at, reader_.finish_word(), reader_.text());
      }
      owner_.carry_out_commands();
    }

    void fail(reply_fault fault, time_point at) {
      dispatcher& load = owner_.load_;
      if (load.log().options.skips_long_prompts && fault.too_long) {
        load.on_skipped(number_, at, fault.reason);
      } else if (load.on_failed(number_, at, reader_.finish_word(), {fault.status, fault.reason},
                                fault.retry_after.value_or(nanoseconds{}))) {
        if (fault.retry_after) owner_.server_.busy_until = at + *fault.retry_after;
        owner_.fault_ = std::move(fault);
      }
      if (!load.done()) close();  // The stream is free for the next request. At the load's end, its owner hangs up.
    }

    worker& owner_;
    std::size_t number_;
    reply_reader reader_;
    block_watch::read latest_read_;
    std::string id_;
    std::optional<transport::exchange_id> exchange_;
    timer end_timer_;
  };

  void send(std::size_t request, int stream_number) {
    const auto number = static_cast<std::size_t>(stream_number);
    const request_spec& spec = load_.streams().spec_on(number);
    const encoded_prompt prompt = encode_(spec, request, stream_number);
    if (prompt.is_conversation && !server_.requests.chat)
      return load_.stop({.reason = "The load sends chat messages, and the server has no chat for this model."});
    if (prompt.max_tokens && !spec.max_tokens) load_.set_output_limit(number, *prompt.max_tokens);
    const int max_tokens = load_.log().requests[request].max_tokens;
    std::string id = server_.fresh_request_id();
    http_request message = server_.requests.completion(prompt, max_tokens, own_fields(id, spec));
    if (number == streams_.size()) streams_.emplace_back(*this, number);
    load_.on_ready(number, server_.api.now());
    streams_[number].open(std::move(id), std::move(message), max_tokens, spec.keep_reply);
  }

  json own_fields(const std::string& id, const request_spec& spec) const {
    const engine& kind = *server_.kind;
    json fields = json::object();
    if (!kind.request_id_field().empty()) fields[std::string(kind.request_id_field())] = id;
    if (const auto slots = server_.slots(); slots && spec.affinity)
      fields[std::string(kind.slot_field())] = static_cast<unsigned>(*spec.affinity) % static_cast<unsigned>(*slots);
    return fields;
  }

  endpoint& server_;
  dispatcher& load_;
  prompt_encoder encode_;
  bool detect_loops_;
  block_watch blocks_;
  std::optional<reply_fault> fault_;
  time_point owner_wakes_at_{time_point::min()};
  std::deque<stream> streams_;
};

}  // namespace speedmatrix::detail
