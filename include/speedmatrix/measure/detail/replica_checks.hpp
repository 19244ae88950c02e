#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/replica_tally.hpp"

// Which replica failed, and is one much slower than the others? docs/replicas.md has the rules.

namespace speedmatrix::detail {

/// The first few, and the number of the rest.
inline std::string first_few(std::vector<std::string> parts, std::string_view separator) {
  constexpr std::size_t most = 4;
  if (parts.size() <= most + 1) return join(parts, separator);
  parts[most] = "and " + grouped(parts.size() - most) + " more";
  parts.resize(most + 1);
  return join(parts, separator);
}

/// "Replica http://a: ", to put before a reason.
inline std::string replica_label(std::vector<std::string> addresses) {
  const char* noun = addresses.size() == 1 ? "Replica " : "Replicas ";
  return addresses.empty() ? "" : noun + first_few(std::move(addresses), ", ") + ": ";
}

/// The replicas whose requests met the fault that `reason` quotes. Else the one whose request ran into the limit for a
/// first token: that is the oldest, and others may rightly have been as long in a queue.
inline std::set<std::size_t> replicas_at_fault(const load_log& log, const std::string& reason) {
  std::set<std::size_t> found;
  for (const request_record& request : log.requests) {
    if (request.failed() && contains(reason, log.texts[request.error])) found.insert(request.replica);
  }
  if (!found.empty() || !log.stopped) return found;
  const auto oldest = std::ranges::find_if(log.requests, &request_record::awaits_first_token);
  if (oldest != log.requests.end() && log.ended_at - oldest->sent >= log.options.first_token_timeout)
    found.insert(oldest->replica);
  return found;
}

/// How many times the work of `other` fell to `one`, and at least 1. A server may be slower by as much for that alone.
inline double extra_work(const replica_tally& one, const replica_tally& other) {
  const auto ratio = [](auto more, auto less) {
    return less > 0 ? static_cast<double>(more) / static_cast<double>(less) : 1;
  };
  return std::max({1.0, ratio(one.streams.size(), other.streams.size()), ratio(one.asked_tokens, other.asked_tokens),
                   ratio(one.prompt_tokens, other.prompt_tokens)});
}

/// What one replica's speeds are judged by.
struct replica_pace {
  static constexpr std::size_t enough_requests = 5;  ///< Fewer can all be unlucky.

  replica_pace(const replica_tally& its_tally, const replica_figures& figures, const load_shape& shape)
      : tally(its_tally), slow_share(shape.open ? 0.6 : 0.7) {
    if (figures.ttft_ms && tally.ttfts.count() >= enough_requests) {
      ttft_ms = figures.ttft_ms;
      short_ttft_ms = *percentile_ms(tally.ttfts, 0.25);
      long_ttft_ms = *percentile_ms(tally.ttfts, 0.75);
    }
    for (const weighted_value& sample : tally.speeds) seconds += sample.weight;
    // Streams that are always busy meet the same load all through the window, so one of them is enough.
    if (seconds >= 0.25 && (deals_streams(shape) || tally.speeds.size() >= enough_requests))
      speed = figures.per_request_tokens_per_second;
  }

  bool decodes_slower_than(const replica_pace& other) const {
    if (!speed || !other.speed) return false;
    const double expected = *other.speed / extra_work(tally, other.tally);
    if (*speed >= slow_share * expected) return false;
    double seconds_as_fast = 0;
    for (const weighted_value& sample : tally.speeds) seconds_as_fast += sample.value >= expected ? sample.weight : 0;
    return seconds_as_fast < 0.1 * seconds;
  }

  /// A little more work can make a long queue, so only like shares are compared.
  bool answers_later_than(const replica_pace& other) const {
    return ttft_ms && other.ttft_ms && extra_work(tally, other.tally) <= 1.25 &&
           short_ttft_ms > 2 * other.long_ttft_ms + 50;
  }

  const replica_tally& tally;
  double slow_share;  ///< Of another's speed. Near its capacity, an open load magnifies a chance difference.
  std::optional<double> speed;
  double seconds{0};
  std::optional<double> ttft_ms;
  double short_ttft_ms{0};  ///< These two are quartiles.
  double long_ttft_ms{0};
};

/// How a replica lags behind at least half of the others, if it does.
inline std::string how_it_lags(const replica_pace& one, const std::vector<replica_pace>& all) {
  if (one.tally.had_injected_prompts) return {};
  std::vector<double> faster;
  std::vector<double> sooner;
  std::size_t others = 0;
  for (const replica_pace& other : all) {
    if (&other == &one || other.tally.window_tokens <= 0) continue;
    ++others;
    if (one.decodes_slower_than(other)) faster.push_back(*other.speed);
    if (one.answers_later_than(other)) sooner.push_back(*other.ttft_ms);
  }
  if (!faster.empty() && 2 * faster.size() >= others)
    return " gave a request " + grouped(*one.speed, 1) + " tok/s, against " + grouped(*median_of(faster), 1);
  if (!sooner.empty() && 2 * sooner.size() >= others)
    return " took " + grouped(*one.ttft_ms, 0) + " ms to a first token, against " + grouped(*median_of(sooner), 0);
  return {};
}

inline void warn_of_slow_replicas(const load_log& log, const std::vector<replica_tally>& tallies,
                                  const std::vector<std::string>& addresses, decode_cell& cell) {
  std::vector<replica_pace> paces;
  paces.reserve(tallies.size());
  for (std::size_t i = 0; i < tallies.size(); ++i) paces.emplace_back(tallies[i], cell.replicas[i], log.shape);
  std::vector<std::string> slow;
  for (std::size_t i = 0; i < paces.size(); ++i) {
    const std::string lag = how_it_lags(paces[i], paces);
    if (!lag.empty()) slow.push_back("replica " + addresses[i] + lag + " elsewhere");
  }
  if (slow.empty()) return;
  cell.warnings.push_back(
      {warning_code::slow_replica, sentence(first_few(std::move(slow), "; ")) +
                                       " Check its hardware, settings and other clients, or leave it out of "
                                       "--replicas."});
}

inline void warn_of_failing_replicas(const std::vector<replica_tally>& tallies,
                                     const std::vector<std::string>& addresses, decode_cell& cell) {
  std::vector<std::size_t> failing;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    if (tallies[i].failed + tallies[i].hung > 0) failing.push_back(i);
  }
  if (failing.empty()) return;
  std::ranges::sort(failing, {}, [&](std::size_t i) { return std::pair(-tallies[i].failed - tallies[i].hung, i); });
  std::vector<std::string> parts;
  for (const std::size_t i : failing) {
    const replica_tally& tally = tallies[i];
    std::vector<std::string> faults;
    if (tally.failed > 0) faults.push_back("failed " + grouped(tally.failed));
    if (tally.hung > 0) faults.push_back("stalled on " + grouped(tally.hung));
    parts.push_back("replica " + addresses[i] + ' ' + join(faults, " and ") + " of its " +
                    counted(tally.requests, "request"));
  }
  cell.warnings.push_back(
      {warning_code::replica_errors, sentence(first_few(std::move(parts), "; ")) +
                                         " No other took over its share. Look in its log, or leave it out of "
                                         "--replicas."});
}

/// For a cell that has been judged: adds each replica's figures, and names those that failed or were slow.
inline void judge_replicas(const load_log& log, const std::vector<std::string>& addresses, decode_cell& cell) {
  if (addresses.size() < 2) return;
  const std::vector<replica_tally> tallies = tally_replicas(log, cell);
  for (const replica_tally& tally : tallies) cell.replicas.push_back(figures_of(tally, cell));
  if (cell.status == cell_status::valid) {
    warn_of_failing_replicas(tallies, addresses, cell);
    return warn_of_slow_replicas(log, tallies, addresses, cell);
  }
  std::vector<std::string> at_fault;
  for (const std::size_t replica : replicas_at_fault(log, cell.reason)) at_fault.push_back(addresses[replica]);
  cell.reason.insert(0, replica_label(std::move(at_fault)));
}

}  // namespace speedmatrix::detail
