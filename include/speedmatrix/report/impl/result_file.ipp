#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/read.hpp"
#include "speedmatrix/json/detail/secret_members.hpp"
#include "speedmatrix/report/detail/llm_inference_bench_reader.hpp"
#include "speedmatrix/report/detail/record_json.hpp"
#include "speedmatrix/report/detail/request_lines.hpp"
#include "speedmatrix/report/detail/result_text.hpp"
#include "speedmatrix/report/detail/row_order.hpp"
#include "speedmatrix/report/result_file.hpp"

namespace speedmatrix {
namespace detail {

inline error bad_result_file(const std::string& cause) { return {error_kind::bad_input, cause}; }

inline std::string result_file_problem(const json_fault& fault, std::string_view text) {
  using enum json_fault_kind;
  const std::string line = "line " + grouped(fault.line);
  if (fault.kind == too_deep)
    return "not a result file: it nests more than " + grouped(max_json_depth) + " levels deep";
  if (fault.kind == too_many_values)
    return "the file has more than " + grouped(max_json_file_values) + " values, the limit for a result";
  if (fault.kind == number_too_large) return "the file holds a number too large to read, at " + line;
  if (fault.kind == cut_short) return "the file is cut short: its JSON stops at " + line;
  const std::string_view nearby = text.substr(std::max<std::size_t>(fault.offset, 25) - 25, 40);
  return "the JSON is broken at " + line + ", near \"" + printable(nearby) + '"';
}

inline result<json> parse_result_document(std::string_view text) {
  if (trimmed(text).empty()) return bad_result_file("the file is empty");
  if (!trimmed(text).starts_with('{')) {
    return bad_result_file("not a result file: it is not a JSON object, and starts with \"" + excerpt(text, 30) + '"');
  }
  if (starts_with_request_line(text)) return requests_are_no_result();
  json_reading reading = read_json(text);
  if (reading.fault) return bad_result_file(result_file_problem(*reading.fault, text));
  return std::move(reading.value);
}

inline result<sweep_result> read_own_result(const json& document) {
  std::int64_t found_version = 0;
  const auto version_read = record_reader::read(document.at("format_version"), found_version, "format_version");
  if (!version_read) return version_read.error();
  if (found_version > result_format_version) {
    return bad_result_file("the file has format version " + grouped(found_version) +
                           ", newer than this release reads (" + grouped(result_format_version) +
                           "): update speedmatrix");
  }
  if (found_version < 1) return bad_result_file("format_version should be 1 or more, not " + grouped(found_version));

  sweep_result measured;
  measured.run.outcome = run_outcome::finished;  // Unless the file says otherwise.
  if (const auto read = record_reader::read(document, measured); !read) return read.error();
  std::string& extra_body = measured.run.settings.extra_body;
  extra_body = mask_secret_members(extra_body).text;  // An older file has it as it was sent.
  for (decode_cell& cell : measured.decode) {         // Any name is a mode, so a loose spelling would make a new one.
    cell.mode = lower_case(trimmed(cell.mode));
    if (cell.mode.empty()) cell.mode = load_mode::sustained;
  }
  return measured;
}

}  // namespace detail

std::string write_result(const sweep_result& measured) {
  nlohmann::ordered_json head{{"format_version", result_format_version}};
  head.update(detail::record_writer::write(
      sweep_result{measured.simulated, measured.hardware, measured.engine, measured.run, measured.prefill}));
  return detail::result_text(head, measured.decode);
}

result<sweep_result> read_result(std::string_view bytes) {
  if (bytes.size() > detail::max_result_file_bytes) {
    return detail::bad_result_file("the file is larger than 64 MiB, the limit for a result");
  }
  const auto text = detail::decode_text(bytes);
  if (!text) return text.error();
  const auto document = detail::parse_result_document(*text);
  if (!document) return document.error();

  const bool ours = document->contains("format_version");
  if (!ours && !detail::is_llm_inference_bench(*document)) {
    return detail::bad_result_file(
        "not a result file: it has neither speedmatrix's format_version nor llm-inference-bench's metadata and "
        "results");
  }
  auto measured = ours ? detail::read_own_result(*document) : detail::read_llm_inference_bench(*document);
  if (!measured) return measured;
  if (const auto ordered = detail::check_and_sort_rows(*measured); !ordered) return ordered.error();
  return measured;
}

}  // namespace speedmatrix
