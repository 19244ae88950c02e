#include <gmock/gmock.h>

#include <functional>
#include <memory>

#include "support/scheduler_bench.hpp"

// Whatever a workload asks for, its cell ends, and its times make sense.

namespace speedmatrix::unruly_workloads_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::HasSubstr;

using step = std::function<void(load_control&)>;

struct steps {
  step start;
  step on_due = [](load_control&) {};
  step on_result = [](load_control&) {};
};

struct stepped : workload {
  stepped(load_shape its_shape, steps its_steps) : workload(its_shape), does(std::move(its_steps)) {}
  void start(load_control& load) override { does.start(load); }
  void on_due(const request_result& /*request*/, load_control& load) override { does.on_due(load); }
  void on_result(const request_result& /*request*/, std::string_view /*reply*/, load_control& load) override {
    does.on_result(load);
  }
  steps does;
};

workload_scheduler doing(load_shape shape, steps does, const detail::load_options& options = {}) {
  return workload_scheduler(std::make_unique<stepped>(shape, std::move(does)), options);
}

void send_one(load_control& load) { load.send({}); }

void open_and_send(load_control& load) {
  load.open_window(load.now());
  load.send({});
}

TEST(UnrulyWorkloads, AnOpenOneWithNoEndIsHeldToTheFirstTokenLimit) {
  const decode_cell cell = play(doing({.open = true}, {open_and_send}), always({.first_token = 1000h}));
  EXPECT_EQ(cell.reason, "A request got no first token within 120 s.");
}

TEST(UnrulyWorkloads, OneThatNeverOpensItsWindowFails) {
  const decode_cell cell = play(doing({}, {.start = send_one, .on_result = send_one}), always({.tokens = 91}));
  EXPECT_THAT(cell.reason, HasSubstr("window had still not begun"));
}

TEST(UnrulyWorkloads, OneThatNeverLetsTimeMoveOnFails) {
  EXPECT_THAT(play(doing({}, {open_and_send, send_one}), always({})).reason, HasSubstr("for the same moment"));
}

TEST(UnrulyWorkloads, TimesAtTheEndsOfTheirRangeDoNotOverflow) {
  const auto start = [](load_control& load) {
    load.open_window(time_point::min());
    load.close_window(load.now() + 2s);
    load.send({.due = time_point::min()});
    load.send({.due = load.now() + 1950ms});
    load.send({.due = time_point::max()});
  };
  const detail::load_options no_limits{.stall_timeout = nanoseconds::max(), .first_token_timeout = nanoseconds::max()};
  const decode_cell cell =
      play(doing({.streams = 2, .open = true, .grace = nanoseconds::max()}, {start}, no_limits), always({.tokens = 9}));
  EXPECT_EQ(cell.ttft_p99_ms, 100.0);
  EXPECT_EQ(cell.output_tokens, 9);
}

TEST(UnrulyWorkloads, TheLongestTimeoutIsNoLimit) {
  fixed_duration_scheduler scheduler({.stall_timeout = nanoseconds::max(), .first_token_timeout = nanoseconds::max()});
  scheduler_bench bench(scheduler, always({.first_token = 1000h}));
  bench.now += 1h;
  EXPECT_EQ(bench.run().total_tokens_per_second, 100.0);
}

TEST(UnrulyWorkloads, AWindowThatGetsItsEndLateIsNotClosedInThePast) {
  const auto on_result = [](load_control& load) {
    load.close_window(load.now() + 100s);
    load.send({});
  };
  workload_scheduler scheduler = doing({.precision = 0.5}, {.start = open_and_send, .on_result = on_result});
  const decode_cell cell = scheduler_bench(scheduler, always({.first_token = 10ms, .tokens = 1000})).run();
  EXPECT_GE(cell.measured_seconds, 10.0);
  EXPECT_NEAR(*cell.total_tokens_per_second, 100, 0.2);
}

TEST(UnrulyWorkloads, APromptThatCannotBeMadeOrCannotFitIsSkipped) {
  EXPECT_THAT(detail::reason_to_skip({.prompt = {{.tokens = 1'000'000'000'000}}}, {}), HasSubstr("over the limit"));
  const detail::load_options options{.model_length = 4096, .plan_prompt_tokens = 4000};
  EXPECT_THAT(detail::reason_to_skip({.max_tokens = 97}, options), HasSubstr("don't fit"));
  EXPECT_EQ(detail::reason_to_skip({.max_tokens = 96}, options), "");
}

}  // namespace speedmatrix::unruly_workloads_test
