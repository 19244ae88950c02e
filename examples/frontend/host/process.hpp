#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/result.hpp"

// What belongs to the process as a whole: its entry, its signals and its limit on open files.

namespace speedmatrix::frontend {

/// The body of a `main`. Prints an error as one line, and turns it into the exit status.
int program_main(std::string_view name, int argc, char** argv,
                 const std::function<result<int>(const std::vector<std::string>& arguments)>& body);

/// From now on SIGINT, SIGTERM and SIGHUP only set `interrupted()`. A second Ctrl-C exits at once.
void catch_interrupts(bool erase_live_view);

bool interrupted();

/// Makes room for this many connections, or says which limit is in the way.
result<void> reserve_connections(int count);

}  // namespace speedmatrix::frontend
