#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/version.hpp"
#include "speedmatrix/report/detail/html_escape.hpp"
#include "speedmatrix/report/detail/html_style.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/detail/svg_chart.hpp"

// One file that needs no network and no script.

namespace speedmatrix::detail {

inline std::string tone_class(page_tone tone) {
  constexpr std::array names{"", "muted", "good", "caution", "bad"};
  return names.at(static_cast<std::size_t>(tone));
}

inline std::string class_attribute(std::string_view names) {
  return trimmed(names).empty() ? "" : " class=\"" + std::string(trimmed(names)) + '"';
}

inline std::string html_entry(const std::string& tag, const page_entry& entry, const std::string& style = {}) {
  return '<' + tag + class_attribute(style + ' ' + tone_class(entry.tone)) + '>' +
         (entry.term.empty() ? "" : html_element("b", entry.term + ':') + ' ') + html_escaped(entry.text) + "</" + tag +
         ">\n";
}

inline std::string block_as_html(const page_facts& facts) {
  std::string html = "<dl>\n";
  for (const page_entry& fact : facts.entries)
    html += html_element("dt", fact.term) + html_element("dd", fact.text) + '\n';
  return html + "</dl>\n";
}

inline std::string block_as_html(const page_notes& notes) {
  std::string html = "<ul class=\"notes\">\n";
  for (const page_entry& note : notes.entries) html += html_entry("li", note);
  return html + "</ul>\n";
}

inline std::string block_as_html(const page_command& command) {
  return "<pre><code>" + html_entities(command_lines(command, {})) + "</code></pre>\n";
}

inline std::string html_heading(const page_column& column) {
  return html_escaped(column.full_heading.empty() ? column.heading : column.full_heading);
}

/// Such as the path of a file that is compared.
inline bool is_long_word(const page_column& column) {
  return column.heading.size() > 12 && !contains(column.heading, " ");
}

/// Such a table is wider than a phone. There its rows become cards, in which each cell repeats its heading.
inline bool reflows(const page_table& table) {
  return table.columns.size() > (table.matrix ? 3U : 4U) || std::ranges::any_of(table.columns, is_long_word);
}

inline std::string html_cell(const page_table& table, std::size_t column, const page_cell& cell) {
  const std::string tag = column == 0 ? "th" : "td";
  const std::string style = (table.columns.at(column).left ? "left " : "") + tone_class(cell.tone);
  std::string html = '<' + tag + (column == 0 ? " scope=\"row\"" : "");
  const bool is_blank = cell.text == no_figure && cell.detail.empty() && !table.matrix;
  if (reflows(table) && !is_blank) html += " title=\"" + html_heading(table.columns[column]) + '"';
  if (cell.heat) {
    const double heat = *cell.heat > 0 ? std::min(*cell.heat, 1.0) : 0;
    html += R"( class="heat" style="--heat:)" + grouped(heat, 2) + '"';
  } else {
    html += class_attribute(style + (is_blank ? " none" : ""));
  }
  html += '>' + html_escaped(cell.text);
  if (cell.trend.size() > 1) html += svg_trend(cell.trend);
  if (!cell.detail.empty()) {
    html += " <small>" + html_escaped(cell.detail) + ' ' + html_element("span", table.detail_name) + "</small>";
  }
  return html + "</" + tag + '>';
}

inline std::string block_as_html(const page_table& table) {
  const std::string style = std::string(table.matrix ? "matrix" : "list") + (reflows(table) ? " cards" : "");
  std::string html = R"(<div class="scroll" tabindex="0"><table)" + class_attribute(style) + ">\n<thead><tr>";
  for (const page_column& column : table.columns) {
    html += "<th scope=\"col\"" +
            class_attribute(std::string(column.left ? "left " : "") + (is_long_word(column) ? "word" : "")) + '>' +
            html_heading(column) + "</th>";
  }
  html += "</tr></thead>\n<tbody>\n";
  for (const auto& row : table.rows) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) html += html_cell(table, i, row[i]);
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

inline std::string block_as_html(const page_chart& chart) {
  std::string key;
  for (const chart_series& series : chart.series) {
    if (series.name.empty()) continue;
    key += R"(<li><svg viewBox="0 0 24 12" aria-hidden="true" )" + svg_series_class(series.style) + '>' +
           svg_path("line", "M0 6h24") + svg_marker(series.style, {12, 6}) + "</svg>" + html_escaped(series.name) +
           "</li>";
  }
  return "<figure>" + html_element("h3", chart.title) + svg_chart(chart).draw() +
         (key.empty() ? "" : "<ul class=\"key\">" + key + "</ul>") + html_element("figcaption", chart.caption) +
         "</figure>\n";
}

inline std::string section_as_html(const page_section& section) {
  const bool has_chart = std::any_of(section.blocks.begin(), section.blocks.end(),
                                     [](const page_block& block) { return std::holds_alternative<page_chart>(block); });
  std::string html = "<section" + class_attribute(section.layout == section_layout::narrow ? "narrow" : "") + '>' +
                     html_element("h2", section.title) + html_element("p", section.caption, "class=\"caption\"") +
                     "\n<div" + class_attribute(has_chart ? "blocks abreast" : "blocks") + ">\n";
  for (const page_block& block : section.blocks) {
    html += std::visit([](const auto& content) { return block_as_html(content); }, block);
  }
  return html + "</div></section>\n";
}

inline std::string header_as_html(const page& report) {
  std::string html = "<header>" + html_element("p", report.kind, "class=\"kind\"") + html_element("h1", report.title);
  html += html_element("p", report.answer, "class=\"answer\"");
  for (const page_entry& banner : report.banners) html += html_entry("p", banner, "banner");
  for (const std::string& subtitle : report.subtitles) html += html_element("p", subtitle, "class=\"caption\"") + '\n';
  html += "<div class=\"highlights\">\n";
  for (const page_highlight& each : report.highlights) {
    html += "<p>" + html_element("span", each.name) + ' ' + html_element("strong", each.value) + ' ' +
            html_element("span", each.where) + "</p>\n";
  }
  return html + "</div></header>\n";
}

inline std::string page_as_html(const page& report) {
  std::string html = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";
  html += html_element("title", (report.simulated ? "SIMULATED · " : "") + report.title + " · " + report.kind);
  html += "\n<style>" + std::string(html_style) + "</style>\n</head>\n<body" +
          class_attribute(report.simulated ? "simulated" : "") + ">\n" + header_as_html(report) + "<main>\n";
  for (const bool lead : {true, false}) {
    for (const page_section& section : report.sections) {
      if (leads(section.layout) == lead) html += section_as_html(section);
    }
  }
  return html + "</main>\n<footer>Drawn by speedmatrix " + std::string(version) + "</footer>\n</body>\n</html>\n";
}

}  // namespace speedmatrix::detail
