#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "frontend/host/file_descriptor.hpp"
#include "frontend/run/run_request.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

/// A result keeps a row, and beside it each of its rounds.
std::size_t copies_of_a_row(const plan& settings);

/// Refuses a plan whose result would be too large to read again.
result<void> check_result_size(const sweep_result& planned);

/// The result file of one run: which it is, whether it may be written, and its saves.
class result_store {
 public:
  /// Asked when the disk is full. True if it has freed some room.
  using room_maker = std::function<bool(const std::string& path, std::size_t bytes)>;

  result_store(output_options options, room_maker make_room)
      : options_(std::move(options)), make_room_(std::move(make_room)) {}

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
  room_maker make_room_;
  std::string path_;
  file_descriptor held_;  ///< The last save, whose lock keeps other sweeps off it.
  bool is_stream_{false};
};

}  // namespace speedmatrix::frontend
