#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/json/detail/read.hpp"
#include "speedmatrix/report/detail/line_writer.hpp"
#include "speedmatrix/report/detail/record_json.hpp"

// The file of request records, which docs/requests.md describes.

namespace speedmatrix {

/// One line of JSON, with its line end, for what `sweep_observer::on_request` was given.
inline std::string write_request(const request_result& request, const decode_cell& row, time_point window_start,
                                 bool simulated) {
  const auto seconds = [window_start](std::optional<time_point> at) {
    return at ? std::optional(to_seconds(*at - window_start)) : std::nullopt;
  };
  const auto milliseconds = [](std::optional<nanoseconds> span) {
    return span ? std::optional(to_milliseconds(*span)) : std::nullopt;
  };

  detail::line_writer field;
  field("mode", row.mode);
  field("context", row.context);
  field("concurrency", row.concurrency, detail::key_rule::zero_is_null);
  field("request_rate", row.request_rate);
  field("speed_up", row.speed_up);
  field("injected_tokens", row.injected_tokens);
  field("stream", request.stream);
  field("conversation", request.conversation);
  field("turn", request.turn);
  field("round", request.round);
  field("replica", request.replica);
  field("warmup", request.warmup);
  field("injected", request.injected);
  field("due_s", seconds(request.due));
  field("sent_s", seconds(request.sent));
  field("first_token_s", seconds(request.first_token));
  field("last_token_s", seconds(request.last_token));
  field("ttft_ms", milliseconds(request.ttft));
  field("longest_gap_ms", milliseconds(request.longest_gap));
  field("prompt_tokens", request.prompt_tokens);
  field("cached_tokens", request.cached_tokens);
  field("max_tokens", request.max_tokens);
  field("output_tokens", request.output_tokens);
  field("window_tokens", request.window_tokens);
  field("outcome", request.outcome);
  field("finish_reason", request.finish_reason);
  field("error", request.error);
  field("simulated", simulated);
  return std::move(field).line();
}

namespace detail {

struct request_row {
  decode_cell cell;  ///< With only that request's share of its tokens.
  int round{0};
};

inline void visit_fields(request_row& row, record_reader& field) {
  field("mode", row.cell.mode, key_rule::required);
  field("context", row.cell.context, key_rule::required);
  field("concurrency", row.cell.concurrency);
  field("request_rate", row.cell.request_rate);
  field("speed_up", row.cell.speed_up);
  field("injected_tokens", row.cell.injected_tokens);
  field("round", row.round);
  field("window_tokens", row.cell.output_tokens);
}

/// The row that a line of the file belongs to, if it is such a line.
inline std::optional<request_row> row_of_request_line(std::string_view line) {
  const json_reading record = read_json(line, 1000);
  request_row row;
  if (record.fault || !record.value.contains("outcome") || !record_reader::read(record.value, row)) return std::nullopt;
  return row;
}

inline constexpr std::size_t max_first_request_bytes = 65536;

inline bool starts_with_request_line(std::string_view text) {
  const std::string_view start = trimmed(text.substr(0, max_first_request_bytes));
  return row_of_request_line(start.substr(0, start.find('\n'))).has_value();
}

}  // namespace detail
}  // namespace speedmatrix
