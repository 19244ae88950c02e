#pragma once

#include <string>
#include <string_view>

namespace speedmatrix::frontend {

/// A shell command in which each key, token, password or secret reads "<redacted>".
std::string without_credentials(std::string_view command);

}  // namespace speedmatrix::frontend
