#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/markdown_escape.hpp"
#include "speedmatrix/report/detail/page.hpp"

namespace speedmatrix::detail {

/// For the start of a line, where a dash, a number with a dot or an indent would open a block of its own.
inline std::string markdown_line(std::string_view text) {
  std::string line(trimmed(markdown_escaped(text)));
  const std::size_t at = line.find_first_not_of("0123456789");
  if (at != std::string::npos && contains(at == 0 ? "-+=" : ".)", {&line[at], 1})) line.insert(at, 1, '\\');
  return line;
}

inline std::string markdown_entry(const page_entry& entry) {
  if (entry.term.empty()) return markdown_line(entry.text);
  return "**" + markdown_line(entry.term) + ":** " + markdown_escaped(entry.text);
}

inline std::string block_as_markdown(const page_notes& notes) {
  std::string text;
  for (const page_entry& note : notes.entries) text += "- " + markdown_entry(note) + '\n';
  return text;
}

inline std::string block_as_markdown(const page_facts& facts) { return block_as_markdown(page_notes{facts.entries}); }

/// The fence is longer than any run of backticks inside it.
inline std::string block_as_markdown(const page_command& command) {
  std::size_t longest = 2;
  std::size_t run = 0;
  for (const char c : command.text) {
    run = c == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  const std::string fence(longest + 1, '`');
  return fence + "text\n" + command_lines(command, {}) + fence + '\n';
}

inline std::string block_as_markdown(const page_table& table) { return as_matrix_table(table).to_markdown(); }

inline std::string block_as_markdown(const page_chart&) { return {}; }

inline std::string page_as_markdown(const page& report) {
  std::string text = "# " + std::string(report.simulated ? "SIMULATED " : "") + report.kind + ": " +
                     markdown_escaped(report.title) + '\n';
  for (const std::string& subtitle : report.subtitles) text += '\n' + markdown_line(subtitle) + '\n';
  for (const page_entry& banner : report.banners) text += "\n> " + markdown_entry(banner) + '\n';
  if (!report.answer.empty()) text += '\n' + markdown_line(report.answer) + '\n';
  if (!report.highlights.empty()) text += '\n' + block_as_markdown(highlight_facts(report));

  for (const page_section& section : report.sections) {
    if (is_graphic(section.layout)) continue;
    text += "\n## " + markdown_escaped(section.title) + '\n';
    if (!section.caption.empty()) text += '\n' + markdown_line(section.caption) + '\n';
    for (const page_block& block : section.blocks) {
      const std::string lines = std::visit([](const auto& content) { return block_as_markdown(content); }, block);
      if (!lines.empty()) text += '\n' + lines;
    }
  }
  return text;
}

}  // namespace speedmatrix::detail
