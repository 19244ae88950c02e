// sim/ as released in 0.1.0, on virtual time. Never edited: see api_0_1_0_test.cpp.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/sim/engine_profile.hpp"
#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/service.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/simulation_options.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"

namespace speedmatrix::released_sim_test {

using namespace std::chrono_literals;
using testing::HasSubstr;

struct recorder : reply_handler {
  void on_sent(time_point at) override { sent = at; }
  void on_event(const sse_event& event, time_point /*at*/) override { events += event.data; }
  void on_end(result<http_response> outcome, time_point at) override {
    reply = std::move(outcome);
    ended = at;
  }

  std::optional<time_point> sent;
  std::optional<time_point> ended;
  std::string events;
  result<http_response> reply = error{error_kind::timed_out, "no reply"};
};

http_request eleven_tokens() {
  return {.method = "POST",
          .target = "/v1/completions",
          .body = std::string(R"({"model": "simulated", "prompt": "Hello", "max_tokens": 11, "stream": true})")};
}

TEST(ReleasedSim, EngineCosts) {
  for (const engine_costs& costs : {engine_costs{1s, 2s, 3s, 4, 5s, 6s, 7s, 8s, 9s, 10s, engine_costs::span(11)},
                                    engine_costs{.step = 1s,
                                                 .per_stream = 2s,
                                                 .all_experts = 3s,
                                                 .expert_share = 4,
                                                 .per_stored_token = 5s,
                                                 .per_attended_token = 6s,
                                                 .per_longest_token = 7s,
                                                 .prefill_start = 8s,
                                                 .per_cached_token = 9s,
                                                 .per_prefill_token = 10s,
                                                 .per_prefill_pair = 11s}}) {
    EXPECT_TRUE(costs.step == 1s && costs.per_stream == 2s && costs.all_experts == 3s && costs.expert_share == 4);
    EXPECT_TRUE(costs.per_stored_token == 5s && costs.per_attended_token == 6s && costs.per_longest_token == 7s);
    EXPECT_TRUE(costs.prefill_start == 8s && costs.per_cached_token == 9s && costs.per_prefill_token == 10s);
    EXPECT_TRUE(costs.per_prefill_pair == 11s);
  }
}

TEST(ReleasedSim, EngineProfile) {
  for (const engine_profile& profile : {engine_profile{"a", "b", "c", 1, 2, 3, true, 4, {5s}, 6, "d", 7, true, 8},
                                        engine_profile{.model = "a",
                                                       .served_model = "b",
                                                       .fitted_to = "c",
                                                       .model_length = 1,
                                                       .kv_budget = 2,
                                                       .running_limit = 3,
                                                       .prompt_cache = true,
                                                       .prefill_chunk = 4,
                                                       .costs = {5s},
                                                       .tokens_per_step = 6,
                                                       .speculation = "d",
                                                       .draft_tokens = 7,
                                                       .silent_first_token = true,
                                                       .natural_reply = 8}}) {
    EXPECT_EQ(profile.model + profile.served_model + profile.fitted_to + profile.speculation, "abcd");
    EXPECT_TRUE(profile.model_length == 1 && profile.kv_budget == 2 && profile.running_limit == 3);
    EXPECT_TRUE(profile.prompt_cache && profile.prefill_chunk == 4 && profile.costs.step == 5s);
    EXPECT_TRUE(profile.tokens_per_step == 6 && profile.draft_tokens == 7 && profile.silent_first_token);
    EXPECT_EQ(profile.natural_reply, 8);
  }
  EXPECT_EQ(lfm_profile().model, "LiquidAI/LFM2.5-8B-A1B");
  EXPECT_EQ(ministral_profile().model, "mistralai/Ministral-3-14B-Base-2512");
}

TEST(ReleasedSim, AnEngineQueuesWhatItCannotRun) {
  virtual_transport link;
  simulated_engine engine(link, {.running_limit = 1});
  link.serve(engine.service());
  recorder first;
  recorder second;
  link.start(eleven_tokens(), first);
  link.start(eleven_tokens(), second);
  link.run_for(50ms);
  EXPECT_EQ(link.now(), time_point(50ms));
  EXPECT_EQ(std::as_const(engine).running_requests(), 1);
  EXPECT_EQ(std::as_const(engine).queued_requests(), 1);
  link.run();
  EXPECT_EQ(first.sent, time_point{});
  EXPECT_EQ(first.ended, time_point(100ms));
  EXPECT_EQ(second.ended, time_point(200ms));
  EXPECT_THAT(second.events, testing::EndsWith("[DONE]"));
  EXPECT_EQ(simulated_engine(link).running_requests(), 0);
  EXPECT_THROW(simulated_engine(link, {}, {.speed = 0}), std::invalid_argument);
}

TEST(ReleasedSim, SimulationOptions) {
  const auto loops = [](std::int64_t /*prompt_tokens*/, int running) { return running > 1; };
  const auto faults = [](std::int64_t /*prompt_tokens*/, int /*requests*/) { return std::optional<simulated_fault>(); };
  for (const simulation_options& options :
       {simulation_options{2, "made-up-key", loops, faults, true}, simulation_options{.speed = 2,
                                                                                      .api_key = "made-up-key",
                                                                                      .loops_when = loops,
                                                                                      .fault_when = faults,
                                                                                      .ignores_disconnects = true}}) {
    EXPECT_TRUE(options.loops_when(1, 2) && options.ignores_disconnects);
    virtual_transport link;
    simulated_engine engine(link, {}, options);
    link.serve(engine.service());
    recorder stranger;
    link.start(eleven_tokens(), stranger);
    link.run();
    EXPECT_EQ(stranger.reply->status, 401);

    link.set_api_key("made-up-key");
    recorder known;
    link.start(eleven_tokens(), known);
    link.run();
    EXPECT_EQ(known.ended, time_point(50ms));
    EXPECT_THAT(link.redact("a made-up-key"), testing::Not(HasSubstr("made-up-key")));
  }
}

void send_into(const simulated_fault& fault, recorder& handler) {
  virtual_transport link;
  simulated_engine engine(link, {}, {.fault_when = [&](std::int64_t, int) { return fault; }});
  link.serve(engine.service());
  link.start(eleven_tokens(), handler);
  link.run_for(1s);
}

TEST(ReleasedSim, Faults) {
  recorder refused;
  send_into({simulated_fault_kind::http_status, 503, 0}, refused);
  EXPECT_EQ(refused.reply->status, 503);
  recorder told;
  send_into({.kind = simulated_fault_kind::error_event, .status = 507, .after_tokens = 2}, told);
  EXPECT_THAT(told.events, HasSubstr("\"error\""));
  recorder cut;
  send_into({simulated_fault_kind::cut, 500, 2}, cut);
  EXPECT_EQ(cut.reply.error().kind, error_kind::broken);
  recorder stalled;
  send_into({simulated_fault_kind::stall, 500, 2}, stalled);
  EXPECT_FALSE(stalled.events.empty() || stalled.ended);
}

TEST(ReleasedSim, AServiceOfOnesOwn) {
  bool gone = false;
  reply_handle kept;
  const http_service service = [&](const served_request& request, const reply_handle& reply) {
    if (request.path() == "/echo") return reply->send(200, request.header("x-id"));
    reply->on_client_gone([&] { gone = true; });
    reply->open_events();
    kept = reply;
  };
  virtual_transport link(service);
  recorder echoed;
  recorder left;
  link.start({.target = "/echo?a=b", .headers = {{"X-Id", "7"}}}, echoed);
  const transport::exchange_id exchange = link.start({.target = "/wait"}, left);
  link.cancel_timer(link.call_at(time_point(1s), [] { ADD_FAILURE(); }));
  link.run();
  EXPECT_EQ(echoed.reply->body, "7");
  EXPECT_TRUE(kept->is_open());
  link.cancel(exchange);
  link.run();
  EXPECT_TRUE(gone);
  EXPECT_FALSE(kept->is_open() || left.ended);

  link.set_reachable(false);
  link.start({}, echoed);
  link.run();
  EXPECT_EQ(echoed.reply.error().kind, error_kind::unreachable);
  EXPECT_EQ(link.address(), "simulated");
  EXPECT_EQ((served_request{"PUT", "/a", {{"b", "c"}}, "d"}),
            (served_request{.method = "PUT", .target = "/a", .headers = {{"b", "c"}}, .body = "d"}));
}

class own_writer : public reply_writer {
 public:
  void lose_client() { report_client_gone(); }

  std::string wire;

 protected:
  void transmit(std::string bytes) override { wire += bytes; }
  void finish(ending how) override {
    if (how == ending::complete) wire += "<complete>";
    if (how == ending::cut) wire += "<cut>";
  }
};

TEST(ReleasedSim, AWriterOfOnesOwn) {
  own_writer whole;
  whole.send(404, "nothing", {{"X-Id", "7"}});
  EXPECT_THAT(whole.wire,
              testing::AllOf(HasSubstr(" 404 "), HasSubstr("X-Id: 7"), testing::EndsWith("nothing<complete>")));

  own_writer streamed;
  EXPECT_THROW(streamed.end(), std::logic_error);
  streamed.open_events({{"X-Id", "8"}});
  streamed.write(": a\n");
  streamed.write_event("b");
  streamed.end();
  EXPECT_THAT(streamed.wire, testing::EndsWith("4\r\n: a\n\r\n9\r\ndata: b\n\n\r\n0\r\n\r\n<complete>"));

  own_writer cut;
  cut.cut();
  EXPECT_EQ(cut.wire, "<cut>");
  own_writer lost;
  lost.lose_client();
  EXPECT_FALSE(lost.is_open());
}

}  // namespace speedmatrix::released_sim_test
