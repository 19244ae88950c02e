#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/json/detail/value.hpp"
#include "speedmatrix/report/detail/llm_inference_bench_fields.hpp"
#include "speedmatrix/report/detail/record_json.hpp"
#include "speedmatrix/report/matrix_table.hpp"

namespace speedmatrix::detail {

inline bool is_llm_inference_bench(const nlohmann::json& document) {
  if (!document.contains("metadata") || !document.contains("results")) return false;
  const nlohmann::json& metadata = document.at("metadata");
  return metadata.contains("concurrency_levels") || metadata.contains("context_lengths");
}

template <class T>
std::optional<T> if_positive(T value) {
  return value > 0 ? std::optional(value) : std::nullopt;
}

inline std::optional<double> bench_milliseconds(double seconds) { return if_positive(std::min(seconds, 1e300) * 1000); }

/// The status and reason of a cell that has no true speed.
inline std::optional<std::pair<cell_status, std::string>> bench_fault(const bench_cell& row) {
  const double speed = row.aggregate_tps;
  const std::string cause = row.failure_reason.empty() ? "" : ": " + row.failure_reason;
  if (speed == bench_sentinel::over_budget) return {{cell_status::over_capacity, "it is over the KV budget"}};
  if (speed == bench_sentinel::skipped) return {{cell_status::not_run, "it was skipped during the run"}};
  if (speed == bench_sentinel::looped || row.loop_detected) {
    return {{cell_status::looped, "a reply fell into exact repetition" + cause}};
  }
  if (row.num_errors > 0) return {{cell_status::failed, counted(row.num_errors, "stream") + " failed" + cause}};
  if (speed < 0) return {{cell_status::failed, "a stream failed" + cause}};
  if (speed == 0) return {{cell_status::failed, "no token arrived in the window" + cause}};
  return std::nullopt;
}

inline std::vector<warning> bench_warnings(const bench_cell& row, bool sustained) {
  std::vector<warning> found;
  if (row.aggregate_source == "openai_stream_chunks_fallback") {
    found.push_back(
        {warning_code::estimated_tokens, "llm-inference-bench counted events, and an event can hold several tokens"});
  }
  if (row.aggregate_source == "prometheus_fallback") {
    found.push_back({warning_code::estimated_tokens,
                     "llm-inference-bench saw no token in the window, and took the server's own rate, which counts "
                     "every client; measure this cell again"});
  }
  const double decoding = row.output_tps_per_user_p50 > 0 ? row.aggregate_tps / row.output_tps_per_user_p50 : 0;
  if (row.underfilled || row.capacity_limited || row.warmup_timed_out) {
    found.push_back(
        {warning_code::under_filled, "llm-inference-bench saw streams wait, or could not get all of them running"});
  } else if (sustained && row.concurrency > 1 && decoding > 0 && decoding < 0.6 * row.concurrency) {
    found.push_back({warning_code::under_filled, "the total is what " + format_figure(decoding) + " of its " +
                                                     grouped(row.concurrency) +
                                                     " streams give at the per-request speed"});
  }
  return found;
}

inline decode_cell cell_from_bench(const bench_cell& row, std::string_view mode) {
  decode_cell cell{.context = row.context_tokens, .concurrency = row.concurrency, .mode = std::string(mode)};
  if (auto fault = bench_fault(row)) {
    std::tie(cell.status, cell.reason) = std::move(*fault);
    return cell;
  }
  cell.status = cell_status::valid;
  cell.warnings = bench_warnings(row, mode == load_mode::sustained);
  cell.total_tokens_per_second = row.aggregate_tps;
  cell.per_request_tokens_per_second = if_positive(row.output_tps_per_user_p50);
  cell.ttft_ms = bench_milliseconds(row.ttft_p50);
  cell.ttft_p90_ms = bench_milliseconds(row.ttft_p90);
  cell.ttft_p99_ms = bench_milliseconds(row.ttft_p99);
  cell.time_between_tokens_ms = bench_milliseconds(row.inter_token_latency_p50);
  cell.time_between_tokens_p90_ms = bench_milliseconds(row.inter_token_latency_p90);
  cell.time_between_tokens_p99_ms = bench_milliseconds(row.inter_token_latency_p99);
  cell.time_between_events_ms = bench_milliseconds(row.chunk_inter_token_latency_p50);
  cell.request_latency_ms = bench_milliseconds(row.request_latency_p50);
  cell.request_latency_p90_ms = bench_milliseconds(row.request_latency_p90);
  cell.request_latency_p99_ms = bench_milliseconds(row.request_latency_p99);
  cell.average_active_requests = if_positive(row.avg_running_reqs);
  cell.completed_requests = row.completed_request_count;
  cell.output_tokens = if_positive(row.client_output_tokens);
  cell.measured_seconds = if_positive(row.measurement_seconds);
  cell.prompt_tokens = if_positive<std::int64_t>(std::llround(std::clamp(row.input_seq_len_avg, 0.0, 1e18)));
  cell.server_tokens_per_second = if_positive(row.server_gen_throughput);
  // For vLLM, early versions look up both by an empty name, and record whichever metric the server lists first.
  if (row.server_spec_accept_rate <= 1) cell.speculative_accept_rate = if_positive(row.server_spec_accept_rate);
  const bool is_another_metric =
      row.server_spec_accept_rate > 1 && row.server_spec_accept_length == row.server_spec_accept_rate;
  if (row.server_spec_accept_length >= 1 && !is_another_metric)
    cell.speculative_accept_length = row.server_spec_accept_length;
  return cell;
}

/// That tool saves no skipped cell, so they are worked out again from its axes and its budget.
inline void add_unsaved_cells(std::vector<decode_cell>& cells, const bench_metadata& metadata, std::string_view mode) {
  std::set<std::pair<std::int64_t, int>> present;
  for (const decode_cell& cell : cells) {
    if (cell.mode == mode) present.emplace(cell.context, cell.concurrency);
  }
  for (const std::int64_t context : metadata.context_lengths) {
    for (const int concurrency : metadata.concurrency_levels) {
      if (!present.emplace(context, concurrency).second) continue;
      decode_cell cell{.context = context, .concurrency = concurrency, .mode = std::string(mode)};
      const double needed = concurrency * (static_cast<double>(context) + metadata.max_tokens);
      cell.reason = "the file has no row for it: it was skipped, or the run ended early";
      if (metadata.max_total_tokens > 0 && needed > static_cast<double>(metadata.max_total_tokens)) {
        cell.status = cell_status::over_capacity;
        cell.reason = "it needs " + format_figure(needed, 0) + " tokens of KV cache, and the budget is " +
                      grouped(metadata.max_total_tokens);
      }
      cells.push_back(std::move(cell));
    }
  }
}

/// That tool times an HTTP error as if it were a first token. Such a point shows itself: a far longer prompt is
/// answered sooner than a short one, at several times any speed seen so far. `points` are sorted.
inline void fail_impossible_prefills(std::vector<prefill_point>& points) {
  const prefill_point* slowest = nullptr;  // Of the believed points that are far shorter.
  double best_speed = 0;
  std::size_t next_shorter = 0;
  for (prefill_point& point : points) {
    for (; points[next_shorter].context < point.context / 5 * 3; ++next_shorter) {
      const prefill_point& shorter = points[next_shorter];
      if (shorter.ttft_ms && (slowest == nullptr || shorter.ttft_ms > slowest->ttft_ms)) slowest = &shorter;
    }
    if (!point.ttft_ms) continue;
    if (slowest == nullptr || point.ttft_ms >= slowest->ttft_ms || point.tokens_per_second <= 3 * best_speed) {
      best_speed = std::max(best_speed, *point.tokens_per_second);
      continue;
    }
    point = {point.context, cell_status::failed,
             "the recorded " + format_figure(point.tokens_per_second, 0) + " tok/s can't be true: it was answered in " +
                 format_milliseconds(point.ttft_ms) + ", while " + context_label(slowest->context) + " took " +
                 format_milliseconds(slowest->ttft_ms) + ". The server most likely refused this prompt"};
  }
}

inline result<std::vector<prefill_point>> prefill_from_bench(const nlohmann::json& by_context) {
  std::vector<prefill_point> points;
  if (by_context.empty()) return points;
  if (!by_context.is_object()) return error{error_kind::bad_input, "prefill should be an object"};
  for (const auto& item : by_context.items()) {
    const std::string& key = item.key();
    prefill_point point{.status = cell_status::failed, .reason = "the file has no time for it"};
    const auto [end, problem] = std::from_chars(key.data(), key.data() + key.size(), point.context);
    if (problem != std::errc{} || end != key.data() + key.size() || point.context < 0) {
      return error{error_kind::bad_input, "prefill has the key \"" + excerpt(key, 40) + "\", which is not a context"};
    }
    bench_prefill row;
    if (const auto read = record_reader::read(item.value(), row, "prefill." + key); !read) return read.error();
    if (row.tok_per_sec > 0 && row.ttft_seconds > 0) {
      point = {.context = point.context,
               .status = cell_status::valid,
               .prompt_tokens = if_positive(row.prompt_tokens),
               .ttft_ms = bench_milliseconds(row.ttft_seconds),
               .tokens_per_second = row.tok_per_sec,
               .samples = if_positive(row.samples)};
    }
    points.push_back(std::move(point));
  }
  std::sort(points.begin(), points.end(), [](auto& a, auto& b) { return a.context < b.context; });
  fail_impossible_prefills(points);
  return points;
}

inline plan plan_from_bench(const bench_metadata& metadata) {
  plan settings{.contexts = metadata.context_lengths, .concurrency = metadata.concurrency_levels};
  settings.skip_prefill = metadata.skip_prefill;
  settings.sustained = metadata.decode_mode != "request-count";
  if (!settings.sustained) {
    settings.burst = {.requests = if_positive(metadata.request_count),
                      .warmup_requests = metadata.warmup_request_count};
  } else if (metadata.run_burst) {
    settings.burst = {if_positive(metadata.burst_request_count), metadata.burst_requests_per_concurrency,
                      if_positive(metadata.burst_warmup_request_count)};
  }
  settings.duration = from_seconds(std::clamp(metadata.duration_per_test, 0.0, 1e9));
  settings.warmup = from_seconds(std::clamp(metadata.decode_warmup_seconds, 0.0, 1e9));
  settings.max_tokens = if_positive(metadata.max_tokens);
  settings.ignore_eos = metadata.ignore_eos;
  settings.temperature = metadata.temperature;
  if (metadata.mixed_prefill && !metadata.mixed_prefill->contexts.empty())
    settings.interference = interference_from_bench(*metadata.mixed_prefill);
  if (metadata.mixed_only) settings.sustained = false;
  return settings;
}

inline sweep_result setup_from_bench(const bench_metadata& metadata) {
  sweep_result measured;
  measured.simulated = metadata.model.starts_with(bench_simulated_mark);
  measured.engine.name = metadata.engine == "openai_proxy" ? "openai-compatible" : metadata.engine;
  measured.engine.served_model = metadata.model.substr(measured.simulated ? bench_simulated_mark.size() : 0);
  measured.engine.kv_budget = if_positive(metadata.max_total_tokens);
  if (measured.engine.kv_budget) measured.engine.kv_budget_source = "as llm-inference-bench recorded it";
  measured.run = {.tool = std::string(bench_tool),
                  .tool_version = metadata.version,
                  .started_at = metadata.timestamp,
                  .server = metadata.server,
                  .outcome = run_outcome::finished,
                  .settings = plan_from_bench(metadata)};
  measured.run.notes = {metadata.speedmatrix_note.empty()
                            ? "Read from a file of llm-inference-bench. Its time between tokens and completed requests "
                              "include the warm-up, and its active requests are the server's gauge."
                            : metadata.speedmatrix_note};
  return measured;
}

inline result<void> add_mixed_cells(const nlohmann::json& by_size, const bench_metadata& metadata,
                                    std::vector<decode_cell>& cells) {
  if (by_size.empty()) return {};
  if (!by_size.is_object() || by_size.size() > limits::axis_values)
    return error{error_kind::bad_input,
                 "mixed_prefill should be an object of at most " + counted(limits::axis_values, "size")};
  if (!metadata.mixed_prefill) return error{error_kind::bad_input, "metadata.mixed_prefill is missing"};
  for (const auto& item : by_size.items()) {
    bench_mixed_row row;
    if (auto read = record_reader::read(item.value(), row, "mixed_prefill." + excerpt(item.key(), 40)); !read)
      return read;
    cells.push_back(mixed_cell_from_bench(row, *metadata.mixed_prefill));
  }
  return {};
}

/// The rows are left in the file's order.
inline result<sweep_result> read_llm_inference_bench(const nlohmann::json& document) {
  constexpr std::size_t max_cells = 100'000;
  bench_metadata metadata;
  if (const auto read = record_reader::read(document.at("metadata"), metadata, "metadata"); !read) return read.error();
  if (metadata.context_lengths.size() * metadata.concurrency_levels.size() > max_cells) {
    return error{error_kind::bad_input, "the file's axes make more than " + counted(max_cells, "cell")};
  }
  sweep_result measured = setup_from_bench(metadata);

  const bool sustained = metadata.decode_mode != "request-count";
  for (const auto& [key, mode] :
       {std::pair{"results", sustained ? load_mode::sustained : load_mode::burst},
        std::pair{"burst_results", sustained ? load_mode::burst : std::string_view("second burst")}}) {
    std::vector<bench_cell> rows;
    if (document.contains(key) && !document.at(key).is_null()) {
      if (document.at(key).size() > max_cells)
        return error{error_kind::bad_input, key + (" has more than " + counted(max_cells, "cell"))};
      if (const auto read = record_reader::read(document.at(key), rows, key); !read) return read.error();
    }
    for (const bench_cell& row : rows) measured.decode.push_back(cell_from_bench(row, mode));
    const bool planned = key == std::string_view("results") && !metadata.prefill_only && !metadata.mixed_only;
    if (planned || !rows.empty()) add_unsaved_cells(measured.decode, metadata, mode);
  }

  if (const auto added = add_mixed_cells(json_at(document, "mixed_prefill"), metadata, measured.decode); !added)
    return added.error();

  if (!document.contains("prefill")) return measured;
  auto points = prefill_from_bench(document.at("prefill"));
  if (!points) return points.error();
  measured.prefill = std::move(*points);
  return measured;
}

}  // namespace speedmatrix::detail
