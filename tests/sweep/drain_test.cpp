// What a cell's cancelled requests do to the rows after it.

#include <gmock/gmock.h>

#include "speedmatrix/engines/detail/sglang.hpp"
#include "support/mock_server.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::drain_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// An SGLang that goes on with a cell's request for `runs_for`, though its client has left. Each such request slows the
/// others down.
struct stubborn_server : mock_server {
  nanoseconds runs_for{60s};

  stubborn_server() {
    model["owned_by"] = "sglang";
    intercept = [this](const completion&) {
      gap = 10ms * (1 + leftovers());
      return false;
    };
  }

  int leftovers() const {
    return static_cast<int>(std::ranges::count_if(completions, [this](const completion& request) {
      return request.is_of_a_cell() && !request.reply->is_open() && link.now() < request.at + runs_for;
    }));
  }
  int requests() const { return open_streams() + leftovers(); }
  double tokens() const { return requests() * (1000 + to_seconds(link.now().time_since_epoch())); }

  void show(const std::string& route, const std::function<std::string()>& body) {
    routes[route] = [body](const served_request&, reply_writer& reply) { reply.send(200, body()); };
  }

  void show_loads() {
    show("/v1/loads", [this] {
      return json{{"loads", {{{"num_running_reqs", requests()}, {"num_used_tokens", tokens()}}}}}.dump();
    });
  }

  /// Ours is the second worker. The first serves another model, and is always busy.
  void put_behind_router() {
    model["owned_by"] = "local";
    answer("/workers", R"({"workers":[{"url":"a","model_id":"other","worker_type":"regular"},
                                      {"url":"b","model_id":"mock","worker_type":"regular"}]})");
  }

  void show_worker_tokens(const std::function<double()>& held) {
    show("/get_loads", [this, held] {
      const double others = to_seconds(link.now().time_since_epoch());
      return json{{"workers", {{{"worker", "a"}, {"load", others}}, {{"worker", "b"}, {"load", held()}}}}}.dump();
    });
  }
};

void expect_undisturbed(const sweep_result& result) {
  for (const decode_cell& cell : result.decode) {
    EXPECT_NEAR(cell.total_tokens_per_second.value_or(0), 100 * cell.concurrency, 1);
    EXPECT_THAT(cell.warnings, IsEmpty());
  }
}

TEST(Drain, ARefusedAbortIsNotedAndWaitedOut) {
  stubborn_server server;
  server.runs_for = 5min;
  server.show_loads();
  server.answer("/abort_request", R"({"error":"Unauthorized"})", 401);
  const sweep_result result = server.measure(small_plan({1, 2}));
  expect_undisturbed(result);
  EXPECT_THAT(result.run.notes, Contains(AllOf(HasSubstr("HTTP 401: Unauthorized"), HasSubstr("admin key"))));
}

TEST(Drain, AnAbortThatAGatewayFailsIsNoAbort) {
  for (const int status : {404, 502}) {
    stubborn_server server;
    server.runs_for = 5min;
    server.show_loads();
    server.answer("/abort_request", "{}", status);
    const sweep_result result = server.measure(small_plan({1, 2}));
    expect_undisturbed(result);
    EXPECT_THAT(result.run.notes, Not(Contains(HasSubstr("admin key"))));
  }
}

TEST(Drain, GaugesThatFailAreAskedAgainAndThenWarnedOf) {
  for (const int failures : {1, 1'000'000}) {
    stubborn_server server;
    server.show_loads();
    int failed = 0;
    server.routes["/v1/loads"] = [&, loads = server.routes["/v1/loads"]](const served_request& request,
                                                                         reply_writer& reply) {
      if (server.leftovers() > 0 && failed++ < failures) {
        reply.send(503, "{}");
      } else {
        loads(request, reply);
      }
    };
    const sweep_result result = server.measure(small_plan({1, 2}));
    if (failures == 1) {
      expect_undisturbed(result);
    } else {
      EXPECT_THAT(warning_codes(result.decode.at(1)), Contains("other_traffic"));
    }
  }
}

TEST(Drain, BehindARouterItWaitsForTheWorkersTokens) {
  stubborn_server server;
  server.put_behind_router();
  server.show_worker_tokens([&server] { return server.tokens(); });
  const sweep_result result = server.measure(small_plan({1, 2}));
  expect_undisturbed(result);
  EXPECT_THAT(result.run.notes, ElementsAre(HasSubstr("stayed busy")));
  EXPECT_NEAR(*result.run.elapsed_seconds, 2 * 60, 3);
}

TEST(Drain, BehindARouterItWaitsForTheWorkersMetrics) {
  stubborn_server server;
  server.put_behind_router();
  server.show_worker_tokens([] { return -1; });
  server.show("/engine_metrics", [&server] {
    return "sglang_num_running_reqs{worker_addr=\"a\"} 7\nsglang_num_running_reqs{worker_addr=\"b\"} " +
           std::to_string(server.requests()) + '\n';
  });
  expect_undisturbed(server.measure(small_plan({1, 2})));
}

TEST(Drain, ARoutersWorkersAddUp) {
  detail::server_load load;
  detail::read_sglang_metrics(detail::metric_set(R"(
sglang_num_running_reqs{worker_addr="a",dp_rank="0",tp_rank="0"} 3
sglang_num_running_reqs{worker_addr="a",dp_rank="0",tp_rank="1"} 3
sglang_num_running_reqs{worker_addr="a",dp_rank="1"} 1
sglang_num_running_reqs{worker_addr="b",dp_rank="0"} 2
)",
                                                 "sglang", "dp_rank"),
                              load);
  EXPECT_EQ(load.running, 6.0);
}

TEST(Drain, WithoutGaugesItWaitsUntilAShortReplyIsAsFastAsBefore) {
  stubborn_server server;
  server.put_behind_router();
  const sweep_result result = server.measure(small_plan({1, 2}));
  expect_undisturbed(result);
  EXPECT_THAT(result.run.notes, ElementsAre(HasSubstr("no request counts")));
  for (const completion& request : server.completions) EXPECT_THAT(request.max_tokens, AnyOf(Le(16), 1000));
}

TEST(Drain, RowsAfterAWaitThatWasGivenUpAreWarnedOf) {
  for (const bool has_gauges : {false, true}) {
    stubborn_server server;
    server.runs_for = 1h;
    server.put_behind_router();
    if (has_gauges) server.show_worker_tokens([&server] { return server.tokens(); });
    plan p = small_plan({1});
    p.contexts = {1024, 2048};
    const sweep_result result = server.measure(p);
    EXPECT_THAT(result.decode.at(0).warnings, IsEmpty());
    EXPECT_THAT(warning_codes(result.decode.at(1)), ElementsAre("other_traffic"));
    EXPECT_THAT(warning_codes(result.prefill.at(1)), ElementsAre("other_traffic"));
  }
}

/// Its ranks take requests in turn and prefill one at a time. The second request of a cell takes `slow_prefill`, which
/// nothing stops and no gauge shows.
struct prefilling_server : mock_server {
  nanoseconds slow_prefill{20s};
  std::vector<time_point> free_at;
  int cell_requests{0};

  explicit prefilling_server(std::size_t ranks) : free_at(ranks) {
    intercept = [this](const completion& request) {
      time_point& rank = free_at[completions.size() % free_at.size()];
      const bool is_slow = request.is_of_a_cell() && ++cell_requests == 2;
      rank = std::max(rank, link.now()) + (is_slow ? slow_prefill : 100ms);
      first_token = rank - link.now();
      return false;
    };
  }

  void play_sglang() {
    model["owned_by"] = "sglang";
    answer("/server_info", json{{"dp_size", free_at.size()}}.dump());
    answer("/v1/loads", R"({"loads":[{"num_running_reqs":0}]})");
    answer("/abort_request", "");
  }

  /// The first cell's window closes during that prefill.
  sweep_result measure_two_rows() {
    plan p = small_plan({1});
    p.contexts = {1024, 2048};
    p.max_tokens = 280;
    p.prefill_samples = static_cast<int>(free_at.size());
    return measure(p);
  }
};

TEST(Drain, ACancelledPrefillDoesNotCountInTheNextPrefillPoint) {
  for (const std::size_t ranks : {1U, 2U}) {
    prefilling_server server(ranks);
    server.play_sglang();
    const sweep_result result = server.measure_two_rows();
    EXPECT_EQ(result.decode.at(0).unanswered_requests, 1);
    EXPECT_EQ(result.prefill.at(1).ttft_ms, 100.0) << ranks;
    EXPECT_THAT(result.prefill.at(1).warnings, IsEmpty());
  }
}

TEST(Drain, ACancelledPrefillIsWaitedForOnAServerOfAnyKind) {
  prefilling_server server(1);
  EXPECT_EQ(server.measure_two_rows().prefill.at(1).ttft_ms, 100.0);
}

TEST(Drain, APrefillThatOutlastsTheWaitIsWarnedOf) {
  prefilling_server server(1);
  server.play_sglang();
  server.slow_prefill = 200s;
  const sweep_result result = server.measure_two_rows();
  EXPECT_THAT(warning_codes(result.prefill.at(1)), ElementsAre("other_traffic"));
  EXPECT_THAT(result.decode.at(1).warnings, IsEmpty());
}

TEST(Drain, AServerThatStopsWhatItIsToldToGetsNoProbe) {
  stubborn_server server;
  server.runs_for = 0s;
  server.show_loads();
  server.answer("/abort_request", "");
  const sweep_result result = server.measure(small_plan());
  EXPECT_TRUE(server.completions.back().is_of_a_cell());
  EXPECT_THAT(result.run.notes, IsEmpty());
}

}  // namespace speedmatrix::drain_test
