#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/protocol/detail/server_api.hpp"
#include "speedmatrix/sweep/detail/run_record.hpp"

namespace speedmatrix::detail {

inline std::vector<setting_difference> resume_obstacles(const sweep_result& saved, sweep_result now) {
  // A restarted server finds a little more or less free memory, and hardware is not always looked for.
  const auto budget = saved.engine.kv_budget;
  if (budget && now.engine.kv_budget && std::abs(*now.engine.kv_budget - *budget) <= *budget / 50)
    now.engine.kv_budget = budget;
  if (now.hardware.gpu.empty() || saved.hardware.gpu.empty()) now.hardware = saved.hardware;

  std::vector<setting_difference> found = differences(server_settings(saved), server_settings(now));
  if (saved.run.tool != now.run.tool) found.push_back({"tool", saved.run.tool, now.run.tool});
  if (saved.run.server != now.run.server) found.push_back({"server", saved.run.server, now.run.server});
  for (std::size_t i = 1; i < std::min(saved.run.replicas.size(), now.run.replicas.size()); ++i) {
    if (saved.run.replicas[i] != now.run.replicas[i])
      found.push_back({"replica " + grouped(i), saved.run.replicas[i], now.run.replicas[i]});
  }
  const int rounds = saved.run.settings.repeat.value_or(1);
  if (const int fewer = now.run.settings.repeat.value_or(1); fewer < rounds)
    found.push_back({"number of repeats", grouped(rounds), grouped(fewer)});
  for (setting_difference& other : differences(plan_settings(saved.run.settings), plan_settings(now.run.settings))) {
    found.push_back(std::move(other));
  }
  return found;
}

/// Takes over the finished rows and rounds of an earlier run, or names what is different now.
inline result<void> resume(run_record& record, const sweep_result& saved, const server_api& api) {
  sweep_result& current = record.data;
  std::vector<std::string> changes;
  for (const auto& [name, before, now] : resume_obstacles(saved, current)) {
    changes.push_back(name + " was " + api.quoted(before) + " and is now " + api.quoted(now));
  }
  if (!changes.empty()) return error{error_kind::bad_input, "can't resume a different run: " + join(changes, "; ")};

  for (const prefill_point& point : saved.prefill) {
    prefill_point* planned = record.point_of(point.context);
    const std::optional<decode_cell> kept = finished_part(as_cell(point), {});
    if (planned != nullptr && kept) *planned = as_point(*kept);
  }
  for (const decode_cell& cell : saved.decode) {
    if (const std::optional<decode_cell> kept = finished_part(cell, record.settings())) record.finish(*kept);
  }
  const auto is_valid = [](const auto& row) { return row.status == cell_status::valid; };
  if (std::ranges::any_of(current.prefill, is_valid) || std::ranges::any_of(current.decode, is_valid))
    record.inherit_timestamps(saved.run.timestamps);
  if (current.hardware == hardware_info{}) current.hardware = saved.hardware;
  if (current.engine.launch_command.empty()) current.engine.launch_command = saved.engine.launch_command;
  if (current.run.label.empty()) current.run.label = saved.run.label;
  current.run.started_at = saved.run.started_at;
  current.run.elapsed_seconds = saved.run.elapsed_seconds;
  current.run.ttft_cached = saved.run.ttft_cached;
  for (const std::string& note : saved.run.notes) record.note(note);
  return {};
}

}  // namespace speedmatrix::detail
