#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "support/mock_server.hpp"
#include "support/request_collector.hpp"

namespace speedmatrix::test_support {

enum class dialect { content, parts, reasoning_first, tool_call, completion_text };
enum class miscount { none, doubled, halved, jump, restart, per_event, stuck };

/// How a generated server behaves. The defaults are a clean one: 130 ms to the first token, and then 100 tok/s.
struct server_traits {
  dialect speaks{dialect::content};
  usage_style usage{usage_style::running};
  bool finishes_on_last_token{false};
  nanoseconds first_token{std::chrono::milliseconds(130)};
  nanoseconds pace{std::chrono::milliseconds(10)};
  double jitter{0};  ///< Each of those two varies by up to this share.

  int bundle{1};  ///< Tokens an event.
  bool bundle_varies{false};
  bool first_token_alone{false};
  bool bundles_only_under_load{false};

  int hidden{0};  ///< Tokens that open a reply and are never streamed.
  bool reports_reasoning{false};
  bool hides_only_under_load{false};

  int open_reasoning{0};  ///< Tokens after those that are streamed, and reported as reasoning.
  bool count_omits_reasoning{false};

  miscount counts{miscount::none};

  // These happen only under load.
  bool terse{false};           ///< A token has 3.5 bytes, and not 5.
  nanoseconds pause{};         ///< In the middle of each reply.
  nanoseconds freeze{};        ///< Of all streams at once.
  nanoseconds freeze_after{};  ///< From the load's first request.
  double hang_share{0};        ///< Of requests: never answered.
  double dying_share{0};       ///< Falls silent halfway.
  double refused_share{0};
  double cut_share{0};  ///< Ends halfway with `cut_word`.
  std::string cut_word{"timeout"};
};

/// What the server did, or would have done, for one request.
struct true_reply {
  time_point received{};
  std::vector<time_point> tokens{};  ///< When each was made.
  std::size_t hidden{0};             ///< How many of those were not streamed.
  time_point first_event{time_point::max()};
  bool ends{true};
};

/// A server on virtual time that combines the ways in which real ones mislead, and keeps the truth.
class generated_server : public request_collector {
 public:
  explicit generated_server(server_traits traits, std::uint64_t seed = 1) : traits_(std::move(traits)), random_(seed) {
    mock.intercept = [this](const completion& request) {
      answer(request);
      return true;
    };
  }

  sweep_result measure(const plan& settings) { return mock.measure(settings, {.observer = this}); }

  void on_progress(const sweep_progress& progress) override {
    is_under_load_ = progress.phase >= sweep_phase::starting && progress.phase <= sweep_phase::measuring;
  }

  mock_server mock;
  std::vector<true_reply> load;  ///< Without the probes.

 private:
  struct stream {
    completion request;
    true_reply truth;
    bool under_load;
    std::string finish_word;
  };

  bool happens(double share) { return random_.uniform() < share; }

  time_point after(time_point from, nanoseconds usual) {
    const time_point at = from + from_seconds(to_seconds(usual) * (1 + traits_.jitter * (2 * random_.uniform() - 1)));
    return from < thaw_ && at >= thaw_ - traits_.freeze ? std::max(at, thaw_) + (at - from) : at;
  }

  void answer(const completion& request) {
    stream reply{request, {.received = request.at}, is_under_load_, "length"};
    if (reply.under_load && load.empty() && traits_.freeze > nanoseconds{})
      thaw_ = request.at + traits_.freeze_after + traits_.freeze;
    if (reply.under_load && happens(traits_.refused_share)) {
      request.reply->send(429, R"({"error":{"message":"slow down"}})");
    } else if (reply.under_load && load.size() >= 8 && happens(traits_.hang_share)) {
      reply.truth.ends = false;
    } else {
      make_tokens(reply);
      request.reply->open_events();
      request.reply->write_event(R"({"choices":[{"delta":{"role":"assistant","content":""}}]})");
      reply.truth.first_event = send_after(std::make_shared<stream>(reply), reply.truth.hidden);
    }
    if (reply.under_load) load.push_back(std::move(reply.truth));
  }

  void make_tokens(stream& reply) {
    true_reply& truth = reply.truth;
    auto count = static_cast<std::size_t>(reply.request.max_tokens);
    if (reply.under_load || !traits_.hides_only_under_load)
      truth.hidden = std::min(static_cast<std::size_t>(traits_.hidden), count);
    const std::size_t middle = (truth.hidden + count) / 2;
    truth.ends = !(reply.under_load && happens(traits_.dying_share));
    if (reply.under_load && happens(traits_.cut_share)) reply.finish_word = traits_.cut_word;
    if (!truth.ends || reply.finish_word != "length") count = middle;
    for (time_point at = after(truth.received, traits_.first_token); truth.tokens.size() < count;) {
      truth.tokens.push_back(at);
      at = after(at, traits_.pace);
      if (reply.under_load && truth.tokens.size() == middle) at = after(at, traits_.pause);
    }
  }

  std::size_t next_bundle(const stream& reply, std::size_t sent) {
    const bool alone = (traits_.first_token_alone && sent == reply.truth.hidden) ||
                       (traits_.bundles_only_under_load && !reply.under_load);
    const auto usual = static_cast<std::size_t>(alone ? 1 : traits_.bundle);
    return traits_.bundle_varies ? 1 + random_.below(2 * usual - 1) : usual;
  }

  /// Returns the time of the next event.
  time_point send_after(const std::shared_ptr<stream>& reply, std::size_t sent) {
    const std::size_t upto = std::min(sent + next_bundle(*reply, sent), reply->truth.tokens.size());
    const time_point at = reply->truth.tokens[upto - 1];
    mock.link.call_at(at, [this, reply, sent, upto] {
      if (!reply->request.reply->is_open()) return;
      write_tokens(*reply, sent, upto);
      if (upto < reply->truth.tokens.size()) send_after(reply, upto);
    });
    return at;
  }

  std::string words(std::size_t count, bool terse) {
    std::string text;
    for (; count > 0; --count) {
      text += ' ';
      for (std::size_t letters = 2 + random_.below(terse ? 2 : 5); letters > 0; --letters)
        text += static_cast<char>('a' + random_.below(26));
    }
    return text;
  }

  std::string choice_with(const std::string& text, bool is_reasoning) const {
    const std::string quoted = '"' + text + '"';
    switch (traits_.speaks) {
      case dialect::parts: return R"("delta":{"content":[{"type":"text","text":)" + quoted + "}]}";
      case dialect::tool_call: return R"("delta":{"tool_calls":[{"function":{"arguments":)" + quoted + "}}]}";
      case dialect::completion_text: return R"("text":)" + quoted;
      case dialect::reasoning_first:
        return R"("delta":{")" + std::string(is_reasoning ? "reasoning" : "content") + "\":" + quoted + '}';
      case dialect::content: break;
    }
    return R"("delta":{"content":)" + quoted + '}';
  }

  std::size_t told_count(std::size_t before, std::size_t made) const {
    switch (traits_.counts) {
      case miscount::doubled: return 2 * made;
      case miscount::halved: return (made + 1) / 2;
      case miscount::jump: return made > 50 ? made + 100'000 : made;
      case miscount::restart: return (made - 1) % 64 + 1;
      case miscount::per_event: return made - before;
      case miscount::stuck: return 1;
      case miscount::none: break;
    }
    return made;
  }

  std::size_t reasoning_of(const stream& reply) const {
    return reply.truth.hidden + static_cast<std::size_t>(traits_.open_reasoning);
  }

  std::string usage_text(const stream& reply, std::size_t before, std::size_t made) const {
    const std::size_t reasoning = traits_.reports_reasoning ? std::min(reasoning_of(reply), made) : 0;
    const std::size_t count = told_count(before, made);
    const auto prompt = static_cast<std::size_t>(reply.request.prompt_tokens);
    return R"(,"usage":{"prompt_tokens":)" + std::to_string(prompt) + R"(,"completion_tokens":)" +
           std::to_string(count - (traits_.count_omits_reasoning ? std::min(reasoning, count) : 0)) +
           R"(,"total_tokens":)" + std::to_string(prompt + count) +
           R"(,"completion_tokens_details":{"reasoning_tokens":)" + std::to_string(reasoning) + "}}";
  }

  void write_tokens(const stream& reply, std::size_t sent, std::size_t upto) {
    reply_writer& out = *reply.request.reply;
    const bool finishes = upto == reply.truth.tokens.size() && reply.truth.ends;
    const std::string finish = R"(,"finish_reason":")" + reply.finish_word + '"';
    const bool finishes_here = finishes && (traits_.finishes_on_last_token || sent == upto);
    const bool counts_here = traits_.usage == usage_style::running;
    const std::string text = words(upto - sent, traits_.terse && reply.under_load);
    const bool is_reasoning = sent < reasoning_of(reply);
    out.write_event(R"({"choices":[{)" + (text.empty() ? R"("delta":{})" : choice_with(text, is_reasoning)) +
                    (finishes_here ? finish : "") + "}]" + (counts_here ? usage_text(reply, sent, upto) : "") + '}');
    if (!finishes) return;
    if (!finishes_here) out.write_event(R"({"choices":[{"delta":{})" + finish + "}]}");
    if (traits_.usage != usage_style::none) out.write_event(R"({"choices":[])" + usage_text(reply, sent, upto) + '}');
    out.write_event("[DONE]");
    out.end();
  }

  server_traits traits_;
  detail::random_source random_;
  bool is_under_load_{false};
  time_point thaw_{time_point::min()};
};

}  // namespace speedmatrix::test_support
