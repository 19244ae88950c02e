#include <optional>
#include <string>
#include <string_view>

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
            return usage_error("speedmatrix does not serve this flag of llm-inference-bench; " + std::string(advice));
          }};
}

}  // namespace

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
  return group;
}

}  // namespace speedmatrix::frontend
