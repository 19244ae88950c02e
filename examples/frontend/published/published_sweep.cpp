#include "frontend/published/published_sweep.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/cli/flag_values.hpp"
#include "frontend/cli/run_flags.hpp"
#include "frontend/commands/report_text.hpp"
#include "frontend/host/files.hpp"
#include "frontend/host/process.hpp"
#include "frontend/run/run_session.hpp"
#include "speedmatrix/core/detail/settings.hpp"

namespace speedmatrix::frontend {
namespace {

std::string program_name(const published_sweep& page) { return page.name + "_sweep"; }

/// Indented, so that Markdown too shows the server's words as they are.
std::string setup_differences(const published_sweep& page, const sweep_result& measured) {
  constexpr std::array<std::string_view, 6> compared{"engine",       "engine version", "model",
                                                     "model length", "prompt cache",   "speculation"};
  const sweep_result published{.hardware = page.hardware, .engine = page.engine};
  std::string lines;
  for (const auto& [name, here, there] :
       detail::differences(detail::server_settings(measured), detail::server_settings(published))) {
    if (std::find(compared.begin(), compared.end(), name) == compared.end()) continue;
    lines += "    " + name + ": " + detail::excerpt(here) + " (published: " + there + ")\n";
  }
  return lines.empty() ? "This server matches the published model, version, length, prompt cache and speculation.\n"
                       : "This server differs from the published set-up:\n\n" + lines;
}

std::string real_server_advice(const published_sweep& page) {
  return "That server was simulated. To measure a real one, start it with what\n`" + program_name(page) +
         " --launch-command` prints, then run\n`" + program_name(page) + " --url http://HOST:8000`.\n";
}

result<int> print_launch_command(const published_sweep& page) {
  const engine_info& engine = page.engine;
  print_diagnostic("The page ran " + engine.name + ' ' + engine.version + "\n(" + engine.repository + ", commit " +
                   engine.commit + ")\non one " + page.hardware.gpu + ".\n\n");
  return print_and_finish(engine.launch_command + '\n');
}

result<int> run_page(const published_sweep& page, run_flags flags, const given_flags& given) {
  flags.simulate |= flags.request.server.url.empty() && flags.host.empty() && !flags.port;
  const bool simulated = flags.simulate;
  result<run_request> request = make_run_request(std::move(flags), given);
  if (!request) return request.error();

  run_hooks hooks;
  hooks.after_report = [&](const sweep_result& measured, const std::string& format) {
    const std::string comparison = published_comparison_text(page.name, measured, format);
    return simulated ? comparison + '\n' + real_server_advice(page)
                     : setup_differences(page, measured) + '\n' + comparison;
  };
  if (!simulated) {
    hooks.preferred_model = page.engine.served_model;
    hooks.after_plan = [&](const sweep_result& planned) { return '\n' + setup_differences(page, planned); };
  }
  return perform_run(std::move(*request), hooks);
}

}  // namespace

result<int> published_sweep_command(const published_sweep& page, const command_use& use) {
  run_flags flags{.request = {.profile = page.name, .settings = page.settings}};
  bool wants_launch_command = false;
  command sweep{.name = program_name(page),
                .summary = "Repeat the published benchmark of " + page.engine.model + "\non an " + page.hardware.gpu +
                           ", and compare the figures.\nIts settings replace the defaults shown below.",
                .examples = {"                                # simulated, in seconds",
                             "--launch-command                # how to start the server",
                             "--url localhost:8000 --dry-run  # the plan and its time", "--url localhost:8000"},
                .groups = run_flag_groups(flags),
                .run = [&](const given_flags& given) {
                  return wants_launch_command ? print_launch_command(page) : run_page(page, flags, given);
                }};
  sweep.groups.front().flags.push_back({"--launch-command", "",
                                        "Print the command that started the published SGLang server",
                                        sets(wants_launch_command, true)});
  return use(sweep);
}

int published_sweep_main(const published_sweep& page, int argc, char** argv) {
  return program_main(program_name(page), argc, argv,
                      [&](const auto& arguments) { return published_sweep_command(page, executing(arguments)); });
}

}  // namespace speedmatrix::frontend
