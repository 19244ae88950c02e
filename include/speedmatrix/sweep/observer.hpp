#pragma once

#include <optional>
#include <string_view>

#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/time.hpp"

namespace speedmatrix {

enum class sweep_phase {
  connecting,   ///< Discovering the server, or waiting for it to start.
  calibrating,  ///< Sizing prompts.
  prefilling,
  preparing,  ///< Warming the prompt cache and opening connections.
  starting,   ///< Not every stream has delivered a token yet.
  warming_up,
  measuring,
  draining,
};

/// Where a sweep stands. The pointers last for the call; at most one is set.
struct sweep_progress {
  sweep_phase phase{sweep_phase::connecting};
  const prefill_point* point{nullptr};
  const decode_cell* cell{nullptr};
  double cell_fraction{0};                    ///< Of the window, from 0 to 1.
  std::optional<double> tokens_per_second{};  ///< Over the last second or so.
  int steps_done{0};                          ///< Prefill points and cells. Those that the plan skips don't count.
  int steps{0};
  nanoseconds time_left{};  ///< An estimate, which improves once prefill has been seen.
};

/// Follows a sweep, on the sweep's own thread. Only `on_progress` is called while timestamps are being taken: it must
/// return at once, and leave drawing to another thread. The others may take their time, and may call `sweep::stop`.
class sweep_observer {
 public:
  sweep_observer() = default;
  sweep_observer(const sweep_observer&) = delete;
  sweep_observer& operator=(const sweep_observer&) = delete;
  virtual ~sweep_observer() = default;

  /// The server is known and no load has been sent. Rows still to be measured are `pending`.
  virtual void on_plan(const sweep_result& /*planned*/, nanoseconds /*expected_time*/) {}

  /// At each change of phase, and about four times a second while a cell runs.
  virtual void on_progress(const sweep_progress& /*progress*/) {}

  /// A sentence that has been added to the run's notes.
  virtual void on_note(std::string_view /*note*/) {}

  /// A row has been measured, and `so_far` holds it: the moment to save. With `plan::repeat`, these come after each
  /// round, with the means so far.
  virtual void on_prefill(const prefill_point& /*point*/, const sweep_result& /*so_far*/) {}
  virtual void on_cell(const decode_cell& /*cell*/, const sweep_result& /*so_far*/) {}

  /// What the server's GPUs did during a window that has just closed, if the observer samples them.
  virtual std::optional<gpu_usage> gpu_usage_between(time_point /*start*/, time_point /*end*/) { return std::nullopt; }

  /// Each request that a row sent or had due, in order, once the row's requests have all been closed and before its
  /// `on_prefill` or `on_cell`. A row that failed has them too, and so has one that was interrupted and stays
  /// `pending`. A prefill point comes as a cell of the mode `prefill`. If the row ended before its window was placed,
  /// `window_start` is the time of that end.
  virtual void on_request(const request_result& /*request*/, const decode_cell& /*row*/, time_point /*window_start*/) {}
};

}  // namespace speedmatrix
