#pragma once

#include <string>

#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

/// Whether this is our own host name, or the address of one of our interfaces. It asks no name server.
bool is_this_host(const std::string& host);

/// The program, such as "ssh", that listens on this port only to forward it to another machine. Empty if there is none,
/// or where the system does not tell.
std::string forwarder_on_port(int port);

/// The processor and the operating system.
hardware_info describe_this_host();

}  // namespace speedmatrix::frontend
