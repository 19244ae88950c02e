#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>

#include "speedmatrix/sweep/detail/length_model.hpp"
#include "speedmatrix/sweep/detail/probes.hpp"
#include "speedmatrix/sweep/detail/prompt_source.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"

namespace speedmatrix::detail {

/// A context is met within 0.5% or 8 tokens.
inline std::int64_t context_tolerance(std::int64_t context) { return std::max<std::int64_t>(8, context / 200); }

/// Cuts the text to a number of tokens as the server counts them: by its tokenize route where that agrees with the
/// usage of real requests, and otherwise by that usage alone.
class prompt_sizer {
 public:
  prompt_sizer(endpoint& server, prober& probes, prompt_source& source)
      : server_(server), probes_(probes), source_(source) {}

  /// Sends a short prompt or two. `longest` is the most that surely fits, in tokens.
  task<> calibrate(std::int64_t longest, run_record& record) {
    const auto shortest = co_await usage_for(0);
    const encoded_prompt sample = source_.cold_prompt(0);
    const auto tokenized = co_await tokenize(sample);
    tokenizes_ = tokenized && std::abs(*tokenized - shortest.value_or(*tokenized)) <= 4;
    if (tokenizes_ || shortest) lengths_.observe(0, overhead_ = shortest.value_or(tokenized.value_or(0)));
    if (tokenizes_ || !shortest) co_return;

    // No tokenizer makes more than one token of a byte, so this fits; a short model gets a short sample.
    const auto bytes =
        std::min(static_cast<std::size_t>(std::clamp<std::int64_t>(longest, 64, 8192)), source_.available_bytes());
    const auto longer = co_await usage_for(bytes);
    if (longer) lengths_.observe(bytes, *longer);
    const bool too_many = longer > most_tokens(bytes);
    trusts_usage_ = !longer || (!too_many && (*longer > *shortest || bytes <= 16));
    if (trusts_usage_) co_return;
    lengths_ = length_model();
    record.note(too_many ? "The server counts more tokens than a prompt has bytes, so its counts were not used."
                         : "The server's prompt counts don't grow with the prompt, so they were not used.");
  }

  /// The bytes for a prompt of `context` tokens and no more than `ceiling`. More than the source has, if it is short.
  task<std::size_t> bytes_for(std::int64_t context, std::int64_t ceiling) {
    if (context <= overhead_) co_return 0;
    const std::int64_t slack = context_tolerance(context) / 2;
    if (!tokenizes_) co_return lengths_.bytes_for(std::min(context, ceiling - slack));

    const std::int64_t aim = std::min(context, ceiling) - 1;
    for (int tries = 0; tries < 8; ++tries) {
      const std::size_t bytes = std::min(lengths_.bytes_for(aim), source_.available_bytes());
      const encoded_prompt prompt = source_.cold_prompt(bytes);
      const auto count = co_await tokenize(prompt);
      if (!count) break;
      lengths_.observe(bytes, *count);
      if (*count <= aim + 1 && *count >= aim - std::min<std::int64_t>(slack, 16)) co_return bytes;
      if (*count < aim && bytes == source_.available_bytes()) break;
    }
    co_return lengths_.bytes_for(aim);
  }

  /// The server's count of a request, where it means something.
  std::optional<std::int64_t> count_in(const probe_result& probe) const {
    return trusts_usage_ && probe.first && probe.first->prompt_tokens > 0 ? probe.first->prompt_tokens : std::nullopt;
  }

  /// The server's count of any prompt. Unless it `tokenizes()`, that takes a request.
  task<std::optional<std::int64_t>> count(encoded_prompt prompt) {
    if (tokenizes_) co_return co_await tokenize(prompt);
    if (!trusts_usage_) co_return std::nullopt;
    const probe_result outcome = co_await probes_.send(prompt, 1);
    co_return count_in(outcome);
  }

  bool tokenizes() const { return tokenizes_; }
  double bytes_a_token() const { return lengths_.bytes_a_token(); }

  void observe(std::size_t bytes, std::int64_t tokens) { lengths_.observe(bytes, tokens); }

  /// Whether the server's prompt counts have passed `calibrate`.
  bool trusts_usage() const { return trusts_usage_; }

  /// No tokenizer makes more than one token of a byte, so no prompt with that much text can count more.
  std::int64_t most_tokens(std::size_t bytes) const {
    constexpr std::int64_t tag_and_closing = 128;
    return overhead_ == 0 ? std::numeric_limits<std::int64_t>::max()
                          : overhead_ + tag_and_closing + static_cast<std::int64_t>(bytes);
  }

  /// What even a new prompt may find in a cache: the start of the chat template, with its default system prompt.
  std::int64_t template_tokens() const { return overhead_ == 0 ? 64 : std::max<std::int64_t>(overhead_ - 4, 0); }

  /// The least that the shortest prompt has waited for its first token.
  std::optional<nanoseconds> shortest_ttft() const { return shortest_ttft_; }

  /// Sends the shortest prompt once more, in case it was unlucky before.
  task<> time_shortest_prompt() { co_await usage_for(0); }

 private:
  task<std::optional<std::int64_t>> tokenize(const encoded_prompt& prompt) const {
    return server_.kind->count_tokens(server_.api, server_.requests, prompt);
  }

  task<std::optional<std::int64_t>> usage_for(std::size_t bytes) {
    const probe_result outcome = co_await probes_.send(source_.cold_prompt(bytes), 1);
    if (bytes == 0 && !outcome.fault)
      shortest_ttft_ = std::min(outcome.ttft(), shortest_ttft_.value_or(outcome.ttft()));
    co_return count_in(outcome);
  }

  endpoint& server_;
  prober& probes_;
  prompt_source& source_;
  length_model lengths_;
  std::int64_t overhead_{0};  ///< The shortest prompt's tokens.
  std::optional<nanoseconds> shortest_ttft_;
  bool tokenizes_{false};
  bool trusts_usage_{true};
};

}  // namespace speedmatrix::detail
