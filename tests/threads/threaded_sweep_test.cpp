#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "frontend/run/worker_thread.hpp"
#include "speedmatrix/measure/detail/burst_workload.hpp"
#include "speedmatrix/measure/detail/sustained_workload.hpp"
#include "speedmatrix/sim/loopback_server.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sweep/sweep.hpp"
#include "support/request_collector.hpp"

// Sweeps on several threads and real sockets. They assert only what no delay can change. CI also runs them under
// ThreadSanitizer.

namespace speedmatrix::threaded_sweep_test {

using namespace std::chrono_literals;
using test_support::request_collector;

/// A simulated engine on a thread of its own, with a step of 2 ms.
class served_engine {
 public:
  served_engine() : url_(server_.listen(engine_.service()).value()), thread_([this] { io_.run(); }) {}
  served_engine(const served_engine&) = delete;
  served_engine& operator=(const served_engine&) = delete;

  ~served_engine() {
    io_.stop();
    thread_.join();
  }

  const std::string& url() const { return url_; }

  void die() {
    asio::post(io_, [this] { server_.close(); });
  }

 private:
  asio::io_context io_;
  loopback_server server_{io_.get_executor()};
  simulated_engine engine_{server_, engine_profile{.costs = {.step = 2ms}}};

  std::string url_;
  std::thread thread_;
};

/// Acts once, as the window of the cell with that concurrency opens.
struct trigger : request_collector {
  int concurrency{0};
  std::function<void()> action;

  void on_progress(const sweep_progress& progress) override {
    const bool is_time = progress.phase == sweep_phase::measuring && progress.cell != nullptr &&
                         progress.cell->concurrency == concurrency;
    if (is_time && action) std::exchange(action, nullptr)();
  }
};

plan short_plan(std::vector<int> concurrency) {
  return {.contexts = {64},
          .concurrency = std::move(concurrency),
          .skip_prefill = true,
          .duration = 300ms,
          .warmup = 0s,
          .max_tokens = 20};
}

struct threaded_sweep : testing::Test {
  void start(const plan& wanted, std::size_t servers = 1, std::vector<workload_recipe> own_loads = {}) {
    sweep_options options{.observer = &seen, .workloads = std::move(own_loads)};
    while (engines.size() < servers) {
      links.push_back(make_live_transport(io.get_executor(), {.url = engines.emplace_back().url()}).value());
      if (links.size() > 1) options.replicas.push_back(links.back().get());
    }
    while (threads.size() < 2) {
      frontend::worker_thread& thread = threads.emplace_back(io);
      for (const served_engine& engine : engines) ASSERT_TRUE(thread.add({.url = engine.url()}));
      options.workers.push_back(thread.links());
    }
    running.emplace(*links.front(), wanted, options);
    running->start([this](result<sweep_result> ended) { measured = std::move(ended).value(); });
  }

  /// A finished cell of 3 streams, and then `action` in the middle of one that would last an hour.
  void cut_short(std::size_t servers, std::function<void()> action) {
    seen.concurrency = 9;
    seen.action = std::move(action);
    const auto make = [](const workload_setup& setup) -> std::unique_ptr<workload> {
      if (setup.cell.concurrency == 3) return std::make_unique<detail::burst_workload>(3, 0, 6);
      return std::make_unique<detail::sustained_workload>(9, detail::sustained_timing{.duration = 1h});
    };
    plan wanted = short_plan({3, 9});
    wanted.sustained = false;
    start(wanted, servers, {{"long_second", make}});
    io.run();
  }

  std::deque<served_engine> engines;
  asio::io_context io;
  std::vector<std::unique_ptr<transport>> links;
  std::deque<frontend::worker_thread> threads;
  trigger seen;
  std::optional<sweep> running;
  sweep_result measured;
};

TEST_F(threaded_sweep, counts_each_token_once_and_on_the_side_of_the_window_that_its_time_says) {
  plan wanted = short_plan({12});
  wanted.burst = burst_plan{.requests_per_stream = 4};
  wanted.open_loop = open_loop_plan{.rates = {150}};
  wanted.conversation = conversation_plan{.turns = distribution::fixed(2), .turn_tokens = distribution::fixed(8)};
  wanted.interference = interference_plan{.sizes = {64}, .pause = 20ms};
  wanted.precision = 0.5;
  start(wanted, 2);
  io.run();

  ASSERT_EQ(seen.rows.size(), 5U);
  for (const auto& [cell, window_start, requests] : seen.rows) {
    SCOPED_TRACE(cell.mode);
    EXPECT_EQ(cell.failed_requests, 0) << cell.reason;
    if (cell.mode == "burst") {
      EXPECT_EQ(cell.output_tokens, 48 * 20);
    }
    if (cell.status != cell_status::valid) continue;  // A stalled machine can swallow a window this short.
    const time_point window_end = window_start + from_seconds(cell.measured_seconds.value());
    for (const request_result& request : requests) {
      if (request.outcome == request_outcome::finished && !request.injected) {
        EXPECT_EQ(request.output_tokens, 20);
      }
      if (!request.first_token || request.injected) continue;
      const bool is_inside = *request.first_token > window_start && *request.last_token < window_end - 1us;
      const bool is_outside = *request.last_token < window_start || *request.first_token > window_end + 1us;
      if (is_inside || is_outside) {
        EXPECT_EQ(request.window_tokens, is_inside ? request.output_tokens : 0);
      }
    }
  }
}

TEST_F(threaded_sweep, keeps_its_finished_rows_when_it_is_stopped) {
  cut_short(1, [this] { running->stop(); });
  EXPECT_EQ(measured.run.outcome, run_outcome::interrupted);
  EXPECT_EQ(measured.decode.at(0).output_tokens, 6 * 20);
  EXPECT_TRUE(measured.decode.at(1).pending);
}

TEST_F(threaded_sweep, keeps_its_finished_rows_when_a_replica_is_lost) {
  cut_short(2, [this] { engines.back().die(); });
  EXPECT_EQ(measured.run.outcome, run_outcome::server_lost);
  EXPECT_EQ(measured.decode.at(0).output_tokens, 6 * 20);
  EXPECT_EQ(measured.decode.at(1).status, cell_status::failed);
}

/// Its streams would go on for an hour, and so the workers' threads could not be joined.
TEST_F(threaded_sweep, leaves_no_work_behind_when_it_is_destroyed_in_a_cell) {
  cut_short(1, [this] { asio::post(io, [this] { running.reset(); }); });
  threads.clear();
  EXPECT_EQ(seen.rows.size(), 1U);
  EXPECT_TRUE(measured.decode.empty());
}

TEST(threaded_sweep_on_a_pool, takes_a_strand_for_each_worker) {
  const served_engine engine;
  asio::thread_pool pool(3);
  const auto make_link = [&] { return make_live_transport(asio::make_strand(pool), {.url = engine.url()}).value(); };
  const auto own = make_link();
  const auto second = make_link();
  plan wanted = short_plan({8});
  wanted.sustained = false;
  wanted.burst = burst_plan{.requests_per_stream = 4};
  sweep run(*own, wanted, {.workers = {{second.get()}}});
  decode_cell cell;
  own->dispatch([&] { run.start([&](const result<sweep_result>& ended) { cell = ended.value().decode.at(0); }); });
  pool.join();
  EXPECT_EQ(cell.output_tokens, 32 * 20);
  EXPECT_GE(cell.client_cpu_share, 0.0);
}

}  // namespace speedmatrix::threaded_sweep_test
