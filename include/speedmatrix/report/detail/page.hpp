#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/matrix_table.hpp"

// What a report says, in no format. All text here is raw: each format escapes it for itself.

namespace speedmatrix::detail {

/// A hint for formats with colour. The words must say the same.
enum class page_tone { plain, muted, good, caution, bad };

/// A term and what it stands for.
struct page_entry {
  std::string term{};
  std::string text{};
  page_tone tone{page_tone::plain};
};

/// Short values by name.
struct page_facts {
  std::vector<page_entry> entries{};

  /// A value that is not known is left out.
  void add(std::string name, std::string value) {
    if (!value.empty()) entries.push_back({std::move(name), std::move(value)});
  }
};

/// Sentences, each with an optional lead-in.
struct page_notes {
  std::vector<page_entry> entries{};
};

struct page_command {
  std::string text{};
};

/// The command's lines, each printable and after `indent`.
inline std::string command_lines(const page_command& command, std::string_view indent) {
  std::string lines;
  for (std::string_view rest = command.text; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.append(indent).append(printable(line)) += '\n';
  }
  return lines;
}

struct page_cell {
  std::string text{};
  std::string detail{};  ///< A second line.
  page_tone tone{page_tone::plain};
  std::optional<double> heat{};  ///< From 0 to 1: its place in a heat map.
  std::vector<double> trend{};   ///< Values in time order, drawn as a small line.
};

struct page_column {
  std::string heading{};
  bool left{false};
  std::string full_heading{};  ///< For a format with room, if the heading needs its caption: "16 at once" for "16".
};

struct page_table {
  std::vector<page_column> columns{};
  std::vector<std::vector<page_cell>> rows{};
  std::size_t label_columns{1};  ///< The first columns, which say which row this is.
  std::string detail_name{};     ///< What the cells' second lines are, such as "TTFT".
  bool matrix{false};            ///< All columns but the first are alike.
  bool headline{false};          ///< What the reader came for, which a format may repeat.
};

struct chart_point {
  double x{0};
  double y{0};
  std::string label{};
  std::optional<double> p90{};  ///< With `p99`, a whisker above `y`.
  std::optional<double> p99{};
};

struct chart_series {
  std::string name{};
  std::size_t style{0};  ///< The same in every chart of a page, for the same thing.
  std::vector<chart_point> points{};
  bool marked{true};  ///< Whether each point gets a marker.
};

struct chart_tick {
  double value{0};
  std::string label{};
};

struct chart_axis {
  std::string title{};
  bool logarithmic{false};
  std::vector<chart_tick> ticks{};  ///< In ascending order. Without them, round values are chosen.
  bool whole{false};                ///< It counts, so no tick is a fraction.
};

/// Lines through points. A format that can't draw leaves it out, so its figures must be in a table too.
struct page_chart {
  std::string title{};
  std::string caption{};
  chart_axis x{};
  chart_axis y{};
  std::vector<chart_series> series{};
};

using page_block = std::variant<page_facts, page_notes, page_command, page_table, page_chart>;

enum class section_layout {
  wide,
  lead,     ///< What a format may lift to the top.
  narrow,   ///< May stand beside its neighbours.
  graphic,  ///< Only for formats that can draw.
  lead_graphic,
};

inline bool leads(section_layout layout) {
  return layout == section_layout::lead || layout == section_layout::lead_graphic;
}

inline bool is_graphic(section_layout layout) {
  return layout == section_layout::graphic || layout == section_layout::lead_graphic;
}

struct page_section {
  std::string title{};
  std::string caption{};
  std::vector<page_block> blocks{};
  section_layout layout{section_layout::wide};

  // A block with nothing to show is left out.
  void add(page_facts facts) { add_if(!facts.entries.empty(), facts); }
  void add(page_notes notes) { add_if(!notes.entries.empty(), notes); }
  void add(page_command command) { add_if(!command.text.empty(), command); }
  void add(page_table table) { add_if(!table.rows.empty(), table); }
  void add(page_chart chart) { add_if(!chart.series.empty(), chart); }

 private:
  void add_if(bool wanted, auto& block) {
    if (wanted) blocks.emplace_back(std::move(block));
  }
};

/// A headline figure.
struct page_highlight {
  std::string name{};
  std::string value{};
  std::string where{};
};

struct page {
  std::string kind{};  ///< Such as "Speed test matrix".
  std::string title{};
  std::vector<std::string> subtitles{};
  std::vector<page_entry> banners{};  ///< What no reader may miss.
  std::vector<page_highlight> highlights{};
  std::vector<page_section> sections{};
  bool simulated{false};            ///< Then the first banner says so.
  std::string answer{};             ///< What the reader came to learn, in a sentence or two. The page opens with it.
  std::string full_page_command{};  ///< For a format that shows only a part. It is escaped with backslashes.

  /// A section with no block is left out.
  void add(page_section section) {
    if (!section.blocks.empty()) sections.push_back(std::move(section));
  }

  /// A section of one block.
  void add(std::string heading, std::string caption, auto block, section_layout layout = section_layout::wide) {
    page_section section{std::move(heading), std::move(caption), {}, layout};
    section.add(std::move(block));
    add(std::move(section));
  }
};

inline page_facts highlight_facts(const page& report) {
  page_facts facts;
  for (const page_highlight& each : report.highlights) {
    facts.add(each.name, std::string(trimmed(each.value + ' ' + each.where)));
  }
  return facts;
}

/// Each second line is followed by its name: "156 ms TTFT".
inline matrix_table as_matrix_table(const page_table& source) {
  std::vector<std::string> headings;
  headings.reserve(source.columns.size());
  for (const page_column& column : source.columns) headings.push_back(column.heading);
  matrix_table table(headings);
  for (std::size_t i = 0; i < source.columns.size(); ++i) {
    if (source.columns[i].left) table.align_left(i);
  }
  for (const auto& row : source.rows) {
    std::vector<table_cell> cells;
    for (const page_cell& cell : row) {
      cells.emplace_back(cell.text, cell.detail);
      if (!cell.detail.empty() && !source.detail_name.empty()) cells.back().detail += ' ' + source.detail_name;
    }
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace speedmatrix::detail
