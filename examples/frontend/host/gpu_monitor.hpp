#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "frontend/host/child_process.hpp"
#include "frontend/host/gpu_readings.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix::frontend {

/// Asks nvidia-smi once, for the GPUs in `ids` ("0,1") or for all. Empty if it is missing or fails, and
/// an error if it can't be asked or takes over 3 s.
result<std::vector<gpu_reading>> list_gpus(const std::string& ids);

/// Keeps one nvidia-smi reporting twice a second, and reads it on a thread of its own.
class gpu_monitor {
 public:
  explicit gpu_monitor(const std::vector<gpu_reading>& gpus);
  ~gpu_monitor();

  /// Windows are asked for in order: readings from before `start` are dropped.
  std::optional<gpu_usage> usage_between(time_point start, time_point end);

 private:
  void collect();

  std::vector<int> indices_;
  child_process nvidia_smi_;
  std::mutex mutex_;
  std::vector<gpu_reading> readings_;
  std::atomic<bool> stopping_{false};
  std::thread reader_;
};

}  // namespace speedmatrix::frontend
