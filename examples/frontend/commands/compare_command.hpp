#pragma once

#include <string>

#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

struct compare_arguments {
  std::string baseline{};   ///< BASELINE: "The earlier result"
  std::string candidate{};  ///< CANDIDATE: "The result to set against it"
  std::string format{};     ///< --format: "text, markdown or html (default: text, or as --output ends)"
  /// --max-regression: "Exit 1 for a slowdown beyond this percentage and the noise, or a cell no longer valid"
  std::string max_regression{};
  bool allow_simulated{false};  ///< --allow-simulated: "Allow a simulated result against a real one"
  std::string output{};         ///< --output: "Write the comparison to this file, not to standard output"
};

/// `speedmatrix compare`. Gives the exit status: 1 for a regression.
result<int> compare_command(const compare_arguments& arguments);

}  // namespace speedmatrix::frontend
