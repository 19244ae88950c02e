#pragma once

#include <string>
#include <vector>

#include "frontend/display/progress_text.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

struct screen {
  int columns{80};
  int rows{24};
  bool color{false};
};

/// One frame: the matrix so far, then what is happening now. It has fewer lines than the screen, each narrower than
/// the screen; where the matrix is larger, the part around the current row is shown.
std::vector<std::string> live_frame(const sweep_result& so_far, const progress_snapshot& progress, const screen& size);

}  // namespace speedmatrix::frontend
