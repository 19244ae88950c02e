#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "frontend/host/growing_file.hpp"
#include "frontend/run/run_request.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"

namespace speedmatrix::frontend {

/// The file of `--requests-output`. It grows a row at a time, and a row that can't be written whole is left out.
class request_store {
 public:
  explicit request_store(output_options options) : options_(std::move(options)) {}

  /// Finds what is wrong with the file's name, and changes nothing.
  result<void> check(bool has_earlier_run) const;

  /// Opens the file. A resumed run keeps the lines of the rounds that it keeps; the others are measured again.
  result<void> begin(const sweep_result& planned);

  void add(const request_result& request, const decode_cell& row, time_point window_start);

  /// Puts the lines since the last call on the disk.
  result<void> end_row();

  /// Gives up the lines of the latest rows, because the result matters more. False if there are none to give.
  bool make_room_for(const std::string& result_path, std::size_t bytes);

  /// Empty if this run has no such file.
  const std::string& path() const { return options_.requests_path; }

  /// Rows that are in the result and not in the file, with the cause for the last of them.
  std::int64_t lost_rows() const { return lost_rows_; }
  const std::string& cause_of_loss() const { return cause_of_loss_; }

 private:
  output_options options_;
  growing_file file_;
  bool simulated_{false};
  std::int64_t lost_rows_{0};
  std::string cause_of_loss_;
};

}  // namespace speedmatrix::frontend
