#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"

// Every setting of a plan, declared once as `add(member, kind, names, flag)`. These lists drive the result file (in
// their order), `check_plan`, the differences that resuming and comparing name, and the command line with its help.

namespace speedmatrix::detail {

struct setting_names {
  const char* key{};          ///< In the result file. Once released, it stays.
  const char* name{};         ///< In messages.
  const char* unset{""};      ///< What a comparison shows for an empty optional. Empty: "unknown".
  bool shapes_figures{true};  ///< If not, it may change on resuming, and a comparison leaves it out.
};

/// How a flag is read, and how it goes with others. `needs` and `excludes` list flags with spaces between them.
struct flag_rules {
  std::string_view needs{};
  std::string_view excludes{};
  std::string_view why{};         ///< The reason for `excludes`.
  std::string_view bare_value{};  ///< What a flag with an optional value means without one.
  std::string_view null_value{};  ///< A value that counts as leaving the flag out, like llm-inference-bench's zeros.
  bool repeatable{false};         ///< Every occurrence counts, and not only the last.
};

struct setting_flag {
  std::string_view section{};  ///< Its title in the help. A new title starts a new section of --help-all.
  std::string_view name{};
  std::string_view value{};  ///< "S" for a value, "[S]" for an optional one, empty for a switch.
  std::string_view help{};
  flag_rules rules{};
};

inline constexpr setting_flag no_flag{};

namespace help_section {
inline constexpr std::string_view server = "Choose the server";
inline constexpr std::string_view matrix = "Choose what to measure (a cell is one prompt length at one load)";
inline constexpr std::string_view target = "Find how many users fit";
inline constexpr std::string_view requests = "Shape the requests";
inline constexpr std::string_view traffic = "Imitate real traffic";
inline constexpr std::string_view loads = "Send a fixed number of requests";
inline constexpr std::string_view accuracy = "Control how cells are measured";
inline constexpr std::string_view connection = "Connect to the server";
}  // namespace help_section

/// `Record`, const for reading its members and not for setting them.
template <class T, class Record>
concept record_of = std::same_as<std::remove_const_t<T>, Record>;

void visit_settings(record_of<burst_plan> auto& burst, auto&& add) {
  add(burst.requests, as_count{1, limits::cell_requests}, {"requests", "request count"},
      {help_section::loads,
       "--request-count",
       "N",
       "Send exactly N requests per cell (a burst), instead of running for --duration",
       {.null_value = "0"}});
  add(burst.requests_per_stream, as_count{1, 1000}, {"requests_per_stream", "requests for each stream"},
      {help_section::loads, "--burst-requests-per-concurrency", "N",
       "Requests per cell of --run-burst, as a multiple of the concurrency (default: 5)",
       flag_rules{.needs = "--run-burst", .null_value = "5"}});
  add(burst.warmup_requests, as_count{0, limits::cell_requests}, {"warmup_requests", "warm-up request count"},
      {help_section::loads, "--warmup-request-count", "N",
       "Warm-up requests before those of --request-count (default: 0)",
       flag_rules{.needs = "--request-count", .null_value = "0"}});
}

inline std::string burst_text(const burst_plan& burst) {
  return (burst.requests ? counted(*burst.requests, "request")
                         : counted(burst.requests_per_stream, "request") + " a stream") +
         " after " + (burst.warmup_requests ? grouped(*burst.warmup_requests) : "1 a stream") + " to warm up";
}

void visit_settings(record_of<open_loop_plan> auto& load, auto&& add) {
  add(load.rates, as_rates{}, {"rates", "rates"},
      {help_section::matrix, "--rate", "LIST", "Requests per second, instead of --concurrency",
       flag_rules{.excludes = "--request-count --run-burst", .why = "choose one kind of load"}});
  add(load.arrival, as_choice{}, {"arrival", "arrival process"},
      {help_section::traffic, "--arrival", "poisson|constant", "How --rate spaces its requests (default: poisson)",
       flag_rules{.needs = "--rate"}});
  add(load.max_in_flight, as_count{1, limits::concurrency}, {"max_in_flight", "requests in flight"},
      {help_section::traffic, "--max-in-flight", "N",
       "Most open requests under --rate or --trace; later ones queue in the client (default: 1024)"});
  add(load.burstiness, as_number{0.01, 1000}, {"burstiness", "burstiness"},
      {help_section::traffic, "--burstiness", "F", "With --rate: 1 is Poisson, and below 1 is burstier (default: 1)",
       flag_rules{.needs = "--rate"}});
}

inline std::string open_loop_text(const open_loop_plan& load) {
  const std::string arrivals = load.arrival == arrival_process::constant ? "constant arrivals"
                               : load.burstiness == 1                    ? "Poisson arrivals"
                                                      : "gamma arrivals of shape " + compact(load.burstiness);
  return list_text(load.rates, compact) + " req/s, " + arrivals + ", at most " + grouped(load.max_in_flight) +
         " in flight";
}

void visit_settings(record_of<conversation_plan> auto& chat, auto&& add) {
  constexpr flag_rules one_load{.excludes = "--rate --request-count --run-burst --interference --prefill-only",
                                .why = "choose one kind of load"};
  add(chat.turns, as_distribution{10'000}, {"turns", "turns"},
      {help_section::traffic, "--turns", "D",
       "Multi-turn chat with this many turns; concurrency counts users (default: 4)", one_load});
  add(chat.turn_tokens, as_distribution{}, {"turn_tokens", "tokens of a turn"},
      {help_section::traffic, "--turn-tokens", "D", "Tokens in each follow-up message (default: 128)", one_load});
  add(chat.think_time, as_time{nanoseconds(0)}, {"think_seconds", "think time"},
      {help_section::traffic, "--think-time", "S", "Seconds from a reply to the user's next turn (default: 0)",
       one_load});
}

inline std::string conversation_text(const conversation_plan& chat) {
  return "turns " + as_distribution::text(chat.turns) + ", new tokens a turn " +
         as_distribution::text(chat.turn_tokens) + ", think time " + seconds_text(chat.think_time);
}

/// The flags that choose the file and its part are in the front end, which reads no more than that part.
void visit_settings(record_of<trace_plan> auto& replay, auto&& add) {
  constexpr flag_rules of_a_trace{.needs = "--trace"};
  add(replay.recording, as_trace{}, {"recording", "trace file"}, no_flag);
  add(replay.speed_ups, as_speed_ups{}, {"speed_ups", "speed-ups"},
      {help_section::traffic, "--speed-up", "LIST", "Replay the trace this many times as fast (default: 1)",
       of_a_trace});
  add(replay.start, as_recorded_time{}, {"start_seconds", "start in the trace"},
      {help_section::traffic, "--trace-start", "S",
       "Start this many seconds into the trace, and run for --duration or to its end", of_a_trace});
  add(replay.duration, as_time{}, {"duration_seconds", "part of the trace", "all"}, no_flag);
  add(replay.max_idle, as_time{nanoseconds(0)}, {"max_idle_seconds", "longest wait", "as recorded"},
      {help_section::traffic, "--max-idle", "S", "Shorten the trace's pauses to at most S seconds", of_a_trace});
  add(replay.max_in_flight, as_count{1, limits::concurrency}, {"max_in_flight", "requests in flight"}, no_flag);
}

inline std::string trace_text(const trace_plan& replay) {
  std::string text = "speed-up " + list_text(replay.speed_ups, compact);
  if (replay.start > nanoseconds{}) text += ", from " + seconds_text(replay.start);
  if (replay.duration) text += ", for " + seconds_text(*replay.duration);
  return replay.max_idle ? text + ", waits of at most " + seconds_text(*replay.max_idle) : text;
}

/// Their flags are llm-inference-bench's, in the front end.
void visit_settings(record_of<interference_streams> auto& streams, auto&& add) {
  add(streams.concurrency, as_count{1, limits::concurrency}, {"concurrency", "number of decoding streams"}, no_flag);
  add(streams.context, as_tokens(1), {"context", "context of the decoding streams"}, no_flag);
  add(streams.max_tokens, as_tokens(1), {"max_tokens", "output limit of the decoding streams"}, no_flag);
  add(streams.warmup, as_time{nanoseconds(0)}, {"warmup_seconds", "warm-up of the decoding streams"}, no_flag);
}

inline std::string streams_text(const interference_streams& streams) {
  return counted(streams.concurrency, "stream") + " of " + context_label(streams.context) + " + " +
         counted(streams.max_tokens, "token") + ", after " + seconds_text(streams.warmup) + " of warm-up";
}

void visit_settings(record_of<interference_plan> auto& load, auto&& add) {
  add(load.sizes, as_sizes{}, {"sizes", "sizes of injected prompts"},
      {help_section::traffic, "--interference", "LIST",
       "Measure how uncached prompts of these lengths slow the streams that are decoding",
       flag_rules{.excludes = "--rate --request-count --run-burst --prefill-only", .why = "choose one kind of load"}});
  add(load.max_tokens, as_tokens(1), {"max_tokens", "output limit of injected prompts"}, no_flag);
  add(load.pause, as_time{}, {"pause_seconds", "pause after an injected prompt"}, no_flag);
  add(load.streams, as_group<interference_streams>{streams_text}, {"streams", "decoding streams", "the plan's"},
      no_flag);
}

inline std::string interference_text(const interference_plan& load) {
  if (load.streams) {
    return "cold prompts of " + list_text(load.sizes, context_label) + ", each between pauses of " +
           seconds_text(load.pause) + ", beside " + streams_text(*load.streams);
  }
  return "cold prompts of " + list_text(load.sizes, context_label) + ", at least " + seconds_text(load.pause) +
         " apart";
}

void visit_settings(record_of<service_target> auto& target, auto&& add) {
  add(target.ttft, as_time{nanoseconds(1)}, {"ttft_seconds", "service target's TTFT"}, no_flag);
  add(target.tokens_per_second, as_positive_number{}, {"tokens_per_second", "service target's speed"}, no_flag);
  add(target.share, as_percent{.allows_100 = true}, {"share", "service target's share"}, no_flag);
  add(target.tpot, as_time{nanoseconds(1)}, {"tpot_seconds", "service target's time between tokens"}, no_flag);
  add(target.gap, as_time{nanoseconds(1)}, {"gap_seconds", "service target's longest gap"}, no_flag);
  add(target.e2e, as_time{nanoseconds(1)}, {"e2e_seconds", "service target's end-to-end time"}, no_flag);
}

inline std::string target_text(const service_target& target) {
  std::vector<std::string> parts;
  if (target.ttft) parts.push_back("TTFT ≤ " + seconds_text(*target.ttft));
  if (target.tokens_per_second) parts.push_back("≥ " + compact(*target.tokens_per_second) + " tok/s");
  if (target.tpot) parts.push_back("≤ " + compact(to_milliseconds(*target.tpot)) + " ms a token");
  if (target.gap) parts.push_back("no pause over " + seconds_text(*target.gap));
  if (target.e2e) parts.push_back("the whole reply in " + seconds_text(*target.e2e));
  return join(parts, " and ") + " for " + compact(target.share * 100) + "% of requests";
}

void visit_settings(record_of<error_budget> auto& budget, auto&& add) {
  add(budget.count, as_count{0, limits::cell_requests}, {"count", "number of errors allowed"}, no_flag);
  add(budget.share, as_percent{}, {"share", "share of errors allowed"}, no_flag);
}

inline std::string error_budget_text(const error_budget& budget) {
  return budget.share ? as_percent::text(*budget.share) + " of requests" : counted(budget.count, "request");
}

void visit_settings(record_of<sweep_limits> auto& timeouts, auto&& add) {
  add(timeouts.stall, as_timeout{}, {"stall_seconds", "stall timeout"},
      {help_section::connection, "--stall-timeout", "S", "A stream fails after this long without data (default: 60)"});
  add(timeouts.first_token, as_timeout{}, {"first_token_seconds", "first-token timeout"},
      {help_section::connection, "--first-token-timeout", "S",
       "Time allowed for a cell's first tokens (default: 120, more for long prompts)"});
  add(timeouts.prefill, as_timeout{}, {"prefill_seconds", "prefill timeout"},
      {help_section::connection, "--prefill-timeout", "S", "Time allowed for one prefill measurement (default: 30m)"});
  add(timeouts.server_start, as_timeout{{nanoseconds(0)}}, {"server_start_seconds", "wait for the server"},
      {help_section::server,
       "--wait",
       "[S]",
       "Wait up to S for a server that is still loading (30m if S is left out)",
       {.bare_value = "30m"}});
}

void visit_settings(record_of<plan> auto& p, auto&& add) {
  constexpr std::string_view other_loads = "--rate --request-count";
  constexpr std::string_view sustained_only = "it needs a fixed concurrency that runs for --duration";

  // The model that answered is compared, and not the name that was asked for.
  add(p.model, as_free_text{}, {.key = "model", .name = "model", .shapes_figures = false},
      {help_section::server, "--model", "NAME", "The model to ask for (default: the first listed)"});
  add(p.contexts, as_contexts{}, {"contexts", "contexts"},
      {help_section::matrix, "--contexts", "LIST", "Prompt lengths in tokens (default: 8k,16k … max)"});
  add(p.concurrency, as_counts{limits::concurrency}, {"concurrency", "concurrency"},
      {help_section::matrix, "--concurrency", "LIST", "Requests at once (default: 1,2,4 … 128)",
       flag_rules{.excludes = "--rate", .why = "the rate sets the load; --max-in-flight limits the open requests"}});
  add(p.prefill_contexts, as_contexts{}, {"prefill_contexts", "extra prefill contexts"},
      {help_section::matrix, "--prefill-contexts", "LIST",
       "More prompt lengths at which to measure prefill (default: max)"});
  add(p.skip_prefill, as_switch{}, {"skip_prefill", "skip prefill"},
      {help_section::matrix, "--skip-prefill", "", "Measure decode only",
       flag_rules{.excludes = "--prefill-only", .why = "nothing would be measured"}});
  add(p.prefill_samples, as_count{1, 1000}, {"prefill_samples", "prefill samples"},
      {help_section::accuracy, "--prefill-samples", "N",
       "Measure each prefill N times and take the median (default: 1)"});
  add(p.sustained, as_switch{.flag_sets = false}, {"sustained", "sustained load"},
      {help_section::matrix, "--prefill-only", "", "Measure prefill only",
       flag_rules{.excludes = "--rate --request-count --run-burst --slo --precision",
                  .why = "--prefill-only measures no decoding"}});
  add(p.burst, as_load<burst_plan>(burst_text), {"burst", "burst", "off"}, no_flag);
  add(p.open_loop, as_load<open_loop_plan>(open_loop_text), {"open_loop", "open loop", "off"}, no_flag);
  add(p.duration, as_time{}, {"duration_seconds", "duration"},
      {help_section::matrix, "--duration", "S", "Seconds measured per cell (default: 30)"});
  add(p.warmup, as_time{nanoseconds(0)}, {"warmup_seconds", "warm-up"},
      {help_section::accuracy, "--warmup", "S", "Seconds of load before each cell is measured (default: 3)"});
  add(p.precision, as_percent{}, {"precision", "precision", "off"},
      {help_section::accuracy, "--precision", "PERCENT",
       "End a cell early once its throughput is known to within this margin",
       flag_rules{.excludes = other_loads, .why = sustained_only}});
  add(p.slo, as_group<service_target>{target_text}, {"slo", "service target", "none"},
      {help_section::target, "--slo", "TARGET",
       "Latency and speed targets, such as ttft=2s,tps=20; also tpot=, gap=, e2e= and share="});
  add(p.search, as_switch{}, {"search", "search"},
      {help_section::target, "--search", "", "Search for the highest load that meets --slo", {.needs = "--slo"}});
  add(p.max_tokens, as_tokens(1), {"max_tokens", "max tokens"},
      {help_section::matrix, "--max-tokens", "N", "Output tokens per request (default: 4096)"});
  add(p.ignore_eos, as_switch{.flag_sets = false}, {"ignore_eos", "ignore_eos"},
      {help_section::requests, "--respect-eos", "", "Let the model end its replies; don't send ignore_eos"});
  add(p.temperature, as_number{0, 100}, {"temperature", "temperature", "the server's"},
      {help_section::requests, "--temperature", "T", "Sampling temperature (default: the server's)"});
  add(p.extra_body, as_free_text{}, {"extra_body", "extra body"},
      {help_section::requests, "--extra-body", "JSON",
       "Add fields to each request; null removes a field. For example, '{\"stop\": [\"END\"]}'"});
  add(p.prefix, as_choice{}, {"prefix", "prefix"},
      {help_section::requests, "--prefix", "shared|distinct",
       "Whether concurrent requests share one prompt (default: shared)"});
  add(p.prompts, as_prompts{}, {"prompts", "prompts", "generated"},
      {help_section::requests, "--prompts", "FILE", "Use your own text, chat messages or dataset"});
  add(p.seed, as_seed{}, {"seed", "seed"},
      {help_section::requests, "--seed", "N", "Random seed for prompts and arrivals (default: 1)"});
  add(p.detect_loops, as_switch{.flag_sets = false}, {"detect_loops", "loop detection"},
      {help_section::accuracy, "--no-loop-detection", "", "Keep the figures of cells whose output repeats itself"});
  add(p.limits, as_group<sweep_limits>{}, {.key = "limits", .name = "limits", .shapes_figures = false}, no_flag);
  // A cell that used the budget says so itself, and a run whose cells failed can be resumed with a larger one.
  add(p.max_errors, as_group<error_budget>{error_budget_text},
      {.key = "max_errors", .name = "error budget", .unset = "none", .shapes_figures = false},
      {help_section::accuracy, "--max-errors", "N|P%", "How many of a cell's requests may fail (default: 0)"});
  add(p.prompt_lengths, as_distribution{}, {"prompt_lengths", "prompt lengths", "the contexts"},
      {help_section::traffic, "--prompt-lengths", "D",
       "Random prompt lengths, instead of --contexts. D is N, A..B, normal:MEAN,SD or lognormal:MEAN,SD",
       flag_rules{.excludes = "--contexts --prefix",
                  .why = "--prompt-lengths gives each request its own prompt, of a random length"}});
  add(p.output_lengths, as_distribution{}, {"output_lengths", "output lengths", "max tokens"},
      {help_section::traffic, "--output-lengths", "D", "Random output lengths, instead of --max-tokens",
       flag_rules{.excludes = "--max-tokens", .why = "choose one output limit"}});
  add(p.shared_prefix, as_tokens(0), {"shared_prefix", "shared prefix"},
      {help_section::traffic, "--shared-prefix", "N",
       "Give each request its own prompt, with the first N tokens in common",
       flag_rules{.excludes = "--prefix", .why = "share either the whole prompt or only its start"}});
  add(p.prefix_groups, as_count{1, 10'000}, {"prefix_groups", "prefix groups"},
      {help_section::traffic, "--prefix-groups", "G", "Number of different shared prefixes (default: 1)"});
  add(p.conversation, as_load<conversation_plan>(conversation_text), {"conversation", "conversations", "off"}, no_flag);
  add(p.trace, as_load<trace_plan>(trace_text), {"trace", "trace", "off"}, no_flag);
  add(p.interference, as_load<interference_plan>(interference_text), {"interference", "interference", "off"}, no_flag);
  // The settings that it filled in are compared, so its flags can stand in for it.
  add(p.preset, as_preset{}, {.key = "preset", .name = "workload", .shapes_figures = false},
      {help_section::matrix, "--workload", "chat|rag|agent", "Use a preset of typical traffic",
       flag_rules{.excludes = "--trace", .why = "a trace sets its own times, lengths and prefixes"}});
  add(p.stagger, as_switch{}, {"stagger", "stagger"},
      {help_section::accuracy, "--stagger", "",
       "Start the streams at different points of their replies, as in steady traffic",
       flag_rules{.excludes = "--rate --request-count --turns --interference --trace --prefill-only",
                  .why = sustained_only}});
  add(p.allow_queueing, as_switch{}, {"allow_queueing", "allow queueing"},
      {help_section::accuracy, "--allow-queueing", "", "Also measure more requests than the server runs at once"});
  // A run can be resumed with more rounds, which is what an inconclusive comparison asks for.
  add(p.repeat, as_count{1, limits::repeats}, {.key = "repeat", .name = "number of repeats", .shapes_figures = false},
      {help_section::accuracy, "--repeat", "N", "Run everything N times and report the means"});
}

/// A record with one of the lists above.
template <class Record>
concept has_settings = requires(Record& record) { visit_settings(record, nullptr); };

/// A member's value, or null for an empty optional.
template <class T>
const T* value_if_set(const T& member) {
  return &member;
}

template <class T>
const T* value_if_set(const std::optional<T>& member) {
  return member ? &*member : nullptr;
}

void check_settings(const has_settings auto& record, plan_rules& rules);

void check_setting(const auto& member, const auto& kind, const setting_names& names, plan_rules& rules) {
  const auto* value = value_if_set(member);
  if (!value) return;
  if constexpr (has_settings<decltype(*value)>) {
    check_settings(*value, rules);
  } else {
    kind.check(names.name, *value, rules);
  }
}

/// Each setting alone, by its kind.
void check_settings(const has_settings auto& record, plan_rules& rules) {
  visit_settings(record, [&](const auto& member, const auto& kind, const setting_names& names, const setting_flag&) {
    check_setting(member, kind, names, rules);
  });
}

}  // namespace speedmatrix::detail
