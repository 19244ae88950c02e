// A host program measures a server on its own io_context, and stops the sweep from outside when its time is up.
//
//   embedded_sweep URL [SECONDS]
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

#include <cstdlib>
#include <iostream>

#include "speedmatrix/speedmatrix.hpp"

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  const auto allowance = speedmatrix::parse_duration(argc > 2 ? argv[2] : "60");
  if (argc < 2 || !allowance) {
    std::cerr << "usage: " << argv[0] << " URL [SECONDS]\n";
    return 2;
  }

  asio::io_context io;
  const auto link = speedmatrix::make_live_transport(io.get_executor(), {.url = argv[1]});
  if (!link) {
    std::cerr << link.error().message << '\n';
    return 2;
  }
  speedmatrix::sweep sweep(
      **link, {.contexts = {1024}, .concurrency = {1, 2, 4}, .skip_prefill = true, .duration = 1s, .warmup = 200ms});

  asio::steady_timer time_is_up(io, *allowance);
  time_is_up.async_wait([&sweep](std::error_code cancelled) {
    if (!cancelled) sweep.stop();
  });

  int status = EXIT_SUCCESS;
  sweep.start([&](const speedmatrix::result<speedmatrix::sweep_result>& outcome) {
    time_is_up.cancel();
    if (outcome) {
      std::cout << *speedmatrix::render_report(*outcome, "text");
    } else {
      std::cerr << outcome.error().message << '\n';
      status = EXIT_FAILURE;
    }
  });
  io.run();
  return status;
}
