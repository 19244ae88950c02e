#include "speedmatrix/core/result.hpp"

#include <stdexcept>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace speedmatrix::result_test {

TEST(ResultOfNothing, ThrowsItsMessageWhenAskedForAValueThatItLacks) {
  EXPECT_NO_THROW(result<void>().value());
  EXPECT_THAT([] { result<void>(error{error_kind::broken, "cut short"}).value(); },
              testing::ThrowsMessage<std::logic_error>(testing::HasSubstr("cut short")));
}

}  // namespace speedmatrix::result_test
