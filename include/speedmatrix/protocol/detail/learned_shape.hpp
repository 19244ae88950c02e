#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/json/detail/scalar_reader.hpp"
#include "speedmatrix/protocol/detail/event_fields.hpp"
#include "speedmatrix/protocol/detail/json.hpp"

namespace speedmatrix::detail {

/// The token decoder's fast path. A stream's events differ only in a few strings and numbers, so a later event is
/// checked against a sample with holes: one comparison from each hole to the next.
///
/// Whatever matches is the sample, which nlohmann/json has accepted, with valid scalars in place of others of their
/// kind. So it is valid JSON too, and has its fields in the same places.
///
/// `scratch` is room for as many bytes as the event has. The texts of `fields()` point into it.
class learned_shape {
 public:
  static constexpr std::size_t max_event_bytes = 16384;

  /// The other calls take only such events.
  static bool fits(std::string_view event) {
    return event.size() >= scalar_reader::shortest_text && event.size() <= max_event_bytes;
  }

  /// `event` is a JSON object, and not an error.
  static std::optional<learned_shape> learn(std::string_view event, char* scratch) {
    learned_shape shape;
    shape.sample_ = event;
    if (!shape.find_values() || !shape.find_roles() || !shape.adapt(event, scratch)) return std::nullopt;
    return shape;
  }

  /// Reads an event that differs from the sample only in its holes. As one function, it keeps its place in registers.
  [[gnu::flatten]] bool match(std::string_view event, char* scratch) {
    return walk(holes_, event, scratch, [](std::string_view) {});
  }

  /// Reads an event that differs from the sample in any of its values, and makes it the sample. A value that keeps
  /// changing becomes a hole. One that has changed only a few times, such as the length of a shared prompt, does not.
  bool adapt(std::string_view event, char* scratch) {
    const event_fields before = fields_;
    if (!walk(values_, event, scratch, [](std::string_view) {})) {
      fields_ = before;
      return false;
    }
    adopt(event, scratch);
    return true;
  }

  const event_fields& fields() const { return fields_; }

 private:
  enum class role : std::uint8_t { other_string, other_number, text, count, fixed };
  static constexpr std::uint8_t changes_to_open = 8;

  /// A number, or the inside of a string, in the sample.
  struct value {
    std::uint16_t offset{0};
    std::uint16_t size{0};
    role kind{role::other_string};
    std::uint8_t field{0};
    std::uint8_t changes{0};

    void place(std::string_view part, std::string_view whole) {
      offset = static_cast<std::uint16_t>(part.data() - whole.data());
      size = static_cast<std::uint16_t>(part.size());
    }
  };

  std::string_view sample_text(const value& scalar) const {
    return std::string_view(sample_).substr(scalar.offset, scalar.size);
  }

  bool find_values() {
    for (scalar_reader reader(sample_); !reader.rest().empty();) {
      const char first = reader.rest().front();
      const bool is_string = first == '"';
      const bool is_number = first == '-' || (first >= '0' && first <= '9');
      if (!is_number) reader.take(first);
      if (!is_string && !is_number) continue;
      const char* const start = reader.position();
      if (!(is_string ? reader.skip_string() : reader.skip_number())) return false;
      value scalar{.kind = is_string ? role::other_string : role::other_number};
      scalar.place({start, reader.position()}, sample_);
      if (is_string) reader.take('"');
      if (!trimmed(reader.rest()).starts_with(':')) values_.push_back(scalar);
    }
    return true;
  }

  /// Writes each value's index in its place and lets the general reader loose on that: what it finds in a field is the
  /// index of the value that fills it. So the two paths can't disagree about nesting, escaped keys or repeated keys.
  bool find_roles() {
    std::string probe;
    std::size_t copied = 0;
    for (std::size_t index = 0; index < values_.size(); ++index) {
      probe.append(sample_, copied, values_[index].offset - copied).append(std::to_string(index));
      copied = std::size_t{values_[index].offset} + values_[index].size;
    }
    const result<json> parsed = parse_json(probe.append(sample_, copied));
    if (!parsed) return false;
    const event_fields found = read_event_fields(*parsed);
    for (std::uint8_t field = 0; field < event_fields::text_fields; ++field)
      give_role(found.texts[field], role::text, field);
    for (std::uint8_t field = 0; field < event_fields::count_fields; ++field) {
      give_role(std::to_string(found.counts[field]), role::count, field);
    }
    for (const std::string_view mark : error_marks(*parsed)) give_role(mark, role::fixed, 0);
    std::erase_if(values_, [](const value& scalar) { return scalar.kind == role::fixed; });
    fields_.counts.fill(event_fields::absent);
    fields_.tool_call = found.tool_call;
    return true;
  }

  void give_role(std::string_view index_text, role kind, std::uint8_t field) {
    std::size_t index = values_.size();
    std::from_chars(index_text.data(), index_text.data() + index_text.size(), index);
    if (index >= values_.size()) return;
    values_[index].kind = kind;
    values_[index].field = field;
  }

  bool take_value(value scalar, scalar_reader& reader, char*& out) {
    if (scalar.kind == role::count) return reader.take_count(fields_.counts[scalar.field]);
    if (scalar.kind == role::other_string) return reader.skip_string();
    if (scalar.kind == role::other_number) return reader.skip_number();
    const char* const start = out;
    if (!reader.take_string(out)) return false;
    fields_.texts[scalar.field] = {start, out};
    return true;
  }

  /// Checks that `event` is the sample but for the values in `open`, and tells `on_value` the text of each.
  bool walk(const std::vector<value>& open, std::string_view event, char* scratch, auto on_value) {
    scalar_reader reader(event);
    const char* const sample = sample_.data();
    const char* known = sample;
    for (const value& scalar : open) {
      if (!reader.take({known, sample + scalar.offset})) return false;
      known = sample + scalar.offset + scalar.size;
      const char* const start = reader.position();
      if (!take_value(scalar, reader, scratch)) return false;
      on_value(std::string_view(start, reader.position()));
    }
    return reader.take({known, sample + sample_.size()}) && reader.rest().empty();
  }

  void adopt(std::string_view event, char* scratch) {
    holes_.clear();
    auto scalar = values_.begin();
    walk(values_, event, scratch, [&](std::string_view text) {
      if (scalar->changes < changes_to_open && text != sample_text(*scalar)) ++scalar->changes;
      scalar->place(text, event);
      if (scalar->kind == role::text || scalar->changes == changes_to_open) holes_.push_back(*scalar);
      ++scalar;
    });
    sample_ = event;
  }

  std::string sample_;
  std::vector<value> holes_;
  event_fields fields_;  ///< Counts outside the holes keep the sample's values.
  std::vector<value> values_;
};

}  // namespace speedmatrix::detail
