#include "speedmatrix/net/detail/arrival_clock.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <optional>

#include "speedmatrix/net/detail/batched_reads.hpp"
#include "speedmatrix/net/detail/read_stamper.hpp"

namespace speedmatrix::arrival_clock_test {

using namespace std::literals;
using detail::arrival_clock;
using detail::clock_reading;

constexpr nanoseconds offset = 1'800'000'000s;
constexpr time_point sent{100s};

nanoseconds wall(nanoseconds since_sent, nanoseconds step = {}) {
  return (sent + since_sent).time_since_epoch() + offset + step;
}

clock_reading reading(nanoseconds since_sent, nanoseconds step = {}) {
  return {sent + since_sent - 20ns, wall(since_sent, step), sent + since_sent + 20ns};
}

TEST(arrival_clock, a_step_before_the_stamp_or_between_it_and_the_read_moves_nothing) {
  for (const nanoseconds step : std::initializer_list<nanoseconds>{0s, 8ms, -8ms, 1s, -1s, 24h, -24h}) {
    for (const nanoseconds step_at_stamp : {0ns, step}) {
      arrival_clock clock(reading(0ms));
      clock.observe(reading(55ms, step));
      EXPECT_EQ(clock.moment_of(wall(50ms, step_at_stamp), sent), sent + 50ms) << step.count();
      clock.observe(reading(56ms, step));  // Another socket's read finds the step known.
      EXPECT_EQ(clock.moment_of(wall(51ms, step_at_stamp), sent), sent + 51ms) << step.count();
      clock.observe(reading(90ms, step));
      EXPECT_EQ(clock.moment_of(wall(80ms, step), sent), sent + 80ms) << step.count();
    }
  }
}

TEST(arrival_clock, a_step_shorter_than_the_wait_gives_a_time_between_the_arrival_and_the_read) {
  const auto moment = [](nanoseconds step, nanoseconds step_at_stamp) {
    arrival_clock clock(reading(0ms));
    clock.observe(reading(55ms, step));
    return clock.moment_of(wall(50ms, step_at_stamp), sent);
  };
  EXPECT_EQ(moment(100us, 0us), sent + 50ms);
  EXPECT_EQ(moment(-100us, -100us), sent + 50ms);
  EXPECT_EQ(moment(100us, 100us), sent + 50ms + 100us);
  EXPECT_EQ(moment(-100us, 0us), sent + 50ms + 100us);
}

TEST(arrival_clock, a_preemption_between_two_clock_reads_is_no_step) {
  for (const clock_reading& slow :
       {clock_reading{sent + 55ms, wall(55ms), sent + 70ms}, clock_reading{sent + 55ms, wall(70ms), sent + 70ms}}) {
    arrival_clock clock(reading(0ms));
    clock.observe(slow);
    EXPECT_NEAR(to_milliseconds(clock.moment_of(wall(50ms), sent).value() - sent), 50, 20e-6);
  }
  arrival_clock began_slowly({sent - 30ms, wall(0ms), sent + 1ms});
  began_slowly.observe(reading(55ms));
  EXPECT_EQ(began_slowly.moment_of(wall(50ms), sent), sent + 50ms);
}

TEST(read_stamper, a_reply_s_times_rise_and_lie_between_its_send_and_the_read) {
  detail::read_stamper stamper(reading(0ms));
  const auto arrived = [&](std::optional<nanoseconds> stamp, nanoseconds previous) {
    return stamper.note_read(stamp, reading(55ms), sent, sent + previous).arrived - sent;
  };
  EXPECT_EQ(stamper.source(), timestamp_source::read);
  EXPECT_EQ(arrived(wall(50ms), 0ms), 50ms);
  EXPECT_EQ(arrived(wall(50ms), 50ms), 50ms + 1ns);
  EXPECT_EQ(arrived(wall(40ms), 50ms), 50ms + 1ns);
  EXPECT_EQ(stamper.source(), timestamp_source::kernel);
  EXPECT_EQ(arrived(std::nullopt, 0ms), 55ms + 20ns);
  EXPECT_EQ(arrived(wall(-1ms), 0ms), 55ms + 20ns);
  EXPECT_EQ(arrived(wall(56ms), 0ms), 55ms + 20ns);
  EXPECT_EQ(stamper.source(), timestamp_source::read);
}

TEST(stream_pace, only_a_long_slow_stream_of_single_stamped_events_may_wait) {
  const auto after = [](int reads, bool by_kernel, std::size_t events, nanoseconds gap) {
    detail::stream_pace pace;
    for (int read = 1; read <= reads; ++read) pace.note_read(by_kernel, events, gap, gap * read);
    return pace;
  };
  EXPECT_FALSE(after(24, true, 1, 10ms).is_steady());
  EXPECT_FALSE(after(7, true, 1, 1s).is_steady());
  EXPECT_FALSE(after(999, false, 1, 10ms).is_steady());
  EXPECT_FALSE(after(999, true, 2, 10ms).is_steady());
  EXPECT_FALSE(after(999, true, 1, 1ms).is_steady());
  detail::stream_pace pace = after(25, true, 1, 10ms);
  pace.note_read(true, 3, 30ms, 1s);
  EXPECT_TRUE(pace.is_steady()) << "we were late";
  pace.note_read(true, 3, 10ms, 1s);
  EXPECT_FALSE(pace.is_steady()) << "the server sent them together";
}

}  // namespace speedmatrix::arrival_clock_test
