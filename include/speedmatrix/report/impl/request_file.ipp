#pragma once

#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/report/detail/line_writer.hpp"
#include "speedmatrix/report/request_file.hpp"

namespace speedmatrix {

std::string write_request(const request_result& request, const decode_cell& row, time_point window_start,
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

}  // namespace speedmatrix
