#pragma once

#include <memory>
#include <optional>
#include <string>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/server_options.hpp"

namespace speedmatrix::frontend {

/// A transport with the loop that drives it, behind an interface that keeps Asio and the simulator in one file each.
class server_link {
 public:
  server_link() = default;
  server_link(const server_link&) = delete;
  server_link& operator=(const server_link&) = delete;
  virtual ~server_link() = default;

  virtual transport& server() = 0;

  /// Runs callbacks until one of them calls `finish`. It may be called again.
  virtual void run() = 0;
  virtual void finish() {}

  /// The server's port, if its address is one of this host's.
  virtual std::optional<int> local_port() const { return std::nullopt; }

  /// What a report says in place of the hardware's type, if the link knows that there is none.
  virtual std::string in_place_of_hardware() const { return {}; }
};

/// Checks the address, and connects to nothing yet.
result<std::unique_ptr<server_link>> make_live_link(const server_options& options);

result<std::unique_ptr<server_link>> make_simulated_link(const std::string& profile);

}  // namespace speedmatrix::frontend
