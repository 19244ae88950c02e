#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/replica_checks.hpp"
#include "speedmatrix/measure/detail/request_times.hpp"

// Are the timestamps the server's, or those of a proxy that buffers or of our own slow thread?

namespace speedmatrix::detail {

inline bool is_long_reply(const reply_count& reply) {
  return reply.whole.events >= 8 || reply.tally.final_count().value_or(reply.whole.tokens) >= 16;
}

/// Whether something between us and the model held a long reply back: all of it, its start, or a block at a time.
inline bool was_held_back(const request_record& request) {
  using namespace std::chrono_literals;
  const token_span& reply = request.reply.whole;
  const delivery_count& deliveries = request.reply.deliveries;
  const bool at_once = reply.length() < reply.events * 100us && reply.length() * 10 <= reply.last - request.sent;
  // A speculative server also sends several events together, but never its first token, and more often.
  const bool large_blocks = deliveries.events_in_first >= 5 && reply.events / 5 >= deliveries.count;
  // A very fast stream also looks like a few long deliveries, but it spends its time inside them.
  const bool long_waits = deliveries.count > 1 && deliveries.waited >= (deliveries.count - 1) * 60ms &&
                          deliveries.waited * 10 >= reply.length() * 9;
  // A filter may hold back only the start, which then takes up much of the TTFT.
  const int flowing = reply.events - deliveries.events_in_first;
  const bool late_start = deliveries.events_in_first >= 16 && flowing >= 8 &&
                          deliveries.waited / flowing * deliveries.events_in_first >=
                              std::max<nanoseconds>(100ms, (reply.first - request.sent) / 5);
  return at_once || late_start || (large_blocks && long_waits);
}

/// The share by which held-back tokens can move the rate: each stream may have a delivery on the wrong side of an edge.
inline double delivery_error(const load_log& log) {
  double tokens = 0;
  double deliveries = 0;
  double window_tokens = 0;
  for (const request_record& request : log.requests) {
    tokens += request.reply.whole.tokens;
    deliveries += request.answered() ? request.reply.deliveries.count : 0;
    window_tokens += request.reply.in_window.tokens;
  }
  const auto streams_at = [&log](time_point edge) {
    return std::ranges::count_if(log.requests, [edge](const request_record& request) { return spans(request, edge); });
  };
  const auto streams = static_cast<double>(std::max(streams_at(log.window.start), streams_at(log.window.end)));
  return streams * tokens / deliveries / window_tokens;
}

/// Drops every figure that depends on when single tokens arrived.
inline void drop_token_timings(decode_cell& cell) {
  for (auto* figure : {&cell.ttft_ms,
                       &cell.ttft_p90_ms,
                       &cell.ttft_p99_ms,
                       &cell.opening_ttft_ms,
                       &cell.restart_ttft_ms,
                       &cell.per_request_tokens_per_second,
                       &cell.time_between_tokens_ms,
                       &cell.time_between_tokens_p90_ms,
                       &cell.time_between_tokens_p99_ms,
                       &cell.time_between_events_ms,
                       &cell.token_gap_p50_ms,
                       &cell.token_gap_p99_ms,
                       &cell.token_gap_p999_ms,
                       &cell.token_gap_max_ms,
                       &cell.average_active_requests,
                       &cell.slo_share,
                       &cell.goodput_tokens_per_second,
                       &cell.first_turn_ttft_ms,
                       &cell.later_turn_ttft_ms,
                       &cell.injected_ttft_ms,
                       &cell.alone_ttft_ms,
                       &cell.decode_share_during_prefill,
                       &cell.average_waiting_requests}) {
    figure->reset();
  }
  cell.turns.clear();
}

inline std::optional<std::string> sign_of_late_reads(const read_lateness& reads) {
  if (reads.late_first_tokens > 0 && reads.late_first_tokens * 100 >= reads.first_tokens) {
    return "read " + grouped(reads.late_first_tokens) + " of " + counted(reads.first_tokens, "first token") +
           " only after the next token had arrived, which lengthens TTFT";
  }
  if (reads.late_events > 0 && reads.late_events * 100 >= reads.events) {
    return "read " + grouped(reads.late_events) + " of " + counted(reads.events, "event") +
           " so late that the next one had already arrived";
  }
  if (reads.long_stop == nanoseconds{}) return std::nullopt;
  return "read nothing for " + grouped(to_milliseconds(reads.long_stop), 0) + " ms while events piled up";
}

inline std::optional<std::string> sign_of_slow_client(const client_usage& client) {
  using namespace std::chrono_literals;
  // With the kernel's stamps, a wait for the CPU does no harm while the thread keeps up.
  const bool waits_matter = !client.reads || !client.reads->kept_up;
  if (client.busy + (waits_matter ? client.kept_off_cpu : 0) > 0.8) {
    return "was busy for " + percent_text(client.busy) + " of the window and kept off the CPU for " +
           percent_text(client.kept_off_cpu);
  }
  if (client.median_lag > 5ms)
    return "ran its timers a median of " + grouped(to_milliseconds(*client.median_lag), 1) + " ms late";
  // A pause is one sample however long it is, so it hardly moves the median. But it shifts every token that it covers.
  if (client.paused > std::max<nanoseconds>(250ms, client.elapsed / 20)) {
    return "was paused for " + grouped(to_milliseconds(client.paused), 0) + " ms in all";
  }
  return client.reads ? sign_of_late_reads(*client.reads) : std::nullopt;
}

inline finding buffered(const cell_evidence& evidence, const std::string& sign) {
  const bool may_be_ours = evidence.client && sign_of_slow_client(*evidence.client);
  const char* remedy = may_be_ours ? ". This client fell behind, which can be the cause; else turn" : ". Turn";
  return {warning_code::buffered, sign + remedy + " off buffering in the proxy (nginx: proxy_buffering off).",
          drop_token_timings};
}

/// Each replica may have a proxy of its own.
inline std::optional<finding> check_held_back_replies(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  struct reply_share {
    std::size_t long_replies{0};
    std::size_t held_back{0};
  };
  std::vector<reply_share> shares(evidence.log.options.replicas);
  for (const request_record& request : evidence.log.requests) {
    if (!request.answered() || !is_long_reply(request.reply)) continue;
    ++shares[request.replica].long_replies;
    shares[request.replica].held_back += was_held_back(request) ? 1U : 0U;
  }
  reply_share affected;
  std::vector<std::string> addresses;
  for (std::size_t replica = 0; replica < shares.size(); ++replica) {
    if (shares[replica].held_back * 2 <= shares[replica].long_replies) continue;
    affected.long_replies += shares[replica].long_replies;
    affected.held_back += shares[replica].held_back;
    if (evidence.replicas.size() > 1) addresses.push_back(evidence.replicas[replica]);
  }
  if (affected.held_back == 0) return std::nullopt;
  std::string sign = replica_label(std::move(addresses)) + grouped(affected.held_back) + " of " +
                     grouped(affected.long_replies) +
                     " replies arrived in bursts, so TTFT and time between tokens can't be known";
  if (const double share = delivery_error(evidence.log); share >= 0.01) {
    sign += ", and total tok/s may be off by up to " + percent_text(share);
  }
  return buffered(evidence, sign);
}

/// More threads help only one that is short of time for its own work.
inline std::string remedy_for(const client_usage& client) {
  const std::string own_core = client.workers > 1 ? "Give each worker a core of its own" : "Give it a core of its own";
  if (client.busy < 0.4) return own_core + ", or use fewer streams.";
  return own_core + ", spread the streams over more cores with --workers " + std::to_string(2 * client.workers) +
         ", or use fewer streams.";
}

/// An open load's latencies count from when requests were due, so our own delay would pass for the server's.
inline std::optional<finding> check_late_requests(const load_log& log) {
  using namespace std::chrono_literals;
  std::size_t late = 0;
  nanoseconds longest{};
  for (const request_record& request : log.requests) {
    if (!request.measured() || request.own_delay < 10ms || request.own_delay < first_token_wait(log, request) / 10)
      continue;
    ++late;
    longest = std::max<nanoseconds>(longest, request.own_delay);
  }
  if (late == 0 || late * 100 < log.requests.size()) return std::nullopt;
  return finding{warning_code::client_limited,
                 counted(late, "request") + " went out up to " + grouped(to_milliseconds(longest), 0) +
                     " ms late because the client was behind, and TTFT includes that. Give the measuring thread a core "
                     "of its own, spread the requests over more cores with --workers, or lower the rate."};
}

inline std::optional<finding> check_client(const cell_evidence& evidence, const decode_cell& /*cell*/) {
  const auto sign = evidence.client ? sign_of_slow_client(*evidence.client) : std::nullopt;
  if (!sign) return check_late_requests(evidence.log);
  return finding{warning_code::client_limited,
                 (evidence.client->workers > 1 ? "A worker's thread " : "The measuring thread ") + *sign +
                     ", so these figures may show its limit and not the server's. " + remedy_for(*evidence.client)};
}

/// A client that can't keep up reads in blocks too.
inline std::optional<finding> check_read_sizes(const cell_evidence& evidence, const decode_cell& cell) {
  if (!evidence.read_only_blocks || has_warning(cell, warning_code::buffered) ||
      has_warning(cell, warning_code::client_limited))
    return std::nullopt;
  return buffered(evidence,
                  "Replies arrived only in blocks of several events, so TTFT and time between tokens can't be known");
}

}  // namespace speedmatrix::detail
