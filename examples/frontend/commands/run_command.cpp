#include <utility>

#include "frontend/cli/run_flags.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/run/run_session.hpp"

namespace speedmatrix::frontend {

result<int> run_command(const command_use& use) {
  run_flags flags;
  return use({.name = "speedmatrix run",
              .summary = "Measure an LLM server's throughput and latency, by prompt length and load.",
              .examples = {"--url localhost:8000 --quick", "--url localhost:8000 --contexts 8k,32k --concurrency 1,8",
                           "--url localhost:8000 --slo ttft=2s,tps=20 --search"},
              .groups = run_flag_groups(flags),
              .run = [&](const given_flags& given) -> result<int> {
                result<run_request> request = make_run_request(flags, given);
                if (!request) return request.error();
                return perform_run(std::move(*request));
              }});
}

}  // namespace speedmatrix::frontend
