#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"

// Did the server carry the load that the cell is named for, and no other?

namespace speedmatrix::detail {

inline std::string typical(const std::vector<gauge_sample>& samples, std::optional<double> gauge_sample::* gauge) {
  std::vector<double> values;
  for (const gauge_sample& sample : samples) {
    if (sample.*gauge) values.push_back(*(sample.*gauge));
  }
  return grouped(median_of(std::move(values)).value_or(0), 0);
}

/// Replies that are short beside their TTFT need not run at once, even where nothing queues.
inline bool replies_would_overlap(const load_log& log) {
  nanoseconds shortest_ttft = nanoseconds::max();
  nanoseconds longest_reply{};
  for (const request_record& request : log.requests) {
    if (!request.answered()) continue;
    shortest_ttft = std::min(shortest_ttft, request.reply.whole.first - request.sent);
    longest_reply = std::max(longest_reply, request.reply.whole.length());
  }
  return longest_reply / 2 >= shortest_ttft;
}

/// The gauges overrule our own count of streams, unless they can't see them all, as behind a proxy that queues.
inline std::optional<finding> check_streams_filled(const cell_evidence& evidence, const decode_cell& cell) {
  const load_log& log = evidence.log;
  const std::vector<gauge_sample>& gauges = evidence.server.gauges;
  if (log.shape.open || log.shape.queues) return std::nullopt;
  const char* remedy = " Raise its limit on running requests, give it more KV cache, or lower --concurrency.";
  if (in_most_samples(gauges, [](const gauge_sample& sample) { return sample.queued > 0.0; })) {
    return finding{warning_code::under_filled, "For most of the window the server had a queue: typically " +
                                                   typical(gauges, &gauge_sample::running) + " running and " +
                                                   typical(gauges, &gauge_sample::queued) + " waiting." + remedy};
  }
  if (log.shape.pauses) return std::nullopt;
  const auto ran_all = [](const gauge_sample& sample) { return sample.running >= 0.9 * sample.ours; };
  if (in_most_samples(gauges, ran_all) || !cell.time_between_tokens_ms) return std::nullopt;
  // A workload with pauses may never have needed all its streams.
  const std::int64_t streams = std::min(std::ranges::count_if(log.requests, &request_record::opening),
                                        std::ranges::count_if(log.requests, &request_record::measured));
  if (std::int64_t{log.most_decoding} * 10 >= streams * 9 || !replies_would_overlap(log)) return std::nullopt;
  return finding{warning_code::under_filled, "At most " + grouped(log.most_decoding) + " of " + grouped(streams) +
                                                 " streams ran at once; the server queued the rest." + remedy};
}

/// With fewer requests than streams, the cell shows nothing of the concurrency that it is named for.
inline std::optional<finding> check_request_count(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_shape& shape = evidence.log.shape;
  if (shape.open || shape.requests.value_or(shape.streams) >= shape.streams) return std::nullopt;
  const auto drop_target = [](decode_cell& cell) {
    cell.slo_share.reset();
    cell.goodput_tokens_per_second.reset();
  };
  return finding{warning_code::few_requests,
                 "A burst of " + counted(*shape.requests, "request") + " can't fill " + grouped(shape.streams) +
                     " streams, so these are the figures of " + grouped(*shape.requests) +
                     " at once. Raise --request-count.",
                 drop_target};
}

inline std::optional<finding> check_measured_requests(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const load_log& log = evidence.log;
  const starvation is_starved(log);
  if (std::ranges::any_of(log.requests, [&](const auto& request) { return has_a_ttft(log, request, is_starved); }))
    return std::nullopt;
  return finding{warning_code::few_requests,
                 "No request was both sent and answered in the window, so there is no TTFT. Raise --duration, or lower "
                 "--max-tokens."};
}

inline std::optional<finding> check_other_traffic(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const std::vector<gauge_sample>& gauges = evidence.server.gauges;
  if (gauges.empty()) return std::nullopt;
  // In an open load our own number moves between a gauge's updates, so only its peak is a safe bound.
  const load_shape& shape = evidence.log.shape;
  const double ours = shape.open ? std::ranges::max(gauges, {}, &gauge_sample::ours).ours + 1 : shape.streams;
  if (!in_most_samples(gauges, [ours](const gauge_sample& sample) { return sample.running > ours; }))
    return std::nullopt;
  return finding{warning_code::other_traffic, "The server typically ran " + typical(gauges, &gauge_sample::running) +
                                                  " requests, and no more than " + grouped(ours, 0) +
                                                  " were ours. Measure a server that nobody else uses."};
}

}  // namespace speedmatrix::detail
