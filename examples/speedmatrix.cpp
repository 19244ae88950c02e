// The general program. Each command is a table of flags and one function.

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "frontend/cli/flag_values.hpp"
#include "frontend/cli/run_flags.hpp"
#include "frontend/commands/capacity_command.hpp"
#include "frontend/commands/compare_command.hpp"
#include "frontend/commands/report_command.hpp"
#include "frontend/commands/simulate_command.hpp"
#include "frontend/host/process.hpp"
#include "frontend/run/run_command.hpp"

namespace speedmatrix::frontend {
namespace {

using arguments = std::vector<std::string>;

result<int> run(const arguments& typed) {
  run_flags flags;
  return execute({.name = "speedmatrix run",
                  .summary = "Measure prefill and the context × concurrency matrix of an LLM server.",
                  .examples = {"--url localhost:8000", "--url localhost:8000 --contexts 8k,32k --concurrency 1,8",
                               "--url localhost:8000 --slo ttft=2s,tps=20 --search", "--simulate"},
                  .groups = run_flag_groups(flags),
                  .run = [&](const flag_names& given) -> result<int> {
                    result<run_request> request = make_run_request(flags, given);
                    if (!request) return request.error();
                    return run_command(std::move(*request));
                  }},
                 typed);
}

result<int> report(const arguments& typed) {
  report_arguments values;
  const std::vector<flag> flags{
      {"FILE", "", "Ours or llm-inference-bench's; - is standard input", into(values.file)},
      {"--format", "NAME", "text, markdown, csv, html, json,\nor llm-inference-bench", into(values.format)},
      {"--output", "FILE", "Write to a file, in the format that its name says", into(values.output)}};
  return execute({.name = "speedmatrix report",
                  .summary = "Draw a saved result again.",
                  .examples = {"result.json", "result.json --format markdown", "result.json --output page.html"},
                  .groups = {{"Arguments", flags}},
                  .run = [&](const flag_names&) { return report_command(values); }},
                 typed);
}

result<int> compare(const arguments& typed) {
  compare_arguments values;
  const std::vector<flag> flags{
      {"BASELINE", "", "The earlier result", into(values.baseline)},
      {"CANDIDATE", "", "The result to set against it", into(values.candidate)},
      {"--max-regression", "PERCENT",
       "Exit 1 for a slowdown beyond this and the noise,\nor a cell that is no longer valid",
       into(values.max_regression)},
      {"--allow-simulated", "", "Allow a simulated result against a real one", sets(values.allow_simulated, true)},
      {"--format", "NAME", "text, markdown or html", into(values.format)},
      {"--output", "FILE", "Write to a file, in the format that its name says", into(values.output)}};
  return execute({.name = "speedmatrix compare",
                  .summary = "Show the change between two results, cell by cell.",
                  .examples = {"before.json after.json", "before.json after.json --max-regression 5%"},
                  .groups = {{"Arguments", flags}},
                  .run = [&](const flag_names&) { return compare_command(values); }},
                 typed);
}

result<int> capacity(const arguments& typed) {
  capacity_arguments values;
  const std::vector<flag> grid{{"--contexts", "LIST", "Rows (8k,16k … max)", into(values.contexts)},
                               {"--concurrency", "LIST", "Columns (1,2,4 … 128)", into(values.concurrency)},
                               {"--max-tokens", "N", "Output tokens a request (4096)", into(values.max_tokens)}};
  return execute({.name = "speedmatrix capacity",
                  .summary = "Work out a model's KV budget, and the cells that fit in it.",
                  .examples = {"--config config.json --gpu-memory 96GiB --weights 26GiB"},
                  .groups = {{"Model and GPU (the first three are required)", geometry_flags(values)}, {"Grid", grid}},
                  .run = [&](const flag_names&) { return capacity_command(values); }},
                 typed);
}

result<int> simulate(const arguments& typed) {
  simulate_arguments values;
  const std::vector<flag> flags{{"--profile", "NAME", "The engine: lfm or ministral (lfm)", into(values.profile)},
                                {"--port", "N", "On 127.0.0.1; 0 picks a free one (8000)", into(values.port)},
                                {"--speed", "X", "Run X times as fast as the profile (1)", into(values.speed)},
                                {"--api-key", "KEY", "Refuse requests without this key", into(values.api_key)}};
  return execute({.name = "speedmatrix simulate",
                  .summary = "Serve a simulated engine on loopback, for any OpenAI-compatible client.",
                  .examples = {"--profile ministral --port 8000", "--port 0 --speed 20"},
                  .groups = {{"Options", flags}},
                  .run = [&](const flag_names&) { return simulate_command(values); }},
                 typed);
}

struct subcommand {
  std::string_view name{};
  std::string_view help{};
  result<int> (*run)(const arguments&){nullptr};
};

constexpr auto subcommands = std::to_array<subcommand>({
    {"run", "Measure a server and print its page", run},
    {"report", "Draw a saved result again, in any format", report},
    {"compare", "Show what changed between two results", compare},
    {"capacity", "Work out what fits, before a GPU is rented", capacity},
    {"simulate", "Serve a simulated engine on loopback", simulate},
});

result<int> dispatch(arguments typed) {
  if (!typed.empty() && typed.front() == "help") {
    typed.erase(typed.begin());
    typed.emplace_back("--help");
  }
  command overview{.name = "speedmatrix",
                   .summary = "speedmatrix measures how fast an LLM server is, by context and concurrency.",
                   .examples = {"run --url localhost:8000", "run --simulate", "report result.json --output page.html",
                                "compare before.json after.json --max-regression 5%"},
                   .groups = {{.title = "Commands (each has its own --help)"}}};
  std::vector<std::string> names;
  for (const subcommand& each : subcommands) {
    if (!typed.empty() && typed.front() == each.name) return each.run({typed.begin() + 1, typed.end()});
    overview.groups.front().flags.push_back({.name = each.name, .help = each.help});
    names.emplace_back(each.name);
  }
  if (requested_action(typed) != command_action::run) return execute(overview, typed);
  return usage_error("start with a command: " + detail::join(names, ", ") + "; --help shows examples");
}

}  // namespace
}  // namespace speedmatrix::frontend

int main(int argc, char** argv) {
  return speedmatrix::frontend::program_main("speedmatrix", argc, argv, speedmatrix::frontend::dispatch);
}
