#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/json/detail/read.hpp"
#include "speedmatrix/report/detail/record_json.hpp"

namespace speedmatrix::detail {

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

inline error requests_are_no_result() {
  return {error_kind::bad_input,
          "this is a file of request records, not a result: use the file that the run's --output named"};
}

}  // namespace speedmatrix::detail
