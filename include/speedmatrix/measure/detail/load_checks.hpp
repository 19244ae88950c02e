#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/measure/detail/summarize.hpp"

// Did the server carry the load that the cell is named for, steadily, and no other?

namespace speedmatrix::detail {

bool in_most_samples(const std::vector<gauge_sample>& samples, auto holds) {
  return static_cast<std::size_t>(std::ranges::count_if(samples, holds)) * 2 > samples.size();
}

inline std::string typical(const std::vector<gauge_sample>& samples, std::optional<double> gauge_sample::* gauge) {
  std::vector<double> values;
  for (const gauge_sample& sample : samples) {
    if (sample.*gauge) values.push_back(*(sample.*gauge));
  }
  return grouped(median_of(std::move(values)).value_or(0), 0);
}

/// The gauges overrule our own count of streams, unless they can't see them all, as behind a proxy that queues.
inline std::optional<finding> check_streams_filled(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  const std::vector<gauge_sample>& gauges = evidence.server.gauges;
  if (log.shape.open) return std::nullopt;
  if (in_most_samples(gauges, [](const gauge_sample& sample) { return sample.queued > 0.0; })) {
    return finding{"under_filled", "For most of the window the server had a queue: typically " +
                                       typical(gauges, &gauge_sample::running) + " running and " +
                                       typical(gauges, &gauge_sample::queued) + " waiting."};
  }
  const auto ran_all = [](const gauge_sample& sample) { return sample.running >= 0.9 * sample.ours; };
  if (in_most_samples(gauges, ran_all) || !cell.time_between_tokens_ms) return std::nullopt;
  // A workload with pauses may never have needed all its streams.
  const std::int64_t streams = std::min(std::ranges::count_if(log.requests, &request_record::opening),
                                        std::ranges::count_if(log.requests, &request_record::measured));
  if (std::int64_t{log.most_decoding} * 10 >= streams * 9) return std::nullopt;
  return finding{"under_filled", "At most " + grouped(log.most_decoding) + " of " + grouped(streams) +
                                     " streams ran at once; the server queued the rest."};
}

/// With fewer requests than streams, the cell shows nothing of the concurrency that it is named for.
inline std::optional<finding> check_request_count(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_shape& shape = evidence.log.shape;
  if (shape.open || shape.requests.value_or(shape.streams) >= shape.streams) return std::nullopt;
  const auto drop_target = [](decode_cell& cell) {
    cell.slo_share.reset();
    cell.goodput_tokens_per_second.reset();
  };
  return finding{"few_requests",
                 "A burst of " + counted(*shape.requests, "request") + " can't fill " + grouped(shape.streams) +
                     " streams, so these are the figures of " + grouped(*shape.requests) + " at once.",
                 drop_target};
}

/// The requests that were due before `at`, and had not ended.
inline std::int64_t unfinished_at(const load_log& log, time_point at) {
  return std::ranges::count_if(log.requests, [at](const request_record& request) {
    return request.due < at &&
           (request.has_ended() ? request.ended >= at : request.outcome != request_outcome::skipped);
  });
}

/// A number of requests at the window's start, thirds and end.
class backlog {
 public:
  backlog(const load_log& log, std::int64_t (*count_at)(const load_log&, time_point)) {
    for (std::size_t third = 0; third < counts_.size(); ++third)
      counts_[third] = count_at(log, log.window.start + log.window.length() * static_cast<std::int64_t>(third) / 3);
  }

  /// Never shrinking, and by more than chance: the number of arrivals varies by its square root.
  bool keeps_growing(const decode_cell& cell) const {
    const double arrivals = cell.request_rate.value_or(*cell.arrivals_per_second) * *cell.measured_seconds;
    const auto growth = static_cast<double>(counts_.back() - counts_.front());
    return std::ranges::is_sorted(counts_) && growth >= std::max(3.0, std::sqrt(arrivals)) &&
           counts_.back() > counts_[1];
  }

  std::string change_text() const {
    return " went from " + grouped(counts_.front()) + " to " + grouped(counts_.back()) + " during the window";
  }

 private:
  std::array<std::int64_t, 4> counts_{};
};

inline std::optional<finding> check_waiting_requests(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  if (!log.shape.open) return std::nullopt;
  const backlog waiting(log, waiting_at);
  // With no grace, the last arrivals had no time to be answered in.
  const std::int64_t unanswered = log.shape.grace > nanoseconds{} ? *cell.unanswered_requests : 0;
  if (!waiting.keeps_growing(cell) && unanswered == 0) return std::nullopt;

  std::string message = "Requests without a first token" + waiting.change_text() + '.';
  if (unanswered > 0) {
    message += " After " + seconds_text(log.shape.grace) + " more, " + grouped(unanswered) +
               " still had none; their wait so far counts as their TTFT, so the true figures are higher.";
  }
  if (std::ranges::count(log.requests, log.shape.streams - 1, &request_record::stream) > 0) {
    message += " The limit of " + counted(log.shape.streams, "request") +
               " in flight was reached, so some waited on our side.";
  }
  return finding{"falling_behind", message};
}

inline std::optional<finding> check_unfinished_requests(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  if (!log.shape.open || has_warning(cell, "falling_behind")) return std::nullopt;
  const backlog unfinished(log, unfinished_at);
  if (!unfinished.keeps_growing(cell)) return std::nullopt;

  const std::string growth = "Unfinished requests" + unfinished.change_text();
  const auto ended_in_warmup = [&log](const request_record& r) { return r.finished() && r.ended <= log.window.start; };
  if (std::ranges::any_of(log.requests, ended_in_warmup)) return finding{"falling_behind", growth + '.'};
  finding not_steady{"not_steady", growth +
                                       ", and none ended in the warm-up. Use a warm-up longer than one request, or a "
                                       "lower output limit."};
  // A load that is still building up can show a miss, but not that the target holds.
  if (log.options.slo && meets_target(cell, *log.options.slo))
    not_steady.drop_figures = [](decode_cell& unproven) { unproven.slo_share.reset(); };
  return not_steady;
}

inline std::optional<finding> check_other_traffic(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const std::vector<gauge_sample>& gauges = evidence.server.gauges;
  if (gauges.empty()) return std::nullopt;
  // In an open load our own number moves between a gauge's updates, so only its peak is a safe bound.
  const load_shape& shape = evidence.log.shape;
  const double ours = shape.open ? std::ranges::max(gauges, {}, &gauge_sample::ours).ours + 1 : shape.streams;
  if (!in_most_samples(gauges, [ours](const gauge_sample& sample) { return sample.running > ours; }))
    return std::nullopt;
  return finding{"other_traffic", "The server typically ran " + typical(gauges, &gauge_sample::running) +
                                      " requests, and no more than " + grouped(ours, 0) + " were ours."};
}

}  // namespace speedmatrix::detail
