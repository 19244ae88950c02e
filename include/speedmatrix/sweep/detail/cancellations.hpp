#pragma once

#include <string>

namespace speedmatrix::detail {

/// What the requests that we have hung up on since the last drain may still be doing on the server.
struct cancellations {
  bool in_prefill{false};  ///< Some had no token yet. A forward pass can't be stopped, and gauges leave it out.
  bool may_run_on{false};  ///< Closing may not stop them on this server, and they could not be aborted.
  std::string abort_refusal{};
};

}  // namespace speedmatrix::detail
