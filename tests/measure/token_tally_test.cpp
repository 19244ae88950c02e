#include "speedmatrix/measure/detail/token_tally.hpp"

#include <gmock/gmock.h>

namespace speedmatrix::token_tally_test {

TEST(TokenTally, TakesDifferencesOfARunningCount) {
  detail::token_tally tally;
  EXPECT_EQ(tally.add({.completion_tokens = 0}), 0);  // A role event.
  EXPECT_EQ(tally.add({.reasoning = "a", .completion_tokens = 3}), 3);
  EXPECT_EQ(tally.add({.content = "b", .completion_tokens = 3}), 0);  // The same step.
  EXPECT_EQ(tally.add({.completion_tokens = 4}), 1);                  // A token without text.
  EXPECT_EQ(tally.add({.content = "c", .completion_tokens = 2}), 0);
  EXPECT_EQ(tally.add({.finish = finish_reason::length}), 0);
  EXPECT_EQ(tally.add({.completion_tokens = 4}), 0);
  EXPECT_TRUE(tally.exact());
}

TEST(TokenTally, ACountOnlyOnAStepsLastEventIsStillARunningCount) {
  detail::token_tally tally;
  tally.add({.reasoning = "a"});
  tally.add({.content = "b", .completion_tokens = 3});
  tally.add({.content = "c"});
  tally.add({.content = "d", .completion_tokens = 5});
  EXPECT_EQ(tally.tokens(), 5);
  EXPECT_TRUE(tally.exact());
}

TEST(TokenTally, ALongStepThatIsCountedUpFrontIsStillARunningCount) {
  detail::token_tally tally;
  for (int event = 0; event < 32; ++event) tally.add({.content = "a", .completion_tokens = event < 16 ? 16 : 32});
  EXPECT_EQ(tally.tokens(), 32);
  EXPECT_TRUE(tally.exact());
}

TEST(TokenTally, AFinalCountIsKeptBesideTheEvents) {
  for (const bool count_comes_first : {false, true}) {
    detail::token_tally tally;
    for (int i = 0; i < 25; ++i) tally.add({.content = "abcd", .completion_tokens = 0});
    EXPECT_EQ(tally.final_count(), std::nullopt);
    if (count_comes_first) tally.add({.completion_tokens = 100});
    tally.add({.finish = finish_reason::stop});
    if (!count_comes_first) tally.add({.completion_tokens = 100});
    EXPECT_EQ(tally.tokens(), 25);
    EXPECT_EQ(tally.final_count(), 100);
    EXPECT_FALSE(tally.exact());
  }
}

TEST(TokenTally, ACountThatNeverGrowsIsNotBelieved) {
  detail::token_tally tally;
  for (int i = 0; i < 50; ++i) tally.add({.content = "a", .completion_tokens = 1});
  tally.add({.completion_tokens = 1, .finish = finish_reason::stop});
  EXPECT_EQ(tally.tokens(), 50);
  EXPECT_EQ(tally.server_count(), std::nullopt);
  EXPECT_FALSE(tally.exact());
}

TEST(TokenTally, AFinishReasonAloneIsAFirstToken) {
  detail::token_tally tally;
  EXPECT_EQ(tally.add({.finish = finish_reason::length}), 1);
  EXPECT_EQ(tally.add({.completion_tokens = 1}), 0);
  EXPECT_TRUE(tally.exact());
}

}  // namespace speedmatrix::token_tally_test
