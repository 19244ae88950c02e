#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::detail {

/// The cells of one row of CSV, without their quotes and the spaces around them.
class table_row {
 public:
  static constexpr std::size_t max_cells = 16384;  ///< A spreadsheet has no more. Any others are left out.

  explicit table_row(char separator) : separator_(separator) {}

  /// Starts a new row, or goes on with this one if it `is_open`.
  void add_line(std::string_view line) {
    if (open_) {
      text_ += '\n';
    } else {
      text_.clear();
      ends_.clear();
    }
    while (ends_.size() < max_cells) {
      if (const std::size_t first = line.find_first_not_of(' '); !open_ && first < line.size() && line[first] == '"') {
        line.remove_prefix(first + 1);
        open_ = true;
      }
      if (open_) take_quoted(line);
      if (open_) return;
      const std::size_t end = std::min(line.find(separator_), line.size());
      text_ += line.substr(0, end);
      ends_.push_back(text_.size());
      if (end == line.size()) return;
      line.remove_prefix(end + 1);
    }
  }

  /// The line ended between quotes.
  bool is_open() const { return open_; }
  char separator() const { return separator_; }
  std::size_t bytes() const { return text_.size(); }
  std::size_t size() const { return ends_.size(); }

  /// Empty past the last.
  std::string_view operator[](std::size_t column) const {
    if (column >= size()) return {};
    const std::size_t start = column == 0 ? 0 : ends_[column - 1];
    return trimmed(std::string_view(text_).substr(start, ends_[column] - start));
  }

  /// Up to the last cell that is not empty.
  std::size_t filled_size() const {
    std::size_t filled = size();
    while (filled > 0 && (*this)[filled - 1].empty()) --filled;
    return filled;
  }

  std::vector<std::string> cells() const {
    std::vector<std::string> all(filled_size());
    for (std::size_t column = 0; column < all.size(); ++column) all[column] = (*this)[column];
    return all;
  }

 private:
  void take_quoted(std::string_view& line) {
    while (open_ && !line.empty()) {
      const std::size_t quote = std::min(line.find('"'), line.size());
      const bool doubled = line.substr(quote).starts_with("\"\"");
      text_ += line.substr(0, doubled ? quote + 1 : quote);
      open_ = doubled || quote == line.size();
      line.remove_prefix(std::min(quote + (doubled ? 2 : 1), line.size()));
    }
  }

  char separator_;
  std::string text_;
  std::vector<std::size_t> ends_;  ///< Of each cell in `text_`.
  bool open_{false};
};

}  // namespace speedmatrix::detail
