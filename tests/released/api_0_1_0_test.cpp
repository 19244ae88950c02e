// The api_0_1_0 files use every public name of release 0.1.0 as its users do. They are never edited: a change that
// breaks them breaks those users. Each aggregate is filled by name and by position, so new members must come last.
// This file has core/.

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/token_event.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/core/version.hpp"
#include "speedmatrix/speedmatrix.hpp"

namespace speedmatrix::released_core_test {

using namespace std::chrono_literals;

template <class Enum>
bool count_from_zero(const std::vector<Enum>& enumerators) {
  int next = 0;
  for (const Enum each : enumerators) {
    if (static_cast<int>(each) != next++) return false;
  }
  return true;
}

TEST(ReleasedCore, VersionAndTime) {
  constexpr std::string_view release = version;
  EXPECT_GE(release, "0.1.0");
  static_assert(std::is_same_v<nanoseconds, std::chrono::nanoseconds>);
  static_assert(std::is_same_v<time_point, std::chrono::time_point<std::chrono::steady_clock, nanoseconds>>);
  static_assert(to_seconds(1500ms) == 1.5 && to_milliseconds(2s) == 2000 && from_seconds(0.25) == 250ms);
}

TEST(ReleasedCore, EnumeratorsAndConstants) {
  EXPECT_TRUE(count_from_zero<error_kind>({error_kind::bad_input, error_kind::unreachable, error_kind::refused,
                                           error_kind::broken, error_kind::timed_out, error_kind::cancelled}));
  EXPECT_TRUE(count_from_zero<cell_status>({cell_status::valid, cell_status::looped, cell_status::over_capacity,
                                            cell_status::not_run, cell_status::failed}));
  EXPECT_TRUE(count_from_zero<run_outcome>(
      {run_outcome::unfinished, run_outcome::finished, run_outcome::interrupted, run_outcome::server_lost}));
  EXPECT_TRUE(count_from_zero<finish_reason>(
      {finish_reason::none, finish_reason::stop, finish_reason::length, finish_reason::aborted}));
  EXPECT_TRUE(count_from_zero<prefix_mode>({prefix_mode::shared, prefix_mode::distinct}));
  EXPECT_TRUE(count_from_zero<arrival_process>({arrival_process::poisson, arrival_process::constant}));
  static_assert(load_mode::sustained == "sustained" && load_mode::burst == "burst" &&
                load_mode::open_loop == "open_loop");
  static_assert(max_context == -1);
}

TEST(ReleasedCore, AResultHoldsAValue) {
  result<std::string> good = std::string("abc");
  const result<std::string>& seen = good;
  ASSERT_TRUE(good.has_value() && good);
  good.value() += 'd';
  *good += 'e';
  good->push_back('f');
  EXPECT_EQ(seen.value(), "abcdef");
  EXPECT_EQ(*seen, "abcdef");
  EXPECT_EQ(seen->size(), 6);
  EXPECT_EQ(seen.value_or("other"), "abcdef");
  EXPECT_EQ(*result<std::unique_ptr<int>>(std::make_unique<int>(1)).value(), 1);
  EXPECT_EQ(**result<std::unique_ptr<int>>(std::make_unique<int>(2)), 2);
  EXPECT_TRUE(result<void>().has_value() && result<void>());
}

TEST(ReleasedCore, AResultHoldsAnError) {
  const error failure{.kind = error_kind::refused, .message = "no"};
  const result<int> bad = error{error_kind::refused, "no"};
  EXPECT_FALSE(bad.has_value() || bad);
  EXPECT_EQ(bad.error(), failure);
  EXPECT_EQ(bad.value_or(7), 7);
  EXPECT_THROW(bad.value(), std::logic_error);
  const result<void> undone = failure;
  EXPECT_FALSE(undone.has_value() || undone);
  EXPECT_EQ(undone.error(), failure);
}

TEST(ReleasedCore, ABodyIsMadeOfPieces) {
  const auto shared = std::make_shared<const std::string>("abcd");
  http_body body = std::string("<");
  body.append(shared);
  body.append(shared, 2);
  body.append(shared, 1, 1);
  body.append(http_body(std::string("-")));
  body.append(std::string(">"));
  EXPECT_EQ(body.pieces(), (std::vector<std::string_view>{"<", "abcd", "cd", "b", "-", ">"}));
  EXPECT_EQ(body.joined(), "<abcdcdb->");
  EXPECT_EQ(body.size(), 10);
  EXPECT_EQ(http_body().size(), 0);
}

TEST(ReleasedCore, HttpRecords) {
  const http_header header{.name = "x-id", .value = "7"};
  EXPECT_EQ(header, (http_header{"x-id", "7"}));
  for (const http_request& request :
       {http_request{"POST", "/a", {header}, std::string("{}"), true}, http_request{.method = "POST",
                                                                                    .target = "/a",
                                                                                    .headers = {header},
                                                                                    .body = std::string("{}"),
                                                                                    .expects_events = true}}) {
    EXPECT_EQ(request.method + request.target + request.headers.at(0).value + request.body.joined(), "POST/a7{}");
    EXPECT_TRUE(request.expects_events);
  }
  EXPECT_EQ(http_request{}.method + http_request{}.target, "GET/");
  for (const http_response& reply :
       {http_response{204, {header}, "text"}, http_response{.status = 204, .headers = {header}, .body = "text"}}) {
    EXPECT_TRUE(reply.ok());
    EXPECT_EQ(reply.header("x-id"), "7");
    EXPECT_EQ(reply.body, "text");
  }
  for (const sse_event& event : {sse_event{"a", "b", "c"}, sse_event{.data = "a", .type = "b", .id = "c"}}) {
    EXPECT_TRUE(event.data == "a" && event.type == "b" && event.id == "c");
  }
  EXPECT_EQ(sse_event{}.type, "message");
}

TEST(ReleasedCore, TokenEvent) {
  const token_event event{.content = "a",
                          .reasoning = "b",
                          .tool_call = true,
                          .completion_tokens = 1,
                          .prompt_tokens = 2,
                          .cached_tokens = 3,
                          .finish = finish_reason::length,
                          .done = true};
  EXPECT_EQ(event, (token_event{"a", "b", true, 1, 2, 3, finish_reason::length, true}));
  EXPECT_TRUE(event.has_text());
  EXPECT_FALSE(token_event{}.has_text());
}

TEST(ReleasedCore, Plan) {
  const plan named{
      .model = "m",
      .contexts = {1024, max_context},
      .concurrency = {3},
      .prefill_contexts = {{64, 128}},
      .skip_prefill = true,
      .prefill_samples = 4,
      .sustained = false,
      .burst = burst_plan{.requests = 5, .requests_per_stream = 6, .warmup_requests = 7},
      .open_loop = open_loop_plan{.rates = {0.5}, .arrival = arrival_process::constant, .max_in_flight = 8},
      .duration = 9s,
      .warmup = 10s,
      .precision = 0.01,
      .slo = service_target{.ttft = 2s, .tokens_per_second = 20, .share = 0.5},
      .search = true,
      .max_tokens = 11,
      .ignore_eos = false,
      .temperature = 0.7,
      .extra_body = "{}",
      .prefix = prefix_mode::distinct,
      .prompts = prompt_set{.name = "n", .digest = "d", .text = "t", .conversations = {"[]"}},
      .seed = 12,
      .detect_loops = false,
      .limits = sweep_limits{.stall = 1s, .first_token = 2s, .prefill = 3s, .server_start = 4s}};
  const plan placed{"m",
                    {1024, max_context},
                    {3},
                    {{64, 128}},
                    true,
                    4,
                    false,
                    burst_plan{5, 6, 7},
                    open_loop_plan{{0.5}, arrival_process::constant, 8},
                    9s,
                    10s,
                    0.01,
                    service_target{2s, 20, 0.5},
                    true,
                    11,
                    false,
                    0.7,
                    "{}",
                    prefix_mode::distinct,
                    prompt_set{"n", "d", "t", {"[]"}},
                    12,
                    false,
                    sweep_limits{1s, 2s, 3s, 4s}};
  EXPECT_EQ(named, placed);
  EXPECT_NE(named, plan{});
}

TEST(ReleasedCore, DefaultsOfAPlan) {
  EXPECT_EQ(plan{}, (plan{"",
                          {},
                          {1, 2, 4, 8, 16, 32, 64, 128},
                          {},
                          false,
                          1,
                          true,
                          {},
                          {},
                          30s,
                          3s,
                          {},
                          {},
                          false,
                          {},
                          true,
                          {},
                          "",
                          prefix_mode::shared,
                          {},
                          1,
                          true,
                          {60s, {}, 30min, 0s}}));
  EXPECT_EQ(burst_plan{}, (burst_plan{{}, 5, 0}));
  EXPECT_EQ(open_loop_plan{}, (open_loop_plan{{}, arrival_process::poisson, 1024}));
  EXPECT_EQ(service_target{}, (service_target{{}, {}, 0.9}));
}

TEST(ReleasedCore, PrefillPoint) {
  const prefill_point named{.context = 1,
                            .status = cell_status::failed,
                            .reason = "r",
                            .pending = true,
                            .warnings = {warning{.code = "c", .message = "m"}},
                            .prompt_tokens = 2,
                            .ttft_ms = 3,
                            .tokens_per_second = 4,
                            .samples = 5};
  EXPECT_EQ(named, (prefill_point{1, cell_status::failed, "r", true, {warning{"c", "m"}}, 2, 3, 4, 5}));
  EXPECT_EQ(prefill_point{}.status, cell_status::not_run);
}

TEST(ReleasedCore, DecodeCell) {
  const decode_cell named{.context = 1,
                          .concurrency = 2,
                          .mode = "burst",
                          .request_rate = 3,
                          .status = cell_status::looped,
                          .reason = "r",
                          .pending = true,
                          .warnings = {{"c", "m"}},
                          .loop_excerpt = "e",
                          .total_tokens_per_second = 4,
                          .per_request_tokens_per_second = 5,
                          .ttft_ms = 6,
                          .time_between_tokens_ms = 7,
                          .average_active_requests = 8,
                          .completed_requests = 9,
                          .output_tokens = 10,
                          .measured_seconds = 11,
                          .total_tokens_per_second_interval = rate_interval{.low = 12, .high = 13},
                          .slice_tokens_per_second = {14, 15},
                          .slice_seconds = 16,
                          .ttft_p90_ms = 17,
                          .ttft_p99_ms = 18,
                          .opening_ttft_ms = 19,
                          .restart_ttft_ms = 20,
                          .time_between_tokens_p90_ms = 21,
                          .time_between_tokens_p99_ms = 22,
                          .time_between_events_ms = 23,
                          .request_latency_ms = 24,
                          .request_latency_p90_ms = 25,
                          .request_latency_p99_ms = 26,
                          .prompt_tokens = 27,
                          .cache_hit_share = 28,
                          .waiting_requests = 29,
                          .slo_share = 30,
                          .goodput_tokens_per_second = 31,
                          .server_tokens_per_second = 32,
                          .speculative_accept_rate = 33,
                          .speculative_accept_length = 34,
                          .client_cpu_share = 35,
                          .client_lag_ms = 36,
                          .gpu = gpu_usage{.mean_watts = 37,
                                           .peak_memory_mib = 38,
                                           .peak_temperature_celsius = 39,
                                           .mean_sm_clock_mhz = 40,
                                           .mean_memory_clock_mhz = 41},
                          .tokens_per_joule = 42};
  // clang-format off
  const decode_cell placed{1, 2, "burst", 3, cell_status::looped, "r", true, {{"c", "m"}}, "e", 4, 5, 6, 7, 8, 9, 10, 11,
                           rate_interval{12, 13}, {14, 15}, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
                           31, 32, 33, 34, 35, 36, gpu_usage{37, 38, 39, 40, 41}, 42};
  // clang-format on
  EXPECT_EQ(named, placed);
  EXPECT_TRUE(named.key() == placed.key() && decode_cell{}.key() < named.key());
  EXPECT_EQ(std::get<0>(named.key()), 1);
  EXPECT_EQ(std::get<3>(named.key()), "burst");
  EXPECT_EQ(decode_cell{}.mode, load_mode::sustained);
}

TEST(ReleasedCore, SweepResult) {
  const sweep_result named{
      .simulated = true,
      .hardware = hardware_info{.type = "a", .gpu = "b", .gpu_count = 1, .gpu_memory_gib = 2, .cpu = "c", .os = "d"},
      .engine = engine_info{.name = "e",
                            .version = "f",
                            .quantization = "g",
                            .backend = "h",
                            .repository = "i",
                            .build = "j",
                            .commit = "k",
                            .launch_command = "l",
                            .model = "m",
                            .served_model = "n",
                            .revision = "o",
                            .model_length = 3,
                            .kv_budget = 4,
                            .kv_budget_source = "p",
                            .running_limit = 5,
                            .prompt_cache = true,
                            .speculation = "q"},
      .run = run_info{.tool = "r",
                      .tool_version = "s",
                      .started_at = "t",
                      .server = "u",
                      .route = "v",
                      .outcome = run_outcome::finished,
                      .elapsed_seconds = 6,
                      .settings = {.model = "w"},
                      .ttft_cached = true,
                      .notes = {"x"}},
      .prefill = {prefill_point{.context = 7}},
      .decode = {decode_cell{.context = 8}}};
  const sweep_result placed{true,
                            hardware_info{"a", "b", 1, 2, "c", "d"},
                            engine_info{"e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", 3, 4, "p", 5, true, "q"},
                            run_info{"r", "s", "t", "u", "v", run_outcome::finished, 6, plan{"w"}, true, {"x"}},
                            {prefill_point{7}},
                            {decode_cell{8}}};
  EXPECT_EQ(named, placed);
  EXPECT_EQ(run_info{}.tool, "speedmatrix");
}

/// Only what a transport must override. It ends each request when its timers run.
struct least_transport : transport {
  time_point now() const override { return time_point(5s); }
  timer_id call_at(time_point /*when*/, std::function<void()> callback) override {
    timers.push_back(std::move(callback));
    return timers.size();
  }
  void cancel_timer(timer_id id) override {
    timers.at(id - 1) = [] {};
  }
  exchange_id start(http_request request, reply_handler& handler) override {
    return call_at(now(), [this, &handler, target = std::move(request.target)] {
      handler.on_sent(now());
      handler.on_event({.data = "unheard"}, now());
      handler.on_end(http_response{.status = 200, .body = target}, now());
    });
  }
  void cancel(exchange_id id) override { cancel_timer(id); }
  std::string address() const override { return "mine"; }

  std::vector<std::function<void()>> timers;
};

struct least_handler : reply_handler {
  void on_end(result<http_response> reply, time_point /*at*/) override { bodies += reply->body; }

  std::string bodies;
};

TEST(ReleasedCore, ATransportAndAHandlerNeedOnlyTheirPureFunctions) {
  least_transport mine;
  transport& link = mine;
  event_loop& loop = mine;
  least_handler handler;
  bool ready = false;
  link.start({.target = "/kept"}, handler);
  const transport::exchange_id exchange = link.start({.target = "/cancelled"}, handler);
  link.cancel(exchange);
  const event_loop::timer_id timer = loop.call_at(loop.now(), [] { ADD_FAILURE(); });
  loop.cancel_timer(timer);
  link.open_connections(2, [&] { ready = true; });
  for (const auto& callback : mine.timers) callback();

  EXPECT_EQ(handler.bodies, "/kept");
  EXPECT_TRUE(ready);
  EXPECT_EQ(link.address(), "mine");
  EXPECT_EQ(link.redact("text"), "text");
  EXPECT_FALSE(link.usage());
  for (const thread_usage& usage : {thread_usage{1s, 2s}, thread_usage{.running = 1s, .runnable = 2s}}) {
    EXPECT_TRUE(usage.running == 1s && usage.runnable == 2s);
  }
}

}  // namespace speedmatrix::released_core_test
