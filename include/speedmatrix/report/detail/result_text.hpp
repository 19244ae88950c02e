#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/report/detail/record_json.hpp"

// The layout of a result file. Cells are written one at a time, because a tree of them all takes several times the
// memory of their text.

namespace speedmatrix::detail {

inline std::string indented_cell(const decode_cell& cell) {
  std::string text;
  for (const char c : json_text(record_writer::write(cell), 2)) {
    text += c;
    if (c == '\n') text += "    ";
  }
  return text;
}

inline nlohmann::ordered_json without_empty_keys(const nlohmann::ordered_json& row) {
  nlohmann::ordered_json known;
  for (const auto& item : row.items()) {
    if (!item.value().empty()) known[item.key()] = item.value();
  }
  if (!known.contains("rounds")) return known;
  for (auto& round : known["rounds"]) round = without_empty_keys(round);
  return known;
}

inline std::string compact_cell(const decode_cell& cell) {
  return json_text(without_empty_keys(record_writer::write(cell)));
}

/// `head` is the rest of the document, and ends with the empty list that the cells go into.
inline std::string result_text(const nlohmann::ordered_json& head, const std::vector<decode_cell>& cells) {
  std::string text = json_text(head, 2) + '\n';
  if (cells.empty()) return text;
  const std::size_t list_start = text.rfind(']');
  const auto fits_with = [&](const auto& cell_text, std::size_t max_bytes) {
    text.resize(list_start);
    for (const decode_cell& cell : cells) {
      text.append(&cell == cells.data() ? "\n    " : ",\n    ").append(cell_text(cell));
      if (text.size() > max_bytes) return false;
    }
    return text.append("\n  ]\n}\n").size() <= max_bytes;
  };
  if (!fits_with(indented_cell, max_result_file_bytes)) fits_with(compact_cell, text.max_size());
  return text;
}

}  // namespace speedmatrix::detail
