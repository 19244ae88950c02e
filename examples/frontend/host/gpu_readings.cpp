#include "frontend/host/gpu_readings.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <numeric>

#include "speedmatrix/core/detail/read_number.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

using gpu_field = std::optional<double> gpu_reading::*;
using reduction = double (*)(const std::vector<double>&);

/// An idle GPU, even one that drives a desktop, holds less; a CUDA context with a model in it holds more.
constexpr double least_model_mib = 1024;
/// Readings come twice a second. A longer gap than this means that nvidia-smi hung or left.
constexpr std::chrono::seconds longest_gap{3};

std::optional<double> gpu_figure(std::string_view text) {
  const std::optional<double> value = detail::read_number<double>(text);
  return value >= 0.0 && value < 1e9 ? value : std::nullopt;
}

double sum(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double mean(const std::vector<double>& values) { return sum(values) / static_cast<double>(values.size()); }

double peak(const std::vector<double>& values) { return *std::max_element(values.begin(), values.end()); }

/// One GPU's values of a field in the window, or none if they leave a gap.
std::vector<double> values_throughout(const std::vector<gpu_reading>& readings, int index, gpu_field field,
                                      time_point start, time_point end) {
  std::vector<double> values;
  time_point last = start;
  for (const gpu_reading& reading : readings) {
    if (reading.index != index || reading.at < start || reading.at >= end || !(reading.*field)) continue;
    if (reading.at - last > longest_gap) return {};
    last = reading.at;
    values.push_back(*(reading.*field));
  }
  return end - last > longest_gap ? std::vector<double>() : values;
}

}  // namespace

std::optional<gpu_reading> parse_gpu_reading(std::string_view line) {
  std::array<std::optional<double>, 7> figures{};
  for (std::optional<double>& figure : figures) {
    const std::size_t comma = line.find(',');
    if (comma == std::string_view::npos) return std::nullopt;
    figure = gpu_figure(detail::trimmed(line.substr(0, comma)));
    line.remove_prefix(comma + 1);
  }
  const auto [index, watts, used, total, temperature, sm_clock, memory_clock] = figures;
  if (!index || *index != std::floor(*index)) return std::nullopt;
  const std::string_view name = detail::trimmed(line);
  return gpu_reading{.index = static_cast<int>(*index),
                     .watts = watts,
                     .memory_used_mib = used,
                     .memory_total_mib = total,
                     .temperature_celsius = temperature,
                     .sm_clock_mhz = sm_clock,
                     .memory_clock_mhz = memory_clock,
                     .name = name.starts_with('[') ? "" : detail::excerpt(name, 100)};
}

std::vector<gpu_reading> gpus_in_use(std::vector<gpu_reading> gpus) {
  const auto idle = [](const gpu_reading& gpu) {
    return gpu.memory_used_mib && *gpu.memory_used_mib < least_model_mib;
  };
  if (!std::all_of(gpus.begin(), gpus.end(), idle)) std::erase_if(gpus, idle);
  return gpus;
}

hardware_info describe_gpus(const std::vector<gpu_reading>& gpus) {
  std::vector<std::string> names;
  const double memory_mib = gpus.front().memory_total_mib.value_or(0);
  bool one_size = memory_mib > 0;
  for (const gpu_reading& gpu : gpus) {
    if (!gpu.name.empty() && std::find(names.begin(), names.end(), gpu.name) == names.end()) names.push_back(gpu.name);
    one_size &= gpu.memory_total_mib == memory_mib;
  }
  // A GPU that shares the system's memory has none of its own to report.
  return {.type = memory_mib > 0 ? "Discrete GPU" : "GPU",
          .gpu = detail::join(names, " + "),
          .gpu_count = static_cast<int>(gpus.size()),
          .gpu_memory_gib = one_size ? std::optional(memory_mib / 1024) : std::nullopt};
}

std::optional<gpu_usage> summarize_gpus(const std::vector<gpu_reading>& readings, const std::vector<int>& indices,
                                        time_point start, time_point end) {
  const auto figure = [&](gpu_field field, reduction over_time, reduction over_gpus) -> std::optional<double> {
    std::vector<double> each_gpu;
    for (const int index : indices) {
      const std::vector<double> values = values_throughout(readings, index, field, start, end);
      if (values.empty()) return std::nullopt;
      each_gpu.push_back(over_time(values));
    }
    return each_gpu.empty() ? std::nullopt : std::optional(over_gpus(each_gpu));
  };
  const gpu_usage usage{.mean_watts = figure(&gpu_reading::watts, mean, sum),
                        .peak_memory_mib = figure(&gpu_reading::memory_used_mib, peak, sum),
                        .peak_temperature_celsius = figure(&gpu_reading::temperature_celsius, peak, peak),
                        .mean_sm_clock_mhz = figure(&gpu_reading::sm_clock_mhz, mean, mean),
                        .mean_memory_clock_mhz = figure(&gpu_reading::memory_clock_mhz, mean, mean)};
  return usage == gpu_usage{} ? std::nullopt : std::optional(usage);
}

std::string missing_figures_note(const std::optional<gpu_usage>& usage) {
  if (!usage) {
    return "Some cells have no GPU figures, because nvidia-smi did not report throughout their windows. It is asked "
           "twice a second: check that it runs, or lengthen the window.";
  }
  if (usage->mean_watts) return {};
  return "Some cells have no power figures, because nvidia-smi did not give every GPU's power throughout their "
         "windows.";
}

}  // namespace speedmatrix::frontend
