#include "frontend/host/gpu_monitor.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

#include "frontend/host/process.hpp"

namespace speedmatrix::frontend {
namespace {

constexpr std::chrono::milliseconds read_patience{100};
/// An hour of 32 GPUs. Past it the older half goes.
constexpr std::size_t most_readings = 250'000;

std::vector<std::string> nvidia_smi_command(const std::string& extra) {
  std::vector<std::string> command{"nvidia-smi", std::string(gpu_query), "--format=csv,noheader,nounits"};
  if (!extra.empty()) command.push_back(extra);
  return command;
}

}  // namespace

result<std::vector<gpu_reading>> list_gpus(const std::string& ids) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  child_process nvidia_smi(nvidia_smi_command(ids.empty() ? "" : "--id=" + ids));
  if (nvidia_smi.lacks_terminal())
    return error{error_kind::broken, "no pseudo-terminal could be opened for nvidia-smi"};
  std::vector<gpu_reading> gpus;
  while (std::chrono::steady_clock::now() < deadline && !interrupted()) {
    if (const std::optional<std::string> line = nvidia_smi.read_line(read_patience)) {
      if (std::optional<gpu_reading> gpu = parse_gpu_reading(*line)) gpus.push_back(std::move(*gpu));
    } else if (nvidia_smi.ended()) {
      return gpus;
    }
  }
  return error{error_kind::broken, "the GPUs were not listed within 3 s"};
}

gpu_monitor::gpu_monitor(const std::vector<gpu_reading>& gpus) : nvidia_smi_(nvidia_smi_command("--loop-ms=500")) {
  for (const gpu_reading& gpu : gpus) indices_.push_back(gpu.index);
  reader_ = std::thread([this] { collect(); });
}

gpu_monitor::~gpu_monitor() {
  stopping_ = true;
  reader_.join();
}

std::optional<gpu_usage> gpu_monitor::usage_between(time_point start, time_point end) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(readings_, [&](const gpu_reading& reading) { return reading.at < start; });
  return summarize_gpus(readings_, indices_, start, end);
}

void gpu_monitor::collect() {
  while (!stopping_ && !nvidia_smi_.ended()) {
    std::optional<gpu_reading> reading = parse_gpu_reading(nvidia_smi_.read_line(read_patience).value_or(""));
    if (!reading) continue;
    reading->at = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex_);
    if (readings_.size() == most_readings) readings_.erase(readings_.begin(), readings_.begin() + most_readings / 2);
    readings_.push_back(std::move(*reading));
  }
}

}  // namespace speedmatrix::frontend
