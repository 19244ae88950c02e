#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/read_number.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"

namespace speedmatrix::detail {

/// The numbers of one table, as a spreadsheet of any country writes them. "1.234" and "1,234" are read as the table's
/// other numbers show. Until one does, they are read in the likelier way, and a table that then shows the other way is
/// refused.
class table_numbers {
 public:
  explicit table_numbers(char separator) : separator_(separator) {}

  /// `whole` says that the column is unlikely to have fractions. An error is the rest of a sentence about the cell.
  result<double> read(std::string_view cell, bool whole) {
    if (only_digits(cell)) return checked(cell);
    std::string text = plain_spelling(cell);
    const std::size_t last = text.find_last_of(".,");
    if (last == std::string::npos) return checked(without_groups(text, text.size()));

    const char mark = text[last];
    const char other = mark == '.' ? ',' : '.';
    if (could_be_thousands(text, last)) {
      if (decimal_mark_ == 0) {
        decimal_mark_ = likely_a_fraction(text, mark, whole) ? mark : other;
        guessed_from_ = text;
      }
      return checked(with_point(text, decimal_mark_));
    }
    const char shown = text.find(mark) == last ? mark : other;
    const result<double> value = checked(with_point(text, shown));
    if (!value) return value.error();
    if (!guessed_from_.empty() && shown != decimal_mark_) {
      return error{error_kind::bad_input, "leaves the meaning of \"" + guessed_from_ +
                                              "\" above it in doubt: save the numbers with no marks between thousands"};
    }
    decimal_mark_ = shown;
    guessed_from_.clear();
    return *value;
  }

 private:
  static result<double> checked(std::string_view text) {
    if (const std::optional<double> value = read_number<double>(text)) return *value;
    return error{error_kind::bad_input, "is not a number"};
  }

  static bool could_be_thousands(std::string_view text, std::size_t mark) {
    return mark <= 3 && only_digits(text.substr(0, mark)) && text[0] != '0' && text.size() == mark + 4 &&
           only_digits(text.substr(mark + 1));
  }

  bool likely_a_fraction(std::string_view text, char mark, bool whole) const {
    if (separator_ == ',') return mark == '.';
    return !whole || (text.ends_with("000") && mark == (separator_ == ';' ? ',' : '.'));
  }

  /// Drops the marks between thousands that come before `end`. Any other mark stays, and fails to parse.
  static std::string without_groups(std::string text, std::size_t end) {
    for (; end > 4 && contains(".,' ", text.substr(end - 4, 1)) && only_digits(text.substr(end - 3, 3)); end -= 4)
      text.erase(end - 4, 1);
    return text;
  }

  static std::string with_point(std::string text, char decimal_mark) {
    const std::size_t point = std::min(text.find(decimal_mark), text.size());
    if (point < text.size()) text[point] = '.';
    return without_groups(std::move(text), point);
  }

  char separator_;
  char decimal_mark_{0};
  std::string guessed_from_;  ///< Empty once a number has shown the mark.
};

}  // namespace speedmatrix::detail
