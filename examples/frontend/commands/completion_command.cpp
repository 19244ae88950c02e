#include <string>
#include <vector>

#include "frontend/cli/completion_scripts.hpp"
#include "frontend/cli/flag_values.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/published/published_sweep.hpp"

namespace speedmatrix::frontend {
namespace {

std::vector<completed_command> all_completions() {
  std::vector<completed_command> commands{completion_of({.name = "speedmatrix"})};
  const command_use collect = [&](const command& definition) {
    commands.push_back(completion_of(definition));
    return result<int>(exit_status::done);
  };
  for (const subcommand& each : subcommands) {
    if (each.define(collect)) commands.back().help = each.help;
  }
  for (const char* name : {"lfm", "ministral"}) published_sweep_command({.name = name}, collect).value();
  return commands;
}

}  // namespace

result<int> completion_command(const command_use& use) {
  std::string (*script)(const std::vector<completed_command>&) = nullptr;
  const flag shell{
      .name = "SHELL",
      .help = "bash, zsh or fish",
      .set = one_of(script, {{"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}}),
      .choices = {"bash", "zsh", "fish"}};
  return use({.name = "speedmatrix completion",
              .summary = "Print a script that gives speedmatrix, lfm_sweep and ministral_sweep\ntab completion.",
              .examples = {"bash > ~/.speedmatrix.bash  # source it in ~/.bashrc",
                           "zsh > ~/.speedmatrix.zsh    # source it in ~/.zshrc",
                           "fish > ~/.config/fish/conf.d/speedmatrix.fish"},
              .groups = {{"Arguments", {shell}}},
              .run = [&](const given_flags&) { return print_and_finish(script(all_completions())); }});
}

}  // namespace speedmatrix::frontend
