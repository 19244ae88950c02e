#include "frontend/run/quick_plan.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace speedmatrix::frontend {

result<void> apply_quick(run_flags& flags, const given_flags& given) {
  using namespace std::chrono_literals;
  if (!flags.quick) return {};
  const auto none_of = [&given](std::initializer_list<const char*> names) {
    return std::ranges::none_of(names, [&given](const char* name) { return given.contains(name); });
  };
  plan& settings = flags.request.settings;
  if (none_of({"--prefill-contexts"})) settings.prefill_contexts = std::vector<std::int64_t>();
  if (given.contains("--trace")) return {};  // Its part is chosen as it is read.

  if (none_of({"--concurrency", "--workload"})) settings.concurrency = {1, 8, 32};
  if (none_of({"--duration"})) settings.duration = settings.preset ? 45s : 10s;  // A preset's users think for long.
  if (none_of({"--warmup", "--decode-warmup-seconds"})) settings.warmup = 2s;
  if (none_of({"--contexts", "--prompt-lengths", "--workload"}) &&
      (none_of({"--prefill-only"}) || none_of({"--prefill-contexts"})))
    settings.contexts = {1024, 8192, 32'768};
  if (none_of({"--max-tokens", "--output-lengths", "--prompts", "--workload"}) && !settings.conversation)
    settings.max_tokens = 1024;
  return {};
}

}  // namespace speedmatrix::frontend
