#include "frontend/display/live_view.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend::live_view_test {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

sweep_result pending_grid(int contexts, int columns) {
  sweep_result grid;
  for (int row = 0; row < contexts; ++row) {
    const std::int64_t context = std::int64_t{8192} * (row + 1);
    grid.prefill.push_back({.context = context, .pending = true});
    for (int i = 0; i < columns; ++i)
      grid.decode.push_back({.context = context, .concurrency = 1 << i, .pending = true});
  }
  return grid;
}

progress_snapshot measuring(const decode_cell& cell) {
  return snapshot_of({.phase = sweep_phase::measuring,
                      .cell = &cell,
                      .cell_fraction = 0.25,
                      .tokens_per_second = 674.4,
                      .steps_done = 11,
                      .steps = 33,
                      .time_left = 14min});
}

sweep_result half_done() {
  sweep_result grid = pending_grid(2, 8);
  grid.prefill[0] = {.context = 8192, .status = cell_status::valid, .tokens_per_second = 16'084};
  const auto finish = [&](std::size_t index, cell_status status, std::optional<double> rate = {}) {
    grid.decode[index].pending = false;
    grid.decode[index].status = status;
    grid.decode[index].total_tokens_per_second = rate;
  };
  finish(0, cell_status::valid, 278.9);
  finish(1, cell_status::valid, 1103.2);
  grid.decode[1].warnings.push_back({"under_filled", ""});
  finish(2, cell_status::failed);
  finish(3, cell_status::looped);
  finish(6, cell_status::not_run);
  finish(7, cell_status::over_capacity);
  return grid;
}

TEST(live_view, a_published_grid_fits_80_columns_whole) {
  const sweep_result grid = half_done();
  EXPECT_THAT(live_frame(grid, measuring(grid.decode[4]), {}),
              ElementsAre("Total tok/s by concurrency",
                          "Context Prefill       1       2       4       8      16      32      64     128",
                          "     8K   16.1K   278.9  !1,103  failed  looped  >674.4       · not run    over",
                          "    16K       ·       ·       ·       ·       ·       ·       ·       ·       ·", "",
                          "8K × 16: measuring █████████░░░░░░░░░░░░░░░░░░░░░░░░░░░  25%  674.4 tok/s",
                          "step 12 of 33, about 14 min left"));
}

TEST(live_view, a_wide_screen_spells_statuses_out) {
  const sweep_result grid = half_done();
  EXPECT_THAT(live_frame(grid, measuring(grid.decode[4]), {.columns = 160}), Contains(HasSubstr("over capacity")));
}

TEST(live_view, no_frame_reaches_the_edge_of_any_screen) {
  const sweep_result grid = pending_grid(12, 14);
  for (const int columns : {1, 2, 15, 16, 17, 40, 79, 80, 200}) {
    for (const int rows : {1, 2, 3, 6, 7, 8, 24}) {
      const auto frame = live_frame(grid, measuring(grid.decode[100]), {columns, rows});
      EXPECT_LT(std::ssize(frame), rows);
      for (const std::string& line : frame) {
        EXPECT_LT(std::count_if(line.begin(), line.end(), std::not_fn(detail::is_utf8_continuation)), columns) << line;
      }
    }
  }
}

TEST(live_view, the_current_cell_is_in_view_on_a_small_screen) {
  const sweep_result grid = pending_grid(9, 12);
  for (const decode_cell& cell : grid.decode) {
    const auto frame = live_frame(grid, measuring(cell), {40, 9});
    EXPECT_THAT(frame, Contains(HasSubstr(">674.4")));
    EXPECT_THAT(frame.front(), HasSubstr("in part"));
  }
}

TEST(live_view, color_changes_no_text) {
  const sweep_result grid = half_done();
  const std::string plain = detail::join(live_frame(grid, measuring(grid.decode[4]), {}), "\n");
  const std::string inked = detail::join(live_frame(grid, measuring(grid.decode[4]), {.color = true}), "\n");
  EXPECT_NE(inked, plain);
  EXPECT_EQ(std::regex_replace(inked, std::regex("\x1b\\[[0-9]+m"), ""), plain);
}

TEST(live_view, shows_the_load_that_is_running_and_says_when_it_is_simulated) {
  sweep_result grid = half_done();
  grid.simulated = true;
  grid.decode.push_back({.context = 8192, .mode = "open_loop", .request_rate = 0.5, .pending = true});
  const auto frame = live_frame(grid, measuring(grid.decode.back()), {});
  EXPECT_EQ(frame[0], "SIMULATED · Total tok/s by arrival rate");
  EXPECT_THAT(frame[1], HasSubstr("0.5/s"));
  EXPECT_THAT(frame, Not(Contains(HasSubstr("278.9"))));
}

TEST(live_view, before_the_plan_there_is_only_the_phase) {
  EXPECT_THAT(live_frame({}, {}, {}), ElementsAre("waiting for the server"));
}

TEST(progress_text, times_are_as_rough_as_the_estimate) {
  EXPECT_EQ(rounded_time_text(0s), "1 s");
  EXPECT_EQ(rounded_time_text(98s), "98 s");
  EXPECT_EQ(rounded_time_text(100s), "2 min");
  EXPECT_EQ(rounded_time_text(3590s), "1 h 00 min");
  EXPECT_EQ(rounded_time_text(135min), "2 h 15 min");
}

TEST(progress_text, a_row_is_one_line_whatever_the_server_said) {
  EXPECT_EQ(
      row_line(decode_cell{.context = 8192, .concurrency = 4, .status = cell_status::failed, .reason = "a\nb\x1b[2J"}),
      "8K × 4: failed: a b\uFFFD[2J");
  EXPECT_EQ(row_line(half_done().decode[1]), "8K × 2: 1,103.2 tok/s, warning under_filled");
}

}  // namespace speedmatrix::frontend::live_view_test
