#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "speedmatrix/measure/detail/statistics.hpp"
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
    prompt_history& of_load = histories_.try_emplace(cell.mode, history).first->second;
    if (of_load != history) of_load = prompt_history::unknown;

    std::map<std::string, std::vector<double>> shares;
    if (cell.cache_hit_share) shares[cell.mode].push_back(*cell.cache_hit_share);
    for (const decode_cell& each : record.data.decode) {
      if (each.cache_hit_share) shares[each.mode].push_back(*each.cache_hit_share);
    }
    std::set<std::optional<bool>> answers;
    for (const auto& [mode, of_cells] : shares) answers.insert(*median_of(of_cells) > 0.5);
    for (const auto& [mode, sent] : histories_) {
      if (!shares.contains(mode)) answers.insert(expected(sent, server));
    }
    record.data.run.ttft_cached = answers.size() == 1 ? *answers.begin() : std::nullopt;
    if (shares.empty() && history == prompt_history::warmed && has_several_caches(server)) {
      record.note(
          "The server has several prompt caches and reported no cached tokens, so it is unknown whether TTFT includes "
          "prefill. SGLang reports them with --enable-cache-report.");
    }
  }

 private:
  /// A request may go to another than the one that we warmed.
  static bool has_several_caches(const endpoint& server) {
    return server.facts.replicas > 1 && server.facts.info.prompt_cache != false;
  }

  static std::optional<bool> expected(prompt_history sent, const endpoint& server) {
    if (sent == prompt_history::cold) return false;
    if (has_several_caches(server)) return std::nullopt;
    if (sent == prompt_history::warmed || server.caches_prompts == false) return server.caches_prompts;
    return std::nullopt;
  }

  std::map<std::string, prompt_history> histories_;  ///< By mode.
};

}  // namespace speedmatrix::detail
