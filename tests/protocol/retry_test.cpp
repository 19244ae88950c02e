#include "speedmatrix/protocol/detail/retry.hpp"

#include <gmock/gmock.h>

namespace speedmatrix::retry_test {

using namespace std::chrono_literals;

std::optional<nanoseconds> wait_for(const std::string& value) {
  return detail::retry_after({.headers = {{"retry-after", value}, {"date", "Sun, 06 Nov 1994 08:49:00 GMT"}}});
}

TEST(RetryAfter, IsSecondsOrADateInAnyOfHttpsForms) {
  for (const char* value :
       {"37", "37.0", "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"})
    EXPECT_EQ(wait_for(value), 37s) << value;
  EXPECT_EQ(wait_for("0.25"), 250ms);
  EXPECT_EQ(wait_for("Sat, 05 Nov 1994 08:49:37 GMT"), 0s);
}

TEST(RetryAfter, IsAtMostAWeekAndNothingIfItMakesNoSense) {
  for (const char* value : {"1e300", "99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"})
    EXPECT_EQ(wait_for(value), 168h) << value;
  for (const char* value : {"", "-1", "NaN", "soon", "[1]", "Nov", "Sun, 31 Nov 1994 08:49:37 GMT"})
    EXPECT_EQ(wait_for(value), std::nullopt) << value;
}

TEST(HttpDate, IsWrittenAsHttpAsks) {
  const std::chrono::sys_seconds moment(784'111'777s);
  EXPECT_EQ(detail::http_date_text(moment), "Sun, 06 Nov 1994 08:49:37 GMT");
  EXPECT_EQ(detail::parse_http_date(detail::http_date_text(moment)), moment);
}

TEST(RetryPauses, AreBoundedInNumberAndInTotal) {
  const auto count = [](std::optional<nanoseconds> asked) {
    detail::retry_pauses pauses(4);
    int given = 0;
    while (pauses.next(asked)) ++given;
    return given;
  };
  EXPECT_EQ(count(std::nullopt), 4);
  EXPECT_EQ(count(0s), 10);
  EXPECT_EQ(count(60s), 2);
  EXPECT_EQ(count(121s), 0);
}

}  // namespace speedmatrix::retry_test
