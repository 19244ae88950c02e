#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/display_width.hpp"
#include "speedmatrix/report/detail/page.hpp"

namespace speedmatrix::detail {

inline constexpr std::size_t text_prose_width = 100;
inline constexpr std::size_t text_table_width = 132;
inline constexpr std::ptrdiff_t text_long_page_lines = 80;

/// `text` after `lead`, wrapped, with its later lines under its first.
inline std::string hanging_text(const std::string& lead, std::string_view text) {
  const std::size_t indent = display_width(lead);
  std::string lines;
  for (const std::string& line : wrapped_lines(printable(text), text_prose_width - std::min<std::size_t>(indent, 50))) {
    lines += (lines.empty() ? lead : std::string(indent, ' ')) + line + '\n';
  }
  return lines;
}

inline std::string entry_sentence(const page_entry& entry) {
  return entry.term.empty() ? entry.text : entry.term + ": " + entry.text;
}

inline std::string block_as_text(const page_facts& facts) {
  std::size_t width = 0;
  for (const page_entry& fact : facts.entries) width = std::max(width, display_width(fact.term));
  std::string text;
  for (const page_entry& fact : facts.entries) {
    text += hanging_text("  " + fact.term + std::string(width - display_width(fact.term) + 2, ' '), fact.text);
  }
  return text;
}

inline std::string block_as_text(const page_notes& notes) {
  std::string text;
  for (const page_entry& note : notes.entries) text += hanging_text("- ", entry_sentence(note));
  return text;
}

/// Not wrapped, so that it can be pasted.
inline std::string block_as_text(const page_command& command) { return command_lines(command, "  "); }

/// Puts the name of the second lines under each row's label, and not after each of them.
inline void name_details_once(page_table& table) {
  for (auto& row : table.rows) {
    const bool has_detail =
        std::any_of(row.begin(), row.end(), [](const page_cell& cell) { return !cell.detail.empty(); });
    if (has_detail) row.front().detail = "  " + table.detail_name;
  }
  table.detail_name.clear();
}

/// In a matrix, a status that is wider than the figures takes both lines of its cell.
inline void fold_wide_statuses(page_table& matrix) {
  constexpr std::size_t widest_figure = 10;
  for (auto& row : matrix.rows) {
    for (page_cell& cell : row) {
      const std::size_t gap = cell.text.rfind(' ');
      if (!cell.detail.empty() || gap == std::string::npos || display_width(cell.text) <= widest_figure) continue;
      cell.detail = cell.text.substr(gap + 1);
      cell.text.erase(gap);
    }
  }
}

inline std::string table_as_text(page_table table, std::size_t width) {
  if (!table.detail_name.empty()) name_details_once(table);
  if (table.matrix) fold_wide_statuses(table);
  return as_matrix_table(table).to_text(width, table.label_columns);
}

inline std::string block_as_text(const page_table& table) { return table_as_text(table, text_table_width); }

inline std::string block_as_text(const page_chart&) { return {}; }

inline std::string heading_as_text(std::string_view heading) {
  const std::string title = printable(heading);
  return "\n\n" + title + '\n' + std::string(display_width(title), '=') + '\n';
}

inline std::string section_as_text(const page_section& section) {
  std::string body = section.caption.empty() ? "" : hanging_text({}, section.caption);
  for (const page_block& block : section.blocks) {
    const std::string lines = std::visit([](const auto& content) { return block_as_text(content); }, block);
    body += body.empty() || lines.empty() ? lines : '\n' + lines;
  }
  return heading_as_text(section.title) + body;
}

inline std::string banners_as_text(const page& report) {
  std::string text;
  for (const page_entry& banner : report.banners) text += '\n' + hanging_text(">> ", entry_sentence(banner));
  return text;
}

/// The highlights and the headline tables again.
inline std::string brief_as_text(const page& report) {
  std::string text = heading_as_text("In brief") + "Repeated from above, where the legends and any warnings are.\n";
  if (!report.highlights.empty()) text += '\n' + block_as_text(highlight_facts(report));
  for (const page_section& section : report.sections) {
    for (const page_block& block : section.blocks) {
      const auto* table = std::get_if<page_table>(&block);
      if (table == nullptr || !table->headline) continue;
      text += '\n' + hanging_text({}, section.title + ". " + section.caption) + '\n' + block_as_text(*table);
    }
  }
  return text;
}

inline std::string page_as_text(const page& report) {
  std::string text = report.kind + (report.simulated ? " (SIMULATED)\n" : "\n") + hanging_text({}, report.title);
  for (const std::string& subtitle : report.subtitles) text += hanging_text({}, subtitle);
  text += banners_as_text(report);
  if (!report.answer.empty()) text += '\n' + hanging_text({}, report.answer);
  if (!report.highlights.empty()) text += '\n' + block_as_text(highlight_facts(report));
  for (const page_section& section : report.sections) {
    if (!is_graphic(section.layout)) text += section_as_text(section);
  }
  // A terminal shows the end of a page, so what matters most is there too.
  if (std::count(text.begin(), text.end(), '\n') > text_long_page_lines) text += brief_as_text(report);
  return text + banners_as_text(report);
}

}  // namespace speedmatrix::detail
