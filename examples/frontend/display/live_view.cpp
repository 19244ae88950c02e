#include "frontend/display/live_view.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <iterator>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

// Select Graphic Rendition codes. No meaning rests on them alone.
namespace ansi {
constexpr std::string_view plain;
constexpr std::string_view bold = "1";
constexpr std::string_view dim = "2";
constexpr std::string_view red = "31";
constexpr std::string_view yellow = "33";
constexpr std::string_view cyan = "36";
}  // namespace ansi

constexpr int narrowest_label = 7;
constexpr int narrowest_column = 8;
constexpr int widest_column = 15;  // "over capacity" and a gap.

/// Text that is all our own, in which each character takes one column.
struct colored_text {
  std::string text{};
  std::string_view color{};
};

using frame_line = std::vector<colored_text>;

int columns_of(std::string_view text) {
  return static_cast<int>(std::count_if(text.begin(), text.end(), std::not_fn(detail::is_utf8_continuation)));
}

colored_text right_aligned(colored_text piece, int width) {
  piece.text.insert(0, static_cast<std::size_t>(std::max(0, width - columns_of(piece.text))), ' ');
  return piece;
}

std::string drawn(const frame_line& line, const screen& size) {
  std::string text;
  int room = size.columns - 1;  // Some terminals wrap on the last column.
  for (const colored_text& piece : line) {
    std::string_view shown = piece.text;
    while (!shown.empty() && columns_of(shown) > room) shown = detail::utf8_prefix(shown, shown.size() - 1);
    room -= columns_of(shown);
    const bool colored = size.color && !piece.color.empty() && !shown.empty();
    text += colored ? "\x1b[" + std::string(piece.color) + 'm' + std::string(shown) + "\x1b[0m" : std::string(shown);
  }
  return text;
}

/// At most six characters, so that a mark fits beside it.
std::string short_rate(double rate) {
  if (rate >= 999'950) return detail::grouped(rate / 1e6, 1) + 'M';
  if (rate >= 9'999.5) return detail::grouped(rate / 1e3, 1) + 'K';
  return detail::grouped(rate, rate >= 999.95 ? 0 : 1);
}

template <class Row>
colored_text finished_entry(const Row& row, const std::optional<double>& rate, int width) {
  if (row.pending) return {"·", ansi::dim};
  if (row.status == cell_status::valid && rate) {
    return row.warnings.empty() ? colored_text{short_rate(*rate)} : colored_text{'!' + short_rate(*rate), ansi::yellow};
  }
  const std::string words(status_text(row.status));
  if (row.status == cell_status::failed) return {words, ansi::red};
  if (row.status == cell_status::looped) return {words, ansi::yellow};
  return {columns_of(words) < width ? words : words.substr(0, words.find(' ')), ansi::dim};
}

/// The cells of one load, with the prefill points as a first column.
class live_matrix {
 public:
  live_matrix(const sweep_result& so_far, const progress_snapshot& progress) : so_far_(so_far), progress_(progress) {
    const std::string mode = shown_mode();
    std::set<detail::matrix_row> places;
    std::set<detail::load_level> loads;
    for (const prefill_point& point : so_far.prefill) places.insert({point.context});
    for (const decode_cell& cell : so_far.decode) {
      if (cell.mode != mode) continue;
      places.insert(detail::row_of(cell));
      loads.insert(detail::load_of(cell));
      example_ = &cell;
    }
    places_.assign(places.begin(), places.end());
    if (!so_far.prefill.empty()) columns_.emplace_back();
    for (const detail::load_level& load : loads) columns_.push_back({{}, mode, load});
  }

  /// A title, a heading and rows, in at most `height` lines.
  std::vector<frame_line> lines(int screen_columns, int height) const {
    int label_width = narrowest_label;
    for (const detail::matrix_row& place : places_) label_width = std::max(label_width, columns_of(place_name(place)));
    int least = narrowest_column;
    for (const row_key& column : columns_) least = std::max(least, columns_of(column_name(column)) + 1);
    const int room = screen_columns - 1 - label_width;
    if (columns_.empty() || height < 3 || room < least) return {};
    const int width = std::max(least, std::min(room / static_cast<int>(columns_.size()), widest_column));
    row_key current = progress_.row.value_or(row_key{});
    const detail::matrix_row current_place = std::exchange(current.place, {});
    const auto columns = around(columns_, current, room / width);
    const auto places = around(places_, current_place, height - 2);

    std::vector<frame_line> lines{title(columns.size() < columns_.size() || places.size() < places_.size())};
    lines.push_back({right_aligned({"Context", ansi::bold}, label_width)});
    for (const row_key& column : columns) {
      lines.back().push_back(right_aligned({column.mode.empty() ? "Prefill" : column_name(column), ansi::bold}, width));
    }
    for (const detail::matrix_row& place : places) {
      lines.push_back({right_aligned({place_name(place), ansi::bold}, label_width)});
      for (row_key row : columns) {
        row.place = place;
        lines.back().push_back(right_aligned(entry(row, width), width));
      }
    }
    return lines;
  }

 private:
  /// At most `count` of the items, with `wanted` in their middle.
  template <class T>
  static std::span<const T> around(const std::vector<T>& items, const T& wanted, std::ptrdiff_t count) {
    count = std::min(count, std::ssize(items));
    const auto found = std::find(items.begin(), items.end(), wanted);
    const std::ptrdiff_t middle = found == items.end() ? 0 : found - items.begin();
    return {items.begin() + std::clamp<std::ptrdiff_t>(middle - count / 2, 0, std::ssize(items) - count),
            static_cast<std::size_t>(count)};
  }

  std::string shown_mode() const {
    if (progress_.row && !progress_.row->mode.empty()) return progress_.row->mode;
    const bool sustained = so_far_.decode.empty() || std::ranges::any_of(so_far_.decode, [](const decode_cell& cell) {
                             return cell.mode == load_mode::sustained;
                           });
    return sustained ? std::string(load_mode::sustained) : so_far_.decode.front().mode;
  }

  frame_line title(bool is_part) const {
    std::string subject = "Prompt tok/s";
    if (example_ != nullptr) {
      subject = std::string(example_->mode == load_mode::burst ? "Total tok/s of a burst, by " : "Total tok/s by ") +
                detail::kind_of(*example_).quantity;
    }
    return {
        {so_far_.simulated ? "SIMULATED · " : "", ansi::yellow}, {subject}, {is_part ? " (in part)" : "", ansi::dim}};
  }

  colored_text entry(const row_key& row, int width) const {
    if (row == progress_.row) {
      return {'>' + (progress_.tokens_per_second ? short_rate(*progress_.tokens_per_second) : "…"), ansi::cyan};
    }
    for (const prefill_point& point : so_far_.prefill) {
      if (key_of(point) == row) return finished_entry(point, point.tokens_per_second, width);
    }
    for (const decode_cell& cell : so_far_.decode) {
      if (cell.context == row.place.context && key_of(cell) == row) {
        return finished_entry(cell, cell.total_tokens_per_second, width);
      }
    }
    return {};
  }

  const sweep_result& so_far_;
  const progress_snapshot& progress_;
  const decode_cell* example_{nullptr};  ///< Of the load that is shown.
  std::vector<detail::matrix_row> places_;
  std::vector<row_key> columns_;  ///< With context 0.
};

std::string repeated(std::string_view piece, long count) {
  std::string text;
  for (long i = 0; i < count; ++i) text += piece;
  return text;
}

frame_line activity_line(const progress_snapshot& progress, int screen_columns) {
  frame_line line{{activity_text(progress)}};
  if (progress.phase == sweep_phase::measuring) {
    const long length = std::clamp(screen_columns - columns_of(line.front().text) - 26, 0, 40);
    const long filled = std::lround(progress.fraction * static_cast<double>(length));
    line.push_back({' ' + repeated("█", filled), ansi::cyan});
    line.push_back({repeated("░", length - filled), ansi::dim});
    line.push_back(right_aligned({detail::percent_text(progress.fraction)}, 5));
  }
  if (progress.tokens_per_second) line.push_back({"  " + detail::grouped(*progress.tokens_per_second, 1) + " tok/s"});
  return line;
}

}  // namespace

std::vector<std::string> live_frame(const sweep_result& so_far, const progress_snapshot& progress, const screen& size) {
  const int height = size.rows - 1;
  std::vector<frame_line> lines = live_matrix(so_far, progress).lines(size.columns, height - 3);
  if (!lines.empty()) lines.emplace_back();
  if (height >= 1) lines.push_back(activity_line(progress, size.columns));
  if (height >= 2 && progress.steps > 0) lines.push_back({{time_left_text(progress), ansi::dim}});

  std::vector<std::string> frame;
  frame.reserve(lines.size());
  for (const frame_line& line : lines) frame.push_back(drawn(line, size));
  return frame;
}

}  // namespace speedmatrix::frontend
