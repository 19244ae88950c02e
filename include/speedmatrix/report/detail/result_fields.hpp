#pragma once

#include <array>
#include <string_view>
#include <type_traits>
#include <utility>

#include "speedmatrix/core/detail/plan_settings.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/sweep_result.hpp"

// The keys of the result file, listed once for both reading and writing. A key, once released, stays.

namespace speedmatrix::detail {

enum class key_rule { may_be_absent, required, zero_is_null };

// The names of each enumeration's values, in their order.
constexpr auto value_names(cell_status) {
  return std::to_array<std::string_view>({"valid", "looped", "over_capacity", "not_run", "failed"});
}
constexpr auto value_names(request_outcome) {
  return std::to_array<std::string_view>({"finished", "cancelled", "unanswered", "failed", "skipped"});
}
constexpr auto value_names(timestamp_source) { return std::to_array<std::string_view>({"read", "kernel"}); }
constexpr auto value_names(run_outcome) {
  return std::to_array<std::string_view>({"unfinished", "finished", "interrupted", "server_lost"});
}

template <class Enum>
constexpr std::string_view value_name(Enum value) {
  return value_names(value).at(static_cast<std::size_t>(value));
}

void visit_fields(record_of<warning> auto& doubt, auto& field) {
  field("code", doubt.code);
  field("message", doubt.message);
}

void visit_fields(record_of<rate_interval> auto& range, auto& field) {
  field("low", range.low, key_rule::required);
  field("high", range.high, key_rule::required);
}

void visit_fields(record_of<prefill_point> auto& point, auto& field) {
  field("context", point.context, key_rule::required);
  field("status", point.status, key_rule::required);
  field("reason", point.reason);
  field("warnings", point.warnings);
  field("prompt_tokens", point.prompt_tokens);
  field("ttft_ms", point.ttft_ms);
  field("tokens_per_second", point.tokens_per_second);
  field("samples", point.samples);
  field("pending", point.pending);
  field("repeats", point.repeats);
  field("repeat_tokens_per_second", point.repeat_tokens_per_second);
  field("tokens_per_second_interval", point.tokens_per_second_interval);
  field("rounds", point.rounds);
}

void visit_fields(record_of<gpu_usage> auto& gpu, auto& field) {
  field("mean_watts", gpu.mean_watts);
  field("peak_memory_mib", gpu.peak_memory_mib);
  field("peak_temperature_celsius", gpu.peak_temperature_celsius);
  field("mean_sm_clock_mhz", gpu.mean_sm_clock_mhz);
  field("mean_memory_clock_mhz", gpu.mean_memory_clock_mhz);
}

void visit_fields(record_of<turn_figures> auto& figures, auto& field) {
  field("turn", figures.turn, key_rule::required);
  field("requests", figures.requests);
  field("ttft_ms", figures.ttft_ms, key_rule::required);
  field("prompt_tokens", figures.prompt_tokens);
}

void visit_fields(record_of<replica_figures> auto& figures, auto& field) {
  field("requests", figures.requests);
  field("failed_requests", figures.failed_requests);
  field("total_tokens_per_second", figures.total_tokens_per_second);
  field("per_request_tokens_per_second", figures.per_request_tokens_per_second);
  field("ttft_ms", figures.ttft_ms);
}

void visit_fields(record_of<decode_cell> auto& cell, auto& field) {
  field("context", cell.context, key_rule::required);
  field("concurrency", cell.concurrency, key_rule::zero_is_null);
  field("mode", cell.mode);
  field("request_rate", cell.request_rate);
  field("status", cell.status, key_rule::required);
  field("reason", cell.reason);
  field("warnings", cell.warnings);
  field("total_tokens_per_second", cell.total_tokens_per_second);
  field("per_request_tokens_per_second", cell.per_request_tokens_per_second);
  field("ttft_ms", cell.ttft_ms);
  field("time_between_tokens_ms", cell.time_between_tokens_ms);
  field("average_active_requests", cell.average_active_requests);
  field("completed_requests", cell.completed_requests);
  field("output_tokens", cell.output_tokens);
  field("measured_seconds", cell.measured_seconds);
  field("pending", cell.pending);
  field("loop_excerpt", cell.loop_excerpt);
  field("total_tokens_per_second_interval", cell.total_tokens_per_second_interval);
  field("slice_tokens_per_second", cell.slice_tokens_per_second);
  field("slice_seconds", cell.slice_seconds);
  field("ttft_p90_ms", cell.ttft_p90_ms);
  field("ttft_p99_ms", cell.ttft_p99_ms);
  field("opening_ttft_ms", cell.opening_ttft_ms);
  field("restart_ttft_ms", cell.restart_ttft_ms);
  field("time_between_tokens_p90_ms", cell.time_between_tokens_p90_ms);
  field("time_between_tokens_p99_ms", cell.time_between_tokens_p99_ms);
  field("time_between_events_ms", cell.time_between_events_ms);
  field("request_latency_ms", cell.request_latency_ms);
  field("request_latency_p90_ms", cell.request_latency_p90_ms);
  field("request_latency_p99_ms", cell.request_latency_p99_ms);
  field("prompt_tokens", cell.prompt_tokens);
  field("cache_hit_share", cell.cache_hit_share);
  field("waiting_requests", cell.waiting_requests);
  field("slo_share", cell.slo_share);
  field("goodput_tokens_per_second", cell.goodput_tokens_per_second);
  field("server_tokens_per_second", cell.server_tokens_per_second);
  field("speculative_accept_rate", cell.speculative_accept_rate);
  field("speculative_accept_length", cell.speculative_accept_length);
  field("client_cpu_share", cell.client_cpu_share);
  field("client_lag_ms", cell.client_lag_ms);
  field("gpu", cell.gpu);
  field("tokens_per_joule", cell.tokens_per_joule);
  field("token_gap_p50_ms", cell.token_gap_p50_ms);
  field("token_gap_p99_ms", cell.token_gap_p99_ms);
  field("token_gap_p999_ms", cell.token_gap_p999_ms);
  field("token_gap_max_ms", cell.token_gap_max_ms);
  field("unanswered_requests", cell.unanswered_requests);
  field("failed_requests", cell.failed_requests);
  field("skipped_requests", cell.skipped_requests);
  field("requests_per_second", cell.requests_per_second);
  field("arrivals_per_second", cell.arrivals_per_second);
  field("speed_up", cell.speed_up);
  field("injected_tokens", cell.injected_tokens);
  field("ideal_cache_hit_share", cell.ideal_cache_hit_share);
  field("first_turn_ttft_ms", cell.first_turn_ttft_ms);
  field("later_turn_ttft_ms", cell.later_turn_ttft_ms);
  field("turns", cell.turns);
  field("injected_ttft_ms", cell.injected_ttft_ms);
  field("alone_ttft_ms", cell.alone_ttft_ms);
  field("decode_share_during_prefill", cell.decode_share_during_prefill);
  field("slice_arrivals_per_second", cell.slice_arrivals_per_second);
  field("slice_requests_in_flight", cell.slice_requests_in_flight);
  field("long_run_tokens_per_second", cell.long_run_tokens_per_second);
  field("average_waiting_requests", cell.average_waiting_requests);
  field("slo_met", cell.slo_met);
  field("repeats", cell.repeats);
  field("repeat_tokens_per_second", cell.repeat_tokens_per_second);
  field("rounds", cell.rounds);
  field("replicas", cell.replicas);
}

/// The plan and its parts have their keys in plan_settings.hpp.
void visit_fields(has_settings auto& settings, auto& field) {
  visit_settings(settings, [&](auto& member, const auto& /*kind*/, const setting_names& names, const setting_flag&) {
    field(names.key, member);
  });
}

void visit_fields(record_of<prompt_set> auto& prompts, auto& field) {
  field("name", prompts.name);
  field("digest", prompts.digest);
  field("sets_output_limits", prompts.sets_output_limits);
}

void visit_fields(record_of<workload_preset> auto& preset, auto& field) {
  field("kind", preset.kind, key_rule::required);
  field("kept", preset.kept);
  field("flags", preset.flags);
}

void visit_fields(record_of<distribution> auto& values, auto& field) {
  field("kind", values.kind, key_rule::required);
  field("mean", values.mean, key_rule::required);
  field("spread", values.spread);
}

void visit_fields(record_of<shared_trace> auto& trace, auto& field) {
  request_trace named{.name = trace->name, .digest = trace->digest, .format = trace->format};
  field("name", named.name);
  field("digest", named.digest);
  field("format", named.format);
  if constexpr (!std::is_const_v<std::remove_reference_t<decltype(trace)>>) trace = std::move(named);
}

void visit_fields(record_of<trace_summary> auto& trace, auto& field) {
  field("requests", trace.requests);
  field("span_seconds", trace.span_seconds);
  field("capped_span_seconds", trace.capped_span_seconds);
  field("prompt_tokens_p50", trace.prompt_tokens_p50);
  field("prompt_tokens_p99", trace.prompt_tokens_p99);
  field("output_tokens_p50", trace.output_tokens_p50);
  field("output_tokens_p99", trace.output_tokens_p99);
  field("ideal_cache_hit_share", trace.ideal_cache_hit_share);
  field("too_long", trace.too_long);
  field("without_tokens", trace.without_tokens);
}

void visit_fields(record_of<hardware_info> auto& hardware, auto& field) {
  field("type", hardware.type);
  field("gpu", hardware.gpu);
  field("gpu_count", hardware.gpu_count);
  field("gpu_memory_gib", hardware.gpu_memory_gib);
  field("cpu", hardware.cpu);
  field("os", hardware.os);
}

void visit_fields(record_of<engine_info> auto& engine, auto& field) {
  field("name", engine.name);
  field("version", engine.version);
  field("quantization", engine.quantization);
  field("backend", engine.backend);
  field("repository", engine.repository);
  field("build", engine.build);
  field("commit", engine.commit);
  field("launch_command", engine.launch_command);
  field("model", engine.model);
  field("served_model", engine.served_model);
  field("revision", engine.revision);
  field("model_length", engine.model_length);
  field("kv_budget", engine.kv_budget);
  field("kv_budget_source", engine.kv_budget_source);
  field("running_limit", engine.running_limit);
  field("prompt_cache", engine.prompt_cache);
  field("speculation", engine.speculation);
}

void visit_fields(record_of<run_info> auto& run, auto& field) {
  field("tool", run.tool);
  field("tool_version", run.tool_version);
  field("started_at", run.started_at);
  field("server", run.server);
  field("route", run.route);
  field("outcome", run.outcome);
  field("elapsed_seconds", run.elapsed_seconds);
  field("settings", run.settings);
  field("ttft_cached", run.ttft_cached);
  field("notes", run.notes);
  field("conversations_sent", run.conversations_sent);
  field("trace", run.trace);
  field("slo_met", run.slo_met);
  field("label", run.label);
  field("replicas", run.replicas);
  field("lost_replicas", run.lost_replicas);
  field("timestamps", run.timestamps);
  field("workers", run.workers);
}

void visit_fields(record_of<sweep_result> auto& measured, auto& field) {
  field("simulated", measured.simulated);
  field("hardware", measured.hardware);
  field("engine", measured.engine);
  field("run", measured.run);
  field("prefill", measured.prefill);
  field("decode", measured.decode, key_rule::required);
}

}  // namespace speedmatrix::detail
