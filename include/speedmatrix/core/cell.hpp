#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "speedmatrix/core/detail/config.hpp"

// The rows of a result. Each figure names its unit, and one that was not measured is empty, never 0.

namespace speedmatrix {

enum class cell_status { valid, looped, over_capacity, not_run, failed };

/// A doubt about a valid figure. `code`, one of those in warning_codes.hpp, is for programs, and `message` for people.
struct warning {
  std::string code{};
  std::string message{};

  bool operator==(const warning&) const = default;
};

/// The 95% confidence interval of a rate, in its unit.
struct rate_interval {
  double low{0};
  double high{0};

  bool operator==(const rate_interval&) const = default;
};

/// One cold request for one token.
struct prefill_point {
  std::int64_t context{0};  ///< The planned size.
  cell_status status{cell_status::not_run};
  std::string reason{};  ///< Empty when valid.
  bool pending{false};   ///< Not run only because the sweep has not come this far.
  std::vector<warning> warnings{};

  std::optional<std::int64_t> prompt_tokens{};  ///< As the server counted them.
  std::optional<double> ttft_ms{};
  std::optional<double> tokens_per_second{};
  std::optional<std::int64_t> samples{};

  /// These are set as in `decode_cell`, where the plan is repeated.
  std::optional<int> repeats{};
  std::vector<double> repeat_tokens_per_second{};
  std::optional<rate_interval> tokens_per_second_interval{};
  std::vector<prefill_point> rounds{};

  bool operator==(const prefill_point&) const = default;
};

/// The names of the loads that a cell can carry.
namespace load_mode {
inline constexpr std::string_view sustained = "sustained";
inline constexpr std::string_view burst = "burst";
inline constexpr std::string_view open_loop = "open_loop";
inline constexpr std::string_view conversation = "conversation";
inline constexpr std::string_view trace = "trace";
inline constexpr std::string_view interference = "interference";
inline constexpr std::string_view prefill = "prefill";  ///< For a prefill point, where it stands among cells.
}  // namespace load_mode

/// The GPUs of the server's host over one window. Power and memory are sums over them.
struct gpu_usage {
  std::optional<double> mean_watts{};
  std::optional<double> peak_memory_mib{};
  std::optional<double> peak_temperature_celsius{};
  std::optional<double> mean_sm_clock_mhz{};
  std::optional<double> mean_memory_clock_mhz{};

  bool operator==(const gpu_usage&) const = default;
};

/// The requests at one turn of a cell's conversations. The figures are medians.
struct turn_figures {
  int turn{0};  ///< Counts from 0.
  std::int64_t requests{0};
  double ttft_ms{0};
  std::optional<std::int64_t> prompt_tokens{};

  bool operator==(const turn_figures&) const = default;
};

/// One replica's part of a cell. The figures are defined as the cell's are.
struct replica_figures {
  std::int64_t requests{
      0};  ///< These two are of all that it was sent, in the window or not, whatever the cell's status.
  std::int64_t failed_requests{0};
  std::optional<double> total_tokens_per_second{};  ///< These add up to the cell's.
  std::optional<double> per_request_tokens_per_second{};
  std::optional<double> ttft_ms{};

  bool operator==(const replica_figures&) const = default;
};

/// One context under one load. docs/method.md defines the figures; latencies are medians unless they say otherwise.
struct decode_cell {
  std::int64_t context{0};  ///< The planned size.
  int concurrency{0};       ///< 0 in an open loop or a trace.
  std::string mode{load_mode::sustained};
  std::optional<double> request_rate{};  ///< Arrivals a second, in an open loop.

  cell_status status{cell_status::not_run};
  std::string reason{};  ///< Empty when valid.
  bool pending{false};   ///< Not run only because the sweep has not come this far.
  std::vector<warning> warnings{};
  std::string loop_excerpt{};

  std::optional<double> total_tokens_per_second{};
  std::optional<double> per_request_tokens_per_second{};
  std::optional<double> ttft_ms{};
  std::optional<double> time_between_tokens_ms{};
  std::optional<double> average_active_requests{};
  std::optional<std::int64_t> completed_requests{};
  std::optional<std::int64_t> output_tokens{};
  std::optional<double> measured_seconds{};

  std::optional<rate_interval> total_tokens_per_second_interval{};
  std::vector<double> slice_tokens_per_second{};  ///< The rate in equal slices of the window, from its start.
  std::optional<double> slice_seconds{};

  std::optional<double> ttft_p90_ms{};
  std::optional<double> ttft_p99_ms{};
  std::optional<double> opening_ttft_ms{};             ///< The first request of each stream.
  std::optional<double> restart_ttft_ms{};             ///< The later ones.
  std::optional<double> time_between_tokens_p90_ms{};  ///< These two are over the requests' means, and hide a pause.
  std::optional<double> time_between_tokens_p99_ms{};
  std::optional<double> time_between_events_ms{};
  std::optional<double> request_latency_ms{};  ///< Start to last token, over the completed requests.
  std::optional<double> request_latency_p90_ms{};
  std::optional<double> request_latency_p99_ms{};

  std::optional<std::int64_t> prompt_tokens{};     ///< As the server counted them.
  std::optional<double> cache_hit_share{};         ///< Of prompt tokens, as the server reported it.
  std::optional<std::int64_t> waiting_requests{};  ///< With no token yet when the window closed.

  std::optional<double> slo_share{};  ///< Of requests, those that met the service target.
  std::optional<double> goodput_tokens_per_second{};

  std::optional<double> server_tokens_per_second{};  ///< From the server's own live counter.
  std::optional<double> speculative_accept_rate{};
  std::optional<double> speculative_accept_length{};

  std::optional<double> client_cpu_share{};  ///< Of one core, used by the measuring thread.
  std::optional<double> client_lag_ms{};     ///< How late its timers fired.

  std::optional<gpu_usage> gpu{};
  std::optional<double> tokens_per_joule{};

  /// A gap is the time between two reads that brought tokens to one request. These pool all that ended in the window.
  std::optional<double> token_gap_p50_ms{};
  std::optional<double> token_gap_p99_ms{};
  std::optional<double> token_gap_p999_ms{};
  std::optional<double> token_gap_max_ms{};  ///< A gap that was still open as the window closed counts too.

  /// Of all the cell's requests, in the window or not. A cell that was tried has these whatever its status.
  std::optional<std::int64_t> unanswered_requests{};
  std::optional<std::int64_t> failed_requests{};
  std::optional<std::int64_t> skipped_requests{};
  std::optional<double> requests_per_second{};  ///< Those that finished in the window.
  std::optional<double> arrivals_per_second{};  ///< Open loads: those that fell due in the window.

  std::optional<double> speed_up{};               ///< Of a trace.
  std::optional<std::int64_t> injected_tokens{};  ///< Interference: the size of the prompts that arrive.

  std::optional<double> ideal_cache_hit_share{};  ///< What an unbounded prefix cache would have hit.

  std::optional<double> first_turn_ttft_ms{};  ///< These three are set where requests belong to conversations.
  std::optional<double> later_turn_ttft_ms{};
  std::vector<turn_figures> turns{};

  std::optional<double> injected_ttft_ms{};
  std::optional<double> alone_ttft_ms{};  ///< Of a prompt of the same size, on an idle server.
  /// The streams' rate while an injected prompt awaits its first token, over their rate otherwise.
  std::optional<double> decode_share_during_prefill{};

  /// For a trace or interference, beside `slice_tokens_per_second`. In interference, both count injected prompts too.
  std::vector<double> slice_arrivals_per_second{};
  std::vector<double> slice_requests_in_flight{};  ///< The mean number that were due and had not ended.

  /// An estimate over whole replies and restarts, where the window's total is over 10% from it.
  std::optional<double> long_run_tokens_per_second{};
  std::optional<double> average_waiting_requests{};  ///< For a first token, where a queue is allowed or users converse.

  std::optional<bool> slo_met{};  ///< Empty without a service target, and where the cell could not test it.

  /// Where the plan is repeated: the rounds so far. The figures above are then means, and the interval is over rounds.
  std::optional<int> repeats{};
  std::vector<double> repeat_tokens_per_second{};
  std::vector<decode_cell> rounds{};  ///< Each as it was measured.

  std::vector<replica_figures> replicas{};  ///< In the order of `run_info::replicas`. Empty with one server.

  /// What tells this cell from the others of a sweep, in the order of the rows.
  auto identity() const { return std::tie(context, concurrency, request_rate, mode, speed_up, injected_tokens); }

  /// The start of `identity()`, which is enough for all loads but traces and interference.
  auto key() const { return std::tie(context, concurrency, request_rate, mode); }

  bool operator==(const decode_cell&) const = default;
};

namespace detail {

inline bool in_row_order(const decode_cell& a, const decode_cell& b) { return a.identity() < b.identity(); }

/// A cell needs a concurrency, a rate or a speed-up, and all that it has must be above 0.
inline bool has_a_load(const decode_cell& cell) {
  const auto is_sound = [](std::optional<double> value) { return !value || (std::isfinite(*value) && *value > 0); };
  return cell.concurrency >= (cell.request_rate || cell.speed_up ? 0 : 1) && is_sound(cell.request_rate) &&
         is_sound(cell.speed_up) && cell.injected_tokens.value_or(1) > 0;
}

/// A prefill point in a cell's columns.
inline decode_cell as_cell(const prefill_point& point) {
  decode_cell cell{.context = point.context,
                   .concurrency = 1,
                   .mode = std::string(load_mode::prefill),
                   .status = point.status,
                   .reason = point.reason,
                   .pending = point.pending,
                   .warnings = point.warnings,
                   .total_tokens_per_second = point.tokens_per_second,
                   .ttft_ms = point.ttft_ms,
                   .completed_requests = point.samples,
                   .total_tokens_per_second_interval = point.tokens_per_second_interval,
                   .prompt_tokens = point.prompt_tokens,
                   .repeats = point.repeats,
                   .repeat_tokens_per_second = point.repeat_tokens_per_second};
  for (const prefill_point& round : point.rounds) cell.rounds.push_back(as_cell(round));
  return cell;
}

}  // namespace detail
}  // namespace speedmatrix
