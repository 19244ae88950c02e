#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"

// What a check is given, and what it gives.

namespace speedmatrix::detail {

/// What reading late has done to the kernel's stamps. A late event has the stamp of one that came after it.
struct read_lateness {
  std::int64_t events{0};
  std::int64_t late_events{0};
  std::int64_t first_tokens{0};
  std::int64_t late_first_tokens{0};
  nanoseconds long_stop{};  ///< One that several events of a stream waited through.
  bool kept_up{false};      ///< Events waited too little for that to hold back the load.
};

/// How the measuring thread fared in the window. Of several, the one that fared worst.
struct client_usage {
  nanoseconds elapsed{};
  double busy{0};  ///< These two are shares of `elapsed`.
  double kept_off_cpu{0};
  std::optional<nanoseconds> median_lag{};  ///< Of its timers.
  nanoseconds paused{};                     ///< Its long lags, in all.
  int workers{1};
  std::optional<read_lateness> reads{};  ///< Of all workers. Only with the kernel's stamps.
};

/// One look at the server's gauges, with the requests that we had in flight then.
struct gauge_sample {
  std::optional<double> running{};
  std::optional<double> queued{};
  double ours{0};
};

bool in_most_samples(const std::vector<gauge_sample>& samples, auto holds) {
  return static_cast<std::size_t>(std::ranges::count_if(samples, holds)) * 2 > samples.size();
}

/// The server's own view of the window. It covers all its clients.
struct server_view {
  std::vector<gauge_sample> gauges{};
  std::optional<double> tokens_per_second{};
  std::optional<double> accept_rate{};
  std::optional<double> accept_length{};
};

/// The row's prompt on an idle server, with nothing cached.
struct prefill_time {
  std::int64_t tokens{0};
  nanoseconds time{};
};

/// All that is known of a cell once its load has ended. Only a sweep has more than the log.
struct cell_evidence {
  const load_log& log;
  std::optional<client_usage> client{};
  server_view server{};
  bool read_only_blocks{false};         ///< No socket read was as small as a stream that flows has now and then.
  std::vector<warning> known_doubts{};  ///< From outside the load: its prompts, its probes and the server's state.
  std::optional<prefill_time> cold_prefill{};
  std::vector<std::string> replicas{};  ///< Their addresses, where there are several.
};

/// A reason to doubt a cell. With a status other than `valid` it loses all its figures, and otherwise gets a warning.
struct finding {
  std::string code{};
  std::string message{};
  void (*drop_figures)(decode_cell&){nullptr};  ///< Those that can't stand with this warning.
  cell_status status{cell_status::valid};
};

/// A pure function of the evidence, and of the cell as the checks before it have left it.
using cell_check = std::optional<finding> (*)(const cell_evidence&, const decode_cell&);

}  // namespace speedmatrix::detail
