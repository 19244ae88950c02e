#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/time.hpp"

// A request as a value: what to send, and what became of it.

namespace speedmatrix {

enum class message_role : std::uint8_t { system, user, assistant };

/// A part of a prompt: your own text, or generated text of some length. Neighbours of one role form one message.
///
/// Within a cell, the same id is the same text, and a shorter segment is the start of a longer one. No other cell or
/// run has sent it. The lengths add up to the server's count of the prompt: the chat template comes out of the first
/// ones.
struct prompt_segment {
  message_role role{message_role::user};
  std::optional<std::string> text{};  ///< UTF-8. With it, `id` is not used, and `tokens` is its length if known.
  std::uint64_t id{0};
  std::int64_t tokens{0};

  bool operator==(const prompt_segment&) const = default;
};

/// What to send, and when. The default is the plan's own request for the cell, now.
struct request_spec {
  std::vector<prompt_segment> prompt{};
  std::shared_ptr<const std::string>
      messages{};  ///< In place of `prompt`: a JSON array of chat messages, sent as it is.
  std::optional<int> max_tokens{};
  std::optional<time_point> due{};

  /// These two are copied to the result, and count from 0. A conversation stays on one replica.
  std::optional<int> conversation{};
  std::optional<int> turn{};
  /// Requests with one key go to one prompt cache, where there are several to choose from: replicas, llama.cpp's slots.
  std::optional<int> affinity{};
  bool warmup{false};      ///< Leave it out of the cell's TTFT, prompt length and service target.
  bool keep_reply{false};  ///< Hand the reply's text to `workload::on_result`.

  std::shared_ptr<const std::string> fields{};  ///< A JSON object whose members go into the request.
  /// It disturbs the cell's own requests: it is in none of their figures, and gives those of interference.
  bool injected{false};
  std::uint32_t tag{0};  ///< Yours, to know its result by.
  /// Adds so many tokens of new text to a generated prompt, as if its reply had already come that far.
  int reply_so_far{0};
};

enum class request_outcome : std::uint8_t {
  finished,
  cancelled,   ///< By us, after its first token.
  unanswered,  ///< It had no token when its row ended.
  failed,
  skipped,  ///< It doesn't fit the model, as we knew beforehand or the server told us.
};

/// All that happened to one request, but for the text of its prompt and reply. What is not known is empty.
struct request_result {
  std::size_t id{0};  ///< Counts up from 0 in each row, in the order in which requests fell due.
  request_outcome outcome{request_outcome::unanswered};  ///< For a request under way, as if the row ended now.
  std::optional<int> stream{};
  std::optional<int> conversation{};
  std::optional<int> turn{};
  bool warmup{false};

  time_point due{};
  std::optional<time_point> sent{};
  std::optional<time_point> first_token{};
  std::optional<time_point> last_token{};
  std::optional<nanoseconds> ttft{};         ///< From `sent`, or in an open load from `due`.
  std::optional<nanoseconds> longest_gap{};  ///< Between two reads that brought tokens, or from the last to our cancel.

  std::optional<std::int64_t> prompt_tokens{};
  std::optional<std::int64_t> cached_tokens{};
  std::optional<std::int64_t> max_tokens{};
  std::optional<std::int64_t> output_tokens{};
  std::int64_t window_tokens{0};  ///< Over a valid cell's requests, these add up to its `output_tokens`.

  std::string finish_reason{};  ///< The server's word.
  std::string error{};          ///< Why it failed or was skipped.
  bool injected{false};
  std::uint32_t tag{0};
  std::optional<int> round{};    ///< Where the plan is repeated. It counts from 0, and only the observer is told.
  std::optional<int> replica{};  ///< Where there are several, and it was sent to one. It counts from 0.

  bool operator==(const request_result&) const = default;
};

}  // namespace speedmatrix
