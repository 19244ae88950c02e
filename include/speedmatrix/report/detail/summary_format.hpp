#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/evenly_spread.hpp"
#include "speedmatrix/report/detail/fitted_text.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/text_format.hpp"

// Any page on one screen: its banners and answer, its headline tables, each warning once, and the way to the rest.

namespace speedmatrix::detail {

inline constexpr std::size_t summary_width = 80;
inline constexpr std::size_t summary_height = 40;

inline void append_lines(text_lines& lines, const text_lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

/// `text` after `lead`, in at most `most` lines, with the later ones indented.
inline text_lines summary_paragraph(const std::string& lead, std::string_view text, std::size_t most) {
  text_lines lines = fitted_lines(text, summary_width - lead.size(), most);
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i].insert(0, i == 0 ? lead : std::string(lead.size(), ' '));
  return lines;
}

/// At most 16 lines, so that tables and warnings always have room.
inline text_lines summary_head(const page& report) {
  text_lines lines = summary_paragraph({}, (report.simulated ? "SIMULATED · " : "") + report.title, 1);
  for (const std::string& subtitle : evenly_spread(report.subtitles, 2))
    append_lines(lines, summary_paragraph({}, subtitle, 1));
  for (const page_entry& banner : report.banners)
    append_lines(lines, summary_paragraph(">> ", entry_sentence(banner), 3));
  if (!report.answer.empty() || !report.highlights.empty()) lines.emplace_back();
  append_lines(lines, summary_paragraph({}, report.answer, 6));
  for (const page_entry& fact : highlight_facts(report).entries)
    append_lines(lines, summary_paragraph({}, entry_sentence(fact), 2));
  lines.resize(std::min<std::size_t>(lines.size(), 16));
  return lines;
}

inline text_lines summary_foot(const page& report) {
  const text_lines command = continued_command("  " + report.full_page_command, summary_width);
  if (report.full_page_command.empty() || command.size() > 4)
    return {"", "For the full page, choose --format html or --format text."};
  text_lines lines{"", "For the full page:"};
  append_lines(lines, command);
  return lines;
}

/// A headline table under its section's title.
class summary_table {
 public:
  static constexpr std::size_t least_height = 8;

  summary_table(const page_section& section, const page_table& table)
      : title_(summary_paragraph({}, section.title + (section.caption.empty() ? "" : ". " + section.caption), 2)),
        table_(&table) {
    title_.insert(title_.begin(), "");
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

  /// A matrix keeps columns from both its ends, and any other table its first ones.
  std::vector<std::size_t> kept_columns(std::size_t count) const {
    std::vector<std::size_t> kept{0};
    for (const std::size_t place : spread_places(table_->matrix ? table_->columns.size() - 1 : count - 1, count - 1))
      kept.push_back(place + 1);
    return kept;
  }

  text_lines drawn(std::size_t rows, std::size_t columns, bool details) const {
    details = details || table_->detail_name.empty();
    page_table part{.label_columns = table_->label_columns,
                    .detail_name = details ? table_->detail_name : "",
                    .matrix = table_->matrix};
    const std::vector<std::size_t> kept = kept_columns(columns);
    for (const std::size_t column : kept)
      part.columns.push_back(
          {cut_to_width(table_->columns[column].heading, widest_cell), table_->columns[column].left});
    for (const std::size_t place : spread_places(table_->rows.size(), rows)) {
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
};

/// The headline tables in `height` lines. They share the room equally, and what a short one leaves goes to the others.
inline text_lines summary_tables(const page& report, std::size_t height) {
  std::vector<summary_table> tables;
  for (const page_section& section : report.sections) {
    for (const page_block& block : section.blocks) {
      const auto* table = std::get_if<page_table>(&block);
      if (table != nullptr && table->headline) tables.emplace_back(section, *table);
    }
  }
  std::vector<std::pair<std::size_t, std::size_t>> needs;  // The height that a table would like, and its place.
  std::size_t least = 1;                                   // For the count of those left out.
  for (const summary_table& table : tables) {
    const std::size_t need = table.lines(height).size();
    least += std::min(need, summary_table::least_height);
    if (least > height && !needs.empty()) break;
    needs.emplace_back(need, needs.size());
  }
  const std::size_t left_out = tables.size() - needs.size();
  std::size_t room = height - (left_out > 0 ? 1 : 0);
  std::ranges::sort(needs);
  std::vector<text_lines> drawn(needs.size());
  for (std::size_t i = 0; i < needs.size(); ++i) {
    drawn[needs[i].second] = tables[needs[i].second].lines(room / (needs.size() - i));
    room -= drawn[needs[i].second].size();
  }
  text_lines lines;
  for (const text_lines& table : drawn) append_lines(lines, table);
  if (left_out > 0) lines.push_back("(The full page has " + counted(left_out, "more table") + ".)");
  return lines;
}

inline bool is_grave(const page_entry& note) { return note.tone >= page_tone::caution; }

/// Each term once: failures, warnings, and then the other notes of the leading sections.
inline std::vector<page_entry> summary_notes(const page& report) {
  std::multimap<page_tone, const page_entry*, std::greater<>> by_gravity;
  std::set<std::string> terms;
  for (const page_section& section : report.sections) {
    for (const page_block& block : section.blocks) {
      const auto* found = std::get_if<page_notes>(&block);
      if (found == nullptr) continue;
      for (const page_entry& note : found->entries) {
        const bool wanted = is_grave(note) || section.layout == section_layout::lead;
        if (wanted && terms.insert(note.term.empty() ? note.text : note.term).second)
          by_gravity.emplace(is_grave(note) ? note.tone : page_tone::plain, &note);
      }
    }
  }
  std::vector<page_entry> notes;
  notes.reserve(by_gravity.size());
  for (const auto& entry : by_gravity) notes.push_back(*entry.second);
  return notes;
}

/// The notes in `height` lines: in full, or cut short, or in the end only the names of the warnings.
inline text_lines summary_note_lines(const std::vector<page_entry>& notes, std::size_t height) {
  const auto warnings = static_cast<std::size_t>(std::ranges::count_if(notes, is_grave));
  if (notes.empty() || height < 2) return {};
  text_lines lines{""};
  if (warnings >= height) {
    std::vector<std::string> terms;
    terms.reserve(warnings);
    for (std::size_t i = 0; i < warnings; ++i) terms.push_back(notes[i].term);
    append_lines(lines, summary_paragraph("- ", counted(warnings, "warning") + ": " + join(terms, ", "), height - 1));
    return lines;
  }
  // Each note gets a line, and the spare lines go round.
  std::vector<std::size_t> heights(std::min(notes.size(), height - 1), 1);
  const auto paragraph = [&](std::size_t i, std::size_t most) {
    return summary_paragraph("- ", entry_sentence(notes[i]), most);
  };
  std::size_t spare = height - 1 - heights.size();
  for (std::size_t wanted = 2; wanted <= 5; ++wanted) {
    for (std::size_t i = 0; i < heights.size() && spare > 0; ++i) {
      if (paragraph(i, wanted).size() < wanted) continue;
      heights[i] = wanted;
      --spare;
    }
  }
  for (std::size_t i = 0; i < heights.size(); ++i) append_lines(lines, paragraph(i, heights[i]));
  return lines;
}

inline std::string page_as_summary(const page& report) {
  text_lines lines = summary_head(report);
  const text_lines foot = summary_foot(report);
  const std::vector<page_entry> notes = summary_notes(report);
  const std::size_t room = summary_height - lines.size() - foot.size();
  append_lines(lines, summary_tables(report, room - summary_note_lines(notes, room / 3).size()));
  append_lines(lines, summary_note_lines(notes, summary_height - lines.size() - foot.size()));
  append_lines(lines, foot);
  return join(lines, "\n") + '\n';
}

}  // namespace speedmatrix::detail
