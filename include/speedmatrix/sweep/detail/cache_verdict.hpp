#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/prompt_store.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"

namespace speedmatrix::detail {

/// Whether the cells' prompts came from the server's cache: as it reported, and otherwise by what they were sent.
/// Reports say it once for all loads, so it is unknown where they differ.
class cache_verdict {
 public:
  /// For a cell that is about to enter the record.
  void update(const decode_cell& cell, prompt_history history, const endpoint& server, run_record& record) {
    if (cell.status != cell_status::valid) return;
    if (histories_.empty()) {
      for (const decode_cell& resumed : record.data.decode) add_share(resumed);
    }
    add_share(cell);
    prompt_history& of_load = histories_.try_emplace(cell.mode, history).first->second;
    if (of_load != history) of_load = prompt_history::unknown;

    std::set<std::optional<bool>> answers;
    for (const auto& [mode, sorted] : shares_)
      answers.insert((sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2 > 0.5);
    for (const auto& [mode, sent] : histories_) {
      if (!shares_.contains(mode)) answers.insert(expected(sent, server));
    }
    record.data.run.ttft_cached = answers.size() == 1 ? *answers.begin() : std::nullopt;
    if (shares_.empty() && history == prompt_history::warmed && has_several_caches(server)) {
      record.note(
          "The server has several prompt caches and reported no cached tokens, so it is unknown whether TTFT includes "
          "prefill. SGLang reports them with --enable-cache-report.");
    }
  }

 private:
  void add_share(const decode_cell& cell) {
    if (!cell.cache_hit_share) return;
    std::vector<double>& sorted = shares_[cell.mode];
    sorted.insert(std::ranges::upper_bound(sorted, *cell.cache_hit_share), *cell.cache_hit_share);
  }

  /// A request may go to another than the one that we warmed.
  static bool has_several_caches(const endpoint& server) {
    return server.facts.ranks > 1 && server.facts.info.prompt_cache != false;
  }

  static std::optional<bool> expected(prompt_history sent, const endpoint& server) {
    if (sent == prompt_history::cold) return false;
    if (has_several_caches(server)) return std::nullopt;
    if (sent == prompt_history::warmed || server.caches_prompts == false) return server.caches_prompts;
    return std::nullopt;
  }

  std::map<std::string, prompt_history> histories_;    ///< By mode.
  std::map<std::string, std::vector<double>> shares_;  ///< By mode. Kept sorted, so that a median is quick.
};

}  // namespace speedmatrix::detail
