#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

#include "frontend/display/live_view.hpp"
#include "frontend/display/plan_text.hpp"
#include "frontend/display/progress_text.hpp"
#include "report/sample_results.hpp"

namespace speedmatrix::frontend::traffic_display_test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

sweep_result every_load() { return read_result(sample_results::data_text("traffic.json")).value(); }

std::string frame_at(std::size_t cell) {
  const sweep_result so_far = every_load();
  const sweep_progress progress{.phase = sweep_phase::warming_up, .cell = &so_far.decode.at(cell)};
  return detail::join(live_frame(so_far, snapshot_of(progress), {}), "\n");
}

TEST(traffic_display, the_plan_describes_a_trace) {
  sweep_result planned = every_load();
  EXPECT_THAT(plan_text(planned, {}), HasSubstr("  Trace        calls.jsonl (Mooncake)\n"
                                                "  Recorded     120 requests over 39.948 s\n"
                                                "  Prompts      p50 1,469, p99 7,436 tokens\n"
                                                "  Outputs      p50 130, p99 1,022 tokens\n"
                                                "  Ideal hits   26.5% of prompt tokens, in an unbounded cache\n"
                                                "  Too long     2 requests over the model's length: skipped\n"
                                                "  No tokens    1 request with no prompt or no reply: skipped\n"));
  planned.run.trace = trace_summary{.requests = 999, .span_seconds = 49'300};
  EXPECT_THAT(plan_text(planned, {}),
              AllOf(HasSubstr(" over 49,300 s\n"), Not(HasSubstr("Ideal hits")), HasSubstr("Too long     not known")));
}

TEST(traffic_display, the_plan_gives_the_lengths_and_the_loads) {
  sweep_result planned = every_load();
  planned.run.settings.trace.reset();
  EXPECT_THAT(plan_text(planned, {}),
              AllOf(HasSubstr("1024..3072 tokens, with a median of 2,048\n  Users        4, 8\n"),
                    HasSubstr("Conversation turns 3,"), HasSubstr("Interference cold prompts of 8K, 32K"),
                    HasSubstr("normal:300,150"), HasSubstr("over capacity: 2K × 8 users"), Not(HasSubstr("Contexts"))));
}

TEST(traffic_display, a_finished_row_gives_what_its_load_is_run_for) {
  const std::vector<decode_cell> cells = every_load().decode;
  EXPECT_EQ(row_line(cells[0]),
            "trace at 1× speed: 400.0 tok/s, TTFT 150 ms, cache hits 25.0% of an ideal 26.5%, 3 skipped");
  EXPECT_THAT(row_line(cells[3]),
              HasSubstr("2K × 4 users: 210.0 tok/s, TTFT 45 ms, first turn 180 ms, later turns 42 ms"));
  EXPECT_EQ(row_line(cells[4]),
            "2K (8K injected) × 4: 250.0 tok/s, TTFT 60 ms, injected TTFT 700 ms (alone 620 ms), 20% of decode kept");
}

TEST(traffic_display, the_live_view_has_a_place_for_each_row) {
  EXPECT_THAT(frame_at(1), HasSubstr("by replay speed\n"
                                     "Context       1× speed       2× speed\n"
                                     "  1,469          400.0             >…\n"));
  EXPECT_THAT(frame_at(5), HasSubstr(" 2K (8K injected)          250.0\n"
                                     "2K (32K injected)             >…\n"));
}

}  // namespace speedmatrix::frontend::traffic_display_test
