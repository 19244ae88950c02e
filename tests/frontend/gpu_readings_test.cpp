#include "frontend/host/gpu_readings.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <optional>
#include <vector>

namespace speedmatrix::frontend::gpu_readings_test {

time_point at(double seconds) { return time_point{} + from_seconds(seconds); }

/// Twice a second over [from, to).
void add_readings(std::vector<gpu_reading>& readings, gpu_reading reading, double from, double to) {
  for (reading.at = at(from); reading.at < at(to); reading.at += std::chrono::milliseconds(500)) {
    readings.push_back(reading);
  }
}

TEST(gpu_readings, reads_each_field_of_the_query) {
  const auto gpu = parse_gpu_reading("1, 412.37, 76412, 97887, 61, 2430, 12481, NVIDIA RTX PRO 6000, Server\r");
  ASSERT_TRUE(gpu);
  EXPECT_EQ(gpu->index, 1);
  EXPECT_EQ(gpu->watts, 412.37);
  EXPECT_EQ(gpu->memory_used_mib, 76412);
  EXPECT_EQ(gpu->memory_total_mib, 97887);
  EXPECT_EQ(gpu->temperature_celsius, 61);
  EXPECT_EQ(gpu->sm_clock_mhz, 2430);
  EXPECT_EQ(gpu->memory_clock_mhz, 12481);
  EXPECT_EQ(gpu->name, "NVIDIA RTX PRO 6000, Server");
}

TEST(gpu_readings, a_field_that_is_no_figure_is_empty_and_never_zero) {
  const auto gpu = parse_gpu_reading("0, [N/A], [Not Supported], nan, 44, -1, inf, [Unknown Error]");
  ASSERT_TRUE(gpu);
  EXPECT_EQ(gpu->temperature_celsius, 44);
  EXPECT_FALSE(gpu->watts || gpu->memory_used_mib || gpu->memory_total_mib || gpu->sm_clock_mhz ||
               gpu->memory_clock_mhz);
  EXPECT_EQ(gpu->name, "");
}

TEST(gpu_readings, other_lines_give_nothing) {
  for (const char* line : {"", "No devices were found", "0, 1, 2", "index, a, b, c, d, e, f, name",
                           "0.5, 1, 1, 1, 1, 1, 1, x", "1e12, 1, 1, 1, 1, 1, 1, x"}) {
    EXPECT_FALSE(parse_gpu_reading(line)) << line;
  }
}

TEST(gpu_readings, idle_gpus_are_left_out_unless_all_are_idle) {
  const gpu_reading idle{.index = 0, .memory_used_mib = 4};
  const gpu_reading busy{.index = 1, .memory_used_mib = 70'000};
  const auto chosen = gpus_in_use({idle, busy});
  ASSERT_EQ(chosen.size(), 1U);
  EXPECT_EQ(chosen[0].index, 1);
  EXPECT_EQ(gpus_in_use({idle, idle}).size(), 2U);
}

TEST(gpu_readings, unlike_gpus_have_no_one_size) {
  const gpu_reading big{.memory_total_mib = 81'920, .name = "A100"};
  const gpu_reading small{.memory_total_mib = 24'576, .name = "L4"};
  EXPECT_EQ(describe_gpus({big, big}),
            (hardware_info{.type = "Discrete GPU", .gpu = "A100", .gpu_count = 2, .gpu_memory_gib = 80}));
  EXPECT_EQ(describe_gpus({big, small}), (hardware_info{.type = "Discrete GPU", .gpu = "A100 + L4", .gpu_count = 2}));
}

TEST(gpu_readings, a_window_sums_power_and_memory_over_the_chosen_gpus) {
  std::vector<gpu_reading> readings;
  add_readings(readings, {0, 900, 9, {}, 99, 9, 9}, 0, 10);  // Before the window.
  add_readings(readings, {0, 300, 1000, {}, 60, 2000, 8000}, 10, 15);
  add_readings(readings, {0, 400, 3000, {}, 70, 2200, 8000}, 15, 20);
  add_readings(readings, {1, 100, 500, {}, 50, 1900, 8000}, 10, 20);
  add_readings(readings, {2, 700, 500, {}, 90, 1000, 1000}, 10, 20);  // Not the server's.
  add_readings(readings, {1, 900, 9000, {}, 99, 9, 9}, 20, 21);       // After it.
  EXPECT_EQ(summarize_gpus(readings, {0, 1}, at(10), at(20)), (gpu_usage{450, 3500, 70, 2000, 8000}));
}

TEST(gpu_readings, there_are_no_watts_unless_every_gpu_reports_them) {
  std::vector<gpu_reading> readings;
  add_readings(readings, {.index = 0, .watts = 300, .temperature_celsius = 60}, 0, 10);
  add_readings(readings, {.index = 1, .temperature_celsius = 65}, 0, 10);
  EXPECT_EQ(summarize_gpus(readings, {0, 1}, at(0), at(10)), gpu_usage{.peak_temperature_celsius = 65});
}

TEST(gpu_readings, a_window_with_a_gap_has_no_figures) {
  std::vector<gpu_reading> readings;
  add_readings(readings, {.watts = 300}, 0, 10);
  add_readings(readings, {.watts = 300}, 20, 30);
  EXPECT_TRUE(summarize_gpus(readings, {0}, at(0), at(10)));
  EXPECT_FALSE(summarize_gpus(readings, {0}, at(0), at(15)));
  EXPECT_FALSE(summarize_gpus(readings, {0}, at(0), at(30)));
  EXPECT_FALSE(summarize_gpus(readings, {0}, at(15), at(30)));
  EXPECT_FALSE(summarize_gpus({}, {0}, at(0), at(1)));
}

}  // namespace speedmatrix::frontend::gpu_readings_test
