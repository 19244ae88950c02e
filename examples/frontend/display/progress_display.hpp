#pragma once

#include <memory>
#include <string>
#include <thread>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::frontend {

enum class display_mode { automatic, live, plain };

/// Owns standard error during a sweep, and writes to it from a thread of its own: the live view on a terminal, plain
/// lines in a log. No call waits for the stream except `flush`, and that only for a moment.
class progress_display {
 public:
  explicit progress_display(display_mode mode);
  progress_display(const progress_display&) = delete;
  progress_display& operator=(const progress_display&) = delete;
  ~progress_display();

  bool is_live() const { return live_; }

  /// Whole lines, which stay above the live view.
  void write_lines(const std::string& lines);

  void show(const sweep_progress& progress);
  void show(const sweep_result& so_far);

  /// Takes the live view off the screen for good, so that the page can follow.
  void end_progress();

  /// Waits until all lines are written, or until it is clear that nobody reads.
  void flush();

 private:
  class writer;

  bool live_;
  std::shared_ptr<writer> writer_;  ///< Shared with the thread, which we abandon if it is stuck in a write.
  std::thread thread_;
};

}  // namespace speedmatrix::frontend
