#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/chat_history.hpp"
#include "speedmatrix/measure/detail/plan_requests.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/measure/workload.hpp"

namespace speedmatrix::detail {

/// What a user adds to a conversation at one turn: `prompt`, and any `max_tokens` and `fields` of its own.
using recorded_turn = request_spec;

/// Gives the next recorded conversation, which has at least one turn.
using recorded_conversations = std::function<std::vector<recorded_turn>()>;

/// 0, 1/2, 1/4, 3/4, 1/8 …: any first few are spread evenly, and neighbours lie far apart.
constexpr double spread_fraction(std::uint32_t number) {
  double fraction = 0;
  for (double bit = 0.5; number > 0; number >>= 1U, bit /= 2) fraction += (number & 1U) * bit;
  return fraction;
}

/// Users who each send a turn, read the reply, think, and send the next.
///
/// They must be at all turns and at all points of that cycle when the window opens, and every reply in a history must
/// be the server's. So the first user's first reply shows how long a cycle is, the others join spread over one, and
/// each catches up to its starting turn without thinking.
class conversation_workload final : public workload {
 public:
  conversation_workload(const workload_setup& setup, recorded_conversations recorded)
      : workload({.streams = setup.cell.concurrency,
                  .warm_plan_prompts = false,
                  .pauses = true,
                  .longest_prompt = longest_history(setup)}),
        chat_(*setup.settings.conversation),
        recorded_(std::move(recorded)),
        requests_(setup),
        random_(~setup.settings.seed),
        warmup_(setup.settings.warmup),
        duration_(window_length(setup)),
        usual_turns_that_fit_(1 + (requests_.room() - setup.cell.context) /
                                      (chat_.turn_tokens.median() + setup.settings.max_tokens.value_or(1))),
        users_(static_cast<std::size_t>(setup.cell.concurrency)),
        heard_(setup.cell.concurrency) {}

  std::vector<prompt_segment> prefixes() const override { return requests_.prefixes(); }

  void start(load_control& load) override { on_timer(load.now(), 0, load); }

  void on_timer(time_point at, std::uint32_t tag, load_control& load) override {
    user& speaker = users_[tag];
    if (!speaker.conversation) join(speaker, spread_fraction(tag));
    request_spec request = next_turn(speaker);
    request.due = at;
    request.warmup = at < window_start_;
    request.tag = tag;
    load.send(std::move(request));
  }

  void on_first_token(const request_result& request, load_control& load) override {
    if (users_[request.tag].is_catching_up() || !heard_.add(request.tag)) return;
    window_start_ = load.now() + warmup_;
    load.open_window(window_start_);
    load.close_window(window_start_ + duration_);
  }

  void on_result(const request_result& request, std::string_view reply, load_control& load) override {
    if (request.id == 0) invite_the_others(load.now() - request.due, load);
    user& speaker = users_[request.tag];
    const nanoseconds think_time = speaker.is_catching_up() ? nanoseconds{} : chat_.think_time;
    speaker.history.add_reply(request, reply);
    speaker.turn = request.outcome == request_outcome::finished ? speaker.turn + 1 : speaker.turns;
    // Without a pause, the dispatcher soon ends a load of which nothing fits.
    if (request.outcome == request_outcome::skipped) return on_timer(load.now(), request.tag, load);
    load.set_timer(load.now() + think_time, request.tag);
  }

 private:
  /// A user's replies while catching up have at most so many tokens in all, or a long conversation would take minutes.
  static constexpr int catch_up_tokens = 1024;

  struct user {
    std::optional<int> conversation{};
    int turn{0};
    int turns{0};
    int starting_turn{0};
    std::int64_t owed_tokens{0};  ///< By which the last reply was cut. The next message makes up for them.
    chat_history history{};
    std::vector<recorded_turn> script{};

    bool is_catching_up() const { return turn < starting_turn; }
  };

  /// A few users who think for long could leave the planned window without a turn.
  static nanoseconds window_length(const workload_setup& setup) {
    const nanoseconds between_turns = setup.settings.conversation->think_time / setup.cell.concurrency;
    return setup.settings.duration + (between_turns >= setup.settings.duration ? between_turns : nanoseconds{});
  }

  /// A cache that has lost it must prefill it whole.
  static std::int64_t longest_history(const workload_setup& setup) {
    const plan_requests requests(setup);
    const conversation_plan& chat = *setup.settings.conversation;
    const std::int64_t turn = std::llround(chat.turn_tokens.mean) + setup.settings.max_tokens.value_or(0);
    return std::min(requests.longest_prompt() + (high_draw(chat.turns) - 1) * turn, requests.room());
  }

  void invite_the_others(nanoseconds reply_time, load_control& load) const {
    const nanoseconds cycle = std::max(reply_time + chat_.think_time, nanoseconds(1));
    for (int other = 1; other < shape().streams; ++other) {
      load.set_timer(load.now() + (chat_.think_time + cycle / shape().streams * other) % cycle,
                     static_cast<std::uint32_t>(other));
    }
  }

  /// At any moment, a user is likelier to be in a long conversation than in a short one.
  void join(user& speaker, double fraction) {
    std::int64_t chosen = 0;
    std::int64_t total = 0;
    for (int candidate = 0; candidate < 16; ++candidate) {
      const std::int64_t turns = draw(chat_.turns, random_, usual_turns_that_fit_);
      total += turns;
      if (random_.uniform() * static_cast<double>(total) < static_cast<double>(turns)) chosen = turns;
    }
    begin_conversation(speaker, chosen);
    speaker.starting_turn = static_cast<int>(fraction * speaker.turns);
  }

  void begin_conversation(user& speaker, std::int64_t turns) {
    speaker = {.conversation = conversations_++, .turns = static_cast<int>(turns)};
    if (!recorded_) return;
    speaker.script = recorded_();
    speaker.turns = std::min(speaker.turns, static_cast<int>(speaker.script.size()));
  }

  request_spec next_turn(user& speaker) {
    std::optional<request_spec> request;
    if (speaker.turn < speaker.turns) request = new_message(speaker);
    if (!request || (speaker.turn > 0 && !fits(speaker, *request))) {
      begin_conversation(speaker, draw(chat_.turns, random_));
      request = new_message(speaker);
    }
    speaker.history.add(request->prompt);
    request->prompt = speaker.history.segments();
    request->conversation = speaker.conversation;
    request->turn = speaker.turn;
    request->keep_reply = speaker.turn + 1 < speaker.turns;
    if (speaker.is_catching_up() && !recorded_) {
      const int limit = std::min(*request->max_tokens, std::max(catch_up_tokens / speaker.starting_turn, 16));
      speaker.owed_tokens = *std::exchange(request->max_tokens, limit) - limit;
    }
    return std::move(*request);
  }

  request_spec new_message(user& speaker) {
    if (recorded_) {
      request_spec request = speaker.script[static_cast<std::size_t>(speaker.turn)];
      if (!request.max_tokens) request.max_tokens = requests_.output_limit();
      return request;
    }
    if (speaker.turn == 0) return requests_.next_cold();
    const std::int64_t tokens = draw(chat_.turn_tokens, random_) + std::exchange(speaker.owed_tokens, 0);
    return {.prompt = {requests_.new_text(tokens)}, .max_tokens = requests_.output_limit()};
  }

  bool fits(const user& speaker, const request_spec& message) const {
    std::int64_t tokens = speaker.history.tokens() + *message.max_tokens;
    for (const prompt_segment& segment : message.prompt) tokens += segment.tokens;
    return tokens <= requests_.room();
  }

  conversation_plan chat_;
  recorded_conversations recorded_;
  plan_requests requests_;
  random_source random_;
  nanoseconds warmup_;
  nanoseconds duration_;
  std::int64_t usual_turns_that_fit_;
  std::vector<user> users_;
  streams_heard heard_;
  time_point window_start_{time_point::max()};
  int conversations_{0};
};

/// Without `recorded`, the messages are generated text.
inline workload_recipe conversation_recipe(recorded_conversations recorded = {}) {
  const auto make = [recorded = std::move(recorded)](const workload_setup& setup) {
    return std::make_unique<conversation_workload>(setup, recorded);
  };
  const auto columns = [](const plan& p) { return concurrency_columns(p, p.conversation.has_value()); };
  return {.mode = std::string(load_mode::conversation), .make = make, .columns = columns, .runs_all_at_once = false};
}

}  // namespace speedmatrix::detail
