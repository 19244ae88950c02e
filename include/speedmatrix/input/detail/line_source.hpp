#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix::detail {

/// Also of a table's row or a JSON value that has several lines. A WEKA conversation is one line of tens of MB.
inline constexpr std::size_t max_line_bytes = std::size_t{128} << 20U;

inline error bad_text(std::string problem) { return {error_kind::bad_input, std::move(problem)}; }

inline error bad_line(std::size_t line, const std::string& problem) {
  return bad_text("line " + std::to_string(line) + ' ' + problem);
}

inline error bad_file(std::string_view name, const error& failure) {
  return bad_text(printable(name) + ": " + failure.message);
}

inline error line_too_long(std::size_t line) {
  return bad_line(line, "starts an entry of more than " + std::to_string(max_line_bytes >> 20U) + " MiB, the limit");
}

/// What to do with a file that is packed or binary, by its first bytes. Empty for any other.
inline std::string_view packed_file_advice(std::string_view bytes) {
  constexpr auto known = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\x1F\x8B", "it is compressed with gzip: unpack it, or pipe `gzip -dc FILE` into --trace -"},
      {"\x28\xB5\x2F\xFD", "it is compressed with zstd: unpack it, or pipe `zstd -dc FILE` into --trace -"},
      {"\xFD\x37zXZ", "it is compressed with xz: unpack it, or pipe `xz -dc FILE` into --trace -"},
      {"BZh91AY", "it is compressed with bzip2: unpack it, or pipe `bzip2 -dc FILE` into --trace -"},
      {"PAR1\x15", "it is a Parquet file: export it as CSV or JSON Lines"},
      {"PK\x03\x04", "it is a workbook or a zip archive: save the sheet as CSV, or unpack it"},
      {"\xD0\xCF\x11\xE0", "it is a workbook: save the sheet as CSV"},
      {"version https://git-lfs", "it is only Git LFS's pointer to the file: fetch that with `git lfs pull`"},
  });
  for (const auto& [start, advice] : known) {
    if (bytes.starts_with(start)) return advice;
  }
  return {};
}

/// The lines of a text file of any size, as `decode_text` would give them.
class line_source {
 public:
  explicit line_source(std::istream& input) : input_(input) {}

  /// The line is valid until the next call. There is none at the end of the file, or after a `failure`.
  std::optional<std::string_view> next() {
    while (unread_.empty()) {
      if (failure_ || (bytes_.empty() && !input_)) return std::nullopt;
      decode_piece();
    }
    ++number_;
    return take_line(unread_);
  }

  /// Passes over empty lines, and over the fence around text that was copied from Markdown.
  std::optional<std::string_view> next_with_text() {
    std::optional<std::string_view> line = next();
    while (line && (trimmed(*line).empty() || line->starts_with("```"))) line = next();
    return line;
  }

  /// Of the latest line, from 1.
  std::size_t number() const { return number_; }
  const std::optional<error>& failure() const { return failure_; }

 private:
  void decode_piece() {
    std::size_t end = 0;
    while (end == 0 && !failure_) end = read_more();
    if (failure_) return;
    end = std::min(end, bytes_.size());
    result<std::string> text = decode_lines(std::string_view(bytes_).substr(0, end), wide_, number_ + 1);
    bytes_.erase(0, end);
    if (!text) failure_ = text.error();
    text_ = text ? std::move(*text) : "";
    unread_ = text_;
  }

  /// Returns how many of the bytes are whole lines, or npos at the end of the file.
  std::size_t read_more() {
    constexpr std::size_t piece_bytes = 65536;
    const std::size_t old_size = bytes_.size();
    bytes_.resize(old_size + piece_bytes);
    input_.read(&bytes_[old_size], piece_bytes);
    bytes_.resize(old_size + static_cast<std::size_t>(input_.gcount()));
    if (!std::exchange(started_, true)) {
      wide_ = wide_encoding_of(bytes_);
      if (const auto advice = packed_file_advice(bytes_); !advice.empty()) failure_ = bad_text(std::string(advice));
    }
    if (input_.bad()) failure_ = bad_line(number_ + 1, "can't be read");
    if (bytes_.size() > max_line_bytes) failure_ = line_too_long(number_ + 1);
    return input_ ? last_line_end(old_size) : std::string::npos;
  }

  /// 0 if there is none past `from`.
  std::size_t last_line_end(std::size_t from) const {
    const std::size_t width = wide_ ? wide_->unit_bytes : 1;
    const std::size_t low_byte = wide_ && wide_->big_endian ? width - 1 : 0;
    for (std::size_t end = bytes_.size(); end > from; end -= width) {
      const std::string_view unit = std::string_view(bytes_).substr(end - width, width);
      // A last CR may be the first half of CRLF.
      const bool ends_line = unit[low_byte] == '\n' || (unit[low_byte] == '\r' && end < bytes_.size());
      if (ends_line && std::ranges::count(unit, '\0') + 1 == std::ssize(unit)) return end;
    }
    return 0;
  }

  std::istream& input_;
  std::string bytes_;  ///< Read, and not yet decoded.
  std::string text_;
  std::string_view unread_;  ///< The end of `text_`.
  std::optional<wide_encoding> wide_;
  std::optional<error> failure_;
  std::size_t number_{0};
  bool started_{false};
};

}  // namespace speedmatrix::detail
