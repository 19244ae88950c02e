#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"

namespace speedmatrix::users_carried_test {

using namespace sample_results;
using testing::HasSubstr;

decode_cell with_share(int concurrency, double share) {
  decode_cell cell = valid_cell(1024, concurrency, 100);
  cell.slo_share = share;
  return cell;
}

decode_cell meets(int concurrency) { return with_share(concurrency, 0.9); }
decode_cell misses(int concurrency) { return with_share(concurrency, 0.89); }
decode_cell without(int concurrency, cell_status status) { return cell_without_figures(1024, concurrency, status); }

decode_cell arriving(double rate, double share) {
  decode_cell cell = with_share(0, share);
  cell.mode = load_mode::open_loop;
  cell.request_rate = rate;
  return cell;
}

/// The page's answer for one row of cells, and its bound.
std::string carried(std::vector<decode_cell> row, const engine_info& engine = {}) {
  sweep_result measured = result_of(std::move(row));
  measured.engine = engine;
  measured.run.settings.slo = {.tokens_per_second = 20};
  measured.run.settings.max_tokens = 976;
  const std::string page = drawn(measured);
  return lines_of(page.substr(page.find("| A higher load"))).at(2);
}

TEST(UsersCarried, IsExactWhereNeighboursDiffer) {
  EXPECT_THAT(carried({meets(4), meets(11), misses(12), misses(16)}), HasSubstr("| 11 | misses the target |"));
  EXPECT_THAT(carried({misses(1), misses(2)}), HasSubstr("| 0 | misses the target |"));
}

TEST(UsersCarried, IsBracketedWhereTheGridIsCoarse) {
  EXPECT_THAT(carried({meets(8), misses(16)}), HasSubstr("| between 8 and 15 | misses the target |"));
  EXPECT_THAT(carried({meets(8), meets(16)}), HasSubstr("| at least 16 | is untested |"));
  EXPECT_THAT(carried({misses(4)}), HasSubstr("| fewer than 4 |"));
}

TEST(UsersCarried, StopsAtTheFirstMiss) {
  EXPECT_THAT(carried({meets(1), misses(2), meets(4)}), HasSubstr("| 1 | misses the target |"));
}

TEST(UsersCarried, NamesTheServersLimitThatBindsFirst) {
  const std::vector<decode_cell> row{meets(32), without(64, cell_status::over_capacity)};
  EXPECT_THAT(carried(row), HasSubstr("| between 32 and 63 | is over KV capacity |"));
  EXPECT_THAT(carried(row, {.kv_budget = 81'000}), HasSubstr("| between 32 and 40 | is over KV capacity |"));
  EXPECT_THAT(carried(row, {.kv_budget = 120'000, .running_limit = 48}),
              HasSubstr("| between 32 and 48 | is over the running limit |"));
  EXPECT_THAT(carried({meets(48)}, {.running_limit = 48}), HasSubstr("| 48 | is over the running limit |"));
  EXPECT_THAT(carried({meets(4)}, {.running_limit = 48}), HasSubstr("| at least 4 |"));
}

TEST(UsersCarried, IsNotBoundedByALimitThatDoesNotHoldForTheLoad) {
  sweep_result measured = result_of({meets(32), misses(64)});
  measured.engine = {.kv_budget = 61'440, .running_limit = 48};
  measured.run.settings = {.slo = service_target{.tokens_per_second = 20}, .allow_queueing = true};
  EXPECT_THAT(drawn(measured), HasSubstr("| between 32 and 63 | misses the target |"))
      << "the 48 that run fit the cache";
  measured.engine.kv_budget = 40'960;
  EXPECT_THAT(drawn(measured), HasSubstr("| between 32 and 40 | is over KV capacity |"));
  measured.run.settings.prompt_lengths = distribution::uniform(1, 2047);
  EXPECT_THAT(drawn(measured), HasSubstr("| between 32 and 63 | misses the target |"));
}

TEST(UsersCarried, DrawsNothingFromACellWithoutAVerdict) {
  EXPECT_THAT(carried({meets(1), without(2, cell_status::looped), misses(4)}), HasSubstr("| between 1 and 3 |"));
  EXPECT_THAT(carried({without(1, cell_status::failed)}), HasSubstr("| not known |"));
}

TEST(UsersCarried, IsARateInAnOpenLoopAndNotOneThatFallsBehind) {
  decode_cell behind = arriving(4, 1);
  behind.warnings = {{"falling_behind", "the queue grows"}};
  EXPECT_THAT(carried({arriving(0.5, 1), behind}), HasSubstr("| between 0.5/s and 4/s | makes the queue grow |"));
  EXPECT_THAT(carried({arriving(1, 1), arriving(2, 1)}), HasSubstr("| at least 2/s |"));
}

TEST(UsersCarried, PointsToTheWarmUpWhereTheLoadWasNotSteady) {
  const auto unsteady = [](double rate) {
    decode_cell cell = arriving(rate, 1);
    cell.slo_share.reset();
    cell.warnings = {{"not_steady", "none ended in the warm-up"}};
    return cell;
  };
  EXPECT_THAT(carried({unsteady(1), unsteady(2)}), HasSubstr("| not known | needs a longer warm-up |"));
  EXPECT_THAT(carried({arriving(1, 1), unsteady(2)}), HasSubstr("| at least 1/s | needs a longer warm-up |"));
  EXPECT_THAT(carried({unsteady(1), arriving(2, 1)}), HasSubstr("| at least 2/s | is untested |"));
  EXPECT_THAT(carried({unsteady(1), arriving(2, 0)}), HasSubstr("| fewer than 2/s | misses the target |"));
}

}  // namespace speedmatrix::users_carried_test
