#pragma once

#include <functional>
#include <memory>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/measure/fixed_duration_scheduler.hpp"  // Programs written for 0.1.0 get it from here.
#include "speedmatrix/sweep/check_plan.hpp"
#include "speedmatrix/sweep/observer.hpp"
#include "speedmatrix/sweep/options.hpp"

namespace speedmatrix {

/// Measures prefill and the matrix of one server, on the transport's event loop.
///
/// The transport must outlive the sweep, and every call must be made on its thread. Destroying a sweep that is running
/// closes its requests at once, and its callback is not called.
class sweep {
 public:
  /// An error means that nothing was measured: `bad_input` for a bad plan or one that can't be resumed, `cancelled`
  /// for a stop before the plan was known, and any other for a server that can't be used. Whatever goes wrong later
  /// is in the result's rows and `run.outcome`.
  using callback = std::function<void(result<sweep_result>)>;

  SPEEDMATRIX_DECL sweep(transport& link, plan wanted, sweep_options options = {});
  sweep(const sweep&) = delete;
  sweep& operator=(const sweep&) = delete;
  SPEEDMATRIX_DECL ~sweep();

  /// `done` is called once, from the event loop, and may destroy the sweep. A second start throws std::logic_error.
  /// For co_await or a future, see `async_run` in async/sweep.hpp.
  SPEEDMATRIX_DECL void start(callback done);

  /// Cancels our requests, and ends with what has been measured.
  SPEEDMATRIX_DECL void stop();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/sweep/impl/sweep.ipp"
#endif
