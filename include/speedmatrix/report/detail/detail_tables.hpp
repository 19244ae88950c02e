#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/row_labels.hpp"
#include "speedmatrix/report/matrix_table.hpp"

// The figures beyond those of the published pages. A column, a row or a table appears only where it was measured.

namespace speedmatrix::detail {

struct figure_column {
  const char* heading;
  std::string (*text)(const decode_cell&);
};

struct figure_topic {
  std::string title{};
  std::string caption{};
  std::vector<figure_column> columns{};
  bool for_any_status{false};      ///< Its counts hold for a cell that is not valid too.
  bool needs_first_column{false};  ///< Without that figure, the others say nothing on this topic.
};

inline std::string interval_text(const decode_cell& cell) {
  const auto& range = cell.total_tokens_per_second_interval;
  return range ? format_figure(range->low) + "–" + format_figure(range->high) : std::string(no_figure);
}

template <auto Member, int Decimals = 1>
std::string figure_of(const decode_cell& cell) {
  return format_figure(cell.*Member, Decimals);
}

template <auto Member, int Decimals = 0>
std::string milliseconds_of(const decode_cell& cell) {
  return format_time(cell.*Member, Decimals);
}

template <auto Member>
std::string share_of(const decode_cell& cell) {
  return format_share(cell.*Member);
}

template <auto Member>
std::string count_of(const decode_cell& cell) {
  return format_count(cell.*Member);
}

template <auto Member>
std::string gpu_figure_of(const decode_cell& cell) {
  return format_figure(cell.gpu.value_or(gpu_usage{}).*Member, 0);
}

inline std::vector<figure_topic> figure_topics() {
  using cell = decode_cell;
  return {
      {"Service target",
       "Goodput counts only the tokens of requests that met the target.",
       {{"Requests that met the target", share_of<&cell::slo_share>},
        {"Goodput tok/s", figure_of<&cell::goodput_tokens_per_second>}}},
      {"Requests",
       "Waiting requests had no token when the window closed, and unanswered ones none when the cell ended. In a "
       "sustained cell, that is usually a stream's next request, still in prefill. Skipped ones were not sent, as they "
       "did "
       "not fit the model or had no tokens.",
       {{"Requests finished a second", figure_of<&cell::requests_per_second, 2>},
        {"Requests arriving a second", figure_of<&cell::arrivals_per_second, 2>},
        {"Waiting at the close", count_of<&cell::waiting_requests>},
        {"Never answered", count_of<&cell::unanswered_requests>},
        {"Failed", count_of<&cell::failed_requests>},
        {"Skipped", count_of<&cell::skipped_requests>}},
       true},
      {"Pauses",
       "A gap is the pause between two deliveries of tokens to a request (inter-token latency). A request's "
       "mean time between tokens hides a pause; the last columns are percentiles of those means: p99 is the value that "
       "99% stay within.",
       {{"Median gap between tokens", milliseconds_of<&cell::token_gap_p50_ms, 1>},
        {"Gap p99", milliseconds_of<&cell::token_gap_p99_ms, 1>},
        {"Gap p99.9", milliseconds_of<&cell::token_gap_p999_ms, 1>},
        {"Longest gap", milliseconds_of<&cell::token_gap_max_ms, 1>},
        {"p90 of request means", milliseconds_of<&cell::time_between_tokens_p90_ms, 1>},
        {"p99 of request means", milliseconds_of<&cell::time_between_tokens_p99_ms, 1>}}},
      {"Spread",
       "The interval is over a cell's rounds. Without --repeat it comes from slices of one window, and does not cover "
       "differences between runs. Percentiles are over a cell's requests.",
       {{"Total tok/s, 95% interval", interval_text},
        {"Rounds", count_of<&cell::repeats>},
        {"Time to first token p90", milliseconds_of<&cell::ttft_p90_ms>},
        {"Time to first token p99", milliseconds_of<&cell::ttft_p99_ms>},
        {"Whole request median", milliseconds_of<&cell::request_latency_ms>},
        {"Whole request p90", milliseconds_of<&cell::request_latency_p90_ms>},
        {"Whole request p99", milliseconds_of<&cell::request_latency_p99_ms>}}},
      {"Server and client",
       "What the server counted itself, and what measuring cost the client.",
       {{"Prompt tokens", count_of<&cell::prompt_tokens>},
        {"Prompt tokens from the cache", share_of<&cell::cache_hit_share>},
        {"Server's tok/s", figure_of<&cell::server_tokens_per_second>},
        {"Draft tokens accepted", share_of<&cell::speculative_accept_rate>},
        {"Tokens a decode step", figure_of<&cell::speculative_accept_length, 2>},
        {"Client's use of one core", share_of<&cell::client_cpu_share>},
        {"Client's timer lag", milliseconds_of<&cell::client_lag_ms>}}},
      {"Power",
       "Power and memory are sums over the host's GPUs.",
       {{"Mean watts", gpu_figure_of<&gpu_usage::mean_watts>},
        {"Tokens a joule", figure_of<&cell::tokens_per_joule, 2>},
        {"Peak memory, MiB", gpu_figure_of<&gpu_usage::peak_memory_mib>},
        {"Peak temperature, °C", gpu_figure_of<&gpu_usage::peak_temperature_celsius>},
        {"Core clock, MHz", gpu_figure_of<&gpu_usage::mean_sm_clock_mhz>},
        {"Memory clock, MHz", gpu_figure_of<&gpu_usage::mean_memory_clock_mhz>}}}};
}

/// What `cell_label` is made of: "Context × requests at once".
inline std::string cell_heading(const std::vector<mode_cells>& modes) {
  if (modes.size() != 1) return "Context × load";
  const mode_cells& mode = modes.front();
  if (mode.cells.front()->speed_up) return "Prompt, replay speed";
  return mode.row_heading + " × " + lower_case(mode.load_heading());
}

/// The figures that conversations and interference are run for.
inline std::vector<figure_topic> traffic_topics() {
  using cell = decode_cell;
  return {{"Prefill against decode",
           "Cold prompts arrive one at a time while the streams decode. Their time to first token is a median.",
           {{"Streams' speed kept during prefill", share_of<&cell::decode_share_during_prefill>},
            {"First token under load", milliseconds_of<&cell::injected_ttft_ms>},
            {"First token when idle", milliseconds_of<&cell::alone_ttft_ms>}}},
          {"First and later turns",
           "Medians. A later turn resends the history, which a prefix cache can skip.",
           {{"Time to first token, first turn", milliseconds_of<&cell::first_turn_ttft_ms>},
            {"Time to first token, later turns", milliseconds_of<&cell::later_turn_ttft_ms>}}}};
}

inline figure_topic queue_topic() {
  return {.title = "The queue",
          .caption =
              "Means over the window. A queued request was sent and has no token yet, and an active one is decoding.",
          .columns = {{"Requests queued", figure_of<&decode_cell::average_waiting_requests>},
                      {"Requests active", figure_of<&decode_cell::average_active_requests>},
                      {"Time to first token p90", milliseconds_of<&decode_cell::ttft_p90_ms>}},
          .needs_first_column = true};
}

inline figure_topic long_run_topic() {
  return {.title = "In the long run",
          .caption =
              "These cells' streams send their next requests together, so a window holds a whole wave of prefills or "
              "none. The estimate covers whole requests, prefill included; --stagger measures it.",
          .columns = {{"Estimated long-run tok/s", figure_of<&decode_cell::long_run_tokens_per_second>},
                      {"Total tok/s in the window", figure_of<&decode_cell::total_tokens_per_second>}},
          .needs_first_column = true};
}

inline figure_topic cache_topic() {
  return {.title = "Prefix cache",
          .caption =
              "Hit rates, as shares of prompt tokens. The ideal is that of a cache of unlimited size, and the measured "
              "one is from the server's own count.",
          .columns = {{"Ideal cache hits", share_of<&decode_cell::ideal_cache_hit_share>},
                      {"Measured cache hits", share_of<&decode_cell::cache_hit_share>}},
          .needs_first_column = true};
}

inline page_table topic_table(figure_topic topic, const std::vector<mode_cells>& modes, const context_labels& label) {
  const auto has = [&topic, first = topic.columns.front()](const figure_column& column, const decode_cell* cell) {
    if (topic.needs_first_column && first.text(*cell) == no_figure) return false;
    return (topic.for_any_status || is_valid_row(*cell)) && column.text(*cell) != no_figure;
  };
  std::erase_if(topic.columns, [&](const figure_column& column) {
    return !topic.needs_first_column && std::none_of(modes.begin(), modes.end(), [&](const mode_cells& mode) {
      return std::any_of(mode.cells.begin(), mode.cells.end(), [&](const auto* cell) { return has(column, cell); });
    });
  });

  page_table table{.columns = {{cell_heading(modes), true}}};
  for (const figure_column& column : topic.columns) table.columns.push_back({column.heading});
  for (const mode_cells& mode : modes) {
    for (const decode_cell* cell : mode.cells) {
      const auto measured = [&](const figure_column& column) { return has(column, cell); };
      if (std::none_of(topic.columns.begin(), topic.columns.end(), measured)) continue;
      table.rows.push_back({{mode.cell_prefix(modes.size()) + cell_label(*cell, label)}});
      for (const figure_column& column : topic.columns) table.rows.back().push_back({column.text(*cell)});
    }
  }
  return table;
}

}  // namespace speedmatrix::detail
