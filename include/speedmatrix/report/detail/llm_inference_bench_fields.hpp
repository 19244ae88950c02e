#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/report/detail/llm_inference_bench_mixed.hpp"
#include "speedmatrix/report/detail/result_fields.hpp"

// The part of llm-inference-bench's file (0.4.18 to 0.7.9) that has a meaning here. Its times are seconds, and a figure
// that it did not measure is 0.

namespace speedmatrix::detail {

inline constexpr std::string_view bench_tool = "llm-inference-bench";

/// That file has no place for the label, so we write it where every viewer looks: before the model's name.
inline constexpr std::string_view bench_simulated_mark = "SIMULATED ";

/// What stands in `aggregate_tps` for a cell without a speed.
namespace bench_sentinel {
inline constexpr double over_budget = -1;
inline constexpr double skipped = -2;
inline constexpr double looped = -3;
inline constexpr double failed = -4;
}  // namespace bench_sentinel

struct bench_metadata {
  std::string version{};
  std::string engine{};
  std::string model{};
  std::string server{};
  std::string timestamp{};
  std::string decode_mode{};
  std::string primary_decode_layer{};
  double duration_per_test{0};
  int request_count{0};
  int warmup_request_count{0};
  bool run_burst{false};
  std::string prefill_mode{};
  bool prefill_only{false};
  bool skip_prefill{false};
  int burst_request_count{0};
  int burst_warmup_request_count{0};
  int burst_requests_per_concurrency{5};
  double decode_warmup_seconds{3};
  int max_tokens{0};
  std::optional<double> temperature{};
  bool ignore_eos{true};
  std::int64_t max_total_tokens{0};
  std::vector<int> concurrency_levels{};
  std::vector<std::int64_t> context_lengths{};
  bool mixed_only{false};
  std::optional<bench_mixed_settings> mixed_prefill{};
  std::string speedmatrix_note{};  ///< Only in files that we wrote.
};

void visit_fields(record_of<bench_metadata> auto& metadata, auto& field) {
  field("version", metadata.version);
  field("engine", metadata.engine);
  field("model", metadata.model);
  field("server", metadata.server);
  field("timestamp", metadata.timestamp);
  field("decode_mode", metadata.decode_mode);
  field("primary_decode_layer", metadata.primary_decode_layer);
  field("duration_per_test", metadata.duration_per_test);
  field("request_count", metadata.request_count);
  field("warmup_request_count", metadata.warmup_request_count);
  field("run_burst", metadata.run_burst);
  field("prefill_mode", metadata.prefill_mode);
  field("prefill_only", metadata.prefill_only);
  field("skip_prefill", metadata.skip_prefill);
  field("burst_request_count", metadata.burst_request_count);
  field("burst_warmup_request_count", metadata.burst_warmup_request_count);
  field("burst_requests_per_concurrency", metadata.burst_requests_per_concurrency);
  field("decode_warmup_seconds", metadata.decode_warmup_seconds);
  field("max_tokens", metadata.max_tokens);
  field("temperature", metadata.temperature);
  field("ignore_eos", metadata.ignore_eos);
  field("max_total_tokens", metadata.max_total_tokens);
  field("concurrency_levels", metadata.concurrency_levels);
  field("context_lengths", metadata.context_lengths);
  field("mixed_only", metadata.mixed_only);
  field("mixed_prefill", metadata.mixed_prefill);
  field("speedmatrix_note", metadata.speedmatrix_note);
}

struct bench_prefill {
  double ttft_seconds{0};
  double prefill_seconds{0};
  double tok_per_sec{0};
  double client_ttft_seconds{0};
  double client_tok_per_sec{0};
  std::int64_t prompt_tokens{0};
  std::int64_t samples{0};
  std::string method{};
};

void visit_fields(record_of<bench_prefill> auto& point, auto& field) {
  field("ttft_seconds", point.ttft_seconds);
  field("prefill_seconds", point.prefill_seconds);
  field("tok_per_sec", point.tok_per_sec, key_rule::required);
  field("client_ttft_seconds", point.client_ttft_seconds);
  field("client_tok_per_sec", point.client_tok_per_sec);
  field("prompt_tokens", point.prompt_tokens);
  field("samples", point.samples);
  field("method", point.method);
}

struct bench_cell {
  int concurrency{0};
  std::int64_t context_tokens{0};
  std::string benchmark_mode{};
  double measurement_seconds{0};
  std::int64_t client_output_tokens{0};
  std::string aggregate_source{};
  double aggregate_tps{0};
  std::string failure_reason{};
  double per_request_avg_tps{0};
  double ttft_p50{0};
  double ttft_p90{0};
  double ttft_p99{0};
  double request_latency_p50{0};
  double request_latency_p90{0};
  double request_latency_p99{0};
  double inter_token_latency_p50{0};
  double inter_token_latency_p90{0};
  double inter_token_latency_p99{0};
  double chunk_inter_token_latency_p50{0};
  double output_tps_per_user_p50{0};
  double input_seq_len_avg{0};
  std::int64_t completed_request_count{0};
  std::int64_t num_errors{0};
  double server_gen_throughput{0};
  double server_spec_accept_rate{0};
  double server_spec_accept_length{0};
  double avg_running_reqs{0};
  bool underfilled{false};
  bool warmup_timed_out{false};
  bool capacity_limited{false};
  bool loop_detected{false};
};

void visit_fields(record_of<bench_cell> auto& cell, auto& field) {
  field("concurrency", cell.concurrency, key_rule::required);
  field("context_tokens", cell.context_tokens, key_rule::required);
  field("benchmark_mode", cell.benchmark_mode);
  field("measurement_seconds", cell.measurement_seconds);
  field("client_output_tokens", cell.client_output_tokens);
  field("aggregate_source", cell.aggregate_source);
  field("aggregate_tps", cell.aggregate_tps, key_rule::required);
  field("failure_reason", cell.failure_reason);
  field("per_request_avg_tps", cell.per_request_avg_tps);
  field("ttft_p50", cell.ttft_p50);
  field("ttft_p90", cell.ttft_p90);
  field("ttft_p99", cell.ttft_p99);
  field("request_latency_p50", cell.request_latency_p50);
  field("request_latency_p90", cell.request_latency_p90);
  field("request_latency_p99", cell.request_latency_p99);
  field("inter_token_latency_p50", cell.inter_token_latency_p50);
  field("inter_token_latency_p90", cell.inter_token_latency_p90);
  field("inter_token_latency_p99", cell.inter_token_latency_p99);
  field("chunk_inter_token_latency_p50", cell.chunk_inter_token_latency_p50);
  field("output_tps_per_user_p50", cell.output_tps_per_user_p50);
  field("input_seq_len_avg", cell.input_seq_len_avg);
  field("completed_request_count", cell.completed_request_count);
  field("num_errors", cell.num_errors);
  field("server_gen_throughput", cell.server_gen_throughput);
  field("server_spec_accept_rate", cell.server_spec_accept_rate);
  field("server_spec_accept_length", cell.server_spec_accept_length);
  field("avg_running_reqs", cell.avg_running_reqs);
  field("underfilled", cell.underfilled);
  field("warmup_timed_out", cell.warmup_timed_out);
  field("capacity_limited", cell.capacity_limited);
  field("loop_detected", cell.loop_detected);
}

}  // namespace speedmatrix::detail
