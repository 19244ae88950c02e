#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/detail/student_t.hpp"
#include "speedmatrix/core/plan.hpp"

// One row from several measurements of it: the rounds of a run, or the rows of files that share a label.

namespace speedmatrix::detail {

/// How many times a prefill point or cell has been measured.
int rounds_done(const auto& row) { return row.pending ? 0 : std::clamp(row.repeats.value_or(1), 1, 1'000'000); }

/// A row that is not valid gets no further round.
int rounds_left(const auto& row, const plan& settings) {
  const bool goes_on = row.pending || row.status == cell_status::valid;
  return goes_on ? std::max(settings.repeat.value_or(1) - rounds_done(row), 0) : 0;
}

/// The means over some valid rows. A figure that one of them lacks has no mean.
class row_means {
 public:
  explicit row_means(const std::vector<decode_cell>& rows) : rows_(rows) {}

  decode_cell row() const {
    decode_cell mean = rows_.front();
    set_figures(mean);
    set_counts(mean);
    set_slices(mean);
    set_turns(mean);
    set_gpu_usage(mean);
    set_replicas(mean);
    return mean;
  }

 private:
  using cell = decode_cell;

  std::optional<double> mean_of(const auto& figure_of) const {
    double sum = 0;
    for (const cell& row : rows_) {
      const auto figure = figure_of(row);
      if (!figure) return std::nullopt;
      sum += static_cast<double>(*figure);
    }
    return sum / static_cast<double>(rows_.size());
  }

  static std::optional<std::int64_t> whole(std::optional<double> mean, bool upward = false) {
    if (!mean) return std::nullopt;
    return std::llround(upward ? std::ceil(*mean) : *mean);
  }

  void set_figures(cell& mean) const {
    for (const auto figure : {&cell::total_tokens_per_second,
                              &cell::per_request_tokens_per_second,
                              &cell::ttft_ms,
                              &cell::time_between_tokens_ms,
                              &cell::average_active_requests,
                              &cell::measured_seconds,
                              &cell::ttft_p90_ms,
                              &cell::ttft_p99_ms,
                              &cell::opening_ttft_ms,
                              &cell::restart_ttft_ms,
                              &cell::time_between_tokens_p90_ms,
                              &cell::time_between_tokens_p99_ms,
                              &cell::time_between_events_ms,
                              &cell::request_latency_ms,
                              &cell::request_latency_p90_ms,
                              &cell::request_latency_p99_ms,
                              &cell::cache_hit_share,
                              &cell::slo_share,
                              &cell::goodput_tokens_per_second,
                              &cell::server_tokens_per_second,
                              &cell::speculative_accept_rate,
                              &cell::speculative_accept_length,
                              &cell::client_cpu_share,
                              &cell::client_lag_ms,
                              &cell::tokens_per_joule,
                              &cell::token_gap_p50_ms,
                              &cell::token_gap_p99_ms,
                              &cell::token_gap_p999_ms,
                              &cell::requests_per_second,
                              &cell::arrivals_per_second,
                              &cell::ideal_cache_hit_share,
                              &cell::first_turn_ttft_ms,
                              &cell::later_turn_ttft_ms,
                              &cell::injected_ttft_ms,
                              &cell::alone_ttft_ms,
                              &cell::decode_share_during_prefill,
                              &cell::average_waiting_requests}) {
      mean.*figure = mean_of([figure](const cell& row) { return row.*figure; });
    }
    for (const cell& row : rows_) mean.token_gap_max_ms = std::max(mean.token_gap_max_ms, row.token_gap_max_ms);
    if (std::ranges::none_of(rows_, [](const cell& row) { return row.long_run_tokens_per_second.has_value(); })) return;
    // A round has no estimate where its own total is near enough.
    mean.long_run_tokens_per_second = mean_of([](const cell& row) {
      return row.long_run_tokens_per_second ? row.long_run_tokens_per_second : row.total_tokens_per_second;
    });
  }

  void set_counts(cell& mean) const {
    const auto mean_count = [this](std::optional<std::int64_t> cell::* count) {
      return mean_of([count](const cell& row) { return row.*count; });
    };
    for (const auto count :
         {&cell::completed_requests, &cell::output_tokens, &cell::prompt_tokens, &cell::waiting_requests})
      mean.*count = whole(mean_count(count));
    // One failure in three rounds must not read as none.
    for (const auto count : {&cell::unanswered_requests, &cell::failed_requests, &cell::skipped_requests})
      mean.*count = whole(mean_count(count), true);
  }

  /// Windows that were sliced differently, as bursts may be, leave the first one's slices.
  void set_slices(cell& mean) const {
    for (const auto list :
         {&cell::slice_tokens_per_second, &cell::slice_arrivals_per_second, &cell::slice_requests_in_flight}) {
      const auto is_alike = [&](const cell& row) {
        return row.slice_seconds == mean.slice_seconds && (row.*list).size() == (mean.*list).size();
      };
      if (!std::ranges::all_of(rows_, is_alike)) continue;
      for (std::size_t i = 0; i < (mean.*list).size(); ++i)
        (mean.*list)[i] = mean_of([&](const cell& row) { return &(row.*list)[i]; }).value_or(0);
    }
  }

  /// Only the turns that every round reached.
  void set_turns(cell& mean) const {
    mean.turns.clear();
    for (const turn_figures& first : rows_.front().turns) {
      const auto at = [&first](const cell& row) {
        const auto found = std::ranges::lower_bound(row.turns, first.turn, {}, &turn_figures::turn);
        return found != row.turns.end() && found->turn == first.turn ? &*found : nullptr;
      };
      if (!std::ranges::all_of(rows_, at)) continue;
      mean.turns.push_back({first.turn, whole(mean_of([&](const cell& row) { return &at(row)->requests; })).value_or(0),
                            mean_of([&](const cell& row) { return &at(row)->ttft_ms; }).value_or(0),
                            whole(mean_of([&](const cell& row) { return at(row)->prompt_tokens; }))});
    }
  }

  void set_gpu_usage(cell& mean) const {
    if (!mean.gpu) return;
    for (const auto figure : {&gpu_usage::mean_watts, &gpu_usage::mean_sm_clock_mhz, &gpu_usage::mean_memory_clock_mhz})
      (*mean.gpu).*figure = mean_of([figure](const cell& row) { return row.gpu.value_or(gpu_usage{}).*figure; });
    for (const auto peak : {&gpu_usage::peak_memory_mib, &gpu_usage::peak_temperature_celsius}) {
      for (const cell& row : rows_)
        (*mean.gpu).*peak = std::max((*mean.gpu).*peak, row.gpu.value_or(gpu_usage{}).*peak);
    }
  }

  void set_replicas(cell& mean) const {
    using part = replica_figures;
    const std::size_t count = mean.replicas.size();
    if (std::ranges::any_of(rows_, [count](const cell& row) { return row.replicas.size() != count; }))
      mean.replicas.clear();
    for (std::size_t i = 0; i < mean.replicas.size(); ++i) {
      for (const auto figure : {&part::total_tokens_per_second, &part::per_request_tokens_per_second, &part::ttft_ms})
        mean.replicas[i].*figure = mean_of([&](const cell& row) { return row.replicas[i].*figure; });
      for (const auto requests : {&part::requests, &part::failed_requests}) {
        mean.replicas[i].*requests =
            whole(mean_of([&](const cell& row) { return &(row.replicas[i].*requests); }), true).value_or(0);
      }
    }
  }

  const std::vector<cell>& rows_;
};

/// "In 1 of 3 rounds: ", or nothing where it is all of them.
inline std::string in_some(const std::vector<decode_cell>& rounds, const char* unit, const auto& has_it) {
  const auto count = std::ranges::count_if(rounds, has_it);
  return count < std::ssize(rounds) ? "In " + grouped(count) + " of " + counted(rounds.size(), unit) + ": " : "";
}

/// Each code once, in its first words.
inline std::vector<warning> merged_warnings(const std::vector<decode_cell>& rounds, const char* unit) {
  std::vector<warning> merged;
  for (const decode_cell& round : rounds) {
    for (warning doubt : round.warnings) {
      if (std::ranges::count(merged, doubt.code, &warning::code) > 0) continue;
      doubt.message.insert(0, in_some(rounds, unit, [&](auto& each) { return has_warning(each, doubt.code); }));
      merged.push_back(std::move(doubt));
    }
  }
  return merged;
}

/// The 95% interval of the mean of at least two totals.
inline rate_interval interval_over_rounds(const std::vector<double>& totals, double mean) {
  const auto count = static_cast<double>(totals.size());
  double squares = 0;
  for (const double total : totals) squares += (total - mean) * (total - mean);
  const double margin = student_quantile(0.025, count - 1) * std::sqrt(squares / (count - 1) / count);
  return {std::max(mean - margin, 0.0), mean + margin};
}

/// `rounds` are of one cell, and none is pending. If one is not valid, neither is the whole.
///
/// One that has rounds of its own counts once, by their mean: they share a start of the server, so they are not as many
/// independent repeats.
inline decode_cell pooled_row(std::vector<decode_cell> rounds, const std::optional<service_target>& target,
                              const char* unit = "round") {
  const auto is_invalid = [](const decode_cell& round) { return round.status != cell_status::valid; };
  std::vector<double> totals;
  for (decode_cell& round : rounds) {
    round.repeats.reset();
    round.rounds.clear();
    round.repeat_tokens_per_second.clear();
    if (round.total_tokens_per_second) totals.push_back(*round.total_tokens_per_second);
  }
  const auto invalid = std::ranges::find_if(rounds, is_invalid);
  decode_cell pooled = invalid == rounds.end() ? row_means(rounds).row() : *invalid;
  if (invalid != rounds.end()) pooled.reason.insert(0, in_some(rounds, unit, is_invalid));
  pooled.warnings = merged_warnings(rounds, unit);
  pooled.slo_met = target ? target_verdict(pooled, *target) : std::nullopt;
  pooled.repeats = static_cast<int>(rounds.size());
  pooled.repeat_tokens_per_second = std::move(totals);
  pooled.rounds = std::move(rounds);
  if (pooled.total_tokens_per_second && pooled.repeat_tokens_per_second.size() > 1)
    pooled.total_tokens_per_second_interval =
        interval_over_rounds(pooled.repeat_tokens_per_second, *pooled.total_tokens_per_second);
  return pooled;
}

/// The reverse of `as_cell`.
inline prefill_point as_point(const decode_cell& cell) {
  prefill_point point{cell.context,
                      cell.status,
                      cell.reason,
                      cell.pending,
                      cell.warnings,
                      cell.prompt_tokens,
                      cell.ttft_ms,
                      cell.total_tokens_per_second,
                      cell.completed_requests,
                      cell.repeats,
                      cell.repeat_tokens_per_second,
                      cell.total_tokens_per_second_interval};
  for (const decode_cell& round : cell.rounds) point.rounds.push_back(as_point(round));
  return point;
}

/// What a row becomes with one more round. Without repeats, that is the round itself.
inline decode_cell with_round(const decode_cell& row, const decode_cell& round, const plan& settings) {
  if (!settings.repeat) return round;
  std::vector<decode_cell> rounds = row.rounds;
  if (rounds.empty() && !row.pending) rounds.push_back(row);  // It was measured without repeats, and is resumed.
  rounds.push_back(round);
  return pooled_row(std::move(rounds), settings.slo);
}

/// What a resumed run keeps of a row: nothing of a round that failed, but all those before it.
inline std::optional<decode_cell> finished_part(const decode_cell& row, const plan& settings) {
  if (row.pending) return std::nullopt;
  if (row.status != cell_status::failed) return row;
  std::vector<decode_cell> rounds = row.rounds;
  std::erase_if(rounds, [&](const decode_cell& round) {
    return round.status != cell_status::valid || round.pending || round.identity() != row.identity();
  });
  return rounds.empty() ? std::nullopt : std::optional(pooled_row(rounds, settings.slo));
}

}  // namespace speedmatrix::detail
