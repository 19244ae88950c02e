#pragma once

#include <string>

#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

/// speedmatrix simulate: "Serve a simulated engine on loopback, for any OpenAI-compatible client"
struct simulate_arguments {
  std::string profile{"lfm"};  ///< --profile NAME: "The engine to simulate: lfm or ministral"
  std::string port{"8000"};    ///< --port N: "The port on 127.0.0.1; 0 picks a free one"
  std::string speed{"1"};      ///< --speed X: "Run X times as fast as the profile"
  std::string api_key{};       ///< --api-key KEY: "Refuse requests without this key"
};

/// Prints the server's address on a line of its own, then serves until SIGINT or SIGTERM.
result<int> simulate_command(const simulate_arguments& arguments);

}  // namespace speedmatrix::frontend
