#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "frontend/host/gpu_readings.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "support/fuzz_input.hpp"

namespace {

using speedmatrix::wire_checks::require;

bool is_figure(const std::optional<double>& value) { return !value || (std::isfinite(*value) && *value >= 0); }

}  // namespace

// Whatever nvidia-smi prints, each figure is a finite number or absent, and no name can steer a terminal.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace speedmatrix;
  std::istringstream output(std::string(reinterpret_cast<const char*>(data), size));
  std::vector<frontend::gpu_reading> readings;
  for (std::string line; std::getline(output, line);) {
    const auto reading = frontend::parse_gpu_reading(line);
    const auto padded = frontend::parse_gpu_reading(' ' + line + '\r');
    require(reading.has_value() == padded.has_value());
    if (!reading) continue;
    require(reading->index >= 0 && reading->watts == padded->watts && reading->name == padded->name);
    require(speedmatrix::detail::printable(reading->name) == reading->name);
    readings.push_back(*reading);
  }
  if (readings.empty()) return 0;

  const auto in_use = frontend::gpus_in_use(readings);
  require(!in_use.empty() && is_figure(frontend::describe_gpus(in_use).gpu_memory_gib));
  const time_point start{};
  const auto usage = frontend::summarize_gpus(readings, {readings[0].index}, start, start + std::chrono::seconds(1));
  require(!readings[0].watts || (usage && usage->mean_watts));
  if (usage) {
    require(is_figure(usage->mean_watts) && is_figure(usage->peak_memory_mib) &&
            is_figure(usage->peak_temperature_celsius) && is_figure(usage->mean_sm_clock_mhz) &&
            is_figure(usage->mean_memory_clock_mhz));
  }
  return 0;
}
