#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "frontend/host/file_descriptor.hpp"
#include "speedmatrix/core/result.hpp"

// Files and the standard streams. Each error names the path and the system's reason.

namespace speedmatrix::frontend {

/// "can't write 'name': No space left on device"
error file_error(error_kind kind, std::string_view verb, const std::string& path, int code);

/// 0, or the system's error code.
int write_all(int file, std::string_view text);

/// An empty file, as mktemp leaves, has nothing to lose.
bool has_content(const std::string& path);

/// "-", or the file, pipe or terminal that standard output goes to. /dev/null can be shared.
bool leads_to_standard_output(const std::string& path);

/// The folder that the file is in or will be in, after any symbolic links.
std::string folder_holding(const std::string& path);

/// Whether two names lead to one regular file, or will once it is written.
bool is_same_file(const std::string& first, const std::string& second);

/// Whether writing `output` would replace what `read_file` finds at `input`.
bool writes_over(const std::string& output, const std::string& input);

/// The bytes of a file of at most `max_mib` MiB. "-" is standard input. Every failure is `bad_input`.
result<std::string> read_file(const std::string& path, std::size_t max_mib = 256);

/// Replaces a file's content, so that a crash or a full disk leaves the old text or the new, whole. A symbolic link is
/// followed, and a device or a pipe is written to: neither is replaced.
result<void> write_atomically(const std::string& path, std::string_view text);

/// The same for a text too long to hold: `content` hands it to the sink in pieces.
using text_sink = std::function<void(std::string_view)>;
using text_source = std::function<void(const text_sink&)>;
result<void> write_atomically(const std::string& path, const text_source& content);

/// `write_atomically` for a file that stays locked for as long as `held` is open. 0, or the system's error code.
int replace_and_hold(const std::string& path, std::string_view text, file_descriptor& held);

/// Tries out what `write_atomically` needs, and leaves the file as it is.
result<void> check_writable(const std::string& path);

/// Writes to standard output. A reader that has left, as `head` does, is no failure.
result<void> print(std::string_view text);

/// Writes to standard error, whose failures there is no way to report.
void print_diagnostic(std::string_view text);

}  // namespace speedmatrix::frontend
