#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/chat_history.hpp"
#include "speedmatrix/measure/detail/load_rules.hpp"
#include "speedmatrix/measure/detail/trace_part.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// Replays a trace: each request leaves at its recorded time, and no sooner than its think time after those that it
/// waits for. Requests are made one at a time, as the one before falls due. The window holds all of them, to the last
/// reply.
class trace_workload final : public workload {
 public:
  trace_workload(const workload_setup& setup, std::shared_ptr<const trace_part> part)
      : workload(shape_of(setup, *part)),
        part_(std::move(part)),
        speed_up_(*setup.cell.speed_up),
        blockers_(trace().requests.size()) {
    for (const trace_wait& wait : part_->waits()) ++blockers_[static_cast<std::size_t>(wait.request)];
    for (const std::uint32_t entry : part_->in_order()) {
      if (blockers_[entry] == 0) arrivals_.push_back(entry);
      if (const trace_request& request = trace().requests[entry]; request.continues)
        ++chats_[request.conversation].turns_left;
    }
  }

  void start(load_control& load) override {
    began_ = load.now();
    load.open_window(began_);
    send_next_arrival(load);
  }

  void on_timer(time_point at, std::uint32_t tag, load_control& load) override { load.send(request_of(tag, at)); }

  void on_due(const request_result& request, load_control& load) override {
    if (request.tag == arrivals_[sent_ - 1]) send_next_arrival(load);
  }

  void on_result(const request_result& request, std::string_view reply, load_control& load) override {
    if (const trace_request& ended = trace().requests[request.tag]; ended.continues) {
      chat& its_chat = chats_[ended.conversation];
      its_chat.history.add_reply(request, reply);
      if (--its_chat.turns_left == 0) chats_.erase(ended.conversation);
    }
    for (const trace_wait& wait :
         std::ranges::equal_range(part_->waits(), static_cast<int>(request.tag), {}, &trace_wait::after)) {
      const auto entry = static_cast<std::uint32_t>(wait.request);
      const auto ready = ready_at_.try_emplace(entry, recorded_time(entry)).first;
      ready->second = std::max(ready->second, load.now() + sped_up(wait.think_time));
      if (--blockers_[entry] > 0) continue;
      load.set_timer(ready->second, entry);
      ready_at_.erase(ready);
    }
  }

 private:
  struct chat {
    chat_history history{};
    int turns_left{0};
  };

  static load_shape shape_of(const workload_setup& setup, const trace_part& part) {
    std::int64_t longest = 0;
    for (const std::uint32_t entry : part.in_order())
      longest = std::max<std::int64_t>(longest, part.trace().requests[entry].prompt_tokens);
    return {.streams = setup.settings.trace->max_in_flight,
            .open = true,
            .requests = static_cast<int>(part.in_order().size()),
            .warm_plan_prompts = false,
            .timeline = true,
            .longest_prompt = std::min(longest, setup.model_length.value_or(longest))};
  }

  const request_trace& trace() const { return part_->trace(); }

  nanoseconds sped_up(nanoseconds span) const {
    return from_seconds(std::min(to_seconds(span) / speed_up_, to_seconds(forever)));
  }

  time_point recorded_time(std::uint32_t entry) const { return began_ + sped_up(part_->offset(entry)); }

  void send_next_arrival(load_control& load) {
    if (sent_ == arrivals_.size()) return;
    const std::uint32_t entry = arrivals_[sent_++];
    load.send(request_of(entry, recorded_time(entry)));
  }

  request_spec request_of(std::uint32_t entry, time_point due) {
    const auto if_known = [](int value) { return value == trace_request::none ? std::nullopt : std::optional(value); };
    const trace_request& recorded = trace().requests[entry];
    request_spec request{.prompt = part_->prompt(entry),
                         .max_tokens = part_->output_tokens(entry),
                         .due = due,
                         .conversation = if_known(recorded.conversation),
                         .turn = if_known(recorded.turn),
                         .tag = entry};
    if (request.prompt.empty()) request.prompt.push_back({.id = entry});  // Which is skipped, for having no tokens.
    if (recorded.content != trace_request::none) add_content(recorded, request);
    if (recorded.continues) {
      chat& its_chat = chats_[recorded.conversation];
      its_chat.history.add(request.prompt);
      request.prompt = its_chat.history.segments();
      request.keep_reply = its_chat.turns_left > 1;
    }
    return request;
  }

  void add_content(const trace_request& recorded, request_spec& request) const {
    const trace_content& content = trace().contents[static_cast<std::size_t>(recorded.content)];
    if (content.text) request.prompt = {{.text = content.text, .tokens = recorded.prompt_tokens}};
    // These point into the trace, and keep it alive.
    if (!content.messages.empty()) request.messages = {part_, &content.messages};
    if (!content.fields.empty()) request.fields = {part_, &content.fields};
    if (request.messages) request.prompt.clear();
  }

  std::shared_ptr<const trace_part> part_;
  double speed_up_;
  std::vector<int> blockers_;            ///< For each entry, how many that it waits for have not ended.
  std::vector<std::uint32_t> arrivals_;  ///< The entries that wait for none, in order of time.
  std::size_t sent_{0};
  std::map<std::uint32_t, time_point> ready_at_;  ///< Of the entries that still wait for some.
  std::map<int, chat> chats_;
  time_point began_{};
};

/// `part` is null where the plan has no trace.
inline workload_recipe trace_recipe(std::shared_ptr<const trace_part> part) {
  const auto make = [part = std::move(part)](const workload_setup& setup) {
    return std::make_unique<trace_workload>(setup, part);
  };
  const auto columns = [](const plan& p) {
    std::vector<decode_cell> cells;
    if (!p.trace) return cells;
    for (const double factor : p.trace->speed_ups) cells.push_back({.speed_up = factor});
    return cells;
  };
  return {.mode = std::string(load_mode::trace), .make = make, .columns = columns, .runs_all_at_once = false};
}

}  // namespace speedmatrix::detail
