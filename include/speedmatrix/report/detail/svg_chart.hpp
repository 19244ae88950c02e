#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/report/detail/chart_scale.hpp"
#include "speedmatrix/report/detail/display_width.hpp"
#include "speedmatrix/report/detail/html_escape.hpp"
#include "speedmatrix/report/detail/page.hpp"

namespace speedmatrix::detail {

inline std::string svg_number(double value) { return compact(std::round(value * 10) / 10); }

struct svg_point {
  double x{0};
  double y{0};

  std::string text() const { return svg_number(x) + ' ' + svg_number(y); }
};

inline std::string svg_path(std::string_view style, const std::string& steps) {
  return "<path class=\"" + std::string(style) + "\" d=\"" + steps + "\"/>";
}

/// Series differ in shape as well as in colour. There are 7 shapes and 8 colours, so 56 series differ.
inline std::string svg_marker(std::size_t style, svg_point at) {
  constexpr std::array<std::string_view, 7> shapes{"m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
                                                   "m-3.5-3.5h7v7h-7z",
                                                   "m0-5l5 8.5h-10z",
                                                   "m0-5l5 5l-5 5l-5-5z",
                                                   "m0 5l5-8.5h-10z",
                                                   "m-1.8-5h3.6v3.2h3.2v3.6h-3.2v3.2h-3.6v-3.2h-3.2v-3.6h3.2z",
                                                   "m5 0l-8.5 5v-10z"};
  return svg_path("marker", 'M' + at.text() + std::string(shapes.at(style % shapes.size())));
}

inline std::string svg_series_class(std::size_t style) { return "class=\"series" + std::to_string(style % 8) + '"'; }

/// Draws one chart. Colours and fonts come from the page's style sheet.
class svg_chart {
 public:
  explicit svg_chart(const page_chart& chart)
      : chart_(chart), x_(chart.x, values_along(chart, true)), y_(chart.y, values_along(chart, false)) {}

  std::string draw() {
    std::string svg = R"(<svg class="chart" viewBox="0 0 400 280" role="img" aria-label=")" +
                      html_escaped(chart_.title) + "\">" + axes();
    for (const chart_series& series : chart_.series) {
      if (!series.marked) continue;
      for (const chart_point& point : series.points) reserve({at(point), 8, 8});
    }
    for (const chart_series& series : chart_.series) svg += line(series);
    return svg + "</svg>";
  }

 private:
  static constexpr double left = 56;
  static constexpr double right = 388;
  static constexpr double top = 12;
  static constexpr double bottom = 236;
  static constexpr double character_width = 6.6;
  static constexpr std::size_t most_boxes = 400;  ///< Past this, nothing more is labelled.

  struct box {
    svg_point centre;
    double width;
    double height;
  };

  static std::vector<double> values_along(const page_chart& chart, bool across) {
    std::vector<double> values;
    for (const chart_series& series : chart.series) {
      for (const chart_point& point : series.points) {
        values.push_back(across ? point.x : point.y);
        if (!across) values.push_back(point.p99.value_or(point.p90.value_or(point.y)));
      }
    }
    return values;
  }

  static std::string text_at(svg_point where, std::string_view text, const std::string& style) {
    return html_element("text", text,
                        "class=\"" + style + "\" x=\"" + svg_number(where.x) + "\" y=\"" + svg_number(where.y) + '"');
  }

  double across(double value) const { return left + (right - left) * x_.place(value); }
  double up(double value) const { return bottom - (bottom - top) * y_.place(value); }
  svg_point at(const chart_point& point) const { return {across(point.x), up(point.y)}; }

  void reserve(const box& area) {
    if (taken_.size() < most_boxes) taken_.push_back(area);
  }

  /// Takes the room for a label, unless something is there.
  bool claim(svg_point centre, std::string_view text) {
    const box wanted{centre, character_width * static_cast<double>(display_width(text)), 11};
    const auto overlaps = [&](const box& other) {
      return 2 * std::abs(other.centre.x - centre.x) < other.width + wanted.width &&
             2 * std::abs(other.centre.y - centre.y) < other.height + wanted.height;
    };
    if (taken_.size() >= most_boxes || std::any_of(taken_.begin(), taken_.end(), overlaps)) return false;
    reserve(wanted);
    return true;
  }

  std::string axes() {
    std::string svg;
    for (const chart_tick& tick : y_.ticks()) {
      svg += svg_path("grid", 'M' + svg_point{left, up(tick.value)}.text() + 'H' + svg_number(right));
      svg += text_at({left - 6, up(tick.value) + 4}, tick.label, "tick end");
    }
    for (const chart_tick& tick : x_.ticks()) {
      const svg_point under{across(tick.value), bottom + 18};
      if (!claim(under, tick.label + ' ')) continue;
      svg += svg_path("axis", 'M' + svg_point{under.x, bottom}.text() + "v4") + text_at(under, tick.label, "tick");
    }
    svg += svg_path("axis", 'M' + svg_point{left, bottom}.text() + 'H' + svg_number(right));
    svg += text_at({(left + right) / 2, bottom + 38}, chart_.x.title + (chart_.x.logarithmic ? " (log)" : ""), "name");
    return svg + "<g transform=\"rotate(-90)\">" +
           text_at({-(top + bottom) / 2, 11}, chart_.y.title + (chart_.y.logarithmic ? " (log)" : ""), "name") + "</g>";
  }

  std::string point_label(const chart_point& point) {
    if (point.label.empty()) return {};
    for (const double rise : {11.0, -11.0}) {
      const svg_point centre{at(point).x, at(point).y - rise};
      if (centre.y < bottom - 5 && claim(centre, point.label)) {
        return text_at({centre.x, centre.y + 4}, point.label, "label");
      }
    }
    return {};
  }

  std::string line(const chart_series& series) {
    std::string steps;
    std::string marks;
    for (const chart_point& point : series.points) {
      const std::string here = at(point).text();
      steps += (steps.empty() ? 'M' : 'L') + here;
      if (point.p99) marks += svg_path("p99", 'M' + here + 'V' + svg_number(up(*point.p99)) + "m-4 0h8");
      if (point.p90) marks += svg_path("p90", 'M' + here + 'V' + svg_number(up(*point.p90)));
      if (series.marked) marks += svg_marker(series.style, at(point)) + point_label(point);
    }
    return "<g " + svg_series_class(series.style) + '>' + svg_path("line", steps) + marks + "</g>";
  }

  const page_chart& chart_;
  chart_scale x_;
  chart_scale y_;
  std::vector<box> taken_;
};

/// A small line from zero to the largest of `values`, which are two or more.
inline std::string svg_trend(const std::vector<double>& values) {
  const double most = *std::max_element(values.begin(), values.end());
  std::string steps;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double share = values[i] > 0 && std::isfinite(most) ? values[i] / most : 0;
    const svg_point point{100 * static_cast<double>(i) / static_cast<double>(values.size() - 1), 30 - 28 * share};
    steps += (i == 0 ? 'M' : 'L') + point.text();
  }
  return R"(<svg class="trend" viewBox="0 0 100 30" preserveAspectRatio="none" role="img" aria-label="Rate over the window">)" +
         svg_path("area", steps + "V30H0z") + svg_path("line", steps) + "</svg>";
}

}  // namespace speedmatrix::detail
