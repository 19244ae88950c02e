#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>
#include <csignal>
#include <cstdint>
#include <string>

#include "frontend/cli/flag_values.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/host/files.hpp"
#include "frontend/host/process.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/sim/loopback_server.hpp"
#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"

namespace speedmatrix::frontend {
namespace {

/// Prints the server's address on a line of its own, then serves until SIGINT or SIGTERM.
result<int> serve_simulation(const engine_profile& profile, const simulation_options& options, std::uint16_t port) {
  asio::io_context context(1);
  asio::signal_set signals(context, SIGINT, SIGTERM);
  signals.async_wait([&](const asio::error_code& /*failure*/, int /*signal*/) { context.stop(); });
  // A lower limit only means fewer clients at once.
  for (int connections = 32'768; connections > 512 && !reserve_connections(connections);) connections /= 2;

  loopback_server server(context.get_executor());
  simulated_engine engine(server, profile, options);
  const auto url = server.listen(engine.service(), port);
  if (!url) return error{url.error().kind, url.error().message + ". Choose another --port; 0 picks a free one"};
  if (const auto printed = print(*url + '\n'); !printed) return printed.error();
  print_diagnostic("SIMULATED " + profile.model + " as \"" + profile.served_model + "\" at " +
                   detail::compact(options.speed) + "× speed. No model runs here. Ctrl-C stops it.\n");
  context.run();
  return 0;
}

}  // namespace

result<int> simulate_command(const command_use& use) {
  engine_profile profile = lfm_profile();
  std::uint16_t port = 8000;
  simulation_options options;
  const std::vector<flag> flags{
      {"--profile", "lfm|ministral", "The server to imitate (default: lfm)",
       one_of(profile, {{"lfm", lfm_profile()}, {"ministral", ministral_profile()}})},
      {"--port", "N", "Port on 127.0.0.1; 0 picks a free one (default: 8000)",
       number_into(port, std::uint16_t{0}, std::uint16_t{65'535}, "a whole number from 0 to 65535")},
      {"--speed", "X", "Run X times as fast as the real server (default: 1)",
       number_into(options.speed, 0.001, 1e6, "a number from 0.001 to 1000000")},
      {"--api-key", "KEY", "Refuse requests without this key", into(options.api_key)}};
  return use({.name = "speedmatrix simulate",
              .summary = "Start a simulated OpenAI-compatible server on this machine. No model runs.",
              .examples = {"--profile ministral --port 8000", "--port 0 --speed 20"},
              .groups = {{"Options", flags}},
              .run = [&](const given_flags&) { return serve_simulation(profile, options, port); }});
}

}  // namespace speedmatrix::frontend
