#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

enum class simulated_fault_kind {
  http_status,  ///< Refuse the request with `status`.
  error_event,  ///< End the stream with an error event whose code is `status`.
  cut,          ///< Close the connection.
  stall,        ///< Send nothing more.
};

struct simulated_fault {
  simulated_fault_kind kind{simulated_fault_kind::http_status};
  int status{500};
  std::int64_t after_tokens{0};  ///< It strikes once this many have been sent. A refusal comes at once.
};

/// How a simulated engine is run, and what goes wrong with it.
struct simulation_options {
  double speed{1};        ///< Divides every cost.
  std::string api_key{};  ///< If set, every route but /health and /metrics needs it.

  /// Asked at each step of each request. From the first yes, that reply repeats itself.
  std::function<bool(std::int64_t prompt_tokens, int running_requests)> loops_when{};

  /// Asked once as a request arrives. `requests` counts the running, the queued and this one.
  std::function<std::optional<simulated_fault>(std::int64_t prompt_tokens, int requests)> fault_when{};

  /// Go on generating for a client that has left, as some SGLang builds do. Only an earlier abort by id stops it.
  bool ignores_disconnects{false};
};

}  // namespace speedmatrix
