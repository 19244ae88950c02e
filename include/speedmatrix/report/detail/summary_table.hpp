#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/evenly_spread.hpp"
#include "speedmatrix/report/detail/fitted_text.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/text_format.hpp"

// A table of any size in a part of one screen.

namespace speedmatrix::detail {

inline constexpr std::size_t summary_width = 80;
inline constexpr std::size_t summary_height = 40;

/// `text` after `lead`, in at most `most` lines, with the later ones indented.
inline text_lines summary_paragraph(const std::string& lead, std::string_view text, std::size_t most) {
  text_lines lines = fitted_lines(text, summary_width - lead.size(), most);
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i].insert(0, i == 0 ? lead : std::string(lead.size(), ' '));
  return lines;
}

/// A headline table under its section's title.
class summary_table {
 public:
  static constexpr std::size_t least_height = 8;

  summary_table(const page_section& section, const page_table& table)
      : title_(summary_paragraph({}, section.title + (section.caption.empty() ? "" : ". " + section.caption), 2)),
        table_(&table),
        row_interest_(table.rows.size()),
        column_interest_(table.columns.size() - 1) {
    title_.insert(title_.begin(), "");
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      for (std::size_t column = 1; column < std::min(table.rows[row].size(), table.columns.size()); ++column) {
        const int level = interest(table.rows[row][column]);
        row_interest_[row] = std::max(row_interest_[row], level);
        column_interest_[column - 1] = std::max(column_interest_[column - 1], level);
      }
    }
  }

  /// It gives up named second lines, then columns, then rows, and says how much it shows.
  text_lines lines(std::size_t height) const {
    const std::size_t all_rows = table_->rows.size();
    const std::size_t all_columns = table_->columns.size();
    if (all_rows < height && all_columns <= most_columns) {
      for (const bool details : {true, false}) {
        if (text_lines whole = drawn(all_rows, all_columns, details); whole.size() <= height) return whole;
      }
    }
    std::size_t rows = std::min(all_rows, height);
    std::size_t columns = std::min(all_columns, most_columns / 2);
    for (;;) {
      text_lines part = drawn(rows, columns, false);
      const bool continues_below = std::count(part.begin(), part.end(), "") > 1;
      if (continues_below && columns > table_->label_columns + 1) {
        --columns;
      } else if (part.size() >= height && rows > 1) {
        rows -= std::clamp<std::size_t>((part.size() - height) / 2, 1, rows - 1);
      } else {
        part.resize(std::min(part.size(), height - 1));
        part.push_back(extent(rows, columns));
        return part;
      }
    }
  }

 private:
  static constexpr std::size_t most_columns = 26;
  static constexpr std::size_t widest_cell = 32;

  std::string extent(std::size_t rows, std::size_t columns) const {
    const auto part = [](std::size_t shown, std::size_t all, const char* noun) {
      return (shown < all ? grouped(shown) + " of " : "") + counted(all, noun);
    };
    const std::size_t labels = table_->label_columns;
    return "(" + part(rows, table_->rows.size(), "row") + ", " +
           part(columns - labels, table_->columns.size() - labels, "column") + ')';
  }

  /// How much a reader wants to see a cell: a fault most, and one without a figure least.
  static int interest(const page_cell& cell) {
    if (cell.tone == page_tone::bad) return 2;
    return cell.tone == page_tone::muted || cell.text.empty() ? 0 : 1;
  }

  /// `count` places in order: the most interesting, and of those that are alike an even spread.
  static std::vector<std::size_t> most_interesting(const std::vector<int>& interests, std::size_t count) {
    std::vector<std::size_t> kept;
    for (const int level : {2, 1, 0}) {
      std::vector<std::size_t> alike;
      for (std::size_t i = 0; i < interests.size(); ++i) {
        if (interests[i] == level) alike.push_back(i);
      }
      for (const std::size_t place : evenly_spread(alike, count - kept.size())) kept.push_back(place);
    }
    std::ranges::sort(kept);
    return kept;
  }

  /// A table that is no matrix keeps its first columns.
  std::vector<std::size_t> kept_columns(std::size_t count) const {
    if (!table_->matrix) return spread_places(count, count);
    std::vector<std::size_t> kept{0};
    for (const std::size_t place : most_interesting(column_interest_, count - 1)) kept.push_back(place + 1);
    return kept;
  }

  /// A long word, such as a file's path, is told from its like by its end.
  static std::string short_heading(const std::string& heading) {
    constexpr std::size_t longest_word = 18;
    if (heading.size() <= longest_word || contains(heading, " ")) return cut_to_width(heading, widest_cell);
    std::size_t start = heading.size() - longest_word + 1;
    while (start < heading.size() && is_utf8_continuation(heading[start])) ++start;
    return "…" + heading.substr(start);
  }

  text_lines drawn(std::size_t rows, std::size_t columns, bool details) const {
    details = details || table_->detail_name.empty();
    page_table part{.label_columns = table_->label_columns,
                    .detail_name = details ? table_->detail_name : "",
                    .matrix = table_->matrix};
    const std::vector<std::size_t> kept = kept_columns(columns);
    for (const std::size_t column : kept)
      part.columns.push_back({short_heading(table_->columns[column].heading), table_->columns[column].left});
    for (const std::size_t place : most_interesting(row_interest_, rows)) {
      const std::vector<page_cell>& source = table_->rows[place];
      auto& row = part.rows.emplace_back();
      for (const std::size_t column : kept) {
        if (column >= source.size()) break;
        row.push_back({cut_to_width(source[column].text, widest_cell),
                       details ? cut_to_width(source[column].detail, widest_cell) : ""});
      }
    }
    text_lines lines = title_;
    const std::string text = table_as_text(std::move(part), summary_width);
    for (std::string_view rest = text; !rest.empty();) lines.push_back(cut_to_width(take_line(rest), summary_width));
    return lines;
  }

  text_lines title_;
  const page_table* table_;
  std::vector<int> row_interest_;
  std::vector<int> column_interest_;  ///< Without the first.
};

}  // namespace speedmatrix::detail
