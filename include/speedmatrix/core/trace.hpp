#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/time.hpp"

// Recorded traffic, whatever the format of its file. It holds lengths and not text, so a million requests are small.

namespace speedmatrix {

struct trace_request {
  static constexpr int none = -1;

  nanoseconds time{};       ///< From the trace's start.
  int prompt_tokens{0};     ///< For a prompt with text of its own, an estimate.
  int output_tokens{none};  ///< Without it, the plan's output limit.

  /// Its prompt opens with the first `shared_tokens` of that earlier entry's, and the rest is new.
  int shares_with{none};
  int shared_tokens{0};

  int conversation{none};  ///< These two count from 0.
  int turn{none};
  int content{none};      ///< Its entry in `request_trace::contents`.
  bool continues{false};  ///< The prompt is one new message, sent after the conversation so far with its real replies.

  bool operator==(const trace_request&) const = default;
};

/// A request leaves no sooner than `think_time` after an earlier entry has ended.
struct trace_wait {
  int request{0};
  int after{0};
  nanoseconds think_time{};

  bool operator==(const trace_wait&) const = default;
};

/// What a trace gives of a request beside its lengths.
struct trace_content {
  std::optional<std::string> text{};  ///< In place of generated text.
  std::string messages{};             ///< Or a JSON array of chat messages, sent as it is.
  std::string fields{};               ///< A JSON object whose members go into the request. May be empty.

  bool operator==(const trace_content&) const = default;
};

/// Entries refer to each other by their place in `requests`, which need not be in order of time.
struct request_trace {
  std::string name{};
  std::string digest{};  ///< Tells one content from another.
  std::string format{};  ///< Such as "Mooncake".
  std::vector<trace_request> requests{};
  std::vector<trace_wait> waits{};
  std::vector<trace_content> contents{};
  std::vector<std::string> notes{};  ///< What a reader of the figures should know of the file.

  bool operator==(const request_trace&) const = default;
};

/// A trace, shared so that a plan stays cheap to copy. A result keeps only the name, the digest and the format.
class shared_trace {
 public:
  shared_trace() = default;
  shared_trace(request_trace trace) : trace_(std::make_shared<const request_trace>(std::move(trace))) {}

  const request_trace& operator*() const { return *trace_; }
  const request_trace* operator->() const { return trace_.get(); }

  bool operator==(const shared_trace& other) const { return *trace_ == *other; }

 private:
  std::shared_ptr<const request_trace> trace_{std::make_shared<const request_trace>()};
};

/// The part of a trace that a run replays. Lengths are nearest-rank percentiles of the requests that have tokens.
struct trace_summary {
  std::int64_t requests{0};
  double span_seconds{0};         ///< From the first request to the last, as recorded.
  double capped_span_seconds{0};  ///< From the part's start to its last request, with the waits capped.
  std::int64_t prompt_tokens_p50{0};
  std::int64_t prompt_tokens_p99{0};
  std::int64_t output_tokens_p50{0};
  std::int64_t output_tokens_p99{0};
  std::optional<double> ideal_cache_hit_share{};  ///< Empty if the trace does not say what its prompts share.
  std::int64_t too_long{0};                       ///< These two are skipped: they don't fit the model,
  std::int64_t without_tokens{0};                 ///< or have no prompt or no reply.

  bool operator==(const trace_summary&) const = default;
};

}  // namespace speedmatrix
