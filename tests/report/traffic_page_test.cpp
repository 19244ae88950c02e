#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"
#include "speedmatrix/report/detail/traffic_charts.hpp"

namespace speedmatrix::traffic_page_test {

using namespace sample_results;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// The rows of one load of the fixture.
sweep_result rows_of(std::string_view mode) {
  sweep_result measured = read_result(data_text("traffic.json")).value();
  std::erase_if(measured.decode, [&](const decode_cell& cell) { return cell.mode != mode; });
  if (mode != load_mode::open_loop) measured.run.settings.prompt_lengths.reset();
  return measured;
}

/// With a target that the first cell meets and the second misses.
sweep_result judged(sweep_result measured) {
  measured.run.settings.slo = {.tokens_per_second = 20};
  measured.decode[0].slo_share = 1;
  measured.decode[1].slo_share = 0.5;
  return measured;
}

TEST(TrafficPage, ATraceHasAColumnForEachSpeedUp) {
  EXPECT_THAT(drawn(rows_of(load_mode::trace)),
              AllOf(HasSubstr("| Median prompt | 1× speed | 2× speed |\n|:--|--:|--:|\n"
                              "| 1,469 | 400.0<br>150 ms TTFT | ! 533.0<br>12.4 s TTFT |\n"),
                    HasSubstr("| 1,469 at 2× speed | 26.5% | 12.0% |\n"), HasSubstr("120 requests over 39.948 s"),
                    HasSubstr("3 requests were skipped."), HasSubstr("speed-up 1, 2, from 60 s, for 40 s")));
  EXPECT_THAT(drawn(judged(rows_of(load_mode::trace))), HasSubstr("| 1,469 | between 1× and 2× | misses the target |"));
}

TEST(TrafficPage, ConversationsCountUsersAndTellTheTurnsApart) {
  const sweep_result measured = rows_of(load_mode::conversation);
  EXPECT_THAT(drawn(measured), AllOf(HasSubstr("| First prompt | 4 | 8 |"), HasSubstr("columns are users"),
                                     HasSubstr("| 2K × 4 | 180 ms | 42 ms |\n"), HasSubstr("think time 2 s")));
  EXPECT_THAT(drawn(measured, "html"), AllOf(HasSubstr("TTFT by turn"), HasSubstr(">4 users</th>")));
}

TEST(TrafficPage, EachInjectedSizeIsARow) {
  const sweep_result measured = rows_of(load_mode::interference);
  EXPECT_THAT(drawn(measured),
              AllOf(HasSubstr("| 2K (8K injected) | 250.0<br>60 ms TTFT |\n| 2K (32K injected) | 170.0<br>"),
                    HasSubstr("| 2K (32K injected) × 4 | 5.0% | 3,400 ms | 3,150 ms |\n"),
                    HasSubstr("While a 32K-token prompt is prefilled, 4 streams keep 5.0% of")));
  EXPECT_THAT(drawn(judged(measured)),
              AllOf(HasSubstr("| 2K (8K injected) | at least 4 |"), HasSubstr("| 2K (32K injected) | fewer than 4 |")));
}

TEST(TrafficPage, DrawnLengthsAreAmongTheFacts) {
  EXPECT_THAT(drawn(rows_of(load_mode::open_loop)),
              AllOf(HasSubstr("| Median prompt | 2/s |"), HasSubstr("1024..3072"), HasSubstr("300,150"),
                    HasSubstr("the first 512 tokens of each prompt, in 2 groups"), Not(HasSubstr("send one prompt"))));
}

TEST(TrafficPage, TheAnswerNamesTheLoadThatIsCarried) {
  sweep_result arrivals = rows_of(load_mode::open_loop);
  arrivals.decode.push_back(arrivals.decode[0]);
  arrivals.decode[1].request_rate = 2.5;
  EXPECT_THAT(drawn(judged(arrivals)),
              HasSubstr("carries between 2 and 2.5 requests a second with a median prompt of 2K"));
  EXPECT_THAT(drawn(judged(rows_of(load_mode::trace))), HasSubstr("carries a speed-up of between 1× and 2×, within"));
}

TEST(TrafficPage, ALargeMatrixHasFewTimelines) {
  sweep_result measured = rows_of(load_mode::trace);
  measured.decode.resize(20, measured.decode[0]);
  for (std::size_t i = 0; i < measured.decode.size(); ++i) measured.decode[i].speed_up = static_cast<double>(i + 1);
  const std::string page = drawn(measured, "html");
  EXPECT_EQ(occurrences(page, "<h3>Requests in flight</h3>"), 6U);
  EXPECT_THAT(page,
              AllOf(HasSubstr("6 of the 20 cells"), HasSubstr("timeline: 1× speed"), HasSubstr("timeline: 20× speed")));
}

TEST(TrafficPage, ALongTimelineKeepsItsLengthAndItsMeans) {
  std::vector<double> slices(1001, 4);
  slices[0] = 10;
  const auto points = detail::timeline_chart("", "", 0, slices, 2).series.at(0).points;
  EXPECT_LE(points.size(), 400U);
  EXPECT_EQ(points.front().y, 5);
  EXPECT_EQ(points.back().y, 4);
  EXPECT_EQ(points.back().x, 2002);
}

}  // namespace speedmatrix::traffic_page_test
