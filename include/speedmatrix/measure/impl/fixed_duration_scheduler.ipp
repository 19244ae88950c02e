#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/checks.hpp"
#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/measure/detail/request_results.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/measure/fixed_duration_scheduler.hpp"

namespace speedmatrix {

/// Final, because it is deleted through a pointer and its destructor is not virtual.
struct fixed_duration_scheduler::dispatcher final : detail::dispatcher {
  using detail::dispatcher::dispatcher;
};

fixed_duration_scheduler::fixed_duration_scheduler(const scheduler_options& options)
    : dispatcher_(std::make_unique<dispatcher>(
          std::make_unique<detail::sustained_workload>(
              options.concurrency, detail::sustained_timing{options.warmup, options.duration, options.precision}),
          detail::load_options{.stall_timeout = options.stall_timeout,
                               .first_token_timeout = options.first_token_timeout,
                               .max_tokens = options.expected_tokens > 0 ? options.expected_tokens : std::nullopt,
                               .replies_fill_limit = options.expected_tokens > 0,
                               .counting = {.tokens_per_event = options.tokens_per_event, .text_is_whole = false},
                               .slo = options.slo,
                               .limit_was_sent = false})) {
  if (options.warmup < nanoseconds{} ||
      std::min({options.duration, options.stall_timeout, options.first_token_timeout}) <= nanoseconds{}) {
    throw std::invalid_argument("a scheduler needs a positive duration and time limits");
  }
}

fixed_duration_scheduler::fixed_duration_scheduler(fixed_duration_scheduler&& other) noexcept = default;
fixed_duration_scheduler& fixed_duration_scheduler::operator=(fixed_duration_scheduler&& other) noexcept = default;
fixed_duration_scheduler::~fixed_duration_scheduler() = default;

void fixed_duration_scheduler::on_sent(std::size_t request, time_point at) {
  if (const auto stream = stream_of(request, at)) dispatcher_->on_sent(*stream, at);
}

void fixed_duration_scheduler::on_event(std::size_t request, const token_event& event, time_point at) {
  if (const auto stream = stream_of(request, at)) dispatcher_->on_event(*stream, event, at);
}

void fixed_duration_scheduler::on_finished(std::size_t request, time_point at) {
  if (const auto stream = stream_of(request, at)) dispatcher_->on_finished(*stream, at, {}, {});
}

void fixed_duration_scheduler::on_failed(std::size_t request, time_point at, std::string reason) {
  if (const auto stream = stream_of(request, at))
    dispatcher_->on_failed(*stream, at, {}, {.reason = std::move(reason)});
}

void fixed_duration_scheduler::on_time(time_point now) { dispatcher_->on_time(now); }

void fixed_duration_scheduler::stop(cell_status status, std::string reason) {
  dispatcher_->stop({status, std::move(reason)});
}

std::optional<scheduler_command> fixed_duration_scheduler::next_command() { return dispatcher_->next_command(); }
time_point fixed_duration_scheduler::next_deadline() const { return dispatcher_->next_deadline(); }
scheduler_phase fixed_duration_scheduler::phase() const { return dispatcher_->phase(); }
bool fixed_duration_scheduler::done() const { return dispatcher_->done(); }
std::int64_t fixed_duration_scheduler::tokens() const { return dispatcher_->meters().tokens(); }
std::size_t fixed_duration_scheduler::requests_in_flight() const { return dispatcher_->streams().busy(); }

std::optional<time_point> fixed_duration_scheduler::window_start() const {
  return if_known(dispatcher_->log().window.start);
}

std::optional<time_point> fixed_duration_scheduler::window_end() const {
  return if_known(dispatcher_->log().window.end);
}

decode_cell fixed_duration_scheduler::summary() const {
  if (!done()) throw std::logic_error("the scheduler's cell has not ended");
  return detail::judge_cell({dispatcher_->log()}, {.concurrency = dispatcher_->log().shape.streams});
}

std::vector<request_result> fixed_duration_scheduler::requests() const {
  std::vector<request_result> results;
  detail::for_each_result(dispatcher_->log(), [&results](const request_result& each) { results.push_back(each); });
  return results;
}

std::optional<std::size_t> fixed_duration_scheduler::stream_of(std::size_t request, time_point at) {
  const detail::request_record& record = dispatcher_->log().requests.at(request);
  if (!done() && record.started() && !record.has_ended()) return static_cast<std::size_t>(record.stream);
  if (at >= next_deadline()) on_time(at);
  return std::nullopt;
}

}  // namespace speedmatrix
