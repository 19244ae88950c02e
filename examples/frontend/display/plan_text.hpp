#pragma once

#include <string>

#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

/// What a sweep is about to do, for 80 columns: the server, the axes, the cells that it skips and the time it needs.
std::string plan_text(const sweep_result& planned, nanoseconds expected_time);

/// One more entry in the style of `plan_text`.
std::string plan_entry(const std::string& label, const std::string& text);

}  // namespace speedmatrix::frontend
