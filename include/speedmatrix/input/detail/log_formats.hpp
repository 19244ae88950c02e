#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/block_size.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_columns.hpp"
#include "speedmatrix/input/detail/trace_record.hpp"
#include "speedmatrix/input/detail/trace_rows.hpp"
#include "speedmatrix/json/detail/value.hpp"

// Logs of calls in JSON: our own request records, and anyone's.

namespace speedmatrix::detail {

/// What --requests-output writes. Each row's times count from its own window, so the rows are put one after another.
class request_records_format final : public trace_format {
 public:
  static bool matches(const trace_record& record) { return record.has("mode") && record.value().contains("due_s"); }

  result<void> add(trace_record record, trace_builder& trace) override {
    if (json_view(record["mode"]) == "prefill") {
      ++prefill_lines_;
      return {};
    }
    record.require("due_s");
    const nanoseconds due = record.time("due_s").value_or(nanoseconds{});
    const nanoseconds end = std::max(due, record.time("last_token_s").value_or(due));
    find_row(record, due);
    if (!recorded_time(to_seconds(window_) + to_seconds(due)) || !recorded_time(to_seconds(window_) + to_seconds(end)))
      return bad_text("is more than ten years from another request: check its time");
    end_ = std::max(end_, window_ + end);

    recorded_request line{.request = {.time = window_ + due, .output_tokens = 0}};
    if (json_view(record["outcome"]) != "skipped") read_lengths(record, line.request);
    if (const std::optional<std::uint64_t> conversation = record.id("conversation")) {
      const std::uint64_t name = *conversation + (std::uint64_t{rows_} << 32U);
      line.link = {.name = name, .follows = name, .elapsed = end - due};
      line.request.turn = record.count("turn").value_or(trace_request::none);
    }
    return add_if_valid(record, std::move(line), trace);
  }

  void describe(trace_builder& trace) const override {
    trace.add_format("request records");
    trace.add_note(
        "Request records are replayed with their warm-up and injected requests, and with the tokens that each reply "
        "had. They don't say what prompts shared, so each prompt is new.");
    if (prefill_lines_ > 0)
      trace.add_note("The trace leaves out " + counted(prefill_lines_, "line") + " of prefill points.");
    if (rows_ > 1) {
      trace.add_note("The records' " + counted(rows_, "row") + " are replayed one after another, from " +
                     join(starts_, ", ") + (rows_ > starts_.size() ? " and so on" : "") +
                     ". --trace-start and --duration choose one.");
    }
  }

 private:
  void find_row(const trace_record& record, nanoseconds due) {
    json row = json::array();
    for (const char* key : {"mode", "context", "concurrency", "request_rate", "speed_up", "injected_tokens", "round"})
      row.push_back(record[key]);
    if (row == row_) return;
    row_ = std::move(row);
    // On a whole second, which --trace-start can name exactly.
    if (rows_++ > 0) end_ = std::chrono::floor<std::chrono::seconds>(end_) + std::chrono::seconds(1);
    if (starts_.size() < 8) starts_.push_back(seconds_text(end_));
    window_ = end_ - due;
    known_prompt_ = 0;
  }

  /// A server may give no counts for a request that did not finish.
  void read_lengths(trace_record& record, trace_request& request) {
    const int context = record.count("context").value_or(0);
    known_prompt_ = record.count("prompt_tokens").value_or(context > 0 ? context : known_prompt_);
    request.prompt_tokens = known_prompt_;
    request.output_tokens = record.count("output_tokens").value_or(0);
    if (request.output_tokens == 0) request.output_tokens = record.count("max_tokens").value_or(0);
  }

  json row_;
  std::size_t rows_{0};
  std::vector<std::string> starts_;
  nanoseconds window_{};  ///< These two are in the trace's time: the row's window opens, and the latest reply ends.
  nanoseconds end_{};
  int known_prompt_{0};
  std::size_t prefill_lines_{0};
};

/// Records whose keys are named as a table's columns would be. So may those of a "usage" object.
class json_rows_format final : public trace_format {
 public:
  static trace_columns columns_of(const trace_record& record) {
    std::vector<std::string> keys;
    for (const json* object : {&record.value(), &record["usage"]}) {
      if (!object->is_object()) continue;
      for (const auto& member : object->items()) {
        if (!member.value().is_structured() && keys.size() < 1000) keys.push_back(member.key());
      }
    }
    return find_trace_columns(std::move(keys));
  }

  explicit json_rows_format(trace_columns columns) : rows_(std::move(columns), ',') {}

  result<void> add(trace_record record, trace_builder& trace) override {
    result<recorded_request> row = rows_.read([&](std::size_t column) -> std::string_view {
      const std::string& key = rows_.columns().names[column];
      const json& value = record.has(key) ? record[key] : json_at(record["usage"], key);
      if (value.is_string() || value.is_null()) return trimmed(json_view(value));
      return number_ = dump_json(value);
    });
    if (!row) return row.error();
    // Anthropic's input_tokens are only those that its cache had no part in.
    trace_record usage = record.inner(record["usage"]);
    for (const char* key : {"cache_read_input_tokens", "cache_creation_input_tokens"})
      row->request.prompt_tokens = std::min(row->request.prompt_tokens + usage.count(key).value_or(0), 1'000'000'000);
    if (usage.failure()) return *usage.failure();
    blocks_.read_ids(record, *row);
    return add_if_valid(record, std::move(*row), trace);
  }

  void describe(trace_builder& trace) const override {
    rows_.describe(trace, "JSON Lines");
    blocks_.describe(trace);
  }

 private:
  trace_rows rows_;
  block_size blocks_{512};
  std::string number_;
};

}  // namespace speedmatrix::detail
