#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/comparison_noise.hpp"

// One result against another, figure by figure. docs/compare.md has the rules.

namespace speedmatrix {

struct comparison_options {
  std::string baseline_label{"baseline"};
  std::string candidate_label{"candidate"};
  /// The slowdown to tolerate, as a fraction such as 0.05. Without it, no speed counts as a regression.
  std::optional<double> max_regression{};
  bool allow_simulated{false};  ///< Set a simulated result against a real one. The report then says so.
  std::optional<double> max_latency_regression{};  ///< The rise to tolerate. Without it, latencies are not compared.
};

/// Speeds are in tokens a second, and latencies in milliseconds.
enum class compared_figure { prefill, total, per_request, ttft, ttft_p90, token_gap_p99 };

enum class change_verdict {
  faster,
  slower,
  within_noise,
  lost,        ///< Valid in the baseline only.
  gained,      ///< Valid in the candidate only.
  no_figures,  ///< Nothing to set against each other.
};

/// In rising order of rank.
enum class gate_verdict { pass, inconclusive, regression };

/// One figure of a row that both results have.
struct figure_change {
  compared_figure figure{compared_figure::total};
  std::size_t baseline_row{0};  ///< An index into `prefill` or `decode`, as `figure` says.
  std::size_t candidate_row{0};
  std::optional<double> baseline{};
  std::optional<double> candidate{};
  std::optional<double> change{};  ///< Candidate ÷ baseline − 1.
  /// The size of change that chance explains. Empty unless a side has repeats, or both have an interval.
  std::optional<double> noise{};
  change_verdict verdict{change_verdict::no_figures};
  bool regression{false};  ///< Lost, or worse by more than both its threshold and the noise.
  /// Worse by more than its threshold but within the noise, or missing from a candidate row that is valid.
  bool inconclusive{false};
  std::optional<int> repeats_needed{};     ///< On each side, to confirm an inconclusive change of this size.
  std::optional<double> seconds_needed{};  ///< Or this window, where neither side has repeats.
};

/// Two results and what changed between them. It owns copies of both.
struct comparison {
  sweep_result baseline{};
  sweep_result candidate{};
  comparison_options options{};
  std::vector<figure_change> changes{};  ///< Prefill first, in the baseline's order. A cell's total leads its figures.
  std::string doubt{};  ///< What keeps a gate from passing whatever the figures, as a sentence. Usually empty.

  bool regressed() const { return verdict() == gate_verdict::regression; }

  /// Without a threshold, everything passes.
  gate_verdict verdict() const {
    if (std::ranges::any_of(changes, &figure_change::regression)) return gate_verdict::regression;
    const bool is_open = !doubt.empty() || std::ranges::any_of(changes, &figure_change::inconclusive);
    return is_open ? gate_verdict::inconclusive : gate_verdict::pass;
  }
};

namespace detail {

struct figure_kind {
  const char* key;
  const char* name;
  std::optional<double> decode_cell::* member;
  bool is_latency{false};
};

inline const figure_kind& kind_of(compared_figure figure) {
  static constexpr std::array<figure_kind, 6> kinds{{
      {"prefill_tokens_per_second", "prompt speed", &decode_cell::total_tokens_per_second},
      {"total_tokens_per_second", "total", &decode_cell::total_tokens_per_second},
      {"per_request_tokens_per_second", "per request", &decode_cell::per_request_tokens_per_second},
      {"ttft_ms", "TTFT", &decode_cell::ttft_ms, true},
      {"ttft_p90_ms", "p90 TTFT", &decode_cell::ttft_p90_ms, true},
      {"token_gap_p99_ms", "p99 gap", &decode_cell::token_gap_p99_ms, true},
  }};
  return kinds.at(static_cast<std::size_t>(figure));
}

inline bool is_gate(const comparison_options& options) {
  return options.max_regression || options.max_latency_regression;
}

inline std::optional<double> threshold_of(compared_figure figure, const comparison_options& options) {
  return kind_of(figure).is_latency ? options.max_latency_regression : options.max_regression;
}

/// A time that was taken once has no interval, but its clock is good to no more than a few milliseconds.
inline constexpr double clock_jitter_ms = 5;

/// The rate of a burst or a trace rises and falls by design. Its slices show that, and so may explain only this much.
inline constexpr double most_noise_of_fixed_work = 0.1;

/// One figure of a row that both results have, while it is being judged.
struct matched_figure {
  const decode_cell* before;
  const decode_cell* after;
  figure_change found;
  repeated_figure repeated{};

  bool rose() const { return found.change > 0.0; }
  bool got_worse() const { return rose() == kind_of(found.figure).is_latency; }
  double size() const { return std::abs(found.change.value_or(0)); }
};

inline std::vector<double> repeats_of(const decode_cell& row, const figure_kind& kind) {
  if (kind.member == &decode_cell::total_tokens_per_second) return row.repeat_tokens_per_second;
  std::vector<double> values;
  for (const decode_cell& round : row.rounds) {
    if (const std::optional<double> value = round.*kind.member) values.push_back(*value);
  }
  return std::ssize(values) == rounds_done(row) ? values : std::vector<double>();
}

inline matched_figure match_figure(const decode_cell& before, const decode_cell& after, figure_change found) {
  const figure_kind& kind = kind_of(found.figure);
  const bool was_valid = before.status == cell_status::valid;
  const bool is_valid = after.status == cell_status::valid;
  if (was_valid) found.baseline = before.*kind.member;
  if (is_valid) found.candidate = after.*kind.member;
  if (was_valid != is_valid) found.verdict = was_valid ? change_verdict::lost : change_verdict::gained;
  if (!(found.baseline > 0.0) || !found.candidate) return {&before, &after, found};
  found.change = (*found.candidate - *found.baseline) / *found.baseline;
  return {&before,
          &after,
          found,
          {{deviations_of(repeats_of(before, kind)), deviations_of(repeats_of(after, kind))},
           {std::max(rounds_done(before), 1), std::max(rounds_done(after), 1)}}};
}

/// Adds `figures` for each row of both lists, which are sorted. All but the first need a valid row on both sides.
inline void match_rows(const std::vector<decode_cell>& first, const std::vector<decode_cell>& second,
                       const std::vector<compared_figure>& figures, std::vector<matched_figure>& matches) {
  for (std::size_t a = 0, b = 0; a < first.size(); ++a) {
    while (b < second.size() && in_row_order(second[b], first[a])) ++b;
    if (b == second.size() || second[b].identity() != first[a].identity()) continue;
    for (const compared_figure figure : figures) {
      matched_figure each = match_figure(first[a], second[b], {figure, a, b});
      if (figure == figures.front() || (each.found.baseline && second[b].status == cell_status::valid))
        matches.push_back(std::move(each));
    }
  }
}

/// The share by which a row's total could be higher, or lower, within its interval.
inline double interval_reach(const decode_cell& row, bool upward) {
  const std::optional<rate_interval> range = row.total_tokens_per_second_interval;
  const double total = row.total_tokens_per_second.value_or(0);
  return range && total > 0 ? std::max(0.0, upward ? range->high - total : total - range->low) / total : 0;
}

/// Without repeats, only a window's own interval and the clock's jitter are known. Sets `noise` where both sides have
/// an interval, and returns the change that is within what is known.
inline double margin_without_repeats(matched_figure& each, bool is_burst_or_trace) {
  const decode_cell& before = *each.before;
  const decode_cell& after = *each.after;
  const double ratio = 1 + each.found.change.value_or(0);
  if (kind_of(each.found.figure).is_latency) return clock_jitter_ms / each.found.baseline.value_or(1);
  if (each.found.figure == compared_figure::prefill)
    return before.ttft_ms > 0.0 ? clock_jitter_ms * ratio / *before.ttft_ms : 0;
  // In a closed loop the requests' speeds move with the total. In an open one, the total only follows the arrivals.
  if (each.found.figure == compared_figure::per_request && before.concurrency == 0) return 0;
  double margin = interval_reach(before, each.rose()) + interval_reach(after, !each.rose()) * ratio;
  if (is_burst_or_trace) margin = std::min(margin, most_noise_of_fixed_work);
  if (before.total_tokens_per_second_interval && after.total_tokens_per_second_interval) each.found.noise = margin;
  return margin;
}

inline void judge(matched_figure& each, const repeat_noise& noise, std::optional<double> threshold) {
  figure_change& found = each.found;
  const bool has_repeats = noise.is_known() && std::ranges::max(each.repeated.repeats) > 1;
  const bool is_burst_or_trace = each.before->mode == load_mode::burst || each.before->speed_up;
  if (has_repeats)
    found.noise = std::abs(std::expm1((each.rose() ? 1 : -1) * std::min(noise.margin(each.repeated), 20.0)));
  const double margin = has_repeats ? found.noise.value_or(0) : margin_without_repeats(each, is_burst_or_trace);

  constexpr double rounding = 1e-12;  // Exactly a limit is not beyond it.
  const bool is_beyond_noise = each.size() > margin + rounding;
  found.verdict = !is_beyond_noise   ? change_verdict::within_noise
                  : each.got_worse() ? change_verdict::slower
                                     : change_verdict::faster;
  if (!threshold || !each.got_worse() || !(each.size() > *threshold + rounding)) return;
  found.regression = is_beyond_noise;
  found.inconclusive = !is_beyond_noise;
  if (is_beyond_noise) return;
  if (has_repeats) {
    found.repeats_needed = noise.repeats_to_show(each.repeated, std::abs(std::log1p(found.change.value_or(0))));
    return;
  }
  // An interval narrows with the root of the window. Repeats show the real noise, of which we know nothing yet.
  found.repeats_needed = 3;
  const double window = std::max(each.before->measured_seconds, each.after->measured_seconds).value_or(0);
  if (found.noise && window > 0 && !is_burst_or_trace)
    found.seconds_needed = std::floor(window * std::pow(margin / each.size(), 2)) + 1;
}

inline void judge_all(std::vector<matched_figure>& matches, const comparison_options& options) {
  std::map<std::pair<compared_figure, std::string>, std::vector<matched_figure*>> alike;
  std::size_t judged = 0;
  for (matched_figure& each : matches) {
    figure_change& found = each.found;
    const bool is_judged = threshold_of(found.figure, options).has_value();
    found.regression = is_gate(options) && found.verdict == change_verdict::lost;
    found.inconclusive = is_judged && found.baseline > 0.0 && !found.candidate && !found.regression;
    if (!found.change) continue;
    alike[{found.figure, each.before->mode}].push_back(&each);
    judged += is_judged || !is_gate(options) ? 1U : 0U;
  }
  for (const auto& [kind, figures] : alike) {
    std::vector<const repeated_figure*> rows;
    rows.reserve(figures.size());
    for (const matched_figure* each : figures) rows.push_back(&each->repeated);
    const repeat_noise noise(rows, std::max<std::size_t>(judged, 1));
    for (matched_figure* each : figures) judge(*each, noise, threshold_of(kind.first, options));
  }
}

inline std::vector<decode_cell> prefill_cells(const sweep_result& measured) {
  std::vector<decode_cell> cells;
  cells.reserve(measured.prefill.size());
  for (const prefill_point& point : measured.prefill) cells.push_back(as_cell(point));
  return cells;
}

inline std::vector<figure_change> changes_between(const comparison& both) {
  using enum compared_figure;
  std::vector<compared_figure> of_a_cell{total, per_request};
  if (both.options.max_latency_regression) of_a_cell.insert(of_a_cell.end(), {ttft, ttft_p90, token_gap_p99});
  const std::vector<decode_cell> points_before = prefill_cells(both.baseline);
  const std::vector<decode_cell> points_after = prefill_cells(both.candidate);
  std::vector<matched_figure> matches;
  match_rows(points_before, points_after, {prefill}, matches);
  match_rows(both.baseline.decode, both.candidate.decode, of_a_cell, matches);
  judge_all(matches, both.options);

  std::vector<figure_change> changes;
  changes.reserve(matches.size());
  for (const matched_figure& each : matches) changes.push_back(each.found);
  return changes;
}

/// Nothing for a figure that the gate does not judge.
inline std::optional<gate_verdict> verdict_of(const figure_change& each, const comparison_options& options) {
  if (each.regression) return gate_verdict::regression;
  if (each.inconclusive) return gate_verdict::inconclusive;
  const bool passed = threshold_of(each.figure, options) && each.verdict != change_verdict::no_figures;
  return passed ? std::optional(gate_verdict::pass) : std::nullopt;
}

/// Of the requests that failed, finished in the window, or were under way at its end.
inline double failed_share(const decode_cell& cell) {
  const auto failed = static_cast<double>(cell.failed_requests.value_or(0));
  return failed > 0 ? failed / (failed + static_cast<double>(cell.completed_requests.value_or(0)) + cell.concurrency)
                    : 0;
}

/// A server that refuses requests, or has died, may be as fast as ever with the rest.
inline std::string doubt_of(const comparison& both) {
  const run_outcome outcome = both.candidate.run.outcome;
  if (outcome == run_outcome::server_lost) return "The run lost its server.";
  if (outcome == run_outcome::interrupted || std::ranges::any_of(both.candidate.decode, &decode_cell::pending))
    return "The run did not finish: resume it.";
  const double allowed = both.options.max_regression.value_or(0.05);
  const auto failing = std::ranges::count_if(both.changes, [&](const figure_change& each) {
    return each.figure == compared_figure::total && each.change &&
           failed_share(both.candidate.decode[each.candidate_row]) >
               failed_share(both.baseline.decode[each.baseline_row]) + allowed;
  });
  return failing == 0 ? "" : "More requests failed than before, in " + counted(failing, "cell") + '.';
}

/// Two searches may try no cell alike, and yet each finds the load that a context carries.
inline bool searched_alike(const sweep_result& first, const sweep_result& second) {
  const auto searched = [](const plan& settings) { return settings.search && settings.slo; };
  const auto same_row = [](const decode_cell& a, const decode_cell& b) {
    return a.context == b.context && a.mode == b.mode;
  };
  return searched(first.run.settings) && searched(second.run.settings) &&
         std::find_first_of(first.decode.begin(), first.decode.end(), second.decode.begin(), second.decode.end(),
                            same_row) != first.decode.end();
}

}  // namespace detail

/// Sets two results, with their rows sorted as `sweep_result` says, against each other. `render_comparison` draws it.
/// Fails with bad_input if they have no cell in common (without a gate, two searches need only a context), if a gate
/// would have no figure to judge, or if one alone is simulated and `options` do not allow that.
inline result<comparison> compare_results(sweep_result baseline, sweep_result candidate,
                                          comparison_options options = {}) {
  if (baseline.simulated != candidate.simulated && !options.allow_simulated) {
    return error{error_kind::bad_input, std::string(baseline.simulated ? "the baseline" : "the candidate") +
                                            " is simulated and the other result is real"};
  }
  comparison both{std::move(baseline), std::move(candidate), std::move(options)};
  both.changes = detail::changes_between(both);
  const bool is_gate = detail::is_gate(both.options);
  if (is_gate) both.doubt = detail::doubt_of(both);
  const bool prefill_only = both.baseline.decode.empty() || both.candidate.decode.empty();
  const bool shares_rows =
      !both.changes.empty() && (prefill_only || both.changes.back().figure != compared_figure::prefill);
  if (!shares_rows && (is_gate || !detail::searched_alike(both.baseline, both.candidate))) {
    return error{error_kind::bad_input,
                 "the two results have no cell in common: none has the same context, load and mode in both"};
  }
  const auto is_judged = [&](const figure_change& each) { return detail::verdict_of(each, both.options).has_value(); };
  if (is_gate && std::ranges::none_of(both.changes, is_judged))
    return error{error_kind::bad_input, "none of the cells in common has a figure, so there is nothing to gate on"};
  return both;
}

}  // namespace speedmatrix
