#include <gmock/gmock.h>

#include "speedmatrix/measure/fixed_duration_scheduler.hpp"
#include "support/scheduler_bench.hpp"

namespace speedmatrix::scheduler_limits_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::HasSubstr;

TEST(SchedulerLimits, AStreamStallsExactlyAtTheLimit) {
  fixed_duration_scheduler scheduler({.concurrency = 2, .stall_timeout = 5s});
  scheduler_bench bench(scheduler, [](std::size_t id, time_point) {
    return id == 0 ? paced_reply{} : paced_reply{.tokens = 701, .ends = false};
  });
  const decode_cell cell = bench.run();
  EXPECT_EQ(bench.now, time_point(100ms + 7s + 5s));
  EXPECT_EQ(cell.status, cell_status::failed);
  EXPECT_EQ(cell.reason, "A stream stalled: nothing came for 5 s after 701 tokens.");
}

TEST(SchedulerLimits, TheStallClockStandsWhileAnotherRequestIsPrefilled) {
  fixed_duration_scheduler scheduler({.concurrency = 2, .stall_timeout = 5s});
  scheduler_bench bench(scheduler, [](std::size_t id, time_point) {
    return id == 0 ? paced_reply{.tokens = 1, .ends = false} : paced_reply{.first_token = 100s};
  });
  EXPECT_EQ(bench.run().status, cell_status::failed);
  EXPECT_EQ(bench.now, time_point(105s));
}

TEST(SchedulerLimits, NoFirstTokenAtAllIsAFailure) {
  fixed_duration_scheduler scheduler({.concurrency = 2});
  scheduler_bench bench(scheduler, always({.first_token = 1h}));
  const decode_cell cell = bench.run();
  EXPECT_EQ(bench.now, time_point(120s));
  EXPECT_EQ(cell.status, cell_status::failed);
  EXPECT_THAT(cell.reason, HasSubstr("no first token within 120 s"));
}

TEST(SchedulerLimits, NoFirstTokenWhileOthersDecodeIsOverCapacity) {
  const decode_cell cell = play(fixed_duration_scheduler({.concurrency = 8}), [](std::size_t id, time_point) {
    return paced_reply{.first_token = id < 4 ? 1s : 1h, .gap = 1s};
  });
  EXPECT_EQ(cell.status, cell_status::over_capacity);
  EXPECT_THAT(cell.reason, HasSubstr("ran 4 of 8 streams"));
}

TEST(SchedulerLimits, ALostRequestIsAFailureWhereTheServerHadRoom) {
  for (const std::size_t lost : {2U, 5U}) {  // One of the opening wave, and a restart.
    const decode_cell cell =
        play(fixed_duration_scheduler({.concurrency = 4, .duration = 300s}), [lost](std::size_t id, time_point) {
          return paced_reply{.first_token = id == lost ? 1000s : 1s, .gap = 1s, .tokens = 30};
        });
    EXPECT_EQ(cell.status, cell_status::failed);
    EXPECT_THAT(cell.reason, HasSubstr("though the server had room"));
  }
}

TEST(SchedulerLimits, AFailedRequestIsRecordedAsSuch) {
  fixed_duration_scheduler scheduler({});
  scheduler.start(time_point());
  scheduler.on_failed(scheduler.next_command()->request, time_point(1s), "HTTP 500");
  EXPECT_EQ(scheduler.summary().reason, "HTTP 500");
  EXPECT_EQ(scheduler.summary().failed_requests, 1);
  EXPECT_EQ(scheduler.requests().at(0).error, "HTTP 500");
}

TEST(SchedulerLimits, AReplyWithoutATokenIsAFailure) {
  fixed_duration_scheduler scheduler({});
  scheduler.start(time_point());
  scheduler.on_finished(0, time_point(1s));
  EXPECT_EQ(scheduler.summary().status, cell_status::failed);
}

}  // namespace speedmatrix::scheduler_limits_test
