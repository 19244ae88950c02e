#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/delivery_checks.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"
#include "speedmatrix/sweep/detail/late_read_watch.hpp"
#include "speedmatrix/sweep/sweep.hpp"

namespace speedmatrix::late_reads_test {

using namespace std::literals;
using testing::HasSubstr;

struct set_clock : event_loop {
  time_point time;

  time_point now() const override { return time; }
  timer_id call_at(time_point, std::function<void()>) override { return 0; }
  void cancel_timer(timer_id) override {}
};

/// Eight streams for 2 s, from 50 ms on, through sockets that give all that waits the stamp of the last.
struct reading {
  nanoseconds step{10ms};
  std::function<int(int step, int stream)> events_at = [](int, int) { return 1; };
  nanoseconds between_events{20us};
  /// When the thread gets to what arrives at that time.
  std::function<nanoseconds(nanoseconds)> reads_at = [](nanoseconds arrival) { return arrival + 10us; };
  std::optional<nanoseconds> timer_was_due{};
  std::optional<nanoseconds> timer_ran_on_time{};

  struct read {
    nanoseconds time;
    nanoseconds stamp;
    std::size_t stream;
    int events;
  };

  std::vector<read> reads() const {
    std::vector<read> all;
    for (std::size_t stream = 0; stream < 8; ++stream) {
      for (int number = 0; step * number < 2s; ++number) {
        for (int event = 0; event < events_at(number, static_cast<int>(stream)); ++event) {
          const nanoseconds arrival = 50ms + step * number + between_events * event;
          if (all.empty() || all.back().stream != stream || all.back().time < arrival)
            all.push_back({reads_at(arrival), arrival, stream, 0});
          all.back().stamp = arrival;
          ++all.back().events;
        }
      }
    }
    std::ranges::sort(all, {}, [](const read& each) { return std::pair(each.time, each.stream); });
    return all;
  }

  detail::read_lateness lateness() const {
    detail::late_read_watch watch;
    std::vector<detail::late_read_watch::delivery> streams(8);
    set_clock clock;
    for (const read& each : reads()) {
      if (timer_ran_on_time && clock.time < time_point(*timer_ran_on_time) && *timer_ran_on_time <= each.time)
        watch.add_timer(time_point(*timer_ran_on_time), time_point(*timer_ran_on_time));
      clock.time = time_point(each.time);
      for (int event = 0; event < each.events; ++event) watch.add(streams[each.stream], time_point(each.stamp), clock);
      if (timer_was_due && each.time == reads_at(*timer_was_due))
        watch.add_stop(time_point(*timer_was_due), clock.time);
    }
    return watch.finish();
  }

  std::string sign(double busy = 0.2, double kept_off_cpu = 0) const {
    return detail::sign_of_slow_client({2s, busy, kept_off_cpu, 0ms, 0ms, 1, lateness()}).value_or("");
  }
};

auto stopped(nanoseconds from, nanoseconds until) {
  return [=](nanoseconds arrival) { return arrival >= from && arrival < until ? until : arrival + 10us; };
}

/// Another process has the core for 3 ms in every 6.
nanoseconds on_half_a_core(nanoseconds arrival) { return arrival + std::max<nanoseconds>(3ms - arrival % 6ms, 10us); }

int speculative(int step, int stream) { return step == 0 ? 1 : 1 + (step * step / 7 + stream) % 5; }
int in_blocks(int step, int /*stream*/) { return step % 13 == 12 ? 13 : 0; }
int first_two_together(int step, int /*stream*/) { return step == 0 ? 2 : 1; }
/// Nothing after 940 ms, and then ten events together at 1,040 ms.
int server_stall(int step, int /*stream*/) { return step / 10 != 9 ? 1 : step == 99 ? 10 : 0; }

TEST(LateReads, AStopOverSeveralStepsIsCountedExactly) {
  EXPECT_THAT((reading{.reads_at = stopped(995ms, 1035ms)}.sign()), HasSubstr("read 24 of 1,600 events so late"));
  EXPECT_THAT((reading{.events_at = speculative, .reads_at = stopped(995ms, 1045ms)}.sign()),
              HasSubstr("events so late"));
  EXPECT_THAT((reading{.step = 500us, .reads_at = stopped(1s, 1100ms), .timer_was_due = 1050ms}.sign()),
              HasSubstr("events so late"));
}

TEST(LateReads, AStopThatEndsJustAfterAStepIsKnownByATimer) {
  reading run{.reads_at = stopped(995ms, 1090100us)};
  EXPECT_EQ(run.sign(), "") << "the server may have sent them together";
  run.timer_was_due = 1020ms;
  EXPECT_EQ(run.lateness().late_events, 8 * 9);
}

TEST(LateReads, OneLongStopCountsHoweverLongTheWindow) {
  detail::read_lateness reads = reading{.reads_at = stopped(995ms, 1095ms)}.lateness();
  reads.events *= 100;
  EXPECT_EQ(detail::sign_of_late_reads(reads), "read nothing for 105 ms while events piled up");
}

TEST(LateReads, AFirstTokenIsLateOnlyOnceTheSecondHasArrived) {
  EXPECT_EQ(reading{.reads_at = stopped(40ms, 59ms)}.sign(), "");
  EXPECT_THAT(reading{.reads_at = stopped(40ms, 62ms)}.sign(), HasSubstr("read 8 of 8 first tokens only after"));
}

TEST(LateReads, EventsThatTheServerSendsTogetherAreNotOurFault) {
  for (const auto pattern : {speculative, in_blocks, first_two_together}) {
    for (const nanoseconds apart : {0us, 20us}) {
      reading run{.events_at = pattern, .between_events = apart};
      EXPECT_EQ(run.sign(), "");
      run.reads_at = [](nanoseconds arrival) { return arrival < 200ms ? arrival + 10us : on_half_a_core(arrival); };
      EXPECT_EQ(run.sign(), "");
    }
  }
  EXPECT_EQ(reading{.events_at = server_stall}.sign(), "");
}

TEST(LateReads, ASlowWakeUpAfterTheServersOwnStallIsNoStop) {
  const reading woke_slowly{.events_at = server_stall, .reads_at = stopped(1040ms, 1043ms), .timer_ran_on_time = 1s};
  EXPECT_EQ(woke_slowly.sign(), "");
  const reading stood_still{.reads_at = stopped(999ms, 1043ms), .timer_ran_on_time = 998ms};
  EXPECT_THAT(stood_still.sign(), HasSubstr("read 32 of 1,600 events"));
  const reading both{
      .events_at = server_stall, .reads_at = stopped(1001ms, 1103ms), .timer_was_due = 1050ms, .timer_ran_on_time = 1s};
  EXPECT_THAT(both.sign(), HasSubstr("events so late"));
}

TEST(LateReads, HalfACoreMattersOnlyToAThreadThatFallsBehind) {
  EXPECT_EQ(reading{.reads_at = on_half_a_core}.sign(0.3, 0.6), "");
  EXPECT_THAT(reading{.reads_at = on_half_a_core}.sign(0.85, 0), HasSubstr("busy for 85%"));
  EXPECT_THAT((reading{.step = 1ms, .reads_at = on_half_a_core}.sign(0.5, 0.5)), HasSubstr("kept off the CPU"));
  const auto short_replies = [](int step, int) { return step < 4 ? 1 : 0; };
  EXPECT_THAT((reading{.events_at = short_replies, .reads_at = on_half_a_core}.sign(0.3, 0.6)), HasSubstr("kept off"));
}

TEST(LateReads, MoreWorkersAreTheRemedyOnlyForABusyThread) {
  EXPECT_THAT(detail::remedy_for({.busy = 0.9, .workers = 2}), HasSubstr("--workers 4"));
  EXPECT_THAT(detail::remedy_for({.busy = 0.1}), testing::Not(HasSubstr("--workers")));
}

struct stamping_transport : virtual_transport {
  std::optional<timestamp_source> source;

  std::optional<timestamp_source> timestamps() const override { return source; }
};

sweep_result measure_with(std::optional<timestamp_source> source, const sweep_options& options = {}) {
  stamping_transport link;
  link.source = source;
  simulated_engine engine(link);
  link.serve(engine.service());
  sweep_result measured;
  sweep run(link, {.contexts = {0}, .concurrency = {1, 2}, .skip_prefill = true, .duration = 200ms, .warmup = 0s},
            options);
  run.start([&](const result<sweep_result>& outcome) { measured = outcome.value(); });
  link.run();
  return measured;
}

TEST(Timestamps, AResumedRunHasTheKernelsOnlyIfEachPartHad) {
  EXPECT_EQ(measure_with(std::nullopt).run.timestamps, std::nullopt);
  sweep_result saved = measure_with(timestamp_source::kernel);
  EXPECT_EQ(saved.run.timestamps, timestamp_source::kernel);
  saved.decode.pop_back();
  EXPECT_EQ(measure_with(timestamp_source::kernel, {.resume_from = saved}).run.timestamps, timestamp_source::kernel);
  EXPECT_EQ(measure_with(timestamp_source::read, {.resume_from = saved}).run.timestamps, timestamp_source::read);
  saved.run.timestamps.reset();
  EXPECT_EQ(measure_with(timestamp_source::kernel, {.resume_from = saved}).run.timestamps, timestamp_source::read);
}

}  // namespace speedmatrix::late_reads_test
