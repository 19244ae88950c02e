// Simulated sweeps on virtual time give the figures in tests/data/golden/. Statuses, warnings, totals and TTFT are
// those of release 0.1.0. Per-request speed, time between tokens and goodput follow docs/method.md as it stands.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <fstream>
#include <iomanip>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"
#include "speedmatrix/sweep/sweep.hpp"
#include "support/golden_table.hpp"

namespace speedmatrix::golden_test {

using namespace std::chrono_literals;
using test_support::golden_row;
using table_line = std::array<std::string, 14>;

sweep_result simulate(const engine_profile& profile, const plan& settings) {
  virtual_transport link;
  simulated_engine engine(link, profile);
  link.serve(engine.service());
  std::optional<result<sweep_result>> outcome;
  sweep measurement(link, settings);
  measurement.start([&](result<sweep_result> done) { outcome = std::move(done); });
  link.run();
  return outcome.value().value();
}

template <class Number>
std::string figure(const std::optional<Number>& value) {
  if (!value) return "-";
  std::ostringstream text;
  text << std::setprecision(8) << *value;
  return text.str();
}

std::string status_name(cell_status status) {
  constexpr std::array names{"valid", "looped", "over_capacity", "not_run", "failed"};
  return names.at(static_cast<std::size_t>(status));
}

/// Sorted, because their order is no promise.
std::string codes_of(std::vector<warning> warnings) {
  std::ranges::sort(warnings, {}, &warning::code);
  std::string codes;
  for (const warning& doubt : warnings) codes += (codes.empty() ? "" : ",") + doubt.code;
  return codes.empty() ? "-" : codes;
}

table_line line_of(const prefill_point& point) {
  table_line line{"prefill",
                  std::to_string(point.context),
                  "1",
                  status_name(point.status),
                  codes_of(point.warnings),
                  figure(point.tokens_per_second),
                  figure(point.ttft_ms)};
  std::ranges::replace(line, std::string(), std::string("-"));
  return line;
}

table_line line_of(const decode_cell& cell) {
  return {cell.mode,
          std::to_string(cell.context),
          cell.request_rate ? figure(cell.request_rate) + "/s" : std::to_string(cell.concurrency),
          status_name(cell.status),
          codes_of(cell.warnings),
          figure(cell.total_tokens_per_second),
          figure(cell.ttft_ms),
          figure(cell.per_request_tokens_per_second),
          figure(cell.time_between_tokens_ms),
          figure(cell.output_tokens),
          figure(cell.completed_requests),
          figure(cell.slo_share),
          figure(cell.goodput_tokens_per_second),
          figure(cell.measured_seconds)};
}

std::string table_of(const sweep_result& run) {
  std::vector<table_line> lines{{"mode", "context", "load", "status", "warnings", "tok/s", "ttft_ms", "request_tok/s",
                                 "tbt_ms", "tokens", "completed", "slo_share", "goodput", "seconds"}};
  for (const prefill_point& point : run.prefill) lines.push_back(line_of(point));
  for (const decode_cell& cell : run.decode) lines.push_back(line_of(cell));

  std::array<std::size_t, std::tuple_size_v<table_line>> widths{};
  for (const table_line& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const table_line& line : lines) {
    for (std::size_t i = 0; i + 1 < line.size(); ++i)
      text += line[i] + std::string(widths[i] - line[i].size() + 1, ' ');
    text += line.back() + '\n';
  }
  return text;
}

/// Numbers may differ by one part in a million, and words not at all.
bool agree(const std::string& golden, const std::string& measured) {
  double expected = 0;
  double actual = 0;
  const bool numbers = std::istringstream(golden) >> expected && std::istringstream(measured) >> actual;
  return numbers ? std::abs(actual - expected) <= 1e-6 * std::abs(expected) : golden == measured;
}

std::string differences(const std::vector<golden_row>& golden, const std::vector<golden_row>& measured) {
  std::ostringstream found;
  if (measured.size() != golden.size()) found << measured.size() << " rows, not " << golden.size() << '\n';
  for (std::size_t i = 0; i < std::min(golden.size(), measured.size()); ++i) {
    const golden_row& row = golden[i];
    for (const auto& [heading, expected] : row) {
      const std::string& actual = measured[i].at(heading);
      if (agree(expected, actual)) continue;
      found << row.at("mode") << ' ' << row.at("context") << " x " << row.at("load") << ": " << heading << " is "
            << actual << ", not " << expected << '\n';
    }
  }
  return found.str();
}

void expect_golden(const std::string& name, const engine_profile& profile, const plan& settings) {
  const sweep_result run = simulate(profile, settings);
  EXPECT_TRUE(run.simulated);
  EXPECT_EQ(run.run.outcome, run_outcome::finished);

  const std::string table = table_of(run);
  std::istringstream text(table);
  const std::string found = differences(test_support::golden_table(name), test_support::read_golden_table(text));
  if (found.empty()) return;
  const std::string path = testing::TempDir() + "speedmatrix_golden_" + name + ".txt";
  std::ofstream(path) << table;
  ADD_FAILURE() << "Against tests/data/golden/" << name << ".txt:\n" << found << "This run's table is in " << path;
}

constexpr service_target target{.ttft = 1s, .tokens_per_second = 30};

TEST(Golden, TheFullLfmSweep) { expect_golden("lfm", lfm_profile(), {}); }

TEST(Golden, TheFullMinistralSweep) { expect_golden("ministral", ministral_profile(), {}); }

TEST(Golden, ABurstAfterWarmupRequests) {
  expect_golden("burst", lfm_profile(),
                {.contexts = {2048, 8192},
                 .concurrency = {1, 4, 16},
                 .skip_prefill = true,
                 .sustained = false,
                 .burst = burst_plan{.requests = 12, .warmup_requests = 3},
                 .slo = service_target{.ttft = 300ms},
                 .max_tokens = 128});
}

TEST(Golden, AnOpenLoopThatKeepsUpAndOneThatFallsBehind) {
  expect_golden("open_loop", lfm_profile(),
                {.contexts = {8192},
                 .skip_prefill = true,
                 .sustained = false,
                 .open_loop = open_loop_plan{.rates = {2, 4, 10}},
                 .duration = 15s,
                 .slo = target,
                 .max_tokens = 128});
}

TEST(Golden, ConstantArrivalsBehindALimitOnRequestsInFlight) {
  expect_golden("constant_arrivals", ministral_profile(),
                {.contexts = {2048},
                 .skip_prefill = true,
                 .sustained = false,
                 .open_loop = open_loop_plan{.rates = {2, 8}, .arrival = arrival_process::constant, .max_in_flight = 8},
                 .duration = 10s,
                 .slo = target,
                 .max_tokens = 64});
}

TEST(Golden, ASearchForTheHighestConcurrency) {
  expect_golden("search", ministral_profile(),
                {.contexts = {2048, 32'768},
                 .concurrency = {64},
                 .skip_prefill = true,
                 .duration = 5s,
                 .warmup = 1s,
                 .slo = service_target{.ttft = 1s, .tokens_per_second = 40},
                 .search = true,
                 .max_tokens = 128});
}

TEST(Golden, CellsThatEndOncePreciseEnough) {
  expect_golden("precision", lfm_profile(),
                {.contexts = {2048, 32'768}, .concurrency = {1, 8}, .skip_prefill = true, .precision = 0.02});
}

}  // namespace speedmatrix::golden_test
