#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/report/detail/result_fields.hpp"

// llm-inference-bench's `mixed_prefill` (0.7.9), to and from cells of interference. There, what is not measured is
// null.

namespace speedmatrix::detail {

struct bench_mixed_settings {
  std::vector<std::int64_t> contexts{};
  int decode_streams{8};
  std::int64_t decode_prompt_tokens{2048};
  int decode_max_tokens{1024};
  nanoseconds warmup{};
  nanoseconds window{};
  int arrival_max_tokens{16};
};

void visit_fields(record_of<bench_mixed_settings> auto& settings, auto& field) {
  field("contexts", settings.contexts);
  field("decode_streams", settings.decode_streams);
  field("decode_prompt_tokens", settings.decode_prompt_tokens);
  field("decode_max_tokens", settings.decode_max_tokens);
  field("warmup_seconds", settings.warmup);
  field("window_seconds", settings.window);
  field("arrival_max_tokens", settings.arrival_max_tokens);
}

struct bench_window {
  double seconds{0};
  double tokens{0};
};

void visit_fields(record_of<bench_window> auto& window, auto& field) {
  field("seconds", window.seconds);
  field("tokens", window.tokens);
}

struct bench_windows {
  std::optional<bench_window> before{};
  std::optional<bench_window> during{};
  std::optional<bench_window> after{};
  std::optional<bench_window> whole{};  ///< Only in files that we wrote, which have none of the other three.
};

void visit_fields(record_of<bench_windows> auto& windows, auto& field) {
  field("before", windows.before);
  field("during", windows.during);
  field("after", windows.after);
  field("speedmatrix_whole", windows.whole);
}

struct bench_background {
  int streams{0};
  std::optional<double> prompt_tokens{};
  int max_tokens{0};
  std::string token_source{};
};

void visit_fields(record_of<bench_background> auto& background, auto& field) {
  field("streams", background.streams);
  field("prompt_tokens", background.prompt_tokens);
  field("max_tokens", background.max_tokens);
  field("token_source", background.token_source);
}

struct bench_mixed_row {
  std::int64_t context{0};
  std::string status{};
  std::string reason{};
  std::optional<double> ttft_alone_s{};
  std::optional<double> ttft_under_load_s{};
  std::optional<double> slowdown{};
  std::optional<double> prefill_tok_s_alone{};
  std::optional<double> prefill_tok_s_under_load{};
  std::optional<double> bg_tok_s_before{};
  std::optional<double> bg_tok_s_during{};
  std::optional<double> bg_tok_s_after{};
  std::optional<double> bg_during_vs_before{};
  bench_windows windows{};
  bench_background background{};
  std::vector<std::string> errors{};
  std::vector<std::string> warnings{};
  bool loop_detected{false};
};

void visit_fields(record_of<bench_mixed_row> auto& row, auto& field) {
  field("context", row.context, key_rule::required);
  field("status", row.status, key_rule::required);
  field("reason", row.reason);
  field("ttft_alone_s", row.ttft_alone_s);
  field("ttft_under_load_s", row.ttft_under_load_s);
  field("slowdown", row.slowdown);
  field("prefill_tok_s_alone", row.prefill_tok_s_alone);
  field("prefill_tok_s_under_load", row.prefill_tok_s_under_load);
  field("bg_tok_s_before", row.bg_tok_s_before);
  field("bg_tok_s_during", row.bg_tok_s_during);
  field("bg_tok_s_after", row.bg_tok_s_after);
  field("bg_during_vs_before", row.bg_during_vs_before);
  field("windows", row.windows);
  field("background", row.background);
  field("errors", row.errors);
  field("warnings", row.warnings);
  field("loop_detected", row.loop_detected);
}

/// Empty unless both are known, and the quotient is a figure.
inline std::optional<double> bench_ratio(std::optional<double> above, std::optional<double> below) {
  if (!above || !below || *above < 0 || *below <= 0 || !std::isfinite(*above / *below)) return std::nullopt;
  return *above / *below;
}

inline interference_plan interference_from_bench(const bench_mixed_settings& settings) {
  return {settings.contexts, settings.arrival_max_tokens, settings.window,
          interference_streams{settings.decode_streams, settings.decode_prompt_tokens, settings.decode_max_tokens,
                               std::max(settings.warmup - settings.window, nanoseconds{})}};
}

inline decode_cell mixed_cell_from_bench(const bench_mixed_row& row, const bench_mixed_settings& settings) {
  decode_cell cell{.context = settings.decode_prompt_tokens,
                   .concurrency = settings.decode_streams,
                   .mode = std::string(load_mode::interference),
                   .injected_tokens = row.context};
  const bench_window during = row.windows.during.value_or(bench_window{});
  bench_window others;
  for (const std::optional<bench_window>& part : {row.windows.before, row.windows.after, row.windows.whole}) {
    if (part) others = {others.seconds + part->seconds, others.tokens + part->tokens};
  }
  const std::optional<double> total = bench_ratio(others.tokens + during.tokens, others.seconds + during.seconds);
  if (row.status != "ok" || row.loop_detected || total.value_or(0) <= 0) {
    cell.status = row.status == "skipped" ? cell_status::not_run
                  : row.loop_detected     ? cell_status::looped
                                          : cell_status::failed;
    cell.reason = row.reason.empty() ? join(row.errors, "; ") : row.reason;
    if (cell.reason.empty()) cell.reason = "the file has no true speed for it";
    return cell;
  }
  cell.status = cell_status::valid;
  cell.total_tokens_per_second = total;
  cell.measured_seconds = others.seconds + during.seconds;
  cell.injected_ttft_ms = bench_ratio(row.ttft_under_load_s, 1e-3);
  cell.alone_ttft_ms = bench_ratio(row.ttft_alone_s, 1e-3);
  cell.decode_share_during_prefill = row.windows.during ? bench_ratio(bench_ratio(during.tokens, during.seconds),
                                                                      bench_ratio(others.tokens, others.seconds))
                                                        : bench_ratio(row.bg_during_vs_before, 1);
  if (!row.background.token_source.empty() && row.background.token_source != "usage")
    cell.warnings.push_back(
        {warning_code::estimated_tokens, "llm-inference-bench counted events, and an event can hold several tokens"});
  return cell;
}

/// That layout has room for one context and concurrency, which are those of the first cell.
inline std::vector<const decode_cell*> mixed_cells(const sweep_result& measured) {
  std::vector<const decode_cell*> cells;
  for (const decode_cell& cell : measured.decode) {
    if (cell.mode != load_mode::interference || !cell.injected_tokens) continue;
    if (cells.empty() || cell.key() == cells.front()->key()) cells.push_back(&cell);
  }
  return cells;
}

inline bench_mixed_settings mixed_settings_as_bench(const plan& settings,
                                                    const std::vector<const decode_cell*>& cells) {
  const interference_plan load = settings.interference.value_or(interference_plan{});
  bench_mixed_settings mixed{
      .decode_streams = cells.front()->concurrency,
      .decode_prompt_tokens = cells.front()->context,
      .decode_max_tokens = load.streams ? load.streams->max_tokens : settings.max_tokens.value_or(0),
      .warmup = (load.streams ? load.streams->warmup : settings.warmup) + load.pause,
      .window = load.pause,
      .arrival_max_tokens = load.max_tokens};
  for (const decode_cell* cell : cells) mixed.contexts.push_back(cell->injected_tokens.value_or(0));
  return mixed;
}

/// `one_prompt`: the window held a single injected prompt, so the streams' two rates follow from their total.
inline bench_mixed_row mixed_cell_as_bench(const decode_cell& cell, int max_tokens, bool one_prompt) {
  bench_mixed_row row{.context = cell.injected_tokens.value_or(0),
                      .status = "ok",
                      .background = {.streams = cell.concurrency, .max_tokens = max_tokens},
                      .loop_detected = cell.status == cell_status::looped};
  if (cell.status == cell_status::over_capacity || cell.status == cell_status::not_run) {
    row.status = "skipped";
    row.reason = cell.reason;
  } else if (cell.status != cell_status::valid) {
    row.status = "error";
    row.errors.push_back(cell.reason);
  }
  if (cell.status != cell_status::valid) return row;

  row.ttft_alone_s = bench_ratio(cell.alone_ttft_ms, 1000);
  row.ttft_under_load_s = bench_ratio(cell.injected_ttft_ms, 1000);
  row.slowdown = bench_ratio(cell.injected_ttft_ms, cell.alone_ttft_ms);
  row.prefill_tok_s_alone = bench_ratio(static_cast<double>(row.context), row.ttft_alone_s);
  row.prefill_tok_s_under_load = bench_ratio(static_cast<double>(row.context), row.ttft_under_load_s);
  row.bg_during_vs_before = cell.decode_share_during_prefill;
  const double seconds = cell.measured_seconds.value_or(0);
  const double tokens = cell.total_tokens_per_second.value_or(0) * seconds;
  row.windows.whole = bench_window{seconds, tokens};
  if (one_prompt && row.bg_during_vs_before && row.ttft_under_load_s) {
    row.bg_tok_s_before = bench_ratio(tokens, seconds - *row.ttft_under_load_s * (1 - *row.bg_during_vs_before));
    row.bg_tok_s_after = row.bg_tok_s_before;
    if (row.bg_tok_s_before) row.bg_tok_s_during = *row.bg_tok_s_before * *row.bg_during_vs_before;
  }
  if (cell.prompt_tokens) row.background.prompt_tokens = static_cast<double>(*cell.prompt_tokens);
  row.background.token_source = "usage";
  for (const warning& doubt : cell.warnings) {
    row.warnings.push_back(doubt.message);
    if (doubt.code == warning_code::estimated_tokens) row.background.token_source = "chunks";
  }
  return row;
}

}  // namespace speedmatrix::detail
