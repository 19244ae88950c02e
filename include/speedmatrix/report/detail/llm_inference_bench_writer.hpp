#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/report/detail/llm_inference_bench_fields.hpp"
#include "speedmatrix/report/detail/record_json.hpp"

// A result in the layout of llm-inference-bench 0.6.2, for the scripts and viewers that its users have.

namespace speedmatrix::detail {

inline double bench_seconds(std::optional<double> milliseconds) { return milliseconds.value_or(0) / 1000; }

/// There, text that is not known is "", not null.
template <class Record>
nlohmann::ordered_json bench_record(const Record& record) {
  nlohmann::ordered_json object = record_writer::write(record);
  for (const auto& item : object.items()) {
    if (item.value().is_null() && item.key() != "temperature" && item.key() != "mixed_prefill") item.value() = "";
  }
  return object;
}

/// `object[key]` for keys that come in order, without the search that would make a long file quadratic.
inline nlohmann::ordered_json& last_member(nlohmann::ordered_json& object, std::int64_t key) {
  if (object.is_null()) object = nlohmann::ordered_json::object();
  auto& members = object.get_ref<nlohmann::ordered_json::object_t&>();
  if (members.empty() || members.back().first != std::to_string(key))
    members.emplace_back(std::to_string(key), nullptr);
  return members.back().second;
}

inline bench_cell cell_as_bench(const decode_cell& cell, std::string_view mode) {
  bench_cell row{.concurrency = cell.concurrency, .context_tokens = cell.context, .benchmark_mode = std::string(mode)};
  if (cell.status != cell_status::valid) {
    row.loop_detected = cell.status == cell_status::looped;
    row.aggregate_tps = row.loop_detected ? bench_sentinel::looped : bench_sentinel::failed;
    row.aggregate_source = row.loop_detected ? "invalid_exact_repetition" : "invalid_stream_failure";
    row.failure_reason = cell.reason;
    return row;
  }
  row.measurement_seconds = cell.measured_seconds.value_or(0);
  row.client_output_tokens = cell.output_tokens.value_or(0);
  row.aggregate_source =
      has_warning(cell, warning_code::estimated_tokens) ? "openai_stream_chunks_fallback" : "openai_continuous_usage";
  row.aggregate_tps = cell.total_tokens_per_second.value_or(0);
  row.per_request_avg_tps = row.aggregate_tps / std::max(cell.concurrency, 1);
  row.ttft_p50 = bench_seconds(cell.ttft_ms);
  row.ttft_p90 = bench_seconds(cell.ttft_p90_ms);
  row.ttft_p99 = bench_seconds(cell.ttft_p99_ms);
  row.request_latency_p50 = bench_seconds(cell.request_latency_ms);
  row.request_latency_p90 = bench_seconds(cell.request_latency_p90_ms);
  row.request_latency_p99 = bench_seconds(cell.request_latency_p99_ms);
  row.inter_token_latency_p50 = bench_seconds(cell.time_between_tokens_ms);
  row.inter_token_latency_p90 = bench_seconds(cell.time_between_tokens_p90_ms);
  row.inter_token_latency_p99 = bench_seconds(cell.time_between_tokens_p99_ms);
  row.chunk_inter_token_latency_p50 = bench_seconds(cell.time_between_events_ms);
  row.output_tps_per_user_p50 = cell.per_request_tokens_per_second.value_or(0);
  row.input_seq_len_avg = static_cast<double>(cell.prompt_tokens.value_or(0));
  row.completed_request_count = cell.completed_requests.value_or(0);
  row.server_gen_throughput = cell.server_tokens_per_second.value_or(0);
  row.server_spec_accept_rate = cell.speculative_accept_rate.value_or(0);
  row.server_spec_accept_length = cell.speculative_accept_length.value_or(0);
  row.avg_running_reqs = cell.average_active_requests.value_or(0);
  row.underfilled = has_warning(cell, warning_code::under_filled);
  return row;
}

/// The statistics that we don't keep are present and 0, as that tool writes what it did not measure.
inline nlohmann::ordered_json bench_cell_record(const decode_cell& cell, std::string_view mode) {
  nlohmann::ordered_json row = bench_record(cell_as_bench(cell, mode));
  for (const char* figure :
       {"ttft", "time_to_second_token", "request_latency", "inter_token_latency", "chunk_inter_token_latency",
        "output_tps_per_user", "e2e_output_tps_per_user", "output_seq_len"}) {
    for (const char* statistic : {"_avg", "_p50", "_p90", "_p99"}) row.emplace(std::string(figure) + statistic, 0.0);
  }
  for (const char* key : {"request_count", "total_tokens", "wall_time", "num_completed", "server_output_tokens",
                          "server_utilization", "max_running_reqs", "avg_queue_reqs", "max_queue_reqs"}) {
    row.emplace(key, 0);
  }
  row["request_samples"] = nlohmann::ordered_json::array();
  row["speedmatrix_warnings"] = record_writer::write(cell.warnings);
  return row;
}

inline bool is_matrix_cell(const decode_cell& cell) {
  return !cell.request_rate && (cell.mode == load_mode::sustained || cell.mode == load_mode::burst);
}

/// What that layout can't hold, or holds in another sense.
inline std::string conversion_remarks(const sweep_result& measured) {
  const std::vector<const decode_cell*> mixed = mixed_cells(measured);
  std::set<std::string> left_out;
  for (const decode_cell& cell : measured.decode) {
    if (is_matrix_cell(cell)) continue;
    if (cell.mode != load_mode::interference || mixed.empty()) {
      left_out.insert(cell.mode == load_mode::open_loop ? "open-loop" : cell.mode);
    } else if (cell.key() != mixed.front()->key()) {
      left_out.insert("other interference");
    }
  }
  std::string remarks;
  if (!mixed.empty())
    remarks += " In mixed_prefill, the rates before and after the prompt are one rate over both times.";
  if (left_out.empty()) return remarks;
  return remarks + " The " + join(std::vector(left_out.begin(), left_out.end()), " and ") +
         " cells have no place in it, and are left out.";
}

inline bench_metadata metadata_as_bench(const sweep_result& measured, bool sustained) {
  const plan& settings = measured.run.settings;
  const engine_info& engine = measured.engine;
  const burst_plan burst = settings.burst.value_or(burst_plan{});
  bench_metadata metadata{.version = "0.6.2"};
  metadata.engine = engine.name == "sglang" || engine.name == "vllm" ? engine.name : "openai_proxy";
  metadata.model = std::string(measured.simulated ? bench_simulated_mark : "") +
                   (engine.served_model.empty() ? engine.model : engine.served_model);
  metadata.server = measured.run.server;
  metadata.timestamp = measured.run.started_at;
  metadata.decode_mode = sustained ? "duration" : "request-count";
  metadata.primary_decode_layer = sustained ? "sustained_decode" : "burst_e2e_decode";
  metadata.duration_per_test = to_seconds(settings.duration);
  metadata.run_burst = sustained && settings.burst;
  (sustained ? metadata.burst_request_count : metadata.request_count) = burst.requests.value_or(0);
  (sustained ? metadata.burst_warmup_request_count : metadata.warmup_request_count) = burst.warmup_requests.value_or(0);
  metadata.burst_requests_per_concurrency = burst.requests_per_stream;
  metadata.skip_prefill = measured.prefill.empty();
  metadata.prefill_mode = metadata.skip_prefill ? "skipped" : "integrated_decode_scout";
  metadata.decode_warmup_seconds = to_seconds(settings.warmup);
  metadata.max_tokens = settings.max_tokens.value_or(0);
  metadata.temperature = settings.temperature;
  metadata.ignore_eos = settings.ignore_eos;
  metadata.max_total_tokens = engine.kv_budget.value_or(0);

  std::set<int> levels;
  std::set<std::int64_t> contexts;
  for (const decode_cell& cell : measured.decode) {
    if (!is_matrix_cell(cell)) continue;
    levels.insert(cell.concurrency);
    contexts.insert(cell.context);
  }
  if (const auto mixed = mixed_cells(measured); !mixed.empty()) {
    metadata.mixed_prefill = mixed_settings_as_bench(settings, mixed);
    metadata.mixed_only = levels.empty() && measured.prefill.empty();
  }
  metadata.concurrency_levels.assign(levels.begin(), levels.end());
  metadata.context_lengths.assign(contexts.begin(), contexts.end());
  metadata.speedmatrix_note = std::string(measured.simulated ? "SIMULATED" : "Measured") + " by " + measured.run.tool +
                              ' ' + measured.run.tool_version + ", and converted to llm-inference-bench's layout." +
                              conversion_remarks(measured);
  return metadata;
}

inline nlohmann::ordered_json prefill_as_bench(const sweep_result& measured) {
  auto by_context = nlohmann::ordered_json::object();
  for (const prefill_point& point : measured.prefill) {
    if (point.status != cell_status::valid) continue;
    const double seconds = bench_seconds(point.ttft_ms);
    const double speed = point.tokens_per_second.value_or(0);
    last_member(by_context, point.context) = bench_record(bench_prefill{
        seconds, seconds, speed, seconds, speed, point.prompt_tokens.value_or(0), point.samples.value_or(1), "client"});
  }
  return by_context;
}

inline nlohmann::ordered_json mixed_as_bench(const sweep_result& measured, const bench_mixed_settings& settings) {
  const std::optional<interference_plan>& load = measured.run.settings.interference;
  auto by_size = nlohmann::ordered_json::object();
  for (const decode_cell* cell : mixed_cells(measured)) {
    const bench_mixed_row row = mixed_cell_as_bench(*cell, settings.decode_max_tokens, load && load->streams);
    auto& written = last_member(by_size, row.context) = record_writer::write(row);
    for (const char* unknown : {"prompt_tokens_alone", "prompt_tokens_under_load", "timeline"})
      written[unknown] = nullptr;
  }
  return by_size;
}

inline std::string result_as_llm_inference_bench(const sweep_result& measured) {
  using document_type = nlohmann::ordered_json;
  const auto has_mode = [&](std::string_view mode) {
    return std::any_of(measured.decode.begin(), measured.decode.end(),
                       [mode](auto& cell) { return cell.mode == mode; });
  };
  const bool sustained = has_mode(load_mode::sustained) || !has_mode(load_mode::burst);
  const bench_metadata metadata = metadata_as_bench(measured, sustained);
  document_type document{{"simulated", measured.simulated},
                         {"metadata", bench_record(metadata)},
                         {"prefill", prefill_as_bench(measured)},
                         {"results", document_type::array()},
                         {"summary_table", document_type::object()},
                         {"burst_results", document_type::array()},
                         {"burst_summary_table", document_type::object()}};
  for (const decode_cell& cell : measured.decode) {
    const bool burst = cell.mode == load_mode::burst;
    const bool skipped = cell.status == cell_status::over_capacity || cell.status == cell_status::not_run;
    if (skipped || !is_matrix_cell(cell)) continue;
    const std::string layer = burst && sustained ? "burst_" : "";
    document[layer + "results"].push_back(bench_cell_record(cell, !burst      ? "duration"
                                                                  : sustained ? "burst-e2e"
                                                                              : "request-count"));
    last_member(last_member(document[layer + "summary_table"], cell.context), cell.concurrency) =
        record_writer::write(cell.status == cell_status::valid ? cell.total_tokens_per_second : std::nullopt);
  }
  if (metadata.mixed_prefill) document["mixed_prefill"] = mixed_as_bench(measured, *metadata.mixed_prefill);
  return json_file_text(document);
}

}  // namespace speedmatrix::detail
