#include "frontend/commands/simulate_command.hpp"

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "frontend/host/files.hpp"
#include "frontend/host/process.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/sim/loopback_server.hpp"
#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"

namespace speedmatrix::frontend {
namespace {

template <class Number>
std::optional<Number> number_in(std::string_view text, Number low, Number high) {
  text = detail::trimmed(text);
  Number value{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = failure == std::errc() && end == text.data() + text.size();
  return whole && value >= low && value <= high ? std::optional(value) : std::nullopt;
}

error bad_simulate_flag(const std::string& flag, const std::string& expected, const std::string& given) {
  return {error_kind::bad_input, flag + " must be " + expected + ", not \"" + detail::excerpt(given, 60) + '"'};
}

std::optional<engine_profile> profile_named(std::string_view given) {
  const std::string name = detail::lower_case(detail::trimmed(given));
  if (name == "lfm") return lfm_profile();
  if (name == "ministral") return ministral_profile();
  return std::nullopt;
}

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

result<int> simulate_command(const simulate_arguments& arguments) {
  const auto profile = profile_named(arguments.profile);
  if (!profile) return bad_simulate_flag("--profile", "lfm or ministral", arguments.profile);
  const auto port = number_in<std::uint16_t>(arguments.port, 0, 65'535);
  if (!port) return bad_simulate_flag("--port", "a whole number from 0 to 65535", arguments.port);
  const auto speed = number_in(arguments.speed, 0.001, 1e6);
  if (!speed) return bad_simulate_flag("--speed", "a number from 0.001 to 1000000", arguments.speed);
  return serve_simulation(*profile, {.speed = *speed, .api_key = arguments.api_key}, *port);
}

}  // namespace speedmatrix::frontend
