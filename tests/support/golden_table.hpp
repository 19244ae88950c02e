#pragma once

#include <fstream>
#include <istream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>

// The tables of tests/data/golden/: a line of headings, then a row a line, with spaces between the columns.

namespace speedmatrix::test_support {

using golden_row = std::map<std::string, std::string>;  ///< By heading.

inline std::vector<golden_row> read_golden_table(std::istream& text) {
  std::string line;
  std::getline(text, line);
  std::istringstream first_line(line);
  const std::vector<std::string> headings(std::istream_iterator<std::string>(first_line), {});
  std::vector<golden_row> rows;
  while (std::getline(text, line)) {
    std::istringstream words(line);
    golden_row& row = rows.emplace_back();
    for (const std::string& heading : headings) words >> row[heading];
  }
  return rows;
}

/// No rows if there is no such file.
inline std::vector<golden_row> golden_table(const std::string& name) {
  std::ifstream file(SPEEDMATRIX_TEST_DATA "/golden/" + name + ".txt");
  return read_golden_table(file);
}

}  // namespace speedmatrix::test_support
