#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/latency_accumulator.hpp"
#include "speedmatrix/sweep/detail/progress.hpp"
#include "speedmatrix/sweep/detail/prompt_sizer.hpp"
#include "speedmatrix/sweep/detail/prompt_store.hpp"

namespace speedmatrix::detail {

/// A context's prompt, and what sending it cold has shown.
struct prepared_row {
  prefill_point point{};
  row_prompt prompt{};
  nanoseconds cold_ttft{};
  std::optional<warning> wrong_length{};  ///< If it holds for the cells too.
  bool has_prompt{true};                  ///< If not, the point's reason holds for the row's cells too.
};

/// Measures prefill, which also proves that a row's prompt has the right length.
class prefill_measurement {
 public:
  prefill_measurement(endpoint& server, const sweep_limits& limits, prompt_source& source, prompt_sizer& sizer,
                      progress_reporter& progress, std::int64_t context, int reply_tokens)
      : facts_(server.facts),
        probes_(server, limits),
        source_(source),
        sizer_(sizer),
        progress_(progress),
        context_(context),
        hides_reasoning_(server.counting.hides_reasoning) {
    row_.point.context = row_.prompt.context = context;
    for (const auto length : {facts_.info.model_length, facts_.longest_request}) {
      if (length) ceiling_ = std::min(ceiling_, *length - std::max(reply_tokens, server.probing.least_limit) - 2);
    }
    ceiling_ = std::min(ceiling_, facts_.longest_prompt.value_or(ceiling_));
  }

  task<prepared_row> run(int samples) {
    std::optional<probe_result> outcome = co_await first_sample();
    latency_accumulator ttfts;
    for (int retries = 0; outcome && outcome->first;) {
      const std::string doubt = outcome->fault ? "" : reason_to_doubt(*outcome);
      if (!doubt.empty() && ++retries <= most_retries) {
        if (came_too_soon(*outcome)) co_await sizer_.time_shortest_prompt();
        outcome = co_await send_cold();
        continue;
      }
      requests_.push_back(*outcome->first);
      requests_.back().id = requests_.size() - 1;
      if (!doubt.empty()) outcome->fault = reply_fault{.status = cell_status::not_run, .reason = doubt};
      if (outcome->fault) break;
      ttfts.add(outcome->ttft());
      if (ttfts.count() == static_cast<std::size_t>(samples)) break;
      retries = 0;
      outcome = co_await send_cold();
    }
    if (outcome && outcome->fault) {
      row_.point.status = outcome->fault->status;
      row_.point.reason = outcome->fault->reason;
      row_.has_prompt = !outcome->fault->too_long;
    } else if (outcome) {
      fill_in(*ttfts.median(), samples, sizer_.count_in(*outcome));
    }
    co_return std::move(row_);
  }

  /// The samples, without the tries that sized the prompt.
  const std::vector<request_result>& requests() const { return requests_; }

 private:
  static constexpr int most_retries = 2;  ///< Of a sample that is in doubt, each with a new prompt.

  task<probe_result> send_cold() {
    const auto fresh_prompt = [this] { return row_.prompt.text.prompt(row_.prompt.tag = source_.fresh_tag()); };
    return probes_.send_fresh(fresh_prompt, 1, probes_.limits().prefill);
  }

  /// Without a tokenizer, a request of the wrong length teaches the right one. Nothing if there is no such prompt.
  task<std::optional<probe_result>> first_sample() {
    std::optional<std::int64_t> earlier_count;
    for (int tries = 1;; ++tries) {
      progress_.enter(sweep_phase::calibrating);
      std::size_t bytes = co_await sizer_.bytes_for(context_, ceiling_);
      // A prompt that was refused as too long may only have been misjudged.
      if (refused_bytes_) bytes = std::min(bytes, *refused_bytes_ - *refused_bytes_ / 50);
      const std::size_t available = source_.available_bytes();
      if (bytes > available && bytes - available > bytes / 200) co_return give_up(short_text_reason(bytes));
      bytes = std::min(bytes, available);

      bytes_ = bytes;
      row_.prompt.text = source_.text(bytes);
      progress_.enter(sweep_phase::prefilling);
      const probe_result outcome = co_await send_cold();
      if (outcome.fault && outcome.fault->too_long && facts_.info.model_length && tries < 3) {
        refused_bytes_ = bytes;
        continue;
      }
      const auto count = sizer_.count_in(outcome);
      if (count > sizer_.most_tokens(bytes)) co_return outcome;  // It must not size other prompts.
      if (outcome.fault || !count || bytes == 0 || is_right_length(*count)) {
        if (count && !outcome.fault) sizer_.observe(bytes, *count);
        co_return outcome;
      }
      const bool far_too_short = *count < context_ - context_ / 10 - 8;
      if (far_too_short && earlier_count && *count <= *earlier_count + 8) co_return give_up(cut_reason(*count));
      if (tries == 4) co_return last_try(outcome, *count);
      sizer_.observe(bytes, *count);
      earlier_count = count;
    }
  }

  std::optional<probe_result> last_try(const probe_result& outcome, std::int64_t count) {
    if (std::abs(count - context_) <= context_ / 10 + 8) return outcome;
    return give_up(miscount_reason(count));
  }

  /// Why this reply's TTFT may not be the time to prefill the whole prompt, or nothing.
  std::string reason_to_doubt(const probe_result& sample) {
    const std::optional<std::int64_t> count = sizer_.count_in(sample);
    if (count > sizer_.most_tokens(bytes_)) return miscount_reason(*count);
    if (!first_count_) first_count_ = count;
    if (count && std::abs(*count - *first_count_) > context_tolerance(*first_count_) + 8) {
      return "The server counted " + grouped(*first_count_) + " and then " + counted(*count, "token") +
             " in prompts of one length, so it truncates or miscounts them.";
    }
    const std::int64_t length = count.value_or(context_);
    const std::int64_t cached = sample.first->cached_tokens.value_or(0);
    if (cached > std::max(length / 50, sizer_.template_tokens())) {
      return "The server reported " + grouped(cached) + " of " + counted(length, "token") +
             " as cached, although each try had a new prompt, so there is no cold figure.";
    }
    if (!came_too_soon(sample)) return {};
    return "The first token came after " + grouped(to_milliseconds(sample.ttft()), 1) +
           " ms, and the shortest prompt takes " + grouped(to_milliseconds(*sizer_.shortest_ttft()), 1) +
           " ms, so the server can't have prefilled this one.";
  }

  bool came_too_soon(const probe_result& sample) const {
    return context_ >= 1024 && sample.ttft() * 2 < sizer_.shortest_ttft().value_or(nanoseconds{});
  }

  bool is_right_length(std::int64_t count) const {
    return count <= ceiling_ && std::abs(count - context_) <= context_tolerance(context_);
  }

  std::optional<probe_result> give_up(std::string reason) {
    row_.has_prompt = false;
    row_.point.reason = std::move(reason);
    return std::nullopt;
  }

  std::string short_text_reason(std::size_t bytes) const {
    return "The prompt file has " + counted(source_.available_bytes(), "byte") + " of text, and " +
           counted(context_, "token") + " need about " + grouped(bytes) + '.';
  }

  std::string cut_reason(std::int64_t count) const {
    return "The server truncates long prompts: it counted " + counted(count, "token") + " where " + grouped(context_) +
           " were sent.";
  }

  std::string miscount_reason(std::int64_t count) const {
    return "The server's prompt counts are implausible: it counted " + counted(count, "token") + " in " +
           counted(bytes_, "byte") + " of text, which should be about " + grouped(context_) + '.';
  }

  void fill_in(nanoseconds ttft, int samples, std::optional<std::int64_t> count) {
    prefill_point& point = row_.point;
    row_.cold_ttft = ttft;
    point.status = cell_status::valid;
    point.samples = samples;
    point.prompt_tokens = count;
    point.ttft_ms = to_milliseconds(ttft);
    const std::int64_t length = count.value_or(context_);
    const std::int64_t cached = requests_.back().cached_tokens.value_or(0);
    const std::int64_t prefilled = cached > length / 50 ? length - cached : length;
    if (ttft > nanoseconds{} && prefilled > 0)
      point.tokens_per_second = static_cast<double>(prefilled) / to_seconds(ttft);
    if (hides_reasoning_ && requests_.back().max_tokens > 1) {
      point.warnings.push_back(
          {warning_code::hidden_reasoning,
           "The server needed an output limit of more than one token, and TTFT includes the "
           "reasoning that it did not stream, so prefill is faster than this. Turn reasoning off."});
    }
    if (!count) {
      point.warnings.push_back(
          {warning_code::estimated_tokens, "The server did not count the prompt, so its length is a guess."});
    } else if (context_ > 0 && std::abs(*count - context_) > context_tolerance(context_)) {
      point.warnings.push_back({warning_code::prompt_length,
                                "The prompt had " + counted(*count, "token") + ", not " + grouped(context_) + '.'});
      if (source_.conversations().empty()) row_.wrong_length = point.warnings.back();
    }
  }

  const server_facts& facts_;
  prober probes_;
  prompt_source& source_;
  prompt_sizer& sizer_;
  progress_reporter& progress_;
  std::int64_t context_;
  bool hides_reasoning_;
  std::int64_t ceiling_{std::numeric_limits<std::int64_t>::max()};
  std::size_t bytes_{0};  ///< Of text in the prompt.
  std::optional<std::size_t> refused_bytes_;
  std::optional<std::int64_t> first_count_;
  prepared_row row_;
  std::vector<request_result> requests_;
};

}  // namespace speedmatrix::detail
