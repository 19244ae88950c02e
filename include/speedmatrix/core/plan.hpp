#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/distribution.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/trace.hpp"

namespace speedmatrix {

/// In a list of contexts, the longest that the model allows.
inline constexpr std::int64_t max_context = -1;

enum class prefix_mode {
  shared,    ///< All streams of a row send one prompt.
  distinct,  ///< Each stream has its own; in an open loop, each request.
};

enum class arrival_process { poisson, constant };

/// Cells that send a fixed number of requests, `concurrency` at a time.
struct burst_plan {
  std::optional<int> requests{};  ///< Without it, `requests_per_stream` × concurrency.
  int requests_per_stream{5};
  std::optional<int> warmup_requests{0};  ///< Sent first and not measured. Without it, one for each stream.

  bool operator==(const burst_plan&) const = default;
};

/// Cells whose requests arrive on a schedule, whatever the server does.
struct open_loop_plan {
  std::vector<double> rates{};  ///< Requests a second: the matrix's columns.
  arrival_process arrival{arrival_process::poisson};
  int max_in_flight{1024};  ///< Later arrivals wait on our side, and their wait counts.
  double burstiness{1};     ///< The shape of the gamma distribution of random gaps: 1 is Poisson, and less is burstier.

  bool operator==(const open_loop_plan&) const = default;
};

/// Cells of `concurrency` users, who each send the history, the server's real reply and a new message.
struct conversation_plan {
  distribution turns{distribution::fixed(4)};
  distribution turn_tokens{distribution::fixed(128)};  ///< Of each message after the first.
  nanoseconds think_time{};                            ///< From the end of a reply to the next turn.

  bool operator==(const conversation_plan&) const = default;
};

/// Cells that replay recorded traffic. Its times are as recorded, before any speed-up.
struct trace_plan {
  shared_trace recording{};
  std::vector<double> speed_ups{1};  ///< The matrix's columns.
  nanoseconds start{};               ///< These two choose a part.
  std::optional<nanoseconds> duration{};
  std::optional<nanoseconds> max_idle{};  ///< Caps each gap between requests, and each think time.
  int max_in_flight{1024};

  bool operator==(const trace_plan&) const = default;
};

/// The streams of an interference test that runs beside another matrix. Each request has a new prompt.
struct interference_streams {
  int concurrency{8};
  std::int64_t context{2048};
  int max_tokens{1024};
  nanoseconds warmup{std::chrono::seconds(10)};

  bool operator==(const interference_streams&) const = default;
};

/// Cells in which cold prompts arrive, one at a time, while `concurrency` streams decode.
struct interference_plan {
  std::vector<std::int64_t> sizes{};           ///< Of those prompts: a cell for each.
  int max_tokens{16};                          ///< Of their replies.
  nanoseconds pause{std::chrono::seconds(1)};  ///< Before the first and after each, or its TTFT if that is longer.
  /// In place of the plan's contexts, concurrency, lengths and times. A cell is then a pause, one prompt and a pause.
  std::optional<interference_streams> streams{};

  bool operator==(const interference_plan&) const = default;
};

enum class preset_kind : std::uint8_t { chat, rag, agent };

/// Typical traffic. It fills in the lengths, prefix, conversation, concurrency and times that a plan leaves at their
/// defaults, once the model's length is known.
struct workload_preset {
  preset_kind kind{preset_kind::chat};
  std::vector<std::string> kept{};  ///< Settings to leave even at their defaults, by their flags: "--think-time".
  std::string flags{};              ///< In a result: the flags that it stood for.

  bool operator==(const workload_preset&) const = default;
};

/// What a user is promised. A request meets it when it meets every limit that is set.
struct service_target {
  std::optional<nanoseconds> ttft{};
  std::optional<double> tokens_per_second{};  ///< For one request, after its first token.
  double share{0.9};                          ///< A cell meets the target when this share of its requests do.
  std::optional<nanoseconds> tpot{};          ///< A request's mean time between tokens.
  std::optional<nanoseconds> gap{};           ///< Its longest pause between two tokens.
  std::optional<nanoseconds> e2e{};           ///< From its start to its last token.

  bool operator==(const service_target&) const = default;
};

/// A later message of a recorded conversation's user, which follows the server's reply to the one before.
struct follow_up {
  std::string text{};
  std::optional<int> max_tokens{};
  std::optional<std::string> fields{};  ///< In place of the conversation's.

  bool operator==(const follow_up&) const = default;
};

/// What a prompt file gives beside one conversation's messages.
struct conversation_extras {
  std::size_t line{0};              ///< Counts from 1, for messages. It is layout, so it is not compared.
  std::string fields{};             ///< A JSON object whose members go into the request, such as "tools". May be empty.
  std::optional<int> max_tokens{};  ///< The output limit, unless the plan gives one.
  std::vector<follow_up> follow_ups{};  ///< Sent only where the plan has conversations.
  std::size_t entry{0};  ///< Like `line`, among the file's entries, of which some may have been left out.

  bool operator==(const conversation_extras& other) const {
    return fields == other.fields && max_tokens == other.max_tokens && follow_ups == other.follow_ups;
  }
};

/// The user's own prompts: text or conversations. A result keeps only the name and the digest.
struct prompt_set {
  std::string name{};
  std::string digest{};                       ///< Tells one content from another.
  std::string text{};                         ///< UTF-8, cut to each context.
  std::vector<std::string> conversations{};   ///< Each a JSON array of chat messages, sent as it is.
  std::vector<conversation_extras> extras{};  ///< One for each conversation, or none.
  std::vector<std::string> unsent_keys{};     ///< Those of the file that are in neither. The run's notes name them.
  std::vector<std::string> left_out{};  ///< For the notes too: how many entries could not be used, for each cause.
  bool sets_output_limits{false};       ///< In a result: conversations went with their own `max_tokens`.

  bool operator==(const prompt_set&) const = default;
};

/// How many of a cell's requests may fail before the cell does.
struct error_budget {
  int count{0};
  std::optional<double> share{};  ///< In place of `count`: a fraction of the requests sent, below 1.

  bool operator==(const error_budget&) const = default;
};

/// Limits that spare a slow server and catch a stuck one. `nanoseconds::max()` is no limit.
struct sweep_limits {
  nanoseconds stall{std::chrono::seconds(60)};  ///< Silence on a stream, while no request awaits its first token.
  std::optional<nanoseconds> first_token{};     ///< Without it, 120 s or 3 × concurrency × cold TTFT if that is more.
  nanoseconds prefill{std::chrono::minutes(30)};
  nanoseconds server_start{};  ///< How long to wait for a server that is still loading.

  bool operator==(const sweep_limits&) const = default;
};

/// What to measure. The defaults are those of the published pages. Sizes are in tokens.
struct plan {
  std::string model{};  ///< Empty: the first that the server lists.

  /// Prompt lengths. 0 is the shortest prompt. Empty: doubling from 8K, then `max_context`.
  std::vector<std::int64_t> contexts{};
  std::vector<int> concurrency{1, 2, 4, 8, 16, 32, 64, 128};

  /// Prefill sizes beside `contexts`. Without them, `max_context`: the model's length less 64.
  std::optional<std::vector<std::int64_t>> prefill_contexts{};
  bool skip_prefill{false};
  int prefill_samples{1};

  bool sustained{true};  ///< Measure the closed-loop, fixed-duration matrix.
  std::optional<burst_plan> burst{};
  std::optional<open_loop_plan> open_loop{};

  nanoseconds duration{std::chrono::seconds(30)};
  nanoseconds warmup{std::chrono::seconds(3)};
  /// End a sustained cell once its rate's 95% interval is within this fraction of the rate, such as 0.01.
  std::optional<double> precision{};

  std::optional<service_target> slo{};
  /// Find each context's highest load that meets `slo`, up to the highest column: a concurrency exactly, and a rate or
  /// a speed-up to within 5%.
  bool search{false};

  std::optional<int> max_tokens{};  ///< Without it, 4,096, or less for a short model.
  bool ignore_eos{true};
  std::optional<double> temperature{};
  std::string extra_body{};  ///< A JSON object merged into each request; null removes a field.
  prefix_mode prefix{prefix_mode::shared};
  std::optional<prompt_set> prompts{};
  std::uint64_t seed{1};
  bool detect_loops{true};

  sweep_limits limits{};
  std::optional<error_budget> max_errors{};  ///< Without it, the first request that fails ends its cell.

  /// In place of `contexts`: one row, at the median, in which each request has a new prompt.
  std::optional<distribution> prompt_lengths{};
  std::optional<distribution> output_lengths{};  ///< In place of `max_tokens`.
  std::int64_t shared_prefix{0};  ///< Each prompt opens with so many tokens of one of `prefix_groups` texts.
  int prefix_groups{1};

  std::optional<conversation_plan> conversation{};
  std::optional<trace_plan> trace{};  ///< It sets the context and the lengths, so it goes with no other load.
  std::optional<interference_plan> interference{};
  std::optional<workload_preset> preset{};

  /// Start a sustained cell's streams spread through their replies. Its window may then last up to three durations.
  bool stagger{false};
  bool allow_queueing{false};  ///< Measure a concurrency above the server's running limit too.

  /// Measure the whole plan in so many rounds, with fresh prompts. Each row then holds the means over its rounds.
  std::optional<int> repeat{};

  bool operator==(const plan&) const = default;
};

}  // namespace speedmatrix
