#pragma once

#include <memory>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/sim/engine_profile.hpp"
#include "speedmatrix/sim/service.hpp"
#include "speedmatrix/sim/simulation_options.hpp"

namespace speedmatrix {
namespace detail {
class engine_routes;
}

/// A model of a batching LLM server behind SGLang's HTTP routes. Not thread-safe.
///
///     virtual_transport link;
///     simulated_engine engine(link, lfm_profile());
///     link.serve(engine.service());
///
/// The loop must outlive the engine. Destroying the engine cuts its replies, and its service must not be called again.
class simulated_engine {
 public:
  /// Throws std::invalid_argument if a size, the speed or the tokens a step is out of range.
  SPEEDMATRIX_DECL explicit simulated_engine(event_loop& loop, engine_profile profile = {},
                                             simulation_options options = {});
  simulated_engine(const simulated_engine&) = delete;
  simulated_engine& operator=(const simulated_engine&) = delete;
  SPEEDMATRIX_DECL ~simulated_engine();

  SPEEDMATRIX_DECL http_service service();

  SPEEDMATRIX_DECL int running_requests() const;
  SPEEDMATRIX_DECL int queued_requests() const;

 private:
  std::unique_ptr<detail::engine_routes> routes_;
};

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/sim/impl/simulated_engine.ipp"
#endif
