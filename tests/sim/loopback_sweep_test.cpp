#include <gtest/gtest.h>

#include <asio/io_context.hpp>
#include <chrono>
#include <string>
#include <thread>
#include <utility>

#include "speedmatrix/net/live_transport.hpp"
#include "speedmatrix/sim/loopback_server.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"
#include "speedmatrix/sweep/sweep.hpp"

namespace speedmatrix::loopback_sweep_test {

using namespace std::chrono_literals;

// A request is 1,000 tokens of prefill in 10 ms, which gives its first token, then 100 steps of 5 ms and 4 tokens.
constexpr int reply_tokens = 401;
const engine_profile known_speed{.costs = {.step = 5ms, .per_prefill_token = 10us}, .tokens_per_step = 4};

result<sweep_result> sweep_over_sockets(const std::string& url, const plan& settings) {
  asio::io_context context;
  const auto link = make_live_transport(context.get_executor(), {.url = url});
  if (!link) return link.error();
  result<sweep_result> outcome = error{error_kind::timed_out, "the sweep did not end"};
  sweep measurement(**link, settings);
  measurement.start([&](result<sweep_result> done) {
    outcome = std::move(done);
    context.stop();
  });
  context.run_for(5min);
  return outcome;
}

result<sweep_result> sweep_on_loopback(const plan& settings) {
  asio::io_context context;
  loopback_server server(context.get_executor());
  simulated_engine engine(server, known_speed);
  const auto url = server.listen(engine.service());
  if (!url) return url.error();
  std::thread serving([&] { context.run(); });
  auto outcome = sweep_over_sockets(*url, settings);
  context.stop();
  serving.join();
  return outcome;
}

result<sweep_result> sweep_on_virtual_time(const plan& settings) {
  virtual_transport link;
  simulated_engine engine(link, known_speed);
  link.serve(engine.service());
  result<sweep_result> outcome = error{error_kind::timed_out, "the sweep did not end"};
  sweep measurement(link, settings);
  measurement.start([&](result<sweep_result> done) { outcome = std::move(done); });
  link.run();
  return outcome;
}

struct KnownSpeed : testing::TestWithParam<int> {};

TEST_P(KnownSpeed, IsReadExactlyThroughRestartsAndEventsOfSeveralTokens) {
  const int streams = GetParam();
  // Decoding waits for every prefill, so the streams restart together. A window of whole rounds has an exact rate.
  const nanoseconds round = streams * 10ms + 500ms;
  const auto run = sweep_on_virtual_time({.contexts = {1000},
                                          .concurrency = {streams},
                                          .skip_prefill = true,
                                          .duration = 4 * round,
                                          .warmup = 252ms,
                                          .max_tokens = reply_tokens});
  ASSERT_TRUE(run) << run.error().message;
  const decode_cell& cell = run->decode.at(0);
  ASSERT_EQ(cell.status, cell_status::valid) << cell.reason;
  EXPECT_EQ(cell.prompt_tokens, 1000);
  EXPECT_EQ(cell.completed_requests, 4 * streams);
  EXPECT_EQ(cell.output_tokens, 4 * streams * reply_tokens);
  EXPECT_DOUBLE_EQ(cell.total_tokens_per_second.value(), streams * reply_tokens / to_seconds(round));
  EXPECT_DOUBLE_EQ(cell.time_between_tokens_ms.value(), 1.25);
  EXPECT_DOUBLE_EQ(cell.ttft_ms.value(), streams * 10);
}

// A busy machine changes no count, and can only lengthen the window. One request's times have no such bound, because
// an engine that is late catches up.
TEST_P(KnownSpeed, ABurstOverSocketsHasExactCountsAndIsNoFasterThanTheEngine) {
  const int streams = GetParam();
  const plan settings{.contexts = {1000},
                      .concurrency = {streams},
                      .skip_prefill = true,
                      .sustained = false,
                      .burst = burst_plan{.requests_per_stream = 2},
                      .max_tokens = reply_tokens};
  const auto run = sweep_on_loopback(settings);
  ASSERT_TRUE(run) << run.error().message;
  const decode_cell& cell = run->decode.at(0);
  ASSERT_EQ(cell.status, cell_status::valid) << cell.reason;
  EXPECT_EQ(cell.prompt_tokens, 1000);
  EXPECT_EQ(cell.completed_requests, 2 * streams);
  EXPECT_EQ(cell.output_tokens, 2 * streams * reply_tokens);
  EXPECT_GE(cell.measured_seconds.value(), 2 * 0.51);
}

INSTANTIATE_TEST_SUITE_P(Streams, KnownSpeed, testing::Values(1, 8));

}  // namespace speedmatrix::loopback_sweep_test
