#include <gmock/gmock.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::request_records_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum request_outcome;

TEST(RequestRecords, HoldAllThatHappenedToEachRequest) {
  mock_server server;
  plan p = small_plan({1});
  p.max_tokens = 300;  // A request takes 3.09 s, and the window runs from 1.1 s to 5.1 s.
  p.duration = 4s;
  request_collector heard;
  const sweep_result result = server.measure(p, {.observer = &heard});

  ASSERT_EQ(heard.rows.size(), 2U);
  EXPECT_EQ(heard.rows[0].cell.mode, "prefill");
  ASSERT_EQ(heard.rows[0].requests.size(), 1U) << "the tries that sized the prompt are probes";
  EXPECT_EQ(heard.rows[0].requests[0].prompt_tokens, result.prefill.at(0).prompt_tokens);
  EXPECT_EQ(heard.rows[0].requests[0].sent, heard.rows[0].window_start);

  EXPECT_EQ(heard.rows[1].cell, result.decode.at(0));
  const time_point began = heard.rows[1].window_start - 1100ms;
  const auto prompt = result.decode[0].prompt_tokens;
  const request_result first{.outcome = finished,
                             .stream = 0,
                             .due = began,
                             .sent = began,
                             .first_token = began + 100ms,
                             .last_token = began + 3090ms,
                             .ttft = 100ms,
                             .longest_gap = 10ms,
                             .prompt_tokens = prompt,
                             .max_tokens = 300,
                             .output_tokens = 300,
                             .window_tokens = 200,
                             .finish_reason = "length"};
  const request_result second{.id = 1,
                              .outcome = cancelled,
                              .stream = 0,
                              .due = began + 3090ms,
                              .sent = began + 3090ms,
                              .first_token = began + 3190ms,
                              .last_token = began + 5090ms,
                              .ttft = 100ms,
                              .longest_gap = 10ms,
                              .prompt_tokens = prompt,
                              .max_tokens = 300,
                              .output_tokens = 191,
                              .window_tokens = 191};
  EXPECT_THAT(heard.rows[1].requests, ElementsAre(first, second));
  EXPECT_EQ(result.decode[0].requests_per_second, 0.25);
}

TEST(RequestRecords, ARestartThatHangsLeavesATrace) {
  mock_server server;
  int seen = 0;
  server.intercept = [&](const completion& request) { return request.is_of_a_cell() && ++seen == 3; };
  plan p = small_plan({2});
  p.max_tokens = 300;
  p.duration = 4s;
  request_collector heard;
  EXPECT_EQ(server.measure(p, {.observer = &heard}).decode.at(0).unanswered_requests, 1);
  const request_result& hung = heard.rows.back().requests.at(2);
  EXPECT_EQ(hung.outcome, unanswered);
  EXPECT_TRUE(hung.sent);
  EXPECT_EQ(hung.ttft, std::nullopt);
  EXPECT_EQ(hung.output_tokens, 0);
}

TEST(RequestRecords, AFailedCellKeepsThemWithTheServersWordsRedacted) {
  mock_server server;
  server.link.set_api_key("sk-secret-key");
  int seen = 0;
  server.intercept = [&](const completion& request) {
    if (!request.is_of_a_cell() || ++seen != 2) return false;
    server.after(500ms, [reply = request.reply] { reply->send(500, R"({"error":"sk-secret-key is out of luck"})"); });
    return true;
  };
  request_collector heard;
  const decode_cell cell = server.measure(small_plan({2}), {.observer = &heard}).decode.at(0);
  EXPECT_EQ(cell.status, cell_status::failed);
  EXPECT_EQ(cell.failed_requests, 1);
  const auto& row = heard.rows.back();
  ASSERT_EQ(row.requests.size(), 2U);
  EXPECT_EQ(row.requests[0].outcome, cancelled);
  EXPECT_EQ(row.requests[1].outcome, failed);
  EXPECT_THAT(row.requests[1].error, HasSubstr("HTTP 500: <redacted> is out of luck"));
  EXPECT_EQ(row.window_start, row.requests[1].due + 500ms) << "no window was placed, so times count from the end";
}

TEST(RequestRecords, KeepTheServersOwnFinishReason) {
  for (const std::string word : {"stop", "tool_calls", "abort"}) {
    mock_server server;
    server.write = [&](const reply_handle& reply, std::string data) {
      const std::size_t at = data.find("length");
      if (at != std::string::npos && server.completions.back().is_of_a_cell()) data.replace(at, 6, word);
      reply->write_event(data);
    };
    plan p = small_plan({1});
    p.max_tokens = 300;
    request_collector heard;
    server.measure(p, {.observer = &heard});
    EXPECT_EQ(heard.rows.back().requests.at(0).finish_reason, word);
    EXPECT_EQ(heard.rows.back().requests[0].outcome, word == "abort" ? failed : finished);
  }
}

TEST(RequestRecords, ComeOnlyOnceTheRowsRequestsAreClosedAndBeforeItsCell) {
  struct strict_observer : request_collector {
    explicit strict_observer(mock_server& its_server) : server(its_server) {}
    void on_request(const request_result& request, const decode_cell& row, time_point window_start) override {
      EXPECT_GE(server.link.now(), window_start + from_seconds(row.measured_seconds.value_or(0)));
      request_collector::on_request(request, row, window_start);
    }
    void on_cell(const decode_cell& cell, const sweep_result& /*so_far*/) override {
      EXPECT_EQ(rows.back().cell, cell);
    }
    mock_server& server;
  };
  mock_server server;
  strict_observer heard(server);
  server.measure(small_plan({1, 2}), {.observer = &heard});
  EXPECT_EQ(heard.rows.size(), 3U);
}

TEST(RequestRecords, OfABufferedCellHaveNoLatencies) {
  mock_server server;
  server.first_token = 500ms;
  server.gap = 1us;
  request_collector heard;
  ASSERT_THAT(warning_codes(server.measure(small_plan({1}), {.observer = &heard}).decode.at(0)), Contains("buffered"));
  EXPECT_THAT(heard.rows.back().requests, Each(Field(&request_result::ttft, std::nullopt)));
  EXPECT_THAT(heard.rows.back().requests, Each(Field(&request_result::longest_gap, std::nullopt)));
}

TEST(TokenGapsOfASweep, ShowAPauseAfterEveryFortiethToken) {
  mock_server server;
  server.delta = [&server](std::int64_t token) {
    server.gap = token % 40 == 0 ? 250ms : 10ms;
    return json{{"content", " w" + std::to_string(token)}};
  };
  plan p = small_plan({2});
  p.duration = 10s;
  const decode_cell cell = server.measure(p).decode.at(0);
  EXPECT_EQ(cell.token_gap_p50_ms, 10.0);
  EXPECT_EQ(cell.token_gap_p99_ms, 250.0);
  EXPECT_EQ(cell.token_gap_max_ms, 250.0);
  EXPECT_NEAR(*cell.time_between_tokens_p99_ms, 16, 0.5);
}

// The property: whatever the mode and whatever the server does, the records are the truth.

/// Users who pause between requests, some of which can't fit the model.
struct pausing_users : workload {
  explicit pausing_users(const workload_setup& setup) : workload({.streams = setup.cell.concurrency}) {}
  void start(load_control& load) override {
    load.open_window(load.now() + 500ms);
    load.close_window(load.now() + 2500ms);
    for (int user = 0; user < shape().streams; ++user) load.send({});
  }
  void on_result(const request_result& last, std::string_view /*reply*/, load_control& load) override {
    load.send({.prompt = {{.id = last.id, .tokens = last.id % 3 == 0 ? 99'999 : 50}}, .due = load.now() + 70ms});
  }
};

enum class mode { sustained, precision, search, burst, open_loop, conversations, own };

plan random_plan(mode load, detail::random_source& random) {
  plan p = small_plan({1 + static_cast<int>(random.below(4))});
  p.contexts = {256};
  p.max_tokens = 257 + static_cast<int>(random.below(100));
  p.warmup = 100ms * random.below(5);
  p.prefix = random.below(2) == 0 ? prefix_mode::shared : prefix_mode::distinct;
  p.limits = {.stall = 1s, .first_token = 3s};
  p.sustained = load != mode::burst && load != mode::open_loop && load != mode::own;
  if (load == mode::precision) p.precision = 0.5;
  if (load == mode::search) p.slo = service_target{.ttft = 1s};
  p.search = load == mode::search;
  if (load == mode::burst) p.burst = burst_plan{.requests = 6, .warmup_requests = static_cast<int>(random.below(3))};
  if (load == mode::open_loop) p.open_loop = open_loop_plan{.rates = {6}, .max_in_flight = p.concurrency[0]};
  if (load == mode::conversations) p.prompts = prompt_set{.conversations = {R"([{"role":"user","content":"Hi"}])"}};
  return p;
}

/// A server of any pace and way of counting. In half of the runs one request goes wrong, or the user interrupts.
void bend(mock_server& server, detail::random_source& random) {
  server.usage = std::array{usage_style::running, usage_style::final_only, usage_style::none}.at(random.below(3));
  server.tokens_per_event = 17 + static_cast<std::int64_t>(random.below(40));
  server.gap = 10ms * (1 + random.below(9));
  server.first_token = 10ms * (1 + random.below(30));
  server.intercept = [&server, fault = random.below(8), left = random.below(6) + 1](const completion& request) mutable {
    if (!request.is_of_a_cell() || --left != 0) return false;
    if (fault == 0) request.reply->send(503, "busy");
    if (fault == 1) server.after(230ms, [reply = request.reply] { reply->cut(); });
    if (fault == 2) server.after(170ms, [&server] { server.running->stop(); });
    return fault == 0 || fault == 3;  // The last never answers.
  };
}

void expect_to_add_up(const request_collector::reported_row& row) {
  std::int64_t window_tokens = 0;
  for (std::size_t id = 0; id < row.requests.size(); ++id) {
    const request_result& request = row.requests[id];
    EXPECT_EQ(request.id, id);
    EXPECT_GE(request.window_tokens, 0);
    EXPECT_LE(request.window_tokens, request.output_tokens.value_or(0));
    if (request.outcome != failed) {
      EXPECT_EQ(request.first_token.has_value(), request.outcome == finished || request.outcome == cancelled);
    }
    window_tokens += request.window_tokens;
  }
  if (row.cell.pending) return;
  EXPECT_EQ(row.cell.output_tokens.value_or(window_tokens), window_tokens);
  EXPECT_EQ(row.cell.output_tokens.has_value(), row.cell.status == cell_status::valid);
  EXPECT_EQ(row.cell.unanswered_requests, row.count(unanswered));
  EXPECT_EQ(row.cell.failed_requests, row.count(failed));
  EXPECT_EQ(row.cell.skipped_requests, row.count(skipped));
}

std::vector<time_point> times_received(const mock_server& server) {
  std::vector<time_point> times;
  for (const completion& request : server.completions) {
    if (request.is_of_a_cell()) times.push_back(request.at);
  }
  return times;
}

struct RecordsProperty : TestWithParam<mode> {};

TEST_P(RecordsProperty, EachRequestSentHasOneRecordAndTheirTokensAddUpToTheCell) {
  std::map<std::string, int> kinds;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    detail::random_source random(seed * 8 + static_cast<std::uint64_t>(GetParam()));
    mock_server server;
    bend(server, random);
    request_collector heard;
    sweep_options options{.observer = &heard};
    if (GetParam() == mode::own)
      options.workloads = {
          {"pausing", [](const workload_setup& setup) { return std::make_unique<pausing_users>(setup); }}};
    server.measure(random_plan(GetParam(), random), options);

    std::vector<time_point> recorded;
    for (const auto& row : heard.rows) {
      if (row.cell.mode == load_mode::prefill) continue;
      expect_to_add_up(row);
      ++kinds[row.cell.pending ? "interrupted" : row.cell.status == cell_status::valid ? "valid" : "failed"];
      for (const request_result& request : row.requests) {
        if (request.sent) recorded.push_back(*request.sent);
      }
    }
    EXPECT_EQ(recorded, times_received(server));
  }
  EXPECT_THAT(kinds, ElementsAre(Key("failed"), Key("interrupted"), Pair("valid", Gt(20))));
}

INSTANTIATE_TEST_SUITE_P(EveryMode, RecordsProperty,
                         Values(mode::sustained, mode::precision, mode::search, mode::burst, mode::open_loop,
                                mode::conversations, mode::own));

}  // namespace speedmatrix::request_records_test
