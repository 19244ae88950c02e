#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

/// One `key = value` of a plan file.
struct plan_file_entry {
  std::size_t line{};
  std::string key{};
  std::vector<std::string> values{};  ///< One, unless it is an array.
  bool is_array{false};
  bool is_quoted{false};  ///< Its one value is a string, so "false" is text.
};

/// Reads TOML whose values are strings, numbers, booleans and arrays of them. An error starts with the line, as in
/// "line 3 …", and never repeats it, since it may hold a secret.
result<std::vector<plan_file_entry>> parse_plan_file(const std::string& bytes);

}  // namespace speedmatrix::frontend
