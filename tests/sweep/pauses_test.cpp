#include <gmock/gmock.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/report/formats.hpp"
#include "support/generated_server.hpp"
#include "support/warning_codes.hpp"

// Servers that lose a request, pause a reply or stand still.

namespace speedmatrix::pauses_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// Never answers the load's request with that number.
void lose(mock_server& server, int number) {
  server.intercept = [left = number + 1](const completion& request) mutable {
    return request.is_of_a_cell() && --left == 0;
  };
}

plan plan_of(std::vector<int> concurrency, nanoseconds duration, int max_tokens) {
  plan settings = small_plan(std::move(concurrency));
  settings.duration = duration;
  settings.max_tokens = max_tokens;
  return settings;
}

plan open_plan() {
  plan settings = plan_of({1}, 10s, 291);
  settings.sustained = false;
  settings.warmup = 4s;
  settings.open_loop = open_loop_plan{.rates = {4}, .arrival = arrival_process::constant};
  return settings;
}

TEST(Pauses, ARestartThatIsNeverAnsweredIsStarvedAndMissesTheTarget) {
  mock_server server;
  lose(server, 4);
  plan settings = plan_of({4}, 30s, 291);
  settings.slo = service_target{.tokens_per_second = 50};
  const sweep_result result = server.measure(settings);
  const decode_cell& cell = result.decode.at(0);
  ASSERT_THAT(warning_codes(cell), ElementsAre("starved_stream"));
  EXPECT_THAT(cell.warnings[0].message, HasSubstr("1 request still had no token after up to 28.1 s"));
  EXPECT_GT(cell.ttft_p99_ms, 15'000);
  EXPECT_DOUBLE_EQ(*cell.slo_share, 34.0 / 35);
  EXPECT_FALSE(detail::meets_target(cell, *settings.slo));
  EXPECT_THAT(*render_report(result), HasSubstr("leaves requests unanswered"));
}

TEST(Pauses, ARestartThatWasSentJustBeforeTheEndIsNotStarved) {
  mock_server server;
  lose(server, 1);
  const decode_cell cell = server.measure(plan_of({1}, 3800ms, 291)).decode.at(0);
  EXPECT_EQ(cell.unanswered_requests, 1);
  EXPECT_EQ(cell.ttft_p99_ms, 100.0);
  EXPECT_THAT(warning_codes(cell), IsEmpty());
}

TEST(Pauses, ARequestThatAnOpenLoopLosesIsNoGrowingQueue) {
  mock_server server;
  lose(server, 9);
  EXPECT_THAT(warning_codes(server.measure(open_plan()).decode.at(0)), ElementsAre("starved_stream"));
}

TEST(Pauses, ARestartLostForTheWholeTimeoutFailsOnlyItsOwnCell) {
  mock_server server;
  lose(server, 4);
  plan settings = plan_of({4, 8}, 10s, 291);
  settings.limits.first_token = 3s;
  EXPECT_THAT(statuses(server.measure(settings).decode), ElementsAre(failed, valid));
}

TEST(Pauses, AFreezeOfAllStreamsIsNamed) {
  const decode_cell cell =
      generated_server({.freeze = 2s, .freeze_after = 3s}).measure(plan_of({4}, 8s, 1000)).decode.at(0);
  EXPECT_EQ(cell.token_gap_max_ms, 2020.0);
  EXPECT_NEAR(*cell.total_tokens_per_second, 300, 1);
  ASSERT_THAT(warning_codes(cell), ElementsAre("server_paused"));
  EXPECT_THAT(cell.warnings[0].message, AllOf(HasSubstr("paused for 2.0 s"), HasSubstr("25% of the window")));
}

TEST(Pauses, AFreezeIsExplainedOnlyByAPrefillOfItsLength) {
  // The second stream's first reply is cut short, so that it restarts while the first one decodes.
  const auto warnings_with = [](nanoseconds first_token) {
    generated_server server({.first_token = first_token, .freeze = 2s, .freeze_after = first_token + 2s});
    server.mock.intercept = [&, answer = server.mock.intercept, seen = 0](completion request) mutable {
      if (request.is_of_a_cell() && ++seen == 2) request.max_tokens = 200;
      return answer(request);
    };
    plan settings = plan_of({2}, 6s, 1000);
    settings.ignore_eos = false;
    return warning_codes(server.measure(settings).decode.at(0));
  };
  EXPECT_THAT(warnings_with(2s), IsEmpty());
  EXPECT_THAT(warnings_with(130ms), ElementsAre("server_paused"));
}

TEST(Pauses, ArrivalsExplainNeitherAFreezeNorADeadStream) {
  EXPECT_THAT(warning_codes(generated_server({.freeze = 2s, .freeze_after = 6s}).measure(open_plan()).decode.at(0)),
              Contains("server_paused"));
  EXPECT_THAT(
      warning_codes(generated_server({.first_token = 240ms, .dying_share = 0.2}).measure(open_plan()).decode.at(0)),
      Contains("silent_stream"));
}

TEST(Pauses, ALateFinishIsNoPause) {
  mock_server server;
  server.on_stream_end = [](const completion&) {};
  server.write = [&](const reply_handle& reply, const std::string& data) {
    const bool has_token = detail::contains(data, "content");
    server.after(has_token ? 0ms : 900ms, [reply, data] { reply->write_event(data); });
  };
  EXPECT_NEAR(*server.measure(plan_of({1}, 2800ms, 300)).decode.at(0).per_request_tokens_per_second, 100, 1e-6);
}

TEST(Pauses, AFilterThatHoldsBackTheStartOfAReplyIsBuffering) {
  mock_server server;
  std::map<reply_handle, std::pair<std::string, int>> held;
  server.write = [&](const reply_handle& reply, const std::string& data) {
    auto& [bytes, events] = held[reply];
    bytes += "data: " + data + "\n\n";
    if (++events >= 50 || data == "[DONE]") reply->write(std::exchange(bytes, ""));
  };
  EXPECT_THAT(warning_codes(server.measure(small_plan()).decode.at(0)), ElementsAre("buffered"));
}

TEST(Pauses, AReplyThatIsHeldBackAfterItsFirstTokenGivesABound) {
  mock_server server;
  std::map<reply_handle, std::string> held;
  server.write = [&](const reply_handle& reply, const std::string& data) {
    held[reply] += "data: " + data + "\n\n";
    if (detail::contains(data, R"(" w1")") || data == "[DONE]") reply->write(std::exchange(held[reply], ""));
  };
  EXPECT_THAT(warning_codes(server.measure(plan_of({2}, 4s, 100)).decode.at(0)), Contains("few_events"));
}

TEST(Pauses, ShortRepliesThatHappenNotToOverlapAreNoQueue) {
  const decode_cell cell =
      generated_server({.first_token = 600ms, .jitter = 0.5}).measure(plan_of({8}, 5s, 8)).decode.at(0);
  EXPECT_THAT(warning_codes(cell), IsEmpty());
}

TEST(Pauses, APauseInEachReplyCountsWhereverTheWindowCutsIt) {
  for (const nanoseconds duration : {2000ms, 3000ms, 4300ms}) {
    for (nanoseconds warmup{}; warmup < 2200ms; warmup += 110ms) {
      plan settings = plan_of({1}, duration, 100);
      settings.warmup = warmup;
      const decode_cell cell = generated_server({.pause = 1s}).measure(settings).decode.at(0);
      EXPECT_THAT(*cell.per_request_tokens_per_second, duration > 4s ? AllOf(Ge(48), Le(52)) : AllOf(Ge(30), Le(62)));
      EXPECT_THAT(*cell.token_gap_max_ms, AllOf(Ge(duration > 2s ? 1000 : 430), Le(1010)));
    }
  }
}

}  // namespace speedmatrix::pauses_test
