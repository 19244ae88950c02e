#pragma once

#include <optional>
#include <string>
#include <utility>

#include "frontend/run/run_request.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

/// The result file of one run: which it is, whether it may be written, and its saves.
class result_store {
 public:
  explicit result_store(output_options options) : options_(std::move(options)) {}

  /// Finds what is wrong with the output, and changes nothing.
  result<void> check() const;

  /// The run to resume, if that was asked for and there is one.
  result<std::optional<sweep_result>> earlier_run() const;

  /// The first save, which takes a fresh name if none was given.
  result<void> begin(const sweep_result& planned);

  /// A failure leaves the last save whole. A pipe or a terminal can't take a text back, so it gets only the last one.
  result<void> save(const sweep_result& so_far, bool last);

  /// For a run that has measured nothing: removes the file, if we chose its name.
  void abandon();

  /// Empty until `begin` has succeeded, and if this run has no file.
  const std::string& path() const { return path_; }

 private:
  output_options options_;
  std::string path_;
  bool is_stream_{false};
};

}  // namespace speedmatrix::frontend
