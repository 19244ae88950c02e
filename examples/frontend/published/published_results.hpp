#pragma once

#include <string_view>

namespace speedmatrix::frontend {

/// The text of examples/published/<name>.json, which the build embeds. Empty for any other name.
std::string_view published_json(std::string_view name);

}  // namespace speedmatrix::frontend
