#pragma once

#include <string_view>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

/// The release of these headers. CMake reads the project's version from this line.
inline constexpr std::string_view version = "0.1.0";

}  // namespace speedmatrix
