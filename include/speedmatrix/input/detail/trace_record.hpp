#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/table_numbers.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_json.hpp"
#include "speedmatrix/json/detail/value.hpp"

namespace speedmatrix::detail {

/// Reads the members of one record, and keeps the first thing that is wrong with them. Null counts as absent.
class trace_record {
 public:
  trace_record(const json& value, std::span<const std::uint64_t> ids) : value_(value), ids_(ids) {}

  const json& value() const { return value_; }
  const json& operator[](std::string_view key) const { return json_at(value_, key); }
  bool has(std::string_view key) const { return !(*this)[key].is_null(); }

  /// A record inside this one.
  trace_record inner(const json& value) const { return {value, ids_}; }

  void require(std::string_view key) {
    if (!has(key)) fail("has no \"" + std::string(key) + '"');
  }

  std::optional<int> count(std::string_view key) {
    return read(key, "a whole number from 0 to a billion", recorded_tokens);
  }

  std::optional<nanoseconds> time(std::string_view key, double unit_seconds = 1) {
    return read(key, unit_seconds == 1 ? "a time in seconds" : "a time in milliseconds",
                [=](double number) { return recorded_time(number * unit_seconds); });
  }

  std::optional<std::uint64_t> id(std::string_view key) const {
    const json& member = (*this)[key];
    if (member.is_number_integer()) return member.get<std::uint64_t>();
    if (member.is_null() || (member.is_string() && json_view(member).empty())) return std::nullopt;
    return id_of_text(member.is_string() ? json_string(member) : dump_json(member));
  }

  std::span<const std::uint64_t> block_ids() const {
    const json& member = (*this)["hash_ids"];
    if (member.is_null()) return {};
    const auto places = std::bit_cast<id_places>(member.get<std::uint64_t>());
    return ids_.subspan(places.first, places.count);
  }

  void refuse(std::string_view key, std::string_view wanted) {
    fail("has " + excerpt(dump_json((*this)[key]), 60) + " as its \"" + std::string(key) + "\", which is not " +
         std::string(wanted));
  }

  /// `problem` is the rest of a sentence about the record.
  void fail(std::string problem) {
    if (!failure_) failure_ = bad_text(std::move(problem));
  }

  const std::optional<error>& failure() const { return failure_; }

 private:
  template <class Convert>
  auto read(std::string_view key, std::string_view wanted, Convert convert) -> decltype(convert(0.0)) {
    const json& member = (*this)[key];
    if (member.is_null()) return std::nullopt;
    const std::optional<double> number =
        member.is_string() ? read_number<double>(trimmed(json_view(member))) : json_number(member);
    const auto converted = number ? convert(*number) : std::nullopt;
    if (!converted) refuse(key, wanted);
    return converted;
  }

  const json& value_;
  std::span<const std::uint64_t> ids_;
  std::optional<error> failure_;
};

/// A format of JSON records.
class trace_format {
 public:
  trace_format() = default;
  trace_format(const trace_format&) = delete;
  trace_format& operator=(const trace_format&) = delete;
  virtual ~trace_format() = default;

  /// An error is the rest of a sentence about the record.
  virtual result<void> add(trace_record record, trace_builder& trace) = 0;

  /// After the last record: gives the trace its format's name, and any notes.
  virtual void describe(trace_builder& trace) const = 0;

 protected:
  static result<void> add_if_valid(const trace_record& record, recorded_request request, trace_builder& trace) {
    if (record.failure()) return *record.failure();
    const result<int> added = trace.add(std::move(request));
    return added ? result<void>() : added.error();
  }
};

}  // namespace speedmatrix::detail
