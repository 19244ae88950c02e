#pragma once

#include <string>
#include <string_view>

#include "speedmatrix/core/result.hpp"

// Files and the standard streams. Each error names the path and the system's reason.

namespace speedmatrix::frontend {

/// The bytes of a file of at most 256 MiB. "-" is standard input. Every failure is `bad_input`.
result<std::string> read_file(const std::string& path);

/// Replaces a file's content, so that a crash or a full disk leaves the old text or the new, whole. A symbolic link is
/// followed, and a device or a pipe is written to: neither is replaced.
result<void> write_atomically(const std::string& path, std::string_view text);

/// Tries out what `write_atomically` needs, and leaves the file as it is.
result<void> check_writable(const std::string& path);

/// Writes to standard output. A reader that has left, as `head` does, is no failure.
result<void> print(std::string_view text);

/// Writes to standard error, whose failures there is no way to report.
void print_diagnostic(std::string_view text);

}  // namespace speedmatrix::frontend
