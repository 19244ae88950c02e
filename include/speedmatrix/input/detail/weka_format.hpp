#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_record.hpp"
#include "speedmatrix/json/detail/value.hpp"

namespace speedmatrix::detail {

/// A record is a whole conversation of a coding agent. Each sub-agent in it is a conversation of its own, which starts
/// after its parent's latest request and holds up the next.
class weka_format final : public trace_format {
 public:
  static bool matches(const trace_record& record) {
    const trace_record first = record.inner(json_first(record["requests"]));
    return record["requests"].is_array() && (record.has("block_size") || first.has("in") || first.has("t"));
  }

  result<void> add(trace_record record, trace_builder& trace) override {
    block_tokens_ = record.count("block_size").value_or(64);
    if (block_tokens_ == 0) record.refuse("block_size", "above 0");
    if (record.failure()) return *record.failure();
    steps_.clear();
    waits_.clear();
    if (const result<step_place> read = read_agent(record, {}, std::nullopt, trace); !read) return read.error();
    if (steps_.empty()) return {};

    const nanoseconds origin = std::ranges::min(steps_, {}, [](const step& s) { return s.request.time; }).request.time;
    trace.start_recording(origin, lower_case(trimmed(json_view(record["hash_id_scope"]))) == "global");
    std::vector<int> entries;
    for (const step& each : steps_) {
      const result<int> entry = trace.add({each.request, each.block_ids, block_tokens_});
      if (!entry) return entry.error();
      entries.push_back(*entry);
    }
    for (const step_wait& wait : waits_) trace.add_wait({entries[wait.step], entries[wait.after], wait.think_time});
    return {};
  }

  void describe(trace_builder& trace) const override { trace.add_format("WEKA"); }

 private:
  using step_place = std::optional<std::size_t>;

  struct step {
    trace_request request;
    std::span<const std::uint64_t> block_ids;
    std::optional<nanoseconds> elapsed;
  };

  struct step_wait {
    std::size_t step;
    std::size_t after;
    nanoseconds think_time;
  };

  /// What the next request of an agent follows.
  struct agent_state {
    int conversation;
    int turn;
    step_place latest;  ///< Before its first, its parent's.
    std::vector<std::size_t> sub_agent_ends;
  };

  /// Returns the agent's last step, if it has one. An entry's "t" counts from `start`.
  result<step_place> read_agent(const trace_record& record, nanoseconds start, step_place parent,
                                trace_builder& trace) {
    if (!record["requests"].is_array()) return bad_text(R"(has no list of "requests")");
    agent_state agent{trace.new_conversation(), 0, parent, {}};
    const std::size_t steps_before = steps_.size();
    std::size_t number = 0;
    for (const json& value : record["requests"]) {
      ++number;
      if (const result<void> read = read_entry(record.inner(value), start, agent, trace); !read)
        return bad_text(R"(has in its "requests" an entry )" + std::to_string(number) + " that " +
                        read.error().message);
    }
    return steps_.size() > steps_before ? step_place(steps_.size() - 1) : std::nullopt;
  }

  result<void> read_entry(trace_record entry, nanoseconds start, agent_state& agent, trace_builder& trace) {
    entry.require("t");
    const nanoseconds time = start + entry.time("t").value_or(nanoseconds{});
    if (std::chrono::abs(time) > std::chrono::years(100)) entry.refuse("t", "a time in seconds");
    if (entry.failure()) return *entry.failure();
    if (entry.has("requests") || json_view(entry["type"]) == "subagent") {
      if (!entry.has("requests")) return {};
      const result<step_place> end = read_agent(entry, time, agent.latest, trace);
      if (!end) return end.error();
      if (*end) agent.sub_agent_ends.push_back(**end);
      return {};
    }
    entry.require("in");
    entry.require("out");
    const trace_request request{.time = time,
                                .prompt_tokens = entry.count("in").value_or(0),
                                .output_tokens = entry.count("out").value_or(0),
                                .conversation = agent.conversation,
                                .turn = agent.turn++};
    const std::span<const std::uint64_t> ids = entry.block_ids();
    const auto blocks = static_cast<std::size_t>((request.prompt_tokens + block_tokens_ - 1) / block_tokens_);
    steps_.push_back({request, ids.first(std::min(ids.size(), blocks)), entry.time("api_time")});
    add_waits(agent, entry.time("think_time"));
    return entry.failure() ? *entry.failure() : result<void>();
  }

  void add_waits(agent_state& agent, std::optional<nanoseconds> think_time) {
    const std::size_t now = steps_.size() - 1;
    if (agent.latest) {
      const step& before = steps_[*agent.latest];
      const trace_request& request = steps_[now].request;
      // A sub-agent's first think time says nothing of its parent.
      if (request.turn == 0) think_time.reset();
      if (!think_time && before.elapsed)
        think_time = std::max(request.time - before.request.time, *before.elapsed) - *before.elapsed;
      waits_.push_back({now, *agent.latest, std::max(think_time.value_or(nanoseconds{}), nanoseconds{})});
    }
    for (const std::size_t end : std::exchange(agent.sub_agent_ends, {})) waits_.push_back({now, end, {}});
    agent.latest = now;
  }

  int block_tokens_{64};
  std::vector<step> steps_;  ///< Of the latest record, in the file's order.
  std::vector<step_wait> waits_;
};

}  // namespace speedmatrix::detail
