#pragma once

#include <string>
#include <string_view>

namespace speedmatrix::frontend {

/// A launch command in which each key, token, password or secret reads "<redacted>". It may be written for a POSIX
/// shell, PowerShell or cmd, or as JSON or YAML. In doubt, too much is masked.
std::string without_credentials(std::string_view command);

}  // namespace speedmatrix::frontend
