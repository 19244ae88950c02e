#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "speedmatrix/measure/detail/trace_part.hpp"

// What a trace holds, and how much of it one model can take.

namespace speedmatrix::detail {

struct trace_description {
  trace_summary summary{};
  /// Of the requests that fit. Both are 0 if none does.
  std::int64_t median_prompt{0};
  std::int64_t longest_output{0};
  bool has_messages{false};
};

/// Nearest-rank, or 0 of nothing.
inline std::int64_t length_percentile(std::vector<std::int64_t>& lengths, std::size_t percent) {
  if (lengths.empty()) return 0;
  const auto place = lengths.begin() + static_cast<std::ptrdiff_t>((lengths.size() * percent + 99) / 100 - 1);
  std::ranges::nth_element(lengths, place);
  return *place;
}

/// Follows a trace's prompts in order of time, as an unbounded prefix cache would.
class trace_cache {
 public:
  explicit trace_cache(const trace_part& part) : part_(part), seen_(part.trace().requests.size()) {}

  /// Returns the whole prompt's length, with any history.
  std::int64_t add(std::size_t entry) {
    const trace_request& request = part_.trace().requests[entry];
    has_messages_ =
        has_messages_ || (request.content != trace_request::none &&
                          !part_.trace().contents[static_cast<std::size_t>(request.content)].messages.empty());
    knows_sharing_ = knows_sharing_ || request.shares_with != trace_request::none;
    std::int64_t tokens = request.prompt_tokens;
    std::int64_t hit = 0;
    for (const prompt_segment& segment : part_.prompt(entry)) {
      int& seen = seen_[static_cast<std::size_t>(segment.id)];
      hit += std::min<std::int64_t>(seen, segment.tokens);
      seen = std::max(seen, static_cast<int>(segment.tokens));
    }
    if (request.continues) {
      history& so_far = histories_[request.conversation];
      knows_sharing_ = knows_sharing_ || so_far.prompt > 0;
      if (so_far.prompt > 0) hit = so_far.prompt;
      tokens += so_far.prompt + so_far.reply;
      so_far = {tokens, part_.output_tokens(entry).value_or(0)};
    }
    hit_ += static_cast<double>(hit);
    sent_ += static_cast<double>(tokens);
    return tokens;
  }

  /// What chat messages share can't be told without the server's template and tokenizer.
  bool has_messages() const { return has_messages_; }

  std::optional<double> hit_share() const {
    return knows_sharing_ && !has_messages_ && sent_ > 0 ? std::optional(hit_ / sent_) : std::nullopt;
  }

 private:
  struct history {
    std::int64_t prompt{0};
    std::int64_t reply{0};
  };

  const trace_part& part_;
  std::vector<int> seen_;  ///< For each entry, how much of its own text has been sent.
  std::unordered_map<int, history> histories_;
  double hit_{0};
  double sent_{0};
  bool knows_sharing_{false};
  bool has_messages_{false};
};

/// `room` is the most that a prompt and its reply may have together, and `max_tokens` is for replies without a length.
inline trace_description describe_trace(const trace_part& part, std::int64_t room, int max_tokens) {
  const std::vector<trace_request>& requests = part.trace().requests;
  trace_description described;
  trace_summary& summary = described.summary;
  trace_cache cache(part);
  std::vector<std::int64_t> prompts;
  std::vector<std::int64_t> outputs;
  std::vector<std::int64_t> fitting;
  for (const std::uint32_t entry : part.in_order()) {
    const trace_request& request = requests[entry];
    const std::int64_t prompt = cache.add(entry);
    summary.span_seconds = to_seconds(request.time - requests[part.in_order().front()].time);
    summary.capped_span_seconds = std::max(summary.capped_span_seconds, to_seconds(part.offset(entry)));
    if (request.prompt_tokens == 0 || request.output_tokens == 0) {
      ++summary.without_tokens;
      continue;
    }
    prompts.push_back(prompt);
    if (request.output_tokens > 0) outputs.push_back(request.output_tokens);
    const std::int64_t output = part.output_tokens(entry).value_or(max_tokens);
    if (prompt + output > room) continue;
    fitting.push_back(prompt);
    described.longest_output = std::max(described.longest_output, output);
  }
  summary.requests = std::ssize(part.in_order());
  summary.prompt_tokens_p50 = length_percentile(prompts, 50);
  summary.prompt_tokens_p99 = length_percentile(prompts, 99);
  summary.output_tokens_p50 = length_percentile(outputs, 50);
  summary.output_tokens_p99 = length_percentile(outputs, 99);
  summary.ideal_cache_hit_share = cache.hit_share();
  summary.too_long = std::ssize(prompts) - std::ssize(fitting);
  described.has_messages = cache.has_messages();
  described.median_prompt = length_percentile(fitting, 50);
  return described;
}

}  // namespace speedmatrix::detail
