#include <gmock/gmock.h>

#include "speedmatrix/sim/simulated_engine.hpp"
#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::watching_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// A vLLM whose gauges the test controls. Its counter runs at `rate` while it shows any request running.
struct watched_server : mock_server {
  std::function<int()> shown_running = [this] { return open_streams(); };
  int queued{0};
  double rate{200};

  explicit watched_server(const std::string& route = "/metrics") {
    model["owned_by"] = "vllm";
    routes[route] = [this](const served_request&, reply_writer& reply) {
      const double generated = to_seconds(link.now().time_since_epoch()) * rate;
      const auto line = [](const std::string& name, double value) {
        return "vllm:" + name + ' ' + std::to_string(value) + '\n';
      };
      reply.send(200, line("num_requests_running", shown_running()) +
                          line("num_requests_waiting", open_streams() > 0 ? queued : 0) +
                          line("num_requests_waiting_by_reason", 50) + line("generation_tokens_total", generated) +
                          line("spec_decode_num_drafts_total", generated / 2.5) +
                          line("spec_decode_num_draft_tokens_total", generated * 2) +
                          line("spec_decode_num_accepted_tokens_total", generated * 0.6));
    };
  }
};

TEST(ServerWatch, RecordsTheServersRateAndAcceptanceBesideOurs) {
  watched_server server("/metrics/");
  server.answer("/metrics", "", 307);
  const decode_cell cell = server.measure(small_plan()).decode.at(0);
  EXPECT_NEAR(*cell.server_tokens_per_second, 200, 1e-3);
  EXPECT_NEAR(*cell.speculative_accept_length, 2.5, 1e-3);
  EXPECT_NEAR(*cell.speculative_accept_rate, 0.3, 1e-3);
  EXPECT_THAT(cell.warnings, IsEmpty());
}

TEST(ServerWatch, TheServersRateCoversTheWindowsEnd) {
  watched_server server;
  server.gap = 500ms;
  // All of its 3,000 tokens come in the window's last two seconds.
  server.routes["/metrics"] = [&](const served_request&, reply_writer& reply) {
    const bool late = !server.completions.empty() && server.link.now() > server.completions.back().at + 29s;
    reply.send(200, std::string("vllm:generation_tokens_total ") + (late ? "3000\n" : "0\n"));
  };
  plan p = small_plan();
  p.duration = 30s;
  EXPECT_NEAR(server.measure(p).decode.at(0).server_tokens_per_second.value_or(0), 100, 1);
}

TEST(ServerWatch, SeesAQueue) {
  watched_server server;
  server.queued = 1;
  EXPECT_THAT(warning_codes(server.measure(small_plan()).decode.at(0)), ElementsAre("under_filled"));
}

TEST(ServerWatch, SeesOtherTraffic) {
  watched_server server;
  server.shown_running = [&] { return server.open_streams() + 3; };
  const sweep_result result = server.measure(small_plan());
  EXPECT_THAT(warning_codes(result.decode.at(0)), ElementsAre("other_traffic"));
  EXPECT_LT(*result.run.elapsed_seconds, 5);  // They were there before us, so nothing waits for them.
}

TEST(ServerWatch, AStaleGaugeIsNoWarningAndIsWaitedForOnce) {
  watched_server server;
  server.rate = 0;
  server.shown_running = [&, most = 0]() mutable { return most = std::max(most, server.open_streams() > 0 ? 9 : 0); };
  const sweep_result result = server.measure(small_plan({1, 2, 3}));
  for (const decode_cell& cell : result.decode) {
    EXPECT_THAT(cell.warnings, IsEmpty());
    EXPECT_EQ(cell.server_tokens_per_second, std::nullopt);
  }
  EXPECT_NEAR(*result.run.elapsed_seconds, 10 + 3 * 3.2 + 1, 1.5);
}

TEST(ServerWatch, TheNextCellWaitsUntilTheServerHasDrained) {
  watched_server server;
  server.shown_running = [&] {
    return server.link.now() > time_point(1s) && server.link.now() < time_point(50s) ? 1 : 0;
  };
  server.measure(small_plan({1, 2}));
  EXPECT_THAT(server.completions.back().at, AllOf(Ge(time_point(50s)), Lt(time_point(51s))));
}

TEST(ServerWatch, TtftIsCalledCachedOnlyIfTheRunSawACache) {
  for (const bool caches : {false, true}) {
    mock_server server;
    std::string last_prompt;
    server.intercept = [&](const completion& request) {
      server.first_token = caches && std::exchange(last_prompt, request.prompt) == request.prompt ? 20ms : 500ms;
      return false;
    };
    plan p = small_plan();
    p.contexts = {8192};
    EXPECT_EQ(server.measure(p).run.ttft_cached, caches);
  }
}

/// A thread that is as busy, starved and late as the test says.
struct strained_transport : virtual_transport {
  double busy{0.05};
  double starved{0};
  std::function<nanoseconds(time_point)> lateness = [](time_point) { return 0ms; };

  std::optional<thread_usage> usage() const override {
    const double seconds = to_seconds(now().time_since_epoch());
    return thread_usage{from_seconds(seconds * busy), from_seconds(seconds * starved)};
  }
  timer_id call_at(time_point when, std::function<void()> callback) override {
    return virtual_transport::call_at(when > now() ? when + lateness(when) : when, std::move(callback));
  }
};

decode_cell measure_under(const std::function<void(strained_transport&)>& strain) {
  strained_transport link;
  strain(link);
  simulated_engine engine(link);
  link.serve(engine.service());
  decode_cell cell;
  sweep run(link, small_plan());
  run.start([&cell](const result<sweep_result>& outcome) { cell = outcome->decode.at(0); });
  link.run();
  return cell;
}

TEST(ClientWatch, StaysQuietWithTimeToSpare) {
  const decode_cell cell = measure_under([](strained_transport& link) { link.busy = 0.75; });
  EXPECT_NEAR(*cell.client_cpu_share, 0.75, 1e-6);
  EXPECT_EQ(cell.client_lag_ms, 0.0);
  EXPECT_THAT(cell.warnings, IsEmpty());
}

TEST(ClientWatch, FiresWhenBusyStarvedLateOrPaused) {
  const std::map<std::string, std::function<void(strained_transport&)>> strains{
      {"busy for 85%", [](auto& link) { link.busy = 0.85; }},
      {"off the CPU for 80%", [](auto& link) { link.starved = 0.8; }},
      {"6.0 ms late", [](auto& link) { link.lateness = [](time_point) { return 6ms; }; }},
      {"ms in all",
       [](auto& link) {
         link.lateness = [](time_point when) { return when.time_since_epoch() % 500ms < 50ms ? 100ms : 0ms; };
       }},
      {"was paused", [](auto& link) {
         link.lateness = [](time_point when) {
           return when > time_point(2s) && when < time_point(2100ms) ? 400ms : 0ms;
         };
       }}};
  for (const auto& [symptom, strain] : strains) {
    const decode_cell cell = measure_under(strain);
    ASSERT_THAT(warning_codes(cell), ElementsAre("client_limited")) << symptom;
    EXPECT_THAT(cell.warnings[0].message, HasSubstr(symptom));
  }
}

TEST(GpuWatch, TokensAJouleComeFromTheWindowsMeanPower) {
  struct : sweep_observer {
    std::optional<gpu_usage> gpu_usage_between(time_point start, time_point end) override {
      return end - start == 2s ? std::optional(gpu_usage{.mean_watts = 400}) : std::nullopt;
    }
  } observer;
  mock_server server;
  EXPECT_EQ(server.measure(small_plan(), {.observer = &observer}).decode.at(0).tokens_per_joule, 0.5);
}

}  // namespace speedmatrix::watching_test
