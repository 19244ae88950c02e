#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/trace.hpp"
#include "speedmatrix/input/detail/block_tree.hpp"
#include "speedmatrix/input/detail/line_source.hpp"
#include "speedmatrix/input/detail/trace_turns.hpp"

namespace speedmatrix::detail {

inline constexpr std::size_t max_block_ids = 40'000'000;
inline constexpr std::size_t max_trace_text_bytes = std::size_t{256} << 20U;

/// To the microsecond, so that the way a number is written can't change it. The bound is the year 2100 in Unix time,
/// and keeps any sum of two from overflowing.
inline std::optional<nanoseconds> recorded_time(double seconds) {
  if (!(std::abs(seconds) < 4.1e9)) return std::nullopt;
  return std::chrono::microseconds(std::llround(seconds * 1e6));
}

inline std::optional<int> recorded_tokens(double count) {
  const bool valid = count >= 0 && count <= 1e9 && count == std::floor(count);
  return valid ? std::optional(static_cast<int>(count)) : std::nullopt;
}

inline std::string trace_digest(const request_trace& trace) {
  std::uint64_t digest = 0;
  const auto mix = [&](auto... values) {
    ((digest = random_source(digest + static_cast<std::uint64_t>(values)).next()), ...);
  };
  for (const trace_request& r : trace.requests) {
    mix(r.time.count(), r.prompt_tokens, r.output_tokens, r.shares_with, r.shared_tokens, r.conversation, r.turn,
        r.content, r.continues);
  }
  for (const trace_wait& wait : trace.waits) mix(wait.request, wait.after, wait.think_time.count());
  for (const trace_content& content : trace.contents)
    mix(fingerprint(content.text.value_or("")), fingerprint(content.messages), fingerprint(content.fields));
  return hex_text(digest, 16);
}

/// A request as its file gives it.
struct recorded_request {
  trace_request request{};  ///< Its time is on the file's clock.
  std::span<const std::uint64_t> block_ids{};
  int block_tokens{0};
  std::optional<trace_content> content{};
  std::optional<turn_link> link{};
};

/// Makes one trace of the chosen part of one or more recordings, which each start at time 0. A recording is a file, or
/// a conversation in WEKA's format.
class trace_builder {
 public:
  trace_builder(nanoseconds start, std::optional<nanoseconds> duration) : start_(start), duration_(duration) {}

  /// Without `origin`, the first request is taken for the earliest. Recordings with global ids share their blocks.
  void start_recording(std::optional<nanoseconds> origin = {}, bool has_global_ids = false) {
    end_recording();
    now_.origin = origin;
    now_.has_global_ids = has_global_ids;
  }

  /// Returns the request's entry, or `none` if it is outside the part. An error is the rest of a sentence about its
  /// line.
  result<int> add(recorded_request recorded) {
    const bool wanted = place(recorded.request.time);
    if (now_.latest - now_.earliest > std::chrono::years(10))
      return bad_text("is more than ten years from another request: check its time");
    if (!wanted) return trace_request::none;
    if (std::ssize(trace_.requests) == limits::cell_requests)
      return past_limit(counted(limits::cell_requests, "request"));
    if (now_.blocks.size() + global_blocks_.size() > max_block_ids)
      return past_limit(counted(max_block_ids, "different block"));

    const auto entry = static_cast<int>(trace_.requests.size());
    trace_.requests.push_back(recorded.request);
    if (!recorded.block_ids.empty()) {
      (now_.has_global_ids ? global_blocks_ : now_.blocks)
          .add(trace_.requests, recorded.block_ids, recorded.block_tokens);
      now_.may_be_sorted = false;
    }
    if (recorded.link) now_.links.emplace_back(entry, *recorded.link);
    if (auto& content = recorded.content) {
      text_bytes_ += (content->text ? content->text->size() : 0) + content->messages.size() + content->fields.size();
      if (text_bytes_ > max_trace_text_bytes) return past_limit(grouped(max_trace_text_bytes >> 20U) + " MiB of text");
      trace_.requests.back().content = static_cast<int>(trace_.contents.size());
      trace_.contents.push_back(std::move(*content));
    }
    return entry;
  }

  /// These two are for a format whose dependencies are more than a `turn_link` can say.
  int new_conversation() { return conversations_++; }
  void add_wait(trace_wait wait) {
    if (wait.request != trace_request::none && wait.after != trace_request::none) trace_.waits.push_back(wait);
    now_.may_be_sorted = false;
  }

  void add_format(const std::string& name) { add_once(formats_, name); }
  void add_note(const std::string& note) { add_once(trace_.notes, note); }

  /// The recording is in order and has gone far past the part. A file that is sorted by session seems so at first.
  bool has_passed_the_part() const { return now_.in_order && now_.past_the_part >= 100'000; }

  /// The part was counted from a request that has turned out not to be the earliest.
  bool needs_second_reading() const { return has_part() && now_.origin && now_.earliest < *now_.origin; }

  /// Forgets the recording's requests, and keeps when it starts.
  void start_second_reading() {
    trace_.requests.resize(first_.request);
    trace_.contents.resize(first_.content);
    text_bytes_ = first_.text_bytes;
    const nanoseconds origin = std::exchange(now_, {}).earliest;
    start_recording(origin);
  }

  /// An error is about the file as a whole.
  result<request_trace> finish(std::string name) && {
    end_recording();
    if (!longest_) return bad_text("it has no requests");
    if (trace_.requests.empty()) {
      return bad_text("it has no request " + part_text() +
                      (*longest_ < start_ ? ": its last is at " + seconds_text(*longest_) : ": choose another part"));
    }
    trace_.name = std::move(name);
    trace_.format = join(formats_, ", ");
    trace_.digest = trace_digest(trace_);
    return std::move(trace_);
  }

 private:
  struct recording {
    std::optional<nanoseconds> origin;
    nanoseconds earliest{nanoseconds::max()};
    nanoseconds latest{nanoseconds::min()};
    bool in_order{true};
    bool may_be_sorted{true};  ///< No entry refers to another yet.
    bool has_global_ids{false};
    std::size_t past_the_part{0};
    block_tree blocks;
    turn_links links;
  };

  /// Where the latest recording starts.
  struct marks {
    std::size_t request{0};
    std::size_t content{0};
    std::size_t text_bytes{0};
  };

  static void add_once(std::vector<std::string>& texts, const std::string& text) {
    constexpr std::size_t most = 16;  // Each file of a folder may have its own.
    if (texts.size() < most && std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
  }

  bool has_part() const { return start_ > nanoseconds{} || duration_; }

  std::string part_text() const {
    return (duration_ ? "in the " + seconds_text(*duration_) + " from " : "from ") + seconds_text(start_);
  }

  /// Whether a request at this time is in the part.
  bool place(nanoseconds time) {
    if (!now_.origin) now_.origin = time;
    now_.in_order &= time >= now_.latest;
    now_.earliest = std::min(now_.earliest, time);
    now_.latest = std::max(now_.latest, time);
    if (!has_part()) return true;
    if (needs_second_reading() || time - *now_.origin < start_) return false;
    const bool past = duration_ && time - *now_.origin - start_ >= *duration_;
    if (past) ++now_.past_the_part;
    return !past;
  }

  error past_limit(const std::string& limit) const {
    const double fits = std::floor(to_seconds(now_.latest - now_.earliest - start_) * 0.99);
    const bool is_exact = now_.in_order && first_.request == 0 && fits >= 1;
    return bad_text("is past the limit of " + limit +
                    " in one replay: choose a part with --trace-start and --duration" +
                    (is_exact ? ", such as --duration " + std::to_string(std::llround(fits)) : ""));
  }

  void end_recording() {
    now_.blocks = {};
    if (now_.earliest <= now_.latest)
      longest_ = std::max(longest_.value_or(nanoseconds{}), now_.latest - now_.earliest);
    const std::span<trace_request> added = std::span(trace_.requests).subspan(first_.request);
    for (trace_request& request : added) request.time -= now_.earliest;
    if (!now_.in_order && now_.may_be_sorted) sort_by_time(trace_.requests, first_.request, now_.links);
    link_turns(trace_, now_.links, conversations_);
    now_ = {};
    first_ = {trace_.requests.size(), trace_.contents.size(), text_bytes_};
  }

  nanoseconds start_;
  std::optional<nanoseconds> duration_;
  request_trace trace_;
  std::vector<std::string> formats_;
  block_tree global_blocks_;
  recording now_;
  marks first_;
  std::optional<nanoseconds> longest_;  ///< Of the recordings so far.
  std::size_t text_bytes_{0};
  int conversations_{0};
};

}  // namespace speedmatrix::detail
