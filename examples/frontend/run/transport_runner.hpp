#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/server_options.hpp"

namespace speedmatrix::frontend {

/// A transport with the loop that drives it, behind an interface that keeps Asio and the simulator in one file each.
class transport_runner {
 public:
  transport_runner() = default;
  transport_runner(const transport_runner&) = delete;
  transport_runner& operator=(const transport_runner&) = delete;
  virtual ~transport_runner() = default;

  virtual transport& server() = 0;

  /// The servers beside that one.
  virtual std::vector<transport*> replicas() { return {}; }

  /// For `sweep_options::workers`.
  virtual std::vector<std::vector<transport*>> workers() = 0;

  /// Runs callbacks until one of them calls `finish`. It may be called again.
  virtual void run() = 0;
  virtual void finish() {}

  /// The first server's port, if every server's address is one of this host's.
  virtual std::optional<int> local_port() const { return std::nullopt; }

  /// What a report says in place of the hardware's type, if the server is simulated.
  virtual std::string simulated_hardware() const { return {}; }
};

/// Checks the addresses, and connects to nothing yet.
result<std::unique_ptr<transport_runner>> make_live_runner(const std::vector<server_options>& servers, int workers);

result<std::unique_ptr<transport_runner>> make_simulated_runner(const std::string& profile, int workers);

}  // namespace speedmatrix::frontend
