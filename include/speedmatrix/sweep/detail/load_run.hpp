#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/protocol/detail/completion_template.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/request_aborts.hpp"
#include "speedmatrix/sweep/detail/worker_team.hpp"

namespace speedmatrix::detail {

/// Gives the prompt of a request that is about to leave on a stream.
using prompt_encoder = std::function<encoded_prompt(const request_spec& spec, std::size_t request, int stream)>;

/// The wait for a first token, when `streams` prompts that each take `cold_ttft` arrive together.
inline nanoseconds first_token_limit(const sweep_limits& limits, int streams = 1, nanoseconds cold_ttft = {}) {
  const double needed = std::min(3 * to_seconds(cold_ttft) * streams, 1e6);
  return limits.first_token.value_or(std::max<nanoseconds>(std::chrono::seconds(120), from_seconds(needed)));
}

/// A workload on a server: a dispatcher, its workers, and the clock that moves them. Every completion that a sweep asks
/// for goes through here, from a one-token probe to a cell.
///
/// Its public functions are for the sweep's thread. The others run under the lock, on any worker's.
class load_run final : load_listener {
 public:
  load_run(endpoint& server, std::unique_ptr<workload> load, const load_options& options, prompt_encoder encode,
           bool detect_loops, std::size_t workers = 1)
      : server_(server),
        encode_(std::move(encode)),
        dispatcher_(std::move(load), with_replicas(options, server),
                    {.workers = workers, .reads_lag = server.api.link().timestamps().has_value()}),
        gate_(std::make_shared<load_gate>(static_cast<load_listener&>(*this))),
        team_(server, workers, dispatcher_.meters(), gate_, detect_loops),
        workers_(workers) {
    for (const endpoint* replica : server.replicas) completions_.emplace_back(replica->requests);
  }

  ~load_run() {
    const auto held = lock();
    dispatcher_.stop({cell_status::not_run, "The sweep was destroyed."});
    gate_->close();
  }

  /// For the first `streams`, and for looks at each replica's gauges.
  task<> open_connections(int streams) {
    std::vector<std::vector<int>> counts(workers_, std::vector<int>(replicas()));
    for (std::size_t i = 0; i < replicas(); ++i)
      counts.front()[i] = static_cast<int>(server_.replicas[i]->gauge_routes.size());
    for (std::size_t stream = 0; std::cmp_less(stream, streams); ++stream)
      ++counts[dispatcher_.meters().place_of(stream).worker][stream % replicas()];
    return team_.open_connections(std::move(counts));
  }

  void start() {
    const auto held = lock();
    stop_if_interrupted();
    dispatcher_.on_time(server_.api.now());
    carry_out_commands(server_.api.link());
  }

  /// Runs until `deadline`, the dispatcher's next deadline or its end, whichever is first.
  task<> advance(time_point deadline = time_point::max()) {
    if (const auto wake_at = plan_sleep(deadline)) co_await server_.api.wait_until(*wake_at);
    const std::optional<time_point> unread = keep_time();
    if (!unread) co_return;
    const auto read_arrivals = [until = *unread](const worker& each) {
      for (transport* link : each.links()) link->read_arrivals(until);
    };
    const bool all_read = co_await team_.finish_on_each(read_arrivals);
    const auto held = lock();
    if (!all_read) dispatcher_.stop({.reason = stuck_worker_reason()});
    dispatcher_.on_arrivals_read(*unread);
    carry_out_commands(server_.api.link());
  }

  /// Ends the requests that are still open: by id first where the server needs that, and then by closing them.
  task<> hang_up() {
    auto held = lock();
    std::vector<open_request> open = open_requests_;
    std::erase_if(open, [](const open_request& request) { return request.id.empty(); });
    for (open_request& each : open) each.is_decoding = dispatcher_.log().requests[each.request].decoding();
    held.unlock();
    co_await abort_on_replicas(server_, std::move(open));
    co_await team_.close_streams();
    held.lock();
    gate_->close();
  }

  scheduler_phase phase() const {
    const auto held = lock();
    return dispatcher_.phase();
  }

  /// From `start` to `hang_up`, hold this to look at `state()` or `fault()`. Workers wait meanwhile.
  [[nodiscard]] std::unique_lock<std::mutex> lock() const { return gate_->lock(); }
  const dispatcher& state() const { return dispatcher_; }

  /// Of the latest reply that failed.
  const std::optional<reply_fault>& fault() const { return fault_; }

  const worker_team& workers() const { return team_; }

 private:
  static load_options with_replicas(load_options options, const endpoint& server) {
    options.replicas = server.replicas.size();
    return options;
  }

  std::size_t replicas() const { return server_.replicas.size(); }

  /// When to wake, unless there is something to do now.
  std::optional<time_point> plan_sleep(time_point deadline) {
    const auto held = lock();
    if (server_.api.interrupted() || needs_owner()) return std::nullopt;
    return owner_wakes_at_ =
               std::min({deadline, dispatcher_.next_deadline(), server_.api.now() + std::chrono::hours(1)});
  }

  /// Gives the time up to which the workers must read, if the dispatcher awaits that.
  std::optional<time_point> keep_time() {
    const auto held = lock();
    owner_wakes_at_ = time_point::min();
    dispatcher_.on_time(server_.api.now());
    stop_if_interrupted();
    carry_out_commands(server_.api.link());
    return dispatcher_.awaited_arrivals();
  }

  bool needs_owner() const { return dispatcher_.done() || dispatcher_.awaited_arrivals(); }

  void stop_if_interrupted() {
    if (server_.api.interrupted()) dispatcher_.stop({cell_status::not_run, "The run was interrupted."});
  }

  void on_time(time_point now) override { dispatcher_.on_time(now); }
  void on_sent(std::size_t stream, time_point at) override { dispatcher_.on_sent(stream, at); }
  void on_closed(std::size_t stream) override { open_requests_[stream].id.clear(); }

  void on_event(std::size_t stream, const token_event& event, time_point at) override {
    failures_in_a_row_[open_requests_[stream].replica] = 0;
    dispatcher_.on_event(stream, event, at);
  }

  void on_finished(std::size_t stream, time_point at, std::string_view finish_word, std::string_view text,
                   bool was_left_open) override {
    server_.replicas[open_requests_[stream].replica]->leaves_replies_open = was_left_open;
    dispatcher_.on_finished(stream, at, finish_word, text);
  }

  void on_failed(std::size_t stream, time_point at, std::string_view finish_word, reply_fault fault) override {
    if (dispatcher_.log().options.skips_long_prompts && fault.too_long)
      return dispatcher_.on_skipped(stream, at, fault.reason);
    const std::size_t replica = open_requests_[stream].replica;
    const nanoseconds rest = fault.retry_after.value_or(nanoseconds{});
    if (!dispatcher_.on_failed(stream, at, finish_word, {fault.status, fault.reason}, rest)) return;
    if (fault.retry_after) server_.busy_until = server_.replicas[replica]->busy_until = at + rest;
    if (replicas() > 1 && at < dispatcher_.log().window.end) stop_if_dead(replica, fault);
    fault_ = std::move(fault);
  }

  /// A replica that refuses at once would fill the log as fast as we can send, for as long as the budget allows.
  void stop_if_dead(std::size_t replica, const reply_fault& fault) {
    constexpr int most = 1000;
    if (++failures_in_a_row_[replica] == most)
      dispatcher_.stop({.reason = grouped(most) + " requests in a row failed. " + fault.reason});
  }

  /// Cancelling is left to `hang_up`.
  void carry_out_commands(const event_loop& clock) override {
    while (const auto command = dispatcher_.next_command()) {
      if (command->action == scheduler_command::kind::start) send(command->request, command->stream, clock);
    }
    const bool owner_sleeps = owner_wakes_at_ != time_point::min();
    if (owner_sleeps && (needs_owner() || dispatcher_.next_deadline() < owner_wakes_at_)) wake_owner();
  }

  void wake_owner() override {
    owner_wakes_at_ = time_point::min();
    if (workers_ == 1) return server_.api.wake();
    server_.api.link().dispatch([gate = gate_, api = &server_.api] {
      if (gate->is_open()) api->wake();
    });
  }

  void send(std::size_t request, int stream_number, const event_loop& clock) {
    const auto stream = static_cast<std::size_t>(stream_number);
    const request_spec& spec = dispatcher_.streams().spec_on(stream);
    const std::size_t replica = dispatcher_.log().requests[request].replica;
    const encoded_prompt prompt = encode_(spec, request, stream_number);
    if (prompt.is_conversation && !server_.requests.chat)
      return dispatcher_.stop({.reason = "The load sends chat messages, and the server takes none for this model."});
    if (prompt.max_tokens && !spec.max_tokens) dispatcher_.set_output_limit(stream, *prompt.max_tokens);
    const int max_tokens = dispatcher_.log().requests[request].max_tokens;

    if (stream >= open_requests_.size()) open_requests_.resize(stream + 1);
    const open_request& open = open_requests_[stream] = {server_.fresh_request_id(), replica, request};
    const endpoint& target = *server_.replicas[replica];
    http_request message = completions_[replica].request(prompt, max_tokens, own_fields(target, open.id, spec));
    dispatcher_.on_ready(stream, clock.now());
    const auto [worker, slot] = dispatcher_.meters().place_of(stream);
    team_.send(worker, {stream, slot, open.replica, std::move(message), max_tokens, spec.keep_reply,
                        target.leaves_replies_open});
  }

  json own_fields(const endpoint& target, const std::string& id, const request_spec& spec) const {
    const engine& kind = *target.kind;
    json fields = json::object();
    if (!kind.request_id_field().empty()) fields[std::string(kind.request_id_field())] = id;
    // A replica's keys all leave one remainder, so it is the quotient that spreads them over its slots.
    if (const auto slots = target.slots(); slots && spec.affinity) {
      fields[std::string(kind.slot_field())] =
          static_cast<unsigned>(*spec.affinity) / replicas() % static_cast<unsigned>(*slots);
    }
    return fields;
  }

  endpoint& server_;
  prompt_encoder encode_;
  std::vector<completion_template> completions_;  ///< By replica.
  dispatcher dispatcher_;
  std::shared_ptr<load_gate> gate_;
  worker_team team_;
  std::size_t workers_;
  std::vector<int> failures_in_a_row_ = std::vector<int>(replicas());  ///< By replica, since its last first token.
  std::vector<open_request> open_requests_;                            ///< By stream. One that carries none has no id.
  std::optional<reply_fault> fault_;
  time_point owner_wakes_at_{time_point::min()};  ///< The start of time while it is awake, or has been woken.
};

}  // namespace speedmatrix::detail
