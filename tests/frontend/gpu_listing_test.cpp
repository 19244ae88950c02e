#include <gmock/gmock.h>
#include <sys/resource.h>

#include "frontend/host/gpu_monitor.hpp"

namespace speedmatrix::frontend::gpu_listing_test {

TEST(gpu_listing, no_terminal_is_not_taken_for_no_gpu) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit no_files{0, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &no_files), 0);
  const auto gpus = list_gpus("");
  ::setrlimit(RLIMIT_NOFILE, &usual);
  ASSERT_FALSE(gpus);
  EXPECT_THAT(gpus.error().message, testing::HasSubstr("pseudo-terminal"));
}

}  // namespace speedmatrix::frontend::gpu_listing_test
