#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/cli/flag_values.hpp"
#include "frontend/cli/run_flags.hpp"
#include "speedmatrix/input/quantities.hpp"

namespace speedmatrix::frontend {
namespace {

/// There, 0 leaves the choice to the tool.
result<std::optional<nanoseconds>> parse_optional_limit(std::string_view text) {
  const result<nanoseconds> limit = parse_duration(text);
  if (!limit) return limit.error();
  return *limit == nanoseconds{} ? std::nullopt : std::optional(*limit);
}

/// A flag that would change what is measured. Going on without it would answer another question.
flag refused(std::string_view name, std::string_view advice) {
  return {name, "[VALUE]", "", [advice](std::string_view) -> result<void> {
            return usage_error("speedmatrix does not support this flag of llm-inference-bench; " + std::string(advice));
          }};
}

std::vector<flag> mixed_test_flags(mixed_flags& mixed) {
  constexpr detail::flag_rules part_of_it{.needs = "--mixed-prefill-contexts"};
  const auto parse_tokens = +[](std::string_view text) -> result<int> {
    const result<std::int64_t> tokens = parse_token_count(text);
    if (!tokens) return tokens.error();
    if (*tokens < 1 || *tokens > detail::limits::context)
      return detail::bad_value(text, "is not from 1 to " + detail::counted(detail::limits::context, "token"));
    return static_cast<int>(*tokens);
  };
  return {{"--mixed-prefill-contexts",
           "LIST",
           "",
           into(mixed.load.sizes, parse_contexts),
           {.excludes = "--interference --trace", .why = "choose one kind of load"}},
          {"--mixed-decode-streams", "N", "", into(mixed.streams.concurrency, parse_count), part_of_it},
          {"--mixed-decode-prompt-tokens", "N", "", into(mixed.streams.context, parse_tokens), part_of_it},
          {"--mixed-decode-max-tokens", "N", "", into(mixed.streams.max_tokens, parse_tokens), part_of_it},
          {"--mixed-warmup-seconds,--mixed-warmup", "S", "", into(mixed.warmup, parse_duration), part_of_it},
          {"--mixed-window-seconds", "S", "", into(mixed.load.pause, parse_duration), part_of_it},
          {"--mixed-arrival-max-tokens", "N", "", into(mixed.load.max_tokens, parse_tokens), part_of_it},
          {"--mixed-only",
           "",
           "",
           [](std::string_view) { return result<void>(); },
           {.needs = "--mixed-prefill-contexts",
            .excludes = "--prefill-only --run-burst --request-count --rate --turns --turn-tokens --think-time "
                        "--workload --search --prompt-lengths --output-lengths --shared-prefix",
            .why = "it runs the mixed test alone"}}};
}

flag refused_scheduler() {
  flag scheduler = refused(
      "--scheduler",
      "for arrivals and short-under-long use --interference, for burst --request-count, for agents --workload agent, "
      "and for overload --rate; abort-storm and soak-mix have no equivalent");
  scheduler.family = "--sched-";
  return scheduler;
}

}  // namespace

result<void> add_mixed_test(run_flags& flags, const given_flags& given) {
  if (!given.contains("--mixed-prefill-contexts")) return {};
  mixed_flags& mixed = flags.mixed;
  plan& settings = flags.request.settings;
  // There, the window before the prompt is the end of the warm-up.
  mixed.streams.warmup = std::max(mixed.warmup - mixed.load.pause, nanoseconds{});
  mixed.load.streams = mixed.streams;
  settings.interference = mixed.load;
  if (!given.contains("--mixed-only")) return {};
  settings.sustained = false;
  settings.skip_prefill = true;
  settings.contexts.assign(1, mixed.streams.context);
  settings.concurrency.assign(1, mixed.streams.concurrency);
  settings.max_tokens = mixed.streams.max_tokens;
  settings.warmup = mixed.streams.warmup;
  return {};
}

flag_group llm_inference_bench_flags(run_flags& flags) {
  run_request& request = flags.request;
  // A flag that tunes something we do another way. `ours` is a value that asks for just what we do.
  const auto ignored = [&request](std::string_view name, std::string_view value, std::string_view why,
                                  std::string_view ours = {}) {
    const auto note = [&request, name, why](std::string_view) -> result<void> {
      request.notices.push_back(std::string(name) + " of llm-inference-bench has no effect here: " + std::string(why));
      return {};
    };
    return flag{name, value, "", note, {.null_value = ours}};
  };
  const auto warms_up_each_cell = [&request](std::string_view text) {
    result<void> set = into(request.settings.warmup, parse_duration)(text);
    if (set) {
      request.notices.emplace_back(
          "--decode-warmup-seconds is taken as --warmup, which comes before each cell; in llm-inference-bench it is "
          "one warm-up before the whole matrix");
    }
    return set;
  };
  const flag_setter already_so = [](std::string_view) { return result<void>(); };
  constexpr std::string_view sizing = "each run sizes its prompts by the server's own count";
  constexpr std::string_view quality = "it measures speed, not answers";
  constexpr std::string_view fabric = "it has no fabric diagnostics";

  flag_group group{.title = "llm-inference-bench", .listed = flag_group::listing::none};
  group.flags = {
      {"--decode-warmup-seconds", "S", "", warms_up_each_cell},
      {"--cell-warmup-timeout-seconds", "S", "", into(request.settings.limits.first_token, parse_optional_limit)},
      {"--max-total-tokens", "N", "", into(request.engine.kv_budget, parse_token_count)},
      {"--loop-detection", "", "", already_so, {.excludes = "--no-loop-detection", .why = "choose one"}},
      {"--no-resume", "", "", already_so, {.excludes = "--resume", .why = "choose one"}},
      {"--no-calibration-cache", "", "", already_so},

      ignored("--dcp-size", "N", "if the plan shows one rank's KV budget, give the whole with --kv-budget", "0"),
      ignored("--accept-len-ref", "N", "rates are reported as measured, with the acceptance beside them", "0"),
      ignored("--show-capacity-limited-values", "", "such cells keep their figures, with the warning under_filled"),
      ignored("--serial-server", "", "give --running-limit 1"),
      ignored("--standalone-prefill", "", "prefill is always measured cold and alone"),
      ignored("--prefill-duration", "S", "--prefill-samples sets how often a prefill point is repeated"),
      ignored("--prefill-metric", "NAME", "prefill is always timed by the client", "client"),
      ignored("--token-targeting", "MODE", sizing, "exact"),
      ignored("--calibration-context", "N", sizing),
      ignored("--calibration-cache", "[FILE]", sizing),
      ignored("--refresh-rate", "HZ", "the live view is drawn four times a second"),
      ignored("--hw-monitor-interval", "S", "GPUs are sampled twice a second"),
      ignored("--hw-gpu-limit", "N", "--gpu-ids chooses the GPUs"),

      refused_scheduler(),
      refused("--forced-token-id", "--extra-body can send a logit_bias"),
      refused("--request-overrides-json", "use --extra-body"),
      refused("--prompt", "use --prompts FILE"),
      refused("--prompt-file", "use --prompts FILE"),
      refused("--compare-baseline", "use speedmatrix compare"),
      refused("--compare-candidate", "use speedmatrix compare"),
  };
  for (const std::string_view name :
       {"--test-profile", "--profile-runs", "--profile-concurrency", "--completion-stats", "--coding-peak"}) {
    group.flags.push_back(refused(name, quality));
  }
  for (const std::string_view name : {"--p2pmark", "--p2pmark-only", "--amd-fabric", "--amd-fabric-only"}) {
    group.flags.push_back(refused(name, fabric));
  }
  for (const flag& mixed : mixed_test_flags(flags.mixed)) group.flags.push_back(mixed);
  return group;
}

}  // namespace speedmatrix::frontend
