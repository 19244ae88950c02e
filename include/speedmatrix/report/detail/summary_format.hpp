#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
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
#include "speedmatrix/report/detail/summary_table.hpp"
#include "speedmatrix/report/detail/text_format.hpp"

// Any page on one screen: its banners and answer, its headline tables, each warning once, and the way to the rest.

namespace speedmatrix::detail {

inline void append_lines(text_lines& lines, const text_lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

/// The first banners that fit `height` lines, and the number of the others.
inline text_lines summary_banners(const std::vector<page_entry>& banners, std::size_t height) {
  text_lines lines;
  for (std::size_t i = 0; i < banners.size(); ++i) {
    const text_lines banner = summary_paragraph(">> ", entry_sentence(banners[i]), 3);
    const std::size_t left = banners.size() - i;
    if (lines.size() + banner.size() + (left > 1 ? 1 : 0) > height) {
      lines.push_back(">> " + grouped(left) + " more on the full page.");
      break;
    }
    append_lines(lines, banner);
  }
  return lines;
}

/// At most 16 lines, so that tables and warnings always have room.
inline text_lines summary_head(const page& report) {
  constexpr std::size_t height = 16;
  text_lines lines = summary_paragraph({}, (report.simulated ? "SIMULATED · " : "") + report.title, 1);
  for (const std::string& subtitle : evenly_spread(report.subtitles, 2))
    append_lines(lines, summary_paragraph({}, subtitle, 1));
  const text_lines answer = summary_paragraph({}, report.answer, 6);
  append_lines(lines, summary_banners(report.banners, height - lines.size() - 1 - answer.size()));
  if (!answer.empty() || !report.highlights.empty()) lines.emplace_back();
  append_lines(lines, answer);
  for (const page_entry& fact : highlight_facts(report).entries)
    append_lines(lines, summary_paragraph({}, entry_sentence(fact), 2));
  lines.resize(std::min(lines.size(), height));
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

/// Each term once, with the number of notes that have it: failures, warnings, and the leading sections' other notes.
inline std::vector<page_entry> summary_notes(const page& report) {
  std::multimap<page_tone, const page_entry*, std::greater<>> by_gravity;
  std::map<std::string, std::size_t> uses;
  for (const page_section& section : report.sections) {
    for (const page_block& block : section.blocks) {
      const auto* found = std::get_if<page_notes>(&block);
      if (found == nullptr) continue;
      for (const page_entry& note : found->entries) {
        const bool wanted = is_grave(note) || section.layout == section_layout::lead;
        if (wanted && (note.term.empty() || uses[note.term]++ == 0))
          by_gravity.emplace(is_grave(note) ? note.tone : page_tone::plain, &note);
      }
    }
  }
  std::vector<page_entry> notes;
  for (const auto& [tone, note] : by_gravity) {
    notes.push_back(*note);
    if (const std::size_t count = uses[note->term]; count > 1) notes.back().term += " (1 of " + grouped(count) + ')';
  }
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
