// The general program. Its commands are in frontend/commands/.

#include <string>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/host/process.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

result<int> dispatch(std::vector<std::string> typed) {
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
    if (!typed.empty() && typed.front() == each.name) return each.define(executing({typed.begin() + 1, typed.end()}));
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
