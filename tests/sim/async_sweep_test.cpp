#include "speedmatrix/async/sweep.hpp"

#include <gtest/gtest.h>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/io_context.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "speedmatrix/net/live_transport.hpp"
#include "speedmatrix/sim/loopback_server.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"

namespace speedmatrix::async_sweep_test {

using namespace std::chrono_literals;

/// Two cells of 10 s on virtual time, with an `io_context` for the completion.
struct AsyncSweep : testing::Test {
  AsyncSweep() { link.serve(engine.service()); }

  void run() {
    io.poll();
    link.run();
    io.run();
  }

  auto keep() {
    return [this](result<sweep_result> ended) { outcome = std::move(ended); };
  }

  static asio::awaitable<void> await_it(AsyncSweep& test) {
    test.outcome = co_await async_run(test.io.get_executor(), *test.measured, asio::use_awaitable);
  }

  const plan two_cells{.contexts = {128}, .concurrency = {1, 2}, .skip_prefill = true, .duration = 10s, .warmup = 1s};
  virtual_transport link;
  simulated_engine engine{link, {.costs = {.step = 20ms}}};
  asio::io_context io;
  std::optional<sweep> measured{std::in_place, link, two_cells};
  std::optional<result<sweep_result>> outcome;
};

void expect_both_cells(const result<sweep_result>& outcome) {
  ASSERT_TRUE(outcome) << outcome.error().message;
  ASSERT_EQ(outcome->decode.size(), 2U);
  EXPECT_EQ(outcome->run.outcome, run_outcome::finished);
  EXPECT_NEAR(outcome->decode[1].total_tokens_per_second.value(), 100, 0.5);
}

TEST_F(AsyncSweep, CanBeAwaited) {
  asio::co_spawn(io, await_it(*this), asio::detached);
  run();
  expect_both_cells(outcome.value());
}

TEST_F(AsyncSweep, GivesAFuture) {
  auto future = async_run(io.get_executor(), *measured, asio::use_future);
  run();
  expect_both_cells(future.get());
}

TEST_F(AsyncSweep, CancellationKeepsWhatWasMeasured) {
  asio::cancellation_signal signal;
  asio::co_spawn(io, await_it(*this), asio::bind_cancellation_slot(signal.slot(), asio::detached));
  link.call_at(link.now() + 18s, [&] {
    signal.emit(asio::cancellation_type::terminal);
    io.poll();
  });
  run();
  const sweep_result& partial = outcome.value().value();
  EXPECT_EQ(partial.run.outcome, run_outcome::interrupted);
  EXPECT_NEAR(partial.decode.at(0).total_tokens_per_second.value(), 50, 0.5);
  EXPECT_FALSE(partial.decode.at(1).total_tokens_per_second);
}

TEST_F(AsyncSweep, CancelledAtOnceItMeasuresNothing) {
  asio::cancellation_signal signal;
  async_run(io.get_executor(), *measured, asio::bind_cancellation_slot(signal.slot(), keep()));
  signal.emit(asio::cancellation_type::terminal);
  run();
  EXPECT_EQ(outcome.value().error().kind, error_kind::cancelled);
}

TEST_F(AsyncSweep, DestroyingTheSweepCompletesIt) {
  asio::cancellation_signal signal;
  async_run(io.get_executor(), *measured, asio::bind_cancellation_slot(signal.slot(), keep()));
  link.call_at(link.now() + 5s, [&] {
    measured.reset();
    signal.emit(asio::cancellation_type::terminal);
  });
  run();
  EXPECT_EQ(outcome.value().error(), (error{error_kind::cancelled, "the sweep was destroyed before it ended"}));
}

TEST_F(AsyncSweep, ASecondRunThrowsAndLeavesTheFirst) {
  async_run(io.get_executor(), *measured, keep());
  EXPECT_THROW(async_run(io.get_executor(), *measured, keep()), std::logic_error);
  run();
  expect_both_cells(outcome.value());
}

TEST_F(AsyncSweep, AContextThatEndsFreesASweepThatItsHandlerOwns) {
  std::weak_ptr<sweep> watched;
  {
    asio::io_context short_lived;
    const auto owned = std::make_shared<sweep>(link, two_cells);
    watched = owned;
    async_run(short_lived.get_executor(), *owned, [owned](const result<sweep_result>&) {});
  }
  EXPECT_TRUE(watched.expired());
}

/// The coroutine owns the transport and the sweep, and destroys both as soon as it is resumed.
asio::awaitable<run_outcome> measure_over_sockets(asio::any_io_executor executor) {
  loopback_server server(executor);
  simulated_engine engine(server, {.costs = {.step = 1ms}});
  const auto link = make_live_transport(executor, {.url = server.listen(engine.service()).value()}).value();
  sweep measured(*link, {.contexts = {128}, .concurrency = {2}, .skip_prefill = true, .duration = 100ms, .warmup = 0s});
  const result<sweep_result> outcome = co_await async_run(executor, measured, asio::use_awaitable);
  server.close();
  co_return outcome.value().run.outcome;
}

TEST(AsyncSweepOverSockets, EndsAndLeavesNoWork) {
  asio::io_context io;
  auto outcome = asio::co_spawn(io, measure_over_sockets(io.get_executor()), asio::use_future);
  io.run();
  EXPECT_EQ(outcome.get(), run_outcome::finished);
}

}  // namespace speedmatrix::async_sweep_test
