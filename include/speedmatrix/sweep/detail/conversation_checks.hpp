#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/sweep/detail/conversation_list.hpp"

namespace speedmatrix::detail {

/// For a load of conversations, which took them from the list in the order of their numbers, from `first_turn` on.
inline std::deque<sent_conversation> sent_in_turns(const load_log& log, std::size_t first_turn) {
  std::deque<sent_conversation> sent;
  for (std::size_t request = 0; request < log.requests.size(); ++request) {
    const int number = log.requests[request].conversation;
    if (number >= 0) sent.push_back({request, first_turn + static_cast<std::size_t>(number)});
  }
  return sent;
}

/// What a cell's log shows of the conversations that it sent: were they new to the server, whole, and typical?
class conversation_checks {
 public:
  conversation_checks(const conversation_list& list, const std::deque<sent_conversation>& sent, const load_log& log)
      : list_(list), sent_(sent), log_(log) {}

  /// `may_cache`: the server is not known to be without a prompt cache.
  std::vector<warning> doubts(std::int64_t context, bool may_cache) const {
    std::vector<warning> found;
    if (const std::string reuse = may_cache ? reuse_text() : ""; !reuse.empty())
      found.push_back({warning_code::reused_prompts, reuse});
    const std::string length = cut_turns().empty() ? length_text(context) : cut_text();
    if (!length.empty()) found.push_back({warning_code::prompt_length, length});
    return found;
  }

  /// A cell of which half was cut has measured other prompts than the user's. One that skipped all has measured none.
  std::optional<early_end> verdict() const {
    const std::size_t cut = cut_turns().size();
    const auto answered = turns_where([](const request_record& request, std::size_t) { return request.answered(); });
    if (cut > 0 && cut * 2 >= answered.size()) return early_end{cell_status::not_run, cut_text()};
    if (log_.errors.sent == 0 && !skip_text().empty()) return early_end{cell_status::not_run, skip_text()};
    return std::nullopt;
  }

  /// Names those that the server refused for their length. Empty if there are none.
  std::string skip_text() const {
    const std::vector<std::size_t> skipped = turns_with(request_outcome::skipped);
    if (skipped.empty()) return {};
    return "Skipped as too long for the model, with the output limit: " + list_.name_of(skipped) + '.';
  }

  /// To follow the reason of a cell that failed.
  std::string failure_text() const {
    const std::vector<std::size_t> failed = turns_with(request_outcome::failed);
    return failed.empty() ? "" : " Failed: " + list_.name_of(failed) + '.';
  }

 private:
  std::vector<std::size_t> turns_where(auto holds) const {
    std::vector<std::size_t> turns;
    for (const auto& [request, turn] : sent_) {
      if (holds(log_.requests[request], turn)) turns.push_back(turn);
    }
    return turns;
  }

  std::vector<std::size_t> turns_with(request_outcome outcome) const {
    return turns_where([outcome](const request_record& request, std::size_t) { return request.outcome == outcome; });
  }

  std::string reuse_text() const {
    const auto measured = turns_where([](const request_record& request, std::size_t) { return request.measured(); });
    const auto again = std::ranges::count_if(measured, [this](std::size_t turn) { return turn >= list_.size(); });
    const std::string of_all = " of " + counted(measured.size(), "request");
    if (again > 0) {
      return "The file's " + counted(list_.size(), "conversation") + " ran out, so " + grouped(again) + of_all +
             " sent one again, and a prefix cache makes those look faster. Use a longer file: the sweep has taken " +
             grouped(list_.turns_taken()) + " so far.";
    }
    const auto repeats = std::ranges::count_if(measured, [this](std::size_t turn) { return list_.at(turn).repeats; });
    if (repeats > 0) {
      return "The file repeats conversations, so " + grouped(repeats) + of_all +
             " sent one again, and a prefix cache makes those look faster. Use lines that differ.";
    }
    // A start that conversations share is cached in service too. What is one's own can't be.
    const auto cached = turns_where([this](const request_record& request, std::size_t turn) {
      const reply_count& reply = request.reply;
      if (request.turn > 0) return false;
      if (!request.measured() || !reply.prompt_tokens || reply.cached_tokens.value_or(0) <= *reply.prompt_tokens / 2)
        return false;
      return *reply.prompt_tokens - *reply.cached_tokens <= std::max(fewest_tokens(list_.at(turn).own_bytes), 1.0);
    });
    if (cached.empty()) return {};
    return "The server had the whole prompt of " + grouped(cached.size()) + of_all +
           " in its cache, from an earlier run or a line that repeats. Flush its cache, or use other lines.";
  }

  static double fewest_tokens(std::size_t bytes) { return static_cast<double>(bytes) / 16; }

  std::vector<std::size_t> cut_turns() const {
    if (!list_.counts_grow) return {};
    return turns_where([this](const request_record& request, std::size_t turn) {
      const int count = request.reply.prompt_tokens.value_or(0);
      return count > 0 &&
             ((list_.cut_at && count >= *list_.cut_at) || count < fewest_tokens(list_.at(turn).text_bytes));
    });
  }

  std::string cut_text() const {
    const std::string count = list_.cut_at ? "only " + counted(*list_.cut_at, "token") : "far too few tokens";
    return "The server truncates long prompts: it counted " + count + " of " + list_.name_of(cut_turns()) +
           ". Raise its context length, or leave them out.";
  }

  std::string length_text(std::int64_t context) const {
    std::vector<double> lengths;
    for (const sent_conversation& each : sent_) {
      const request_record& request = log_.requests[each.request];
      if (request.measured() && request.turn <= 0 && request.reply.prompt_tokens > 0)
        lengths.push_back(*request.reply.prompt_tokens);
    }
    const std::int64_t median = std::llround(median_of(lengths).value_or(0));
    if (!list_.counts_grow || median == 0 || std::abs(median - context) <= context / 5 + 8) return {};
    return "The conversations that this cell sent had a median of " + counted(median, "token") + ", and the file has " +
           grouped(context) + ". Shuffle the file, or measure for longer.";
  }

  const conversation_list& list_;
  const std::deque<sent_conversation>& sent_;
  const load_log& log_;
};

}  // namespace speedmatrix::detail
