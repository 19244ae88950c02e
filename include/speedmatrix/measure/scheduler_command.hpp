#pragma once

#include <cstddef>

#include "speedmatrix/core/detail/config.hpp"

namespace speedmatrix {

enum class scheduler_phase { starting, warming_up, measuring, finishing, done };

/// What the scheduler asks its caller to do.
struct scheduler_command {
  enum class kind { start, cancel };

  kind action{kind::start};
  std::size_t request{0};  ///< Counts up from 0.
  int stream{0};           ///< Below the concurrency. A stream carries one request at a time.

  bool operator==(const scheduler_command&) const = default;
};

}  // namespace speedmatrix
