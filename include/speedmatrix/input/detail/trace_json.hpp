#pragma once

#include <bit>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/json_document.hpp"
#include "speedmatrix/input/detail/line_source.hpp"
#include "speedmatrix/input/detail/table_numbers.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/json/detail/read.hpp"

// The JSON values of a trace.

namespace speedmatrix::detail {

/// An id is a number however it is written, or any other text.
inline std::uint64_t id_of_text(std::string_view text) {
  const std::optional<double> number = read_number<double>(text);
  const bool is_exact = number && std::abs(*number) < 0x1p53 && *number == std::floor(*number);
  return is_exact ? static_cast<std::uint64_t>(static_cast<std::int64_t>(*number)) : fingerprint(text);
}

/// Where a request's block ids lie in the list of all, as the one number that stands for its "hash_ids".
struct id_places {
  std::uint32_t first;
  std::uint32_t count;
};

/// Copies a flat record to `rest` with its "hash_ids" emptied into `ids`, if they are plain whole numbers.
/// nlohmann/json still reads the rest. Reading the ids too, it doubles the time for a file of Mooncake's.
inline bool lift_plain_ids(std::string_view line, std::vector<std::uint64_t>& ids, std::string& rest) {
  constexpr std::string_view key = R"("hash_ids":)";
  const std::size_t at = line.find(key);
  if (at == std::string_view::npos || line.rfind('{', at) != 0 || !contains("{, ", line.substr(at - 1, 1)))
    return false;
  const char* const end = line.data() + line.size();
  const char* next = line.data() + at + key.size();
  for (char mark = '['; ids.size() < max_block_ids; mark = ',') {
    if (mark == '[' && next != end && *next == ' ') ++next;
    if (next == end || *next != mark) break;
    ++next;
    if (next != end && *next == ' ') ++next;
    const auto [after, failure] = std::from_chars(next, end, ids.emplace_back());
    if (failure != std::errc{} || (*next == '0' && after - next > 1)) return false;
    next = after;
  }
  if (ids.empty() || next == end || *next != ']') return false;
  rest.assign(line.substr(0, at + key.size())).append("[").append(next, end);
  return true;
}

/// Block ids are nearly all of a trace. They go to a list of their own, and a request's "hash_ids" becomes its
/// `id_places`. Any that are in the list at the start are the first request's.
class trace_json_builder : public json_builder {
 public:
  trace_json_builder(std::string_view text, json_reading& reading, std::vector<std::uint64_t>& ids)
      : json_builder(text, reading), reading_(reading), ids_(ids) {}

  bool number_unsigned(std::uint64_t value) {
    return in_ids_ ? add_id(value) : count() && json_builder::number_unsigned(value);
  }
  bool number_integer(std::int64_t value) {
    return in_ids_ ? add_id(static_cast<std::uint64_t>(value)) : count() && json_builder::number_integer(value);
  }
  bool number_float(double value, const std::string& text) {
    return in_ids_ ? add_id(id_of_text(text)) : count() && json_builder::number_float(value, text);
  }
  bool string(const std::string& text) {
    return in_ids_ ? add_id(id_of_text(text)) : count() && json_builder::string(text);
  }
  bool null() {
    last_key_ = key_kind::none;
    return count() && json_builder::null();
  }
  bool boolean(bool value) { return count() && json_builder::boolean(value); }

  bool key(const std::string& name) {
    const std::string_view text = name;
    last_key_ = text == "requests" ? key_kind::requests : key_kind::other;
    if (text == "hash_ids" && foreign_depth_ == 0) last_key_ = key_kind::ids;
    return json_builder::key(name);
  }

  bool start_object(std::size_t size) { return open() && json_builder::start_object(size); }
  bool end_object() { return close() && json_builder::end_object(); }

  bool start_array(std::size_t size) {
    if (last_key_ != key_kind::ids) return open() && json_builder::start_array(size);
    last_key_ = key_kind::none;
    in_ids_ = true;
    return true;
  }

  bool end_array() {
    if (!std::exchange(in_ids_, false)) return close() && json_builder::end_array();
    const auto end = static_cast<std::uint32_t>(ids_.size());
    const id_places places{first_id_, end - first_id_};
    first_id_ = end;
    return number_unsigned(std::bit_cast<std::uint64_t>(places));
  }

 private:
  enum class key_kind { none, requests, ids, other };

  bool add_id(std::uint64_t id) {
    ids_.push_back(id);
    return ids_.size() <= max_block_ids || stop();
  }

  /// For any value but an id. Where ids belong, it stops the parser with no fault.
  bool count() {
    return std::exchange(last_key_, key_kind::none) != key_kind::ids && !in_ids_ &&
           (++values_ <= max_json_file_values || stop());
  }

  bool stop() {
    reading_.fault = json_fault{json_fault_kind::too_many_values};
    return false;
  }

  bool open() {
    if (foreign_depth_ > 0 || last_key_ == key_kind::other) ++foreign_depth_;
    return count();
  }

  bool close() {
    if (foreign_depth_ > 0) --foreign_depth_;
    return true;
  }

  json_reading& reading_;
  std::vector<std::uint64_t>& ids_;
  key_kind last_key_{key_kind::none};  ///< Until its value has begun.
  std::size_t foreign_depth_{0};       ///< Inside a member such as "messages", a key of the same name is the user's.
  std::uint32_t first_id_{0};
  std::size_t values_{0};
  bool in_ids_{false};
};

/// One value after another: each on a line, or spread over many.
class trace_json_source {
 public:
  explicit trace_json_source(line_source& lines) : lines_(lines) {}

  /// The value that starts with the latest line.
  result<json> read(std::string_view line) {
    const std::size_t number = lines_.number();
    ids_.clear();
    if (lift_plain_ids(line, ids_, rest_)) {
      if (json_reading reading = parse(rest_); !reading.fault && !has_bad_id_) return std::move(reading.value);
    }
    ids_.clear();
    json_reading reading = parse(line);
    std::string text;
    // An indented value ends at the first closing bracket on the margin. Any other gets the rest of the file.
    for (const bool to_the_end : {false, true}) {
      if (!reading.fault || reading.fault->kind != json_fault_kind::cut_short) break;
      if (text.empty()) text = line;
      const bool has_more = add_lines(text, to_the_end);
      if (text.size() > max_line_bytes) return line_too_long(number);
      line = text;
      if (!has_more) break;
      ids_.clear();
      reading = parse(line);
    }
    if (has_bad_id_) return bad_line(number, R"(starts an entry whose "hash_ids" is not a list of numbers)");
    if (!reading.fault) return std::move(reading.value);
    return bad_line(number + reading.fault->line - 1, json_line_problem(*reading.fault, line));
  }

  /// Those of the latest value.
  std::span<const std::uint64_t> ids() const { return ids_; }

 private:
  json_reading parse(std::string_view text) {
    json_reading reading;
    trace_json_builder builder(text, reading, ids_);
    has_bad_id_ = !json::sax_parse(text, &builder) && !reading.fault;
    return reading;
  }

  /// False if there are none, or the next line is the next record: then the one in `text` was cut short.
  bool add_lines(std::string& text, bool to_the_end) {
    const std::size_t old_size = text.size();
    const bool awaits_entry = trimmed(text).starts_with('[') || trimmed(text).ends_with('[') || to_the_end;
    while (text.size() <= max_line_bytes) {
      const std::optional<std::string_view> line = lines_.next();
      if (!line || line->starts_with("```")) break;
      if (text.size() == old_size && !awaits_entry && line->starts_with('{')) break;
      text.append("\n").append(*line);
      if (!to_the_end && (line->starts_with('}') || line->starts_with(']'))) break;
    }
    return !trimmed(std::string_view(text).substr(old_size)).empty();
  }

  line_source& lines_;
  std::vector<std::uint64_t> ids_;
  std::string rest_;
  bool has_bad_id_{false};
};

}  // namespace speedmatrix::detail
