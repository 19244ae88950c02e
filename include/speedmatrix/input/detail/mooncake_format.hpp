#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/input/detail/block_size.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_record.hpp"
#include "speedmatrix/input/detail/trace_rows.hpp"
#include "speedmatrix/json/detail/value.hpp"

// Mooncake's lines with AIPerf's additions, and Bailian's, which have the same names in other units.

namespace speedmatrix::detail {

inline bool is_message_list(const json& messages) {
  return messages.is_array() && !messages.empty() &&
         std::ranges::all_of(messages, [](const json& message) { return json_at(message, "role").is_string(); });
}

/// Reads AIPerf's "text_input", "messages", "tools", "payload" and "extra".
inline void read_own_content(trace_record& record, recorded_request& request) {
  json body = record.has("payload") ? record["payload"] : json::object();
  if (!body.is_object()) return record.refuse("payload", "an object");
  if (record.has("text_input")) body["prompt"] = record["text_input"];
  for (const char* key : {"messages", "tools"}) {
    if (record.has(key)) body[key] = record[key];
  }
  if (record.has("extra") && !record["extra"].is_object()) return record.refuse("extra", "an object");
  if (record.has("extra")) body.update(record["extra"]);

  trace_record members = record.inner(body);
  trace_content content;
  if (members.has("messages")) {
    if (!is_message_list(body["messages"])) members.refuse("messages", R"(a list of messages with a "role" each)");
    content.messages = dump_json(body["messages"]);
  } else if (members.has("prompt")) {
    if (!body["prompt"].is_string()) record.fail("has a prompt that is not one text");
    content.text = json_string(body["prompt"]);
  } else if (!record.has("input_length")) {
    record.fail(R"(has a "payload" with neither "messages" nor a "prompt")");
  }
  // As in AIPerf, a limit in the body wins. The model and the streaming are the run's own.
  for (const char* key : {"max_tokens", "max_completion_tokens"})
    request.request.output_tokens = members.count(key).value_or(request.request.output_tokens);
  if (members.failure()) record.fail(members.failure()->message);
  for (const char* key :
       {"messages", "prompt", "max_tokens", "max_completion_tokens", "model", "stream", "stream_options"})
    body.erase(key);
  if (!body.empty()) content.fields = dump_json(body);

  constexpr std::size_t bytes_per_token = 4;
  const std::size_t bytes = content.text ? content.text->size() : content.messages.size() + content.fields.size();
  if (!record.has("input_length"))
    request.request.prompt_tokens = static_cast<int>((bytes + bytes_per_token - 1) / bytes_per_token);
  if (content != trace_content{}) request.content = std::move(content);
}

class mooncake_format final : public trace_format {
 public:
  /// Messages alone are a data set.
  static bool matches(const trace_record& record) {
    const auto has_any = [&](std::initializer_list<std::string_view> keys) {
      return std::ranges::any_of(keys, [&](std::string_view key) { return record.has(key); });
    };
    return has_any({"input_length", "text_input", "payload", "hash_ids"}) ||
           (record.has("messages") && has_any({"timestamp", "delay", "session_id", "output_length"}));
  }

  result<void> add(trace_record record, trace_builder& trace) override {
    recorded_request line{.request = {.prompt_tokens = record.count("input_length").value_or(0),
                                      .output_tokens = record.count("output_length").value_or(trace_request::none)}};
    const bool is_whole_request = record.has("messages") || record.has("payload");
    const bool has_text = is_whole_request || record.has("text_input");
    if (!has_text) record.require("input_length");
    if (has_text || record.has("extra")) read_own_content(record, line);

    const bool is_later_turn = read_time_and_session(record, line);
    line.request.continues = line.link && !is_whole_request;
    // A later turn's ids are those of its new message, which is not the start of its prompt.
    if (!has_text && !is_later_turn) blocks_.read_ids(record, line);
    has_ids_ |= record.has("hash_ids");
    lacks_output_ |= line.request.output_tokens == trace_request::none;
    return add_if_valid(record, std::move(line), trace);
  }

  void describe(trace_builder& trace) const override {
    trace.add_format("Mooncake");
    blocks_.describe(trace);
    if (has_timestamps_ == false) {
      trace.add_note(
          "The trace has no timestamps, so every session or lone request starts at once. --max-in-flight limits how "
          "many.");
    }
    if (lacks_output_) trace.add_note("Requests of the trace that have no output_length use the run's --max-tokens.");
    if (stamp_unit_) {
      trace.add_note("The trace's timestamps are read as Unix time.");
    } else if (has_timestamps_ == true && !has_ids_) {
      trace.add_note(
          "The trace's timestamps are read as milliseconds, as in Mooncake's format. If they are seconds, name the key "
          "time_s.");
    }
  }

 private:
  static constexpr double millisecond = 1e-3;
  static constexpr std::size_t max_sessions = 4'000'000;

  /// Returns whether its session has had a turn before.
  bool read_time_and_session(trace_record& record, recorded_request& line) {
    if (!has_timestamps_) stamp_unit_ = unix_time_unit(json_number(record["timestamp"]).value_or(0));
    const std::optional<nanoseconds> stamp = record.time("timestamp", stamp_unit_.value_or(millisecond));
    const nanoseconds delay = record.time("delay", millisecond).value_or(nanoseconds{});
    if (delay < nanoseconds{}) record.refuse("delay", "0 or more");
    const std::optional<std::uint64_t> session = record.id("session_id");
    const auto before = session ? session_times_.find(*session) : session_times_.end();
    const bool is_later_turn = before != session_times_.end();

    if (!has_timestamps_) has_timestamps_ = stamp.has_value();
    if (!is_later_turn && stamp.has_value() != *has_timestamps_) {
      record.fail(stamp ? R"(has a "timestamp", but the first request has none: give one to all or to none)"
                        : R"(has no "timestamp", which only a later turn of a session may leave out)");
    }
    const nanoseconds unstamped = (is_later_turn ? before->second : nanoseconds{}) + delay;
    if (!stamp && !recorded_time(to_seconds(unstamped))) record.refuse("delay", "within the trace's ten years");
    line.request.time = stamp.value_or(unstamped);
    if (!session) return false;

    if (session_times_.size() > max_sessions) record.fail("is past the limit of " + counted(max_sessions, "session"));
    session_times_[*session] = line.request.time;
    line.link = {.name = *session, .follows = *session, .think_time = delay};
    return is_later_turn;
  }

  block_size blocks_{512};
  std::unordered_map<std::uint64_t, nanoseconds> session_times_;  ///< Of the latest turn of each.
  std::optional<bool> has_timestamps_;
  std::optional<double> stamp_unit_;  ///< In seconds, of Unix times.
  bool has_ids_{false};
  bool lacks_output_{false};
};

class bailian_format final : public trace_format {
 public:
  static bool matches(const trace_record& record) { return record.has("chat_id") && record.has("input_length"); }

  result<void> add(trace_record record, trace_builder& trace) override {
    for (const char* key : {"chat_id", "timestamp", "input_length", "output_length"}) record.require(key);
    const std::uint64_t name = record.id("chat_id").value_or(0);
    recorded_request line{.request = {.time = record.time("timestamp").value_or(nanoseconds{}),
                                      .prompt_tokens = record.count("input_length").value_or(0),
                                      .output_tokens = record.count("output_length").value_or(0),
                                      .turn = record.count("turn").value_or(0) - 1},
                          .link = turn_link{.name = name, .follows = record.id("parent_chat_id").value_or(name)}};
    blocks_.read_ids(record, line);
    return add_if_valid(record, std::move(line), trace);
  }

  void describe(trace_builder& trace) const override {
    trace.add_format("Bailian");
    blocks_.describe(trace);
  }

 private:
  block_size blocks_{16};
};

}  // namespace speedmatrix::detail
