// sweep/ as released in 0.1.0, on virtual time. Never edited: see api_0_1_0_test.cpp.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/version.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"
#include "speedmatrix/sweep/check_plan.hpp"
#include "speedmatrix/sweep/observer.hpp"
#include "speedmatrix/sweep/options.hpp"
#include "speedmatrix/sweep/sweep.hpp"

namespace speedmatrix::released_sweep_test {

using namespace std::chrono_literals;

/// Overrides all that a transport can, around another.
struct wrapped_transport : transport {
  time_point now() const override { return inner.now(); }
  timer_id call_at(time_point when, std::function<void()> callback) override {
    return inner.call_at(when, std::move(callback));
  }
  void cancel_timer(timer_id id) override { inner.cancel_timer(id); }
  exchange_id start(http_request request, reply_handler& handler) override {
    return inner.start(std::move(request), handler);
  }
  void cancel(exchange_id id) override { inner.cancel(id); }
  void open_connections(int count, std::function<void()> ready) override {
    inner.open_connections(count, std::move(ready));
  }
  std::string address() const override { return "wrapped"; }
  std::string redact(std::string text) const override { return inner.redact(std::move(text)); }
  std::optional<thread_usage> usage() const override { return thread_usage{.running = now().time_since_epoch() / 10}; }

  virtual_transport inner;
};

struct full_observer : sweep_observer {
  void on_plan(const sweep_result& planned, nanoseconds expected_time) override {
    EXPECT_TRUE(planned.decode.at(0).pending);
    EXPECT_GT(expected_time, 0s);
    calls += "plan ";
  }
  void on_progress(const sweep_progress& progress) override {
    phases.insert(progress.phase);
    EXPECT_FALSE(progress.point != nullptr && progress.cell != nullptr);
    EXPECT_LE(progress.steps_done, progress.steps);
  }
  void on_note(std::string_view note) override { notes.emplace_back(note); }
  void on_prefill(const prefill_point& point, const sweep_result& so_far) override {
    EXPECT_THAT(so_far.prefill, testing::Contains(point));
    calls += "prefill ";
  }
  void on_cell(const decode_cell& cell, const sweep_result& so_far) override {
    EXPECT_THAT(so_far.decode, testing::Contains(cell));
    calls += "cell ";
    if (to_stop != nullptr) to_stop->stop();
  }
  std::optional<gpu_usage> gpu_usage_between(time_point start, time_point end) override {
    EXPECT_EQ(end - start, 2s);
    return gpu_usage{.mean_watts = 50};
  }

  std::string calls;
  std::set<sweep_phase> phases;
  std::vector<std::string> notes;
  sweep* to_stop{nullptr};
};

/// The engine gives 100 tok/s a stream.
struct ReleasedSweep : testing::Test {
  ReleasedSweep() { link.inner.serve(engine.service()); }

  result<sweep_result> run(sweep& measurement) {
    std::optional<result<sweep_result>> outcome;
    const sweep::callback done = [&](result<sweep_result> finished) { outcome = std::move(finished); };
    measurement.start(done);
    link.inner.run();
    return outcome.value();
  }

  wrapped_transport link;
  simulated_engine engine{link, {.costs = {.per_prefill_token = 10us}}};
  plan small{
      .contexts = {1024}, .concurrency = {1, 2}, .prefill_contexts = {{512, 1024}}, .duration = 2s, .warmup = 1s};
};

TEST_F(ReleasedSweep, APlanIsChecked) {
  EXPECT_TRUE(check_plan(small));
  small.concurrency = {0};
  EXPECT_EQ(check_plan(small).error().kind, error_kind::bad_input);
  sweep measurement(link, small);
  EXPECT_EQ(run(measurement).error().kind, error_kind::bad_input);
  EXPECT_THROW(measurement.start([](const result<sweep_result>&) {}), std::logic_error);
}

TEST_F(ReleasedSweep, AnObserverHearsEveryStep) {
  full_observer observer;
  sweep measurement(link, small, {.observer = &observer});
  const sweep_result measured = run(measurement).value();
  EXPECT_EQ(observer.calls, "plan prefill prefill cell cell ");
  EXPECT_THAT(observer.phases,
              testing::IsSupersetOf({sweep_phase::connecting, sweep_phase::calibrating, sweep_phase::prefilling,
                                     sweep_phase::preparing, sweep_phase::starting, sweep_phase::warming_up,
                                     sweep_phase::measuring, sweep_phase::draining}));
  EXPECT_THAT(observer.notes, testing::IsSubsetOf(measured.run.notes));
  EXPECT_EQ(measured.run.outcome, run_outcome::finished);
  EXPECT_EQ(measured.run.server, "wrapped");
  EXPECT_EQ(measured.run.tool_version, version);
  EXPECT_EQ(measured.prefill.at(1).status, cell_status::valid);
  const decode_cell& cell = measured.decode.at(1);
  EXPECT_DOUBLE_EQ(cell.total_tokens_per_second.value(), 200);
  EXPECT_DOUBLE_EQ(cell.tokens_per_joule.value(), 4);
  EXPECT_NEAR(cell.client_cpu_share.value(), 0.1, 1e-6);
}

TEST_F(ReleasedSweep, ASweepIsStoppedAndResumed) {
  full_observer stopper;
  sweep first(link, small, {.observer = &stopper});
  stopper.to_stop = &first;
  const sweep_result half = run(first).value();
  EXPECT_EQ(half.run.outcome, run_outcome::interrupted);
  EXPECT_TRUE(half.decode.at(1).pending);

  sweep_observer silent;
  sweep second(link, small, {.resume_from = half, .observer = &silent});
  const sweep_result whole = run(second).value();
  EXPECT_EQ(whole.decode.at(0), half.decode.at(0));
  EXPECT_EQ(whole.decode.at(1).status, cell_status::valid);
  EXPECT_FALSE(whole.decode.at(1).gpu);
}

TEST_F(ReleasedSweep, OptionsReachTheResultOfADryRun) {
  sweep_observer silent;
  for (const sweep_options& options :
       {sweep_options{{"CPU"}, {.kv_budget = 6000}, 7, std::nullopt, true, "2025-01-02T03:04:05Z", &silent},
        sweep_options{.hardware = {"CPU"},
                      .engine = {.kv_budget = 6000},
                      .estimated_kv_budget = 7,
                      .resume_from = std::nullopt,
                      .dry_run = true,
                      .started_at = "2025-01-02T03:04:05Z",
                      .observer = &silent}}) {
    EXPECT_TRUE(options.estimated_kv_budget == 7 && options.observer == &silent);
    sweep measurement(link, small, options);
    const sweep_result planned = run(measurement).value();
    EXPECT_EQ(planned.hardware.type, "CPU");
    EXPECT_EQ(planned.run.started_at, "2025-01-02T03:04:05Z");
    EXPECT_TRUE(planned.decode.at(0).pending);
    EXPECT_EQ(planned.decode.at(1).status, cell_status::over_capacity);
  }
}

TEST_F(ReleasedSweep, ProgressIsPlainData) {
  const prefill_point point;
  const decode_cell cell;
  for (const sweep_progress& progress : {sweep_progress{sweep_phase::draining, &point, &cell, 0.5, 1, 2, 3, 4s},
                                         sweep_progress{.phase = sweep_phase::draining,
                                                        .point = &point,
                                                        .cell = &cell,
                                                        .cell_fraction = 0.5,
                                                        .tokens_per_second = 1,
                                                        .steps_done = 2,
                                                        .steps = 3,
                                                        .time_left = 4s}}) {
    EXPECT_TRUE(progress.phase == sweep_phase::draining && progress.point == &point && progress.cell == &cell);
    EXPECT_TRUE(progress.cell_fraction == 0.5 && progress.tokens_per_second == 1);
    EXPECT_TRUE(progress.steps_done == 2 && progress.steps == 3 && progress.time_left == 4s);
  }
}

}  // namespace speedmatrix::released_sweep_test
