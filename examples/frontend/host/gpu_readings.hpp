#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/time.hpp"

// What nvidia-smi prints, and what follows from it. No I/O.

namespace speedmatrix::frontend {

/// The name comes last, because it may hold a comma.
inline constexpr std::string_view gpu_query =
    "--query-gpu=index,power.draw,memory.used,memory.total,temperature.gpu,clocks.sm,clocks.mem,name";

/// One GPU at one moment. A figure that the GPU does not report, such as "[N/A]", is empty.
struct gpu_reading {
  int index{0};
  std::optional<double> watts{};
  std::optional<double> memory_used_mib{};
  std::optional<double> memory_total_mib{};
  std::optional<double> temperature_celsius{};
  std::optional<double> sm_clock_mhz{};
  std::optional<double> memory_clock_mhz{};
  std::string name{};
  time_point at{};
};

/// One line of `gpu_query` under `--format=csv,noheader,nounits`. Any other line gives nothing.
std::optional<gpu_reading> parse_gpu_reading(std::string_view line);

/// The GPUs that hold a model, going by their memory in use. All of them, if none does.
std::vector<gpu_reading> gpus_in_use(std::vector<gpu_reading> gpus);

/// The GPU fields of a report. `gpus` is not empty.
hardware_info describe_gpus(const std::vector<gpu_reading>& gpus);

/// What the GPUs of these indices did in a window. A figure is given only if each of them reported it throughout:
/// the watts of half the GPUs, or of half the window, would be a wrong number. `readings` are in order of time.
std::optional<gpu_usage> summarize_gpus(const std::vector<gpu_reading>& readings, const std::vector<int>& indices,
                                        time_point start, time_point end);

/// What the reader should know if a window has no GPU figures, or no power. Otherwise empty.
std::string missing_figures_note(const std::optional<gpu_usage>& usage);

}  // namespace speedmatrix::frontend
