#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/cached_tokens.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/prompt_store.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"

namespace speedmatrix::detail {

/// Sets what the server's cache hit in one cell against what an unbounded one would have. docs/cache.md has the rules.
class cache_hits {
 public:
  cache_hits(const endpoint& server, run_record& record, const load_log& log, const prompt_store& prompts)
      : server_(server), record_(record), log_(log), prompts_(prompts), cached_(log) {}

  /// The server's counters around the cell. They cover all its clients, so they must have grown by our prompts alone.
  void add_metrics(const server_load& before, const server_load& after) {
    if (!before.prompt_tokens || !after.prompt_tokens || std::ranges::any_of(log_.requests, &request_record::injected))
      return;
    double answered = 0;
    double waiting = 0;
    for (std::size_t id = 0; id < prompts_.sent().size(); ++id) {
      const request_record& request = log_.requests[id];
      (request.answered() ? answered : waiting) += request.reply.prompt_tokens.value_or(prompts_.sent()[id].tokens);
    }
    const double all = *after.prompt_tokens - *before.prompt_tokens;
    const double cached = after.cached_tokens - before.cached_tokens;
    if (all > 0.95 * answered && all < 1.05 * (answered + waiting) && cached >= 0 && cached <= all)
      by_metrics_ = cached / all;
  }

  /// For a valid cell, which has the share that its replies reported, if any did.
  void judge(decode_cell& cell) {
    const bool is_off = server_.facts.info.prompt_cache == false;
    // The plan's own prompts are only expected to hit once they have been warmed.
    const bool expects_hits = prompts_.has_own_prompts() || prompts_.history() == prompt_history::warmed;
    const std::optional<sums> ideal = add_up(cell.cache_hit_share.has_value());
    if (ideal) cell.ideal_cache_hit_share = ideal->hit / ideal->tokens;
    if (!cached_.is_believable() && !by_metrics_)
      return record_.note(
          "The server reported more cached tokens than a prompt had, so its counts of them were not used.");
    if (!cell.cache_hit_share && by_metrics_) {
      cell.cache_hit_share = by_metrics_;
      record_.note("Cache hit rates are from the server's metrics, warm-up included, where its replies had no counts." +
                   how_to_get_counts());
    }
    if (!cell.cache_hit_share && expects_hits && (is_off || server_.facts.reports_cached_tokens))
      cell.cache_hit_share = 0;
    if (!expects_hits || !ideal || ideal->hit < 0.1 * ideal->tokens) return;

    if (cell.cache_hit_share) return warn_of_misses(*ideal, cell);
    if (prompts_.has_own_prompts()) {
      record_.note("The server reported no cached tokens, so it is unknown whether its prefix cache was used." +
                   how_to_get_counts());
    }
  }

 private:
  /// Planned tokens, over the requests of the measured share.
  struct sums {
    double tokens{0};
    double hit{0};
    double early{0};        ///< These two are hits that no real cache need have had: not yet prefilled,
    double in_blocks{0};    ///< or short of a whole block.
    double working_set{0};  ///< The distinct tokens of all the cell's requests, with their replies.
  };

  /// Hosted APIs tell nothing of their blocks, and 128 is usual there.
  int block() const { return server_.facts.cache_block.value_or(128); }

  bool is_in_share(const request_record& request, bool by_replies) const {
    if (by_replies) return request.measured() && cached_(request);
    return request.answered() && (by_metrics_ || request.measured());
  }

  /// Nothing if some prompts were not made of segments.
  std::optional<sums> add_up(bool by_replies) const {
    sums all;
    for (std::size_t id = 0; id < prompts_.sent().size(); ++id) {
      const request_record& request = log_.requests[id];
      const sent_prompt& sent = prompts_.sent()[id];
      if (request.answered())
        all.working_set += static_cast<double>(sent.tokens - sent.hit) + request.reply.whole.tokens;
      if (!is_in_share(request, by_replies)) continue;
      if (sent.tokens == 0) return std::nullopt;
      // The plan's shortest prompt is longer than planned, so this goes by the server's count.
      const int length = request.reply.prompt_tokens.value_or(sent.tokens);
      const double scale = static_cast<double>(sent.tokens) / std::max(length, 1);
      const double hit = sent.hit / scale;
      const double missed = std::max(hit - cached_(request).value_or(0), 0.0);
      const auto whole_blocks = static_cast<int>(std::min(hit, length - 1.0)) / block() * block();
      all.tokens += sent.tokens;
      all.hit += sent.hit;
      all.early += std::min<double>(sent.early, missed * scale);
      all.in_blocks += std::min(hit - whole_blocks, missed) * scale;
    }
    return all.tokens > 0 ? std::optional(all) : std::nullopt;
  }

  void warn_of_misses(const sums& ideal, decode_cell& cell) const {
    const double hit = *cell.cache_hit_share * ideal.tokens;
    if (hit >= 0.8 * ideal.hit) return;
    // Nobody asks a matrix's short rows about the cache, and nothing could be done about them.
    if (!prompts_.has_own_prompts() && hit >= 0.8 * (ideal.hit - ideal.in_blocks)) return;
    cell.warnings.push_back({warning_code::cache_misses,
                             "The server's prefix cache served " + percent_text(*cell.cache_hit_share) +
                                 " of the prompt tokens, where one of unlimited size would have served " +
                                 percent_text(ideal.hit / ideal.tokens) + ". " + cause(ideal, ideal.hit - hit)});
  }

  std::string cause(const sums& ideal, double missed) const {
    const server_facts& facts = server_.facts;
    const auto budget = static_cast<double>(record_.data.engine.kv_budget.value_or(0));
    if (facts.info.prompt_cache == false) return "The cache is off. Turn it on.";
    if (ideal.in_blocks > missed / 2) {
      return (facts.cache_block ? "It caches only whole blocks of " + counted(block(), "token")
                                : "Servers cache only whole blocks") +
             ", and what these prompts share is short. Use smaller blocks, or expect no gain here.";
    }
    std::vector<std::string> causes;
    if (facts.ranks > 1) {
      causes.push_back("Each of its " + grouped(facts.ranks) +
                       " replicas has its own cache. Route requests by their prefix or their conversation.");
    }
    if (budget > 0 && ideal.working_set > budget) {
      causes.push_back("The working set of " + grouped(ideal.working_set, 0) + " tokens is over the KV budget of " +
                       grouped(budget, 0) + ", so prefixes were likely evicted. Give it more memory, or less load.");
    }
    if (ideal.early > missed / 2) {
      causes.emplace_back(
          "Requests arrived while an earlier one with the same prefix was still in prefill. Spread the "
          "arrivals, or have the server schedule by prefix.");
    }
    if (!causes.empty()) return join(causes, " ");
    if (const std::optional<int> slots = server_.replicas.front()->slots(); slots > 1) {
      return "Each of its " + grouped(*slots) +
             " slots keeps only its last prompt. Give it more slots, or more --cache-ram.";
    }
    if (missed == ideal.hit && facts.info.prompt_cache != true)
      return "Its prefix cache seems to be off, or to keep only longer prompts. Check its settings.";
    return "It may have evicted them, or be several replicas behind one address. Check its cache size and routing.";
  }

  std::string how_to_get_counts() const {
    const std::string flag(server_.kind->cached_tokens_flag());
    return flag.empty() || server_.facts.reports_cached_tokens
               ? ""
               : " With " + flag + ", the server counts them for each request that finishes.";
  }

  const endpoint& server_;
  run_record& record_;
  const load_log& log_;
  const prompt_store& prompts_;
  cached_tokens cached_;
  std::optional<double> by_metrics_;
};

}  // namespace speedmatrix::detail
