#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/token_event.hpp"
#include "speedmatrix/measure/scheduler_command.hpp"
#include "speedmatrix/measure/scheduler_options.hpp"

namespace speedmatrix {

/// Holds a number of streams busy, warms up, and counts an exact, half-open window. It does no I/O and reads no clock.
/// A sweep's sustained cells run on the same code.
///
/// Tell it what happened to each request and when, in that request's order. After each call, carry out its commands,
/// and call `on_time` no later than `next_deadline()`. News of a request that has ended is ignored; an id that it never
/// gave out throws. Memory grows with requests, not with tokens. Not thread-safe.
class fixed_duration_scheduler {
 public:
  /// Throws std::invalid_argument unless concurrency and times are positive; the warm-up may be zero.
  SPEEDMATRIX_DECL explicit fixed_duration_scheduler(const scheduler_options& options);
  SPEEDMATRIX_DECL fixed_duration_scheduler(fixed_duration_scheduler&& other) noexcept;
  SPEEDMATRIX_DECL fixed_duration_scheduler& operator=(fixed_duration_scheduler&& other) noexcept;
  SPEEDMATRIX_DECL ~fixed_duration_scheduler();

  void start(time_point now) { on_time(now); }

  /// The request's first byte is being written. Without this call, its clock starts with its command.
  SPEEDMATRIX_DECL void on_sent(std::size_t request, time_point at);

  SPEEDMATRIX_DECL void on_event(std::size_t request, const token_event& event, time_point at);

  /// The reply is complete, and its stream is free.
  SPEEDMATRIX_DECL void on_finished(std::size_t request, time_point at);

  /// Records the request as failed, and ends the cell with that reason.
  SPEEDMATRIX_DECL void on_failed(std::size_t request, time_point at, std::string reason);

  SPEEDMATRIX_DECL void on_time(time_point now);

  /// Ends the cell without figures: a text looped, or the user gave up. The first verdict stands.
  SPEEDMATRIX_DECL void stop(cell_status status, std::string reason);

  SPEEDMATRIX_DECL std::optional<scheduler_command> next_command();

  /// `time_point::max()` when only an event can move things on.
  SPEEDMATRIX_DECL time_point next_deadline() const;

  SPEEDMATRIX_DECL scheduler_phase phase() const;
  SPEEDMATRIX_DECL bool done() const;

  /// So far, in or out of the window, and before any scaling.
  SPEEDMATRIX_DECL std::int64_t tokens() const;
  SPEEDMATRIX_DECL std::size_t requests_in_flight() const;
  SPEEDMATRIX_DECL std::optional<time_point> window_start() const;
  SPEEDMATRIX_DECL std::optional<time_point> window_end() const;

  /// The status, figures and warnings; naming the cell is left to the caller. Throws std::logic_error until `done()`.
  SPEEDMATRIX_DECL decode_cell summary() const;

  /// What became of each request, by its id. Until `done()`, one that is decoding shows only its first token.
  SPEEDMATRIX_DECL std::vector<request_result> requests() const;

 private:
  static std::optional<time_point> if_known(time_point edge) {
    return edge == time_point::max() ? std::nullopt : std::optional(edge);
  }

  /// The request's stream, if news of it is still of interest. Old news still tells the time.
  SPEEDMATRIX_DECL std::optional<std::size_t> stream_of(std::size_t request, time_point at);

  struct dispatcher;
  std::unique_ptr<dispatcher> dispatcher_;
};

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/measure/impl/fixed_duration_scheduler.ipp"
#endif
