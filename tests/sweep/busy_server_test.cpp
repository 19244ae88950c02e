#include <gmock/gmock.h>

#include <set>

#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::busy_server_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

constexpr std::string_view slow_down = R"({"error":{"message":"slow down"}})";

/// Refuses the completions whose numbers, from 1, `refuses` picks.
void refuse_numbers(mock_server& server, std::function<bool(std::size_t)> refuses, int status,
                    std::vector<http_header> headers = {}) {
  server.intercept = [&server, refuses = std::move(refuses), status,
                      headers = std::move(headers)](const completion& request) {
    if (!refuses(server.completions.size())) return false;
    request.reply->send(status, slow_down, headers);
    return true;
  };
}

TEST(BusyServer, AProbeWaitsAsLongAsItIsAsked) {
  const std::vector<std::pair<std::vector<http_header>, nanoseconds>> cases{
      {{{"Retry-After", "7"}}, 7s},
      {{{"Retry-After", "7"}, {"retry-after-ms", "6250"}}, 6250ms},
      {{{"Retry-After", "Fri, 01 Jan 2027 00:00:20 GMT"}, {"Date", "Thu, 31 Dec 2026 23:59:50 GMT"}}, 30s},
      {{{"Retry-After", "soon"}}, 500ms}};
  for (const auto& [headers, wait] : cases) {
    mock_server server;
    refuse_numbers(server, [](std::size_t number) { return number == 1; }, 429, headers);
    EXPECT_THAT(statuses(server.measure(small_plan()).decode), ElementsAre(valid));
    EXPECT_EQ(server.completions.at(1).at - server.completions.at(0).at, wait);
  }
}

TEST(BusyServer, OneRefusalBeforeACellChangesNoFigure) {
  mock_server calm;
  const sweep_result expected = calm.measure(small_plan());
  const auto probes = std::ranges::find_if(calm.completions, &completion::is_of_a_cell) - calm.completions.begin();
  for (std::size_t refused = 1; std::cmp_less_equal(refused, probes); ++refused) {
    mock_server server;
    refuse_numbers(server, [refused](std::size_t number) { return number == refused; }, 503, {{"Retry-After", "3"}});
    const sweep_result result = server.measure(small_plan());
    EXPECT_EQ(result.prefill, expected.prefill) << refused;
    EXPECT_EQ(result.decode, expected.decode) << refused;
  }
}

TEST(BusyServer, APrefillPointIsTriedAgainWithAColdPrompt) {
  mock_server server;
  std::vector<std::string> long_prompts;
  server.intercept = [&](const completion& request) {
    if (request.prompt_tokens < 4000) return false;
    long_prompts.push_back(request.prompt);
    if (long_prompts.size() == 1) request.reply->send(503, slow_down);
    return long_prompts.size() == 1;
  };
  plan p = small_plan();
  p.prefill_contexts = {8192};
  EXPECT_EQ(server.measure(p).prefill.at(1).ttft_ms, 100.0);
  EXPECT_NE(long_prompts.at(0).substr(0, 20), long_prompts.at(1).substr(0, 20));
}

TEST(BusyServer, AnotherErrorIsTriedAgainOnlyWhereErrorsAreAllowed) {
  for (const bool allowed : {false, true}) {
    mock_server server;
    bool struck = false;
    server.intercept = [&](const completion& request) {
      if (request.prompt_tokens < 4000 || std::exchange(struck, true)) return false;
      request.reply->send(500, "oops");
      return true;
    };
    plan p = small_plan();
    p.prefill_contexts = {8192};
    if (allowed) p.max_errors = error_budget{.count = 1};
    EXPECT_EQ(server.measure(p).prefill.at(1).status, allowed ? valid : failed);
  }
}

TEST(BusyServer, OneRefusalInFiftyIsSweptWithEveryPromptWarm) {
  for (const int status : {429, 503, 500}) {
    mock_server server;
    std::set<std::string> answered;
    int cold_in_cells = 0;
    server.intercept = [&](const completion& request) {
      if (server.completions.size() % 50 == 0) {
        request.reply->send(status, slow_down);
        return true;
      }
      if (answered.insert(request.prompt).second && request.is_of_a_cell()) ++cold_in_cells;
      return false;
    };
    plan p = small_plan({100});
    p.duration = p.warmup = 300ms;
    p.prefix = prefix_mode::distinct;
    p.max_errors = error_budget{.share = 0.05};
    const decode_cell cell = server.measure(p).decode.at(0);
    EXPECT_THAT(warning_codes(cell), ElementsAre("request_errors")) << cell.reason;
    EXPECT_EQ(cell.total_tokens_per_second, 10'000.0);
    EXPECT_EQ(cold_in_cells, 0);
  }
}

TEST(BusyServer, TheNextCellWaitsForWhatTheLastWasAsked) {
  mock_server server;
  std::size_t refused = 0;
  server.intercept = [&](const completion& request) {
    if (!request.is_of_a_cell() || refused > 0) return false;
    refused = server.completions.size();
    request.reply->send(429, slow_down, {{"Retry-After", "20"}});
    return true;
  };
  const sweep_result result = server.measure(small_plan({1, 2}), {.engine = {.prompt_cache = false}});
  EXPECT_THAT(statuses(result.decode), ElementsAre(failed, valid));
  EXPECT_EQ(server.completions.at(refused).at - server.completions.at(refused - 1).at, 20s);
}

TEST(BusyServer, OneThatRefusesEverythingIsWaitedForOnce) {
  mock_server server;
  refuse_numbers(server, [](std::size_t) { return true; }, 429);
  const sweep_result result = server.measure(small_plan({1, 2, 4}));
  EXPECT_THAT(statuses(result.decode), Each(failed));
  EXPECT_THAT(result.decode.back().reason, HasSubstr("HTTP 429: slow down"));
  EXPECT_EQ(server.completions.back().at - server.completions.front().at, 7500ms);
}

TEST(BusyServer, AWaitOfHoursIsNamedAndNotSatOut) {
  mock_server server;
  refuse_numbers(server, [](std::size_t) { return true; }, 429, {{"Retry-After", "7200"}});
  const sweep_result result = server.measure(small_plan());
  EXPECT_THAT(result.prefill.at(0).reason, HasSubstr("a wait of 7200 s"));
  EXPECT_LT(result.run.elapsed_seconds.value(), 1);
}

TEST(BusyServer, AnInterruptionEndsTheWait) {
  mock_server server;
  refuse_numbers(server, [](std::size_t) { return true; }, 429, {{"Retry-After", "60"}});
  server.after(1s, [&] { server.running->stop(); });
  EXPECT_EQ(server.try_sweep(small_plan()).error().kind, error_kind::cancelled);
  EXPECT_EQ(server.completions.size(), 1U);
}

TEST(BusyServer, DiscoveryWaitsToo) {
  mock_server server;
  std::vector<time_point> asked;
  server.routes["/v1/models"] = [&](const served_request&, reply_writer& reply) {
    asked.push_back(server.link.now());
    if (asked.size() == 1) return reply.send(429, slow_down, {{"Retry-After", "9"}});
    reply.send(200, json{{"data", {server.model}}}.dump());
  };
  EXPECT_EQ(server.measure(small_plan()).engine.model_length, 32768);
  EXPECT_EQ(asked.at(1) - asked.at(0), 9s);
}

}  // namespace speedmatrix::busy_server_test
