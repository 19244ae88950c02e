#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "speedmatrix/measure/detail/replica_dealer.hpp"
#include "speedmatrix/sweep/detail/server_gauges.hpp"
#include "support/replica_set.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::replicas_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

/// Each stream gets 20 tok/s, so that the tests are quick.
struct rack : replica_set {
  explicit rack(std::size_t count) : replica_set(count) {
    for (mock_server& server : *this) server.gap = 50ms;
  }

  void play_llama_cpp(const std::vector<int>& slots) {
    for (std::size_t i = 0; i < slots.size(); ++i) {
      (*this)[i].model = {{"id", "/host" + std::to_string(i) + "/tiny.gguf"}, {"owned_by", "llamacpp"}};
      (*this)[i].answer("/props",
                        json{{"default_generation_settings", {{"n_ctx", 4096}}}, {"total_slots", slots[i]}}.dump());
    }
  }
};

plan short_plan(std::vector<int> concurrency) {
  plan p = small_plan(std::move(concurrency));
  p.contexts = {256};
  p.skip_prefill = true;
  return p;
}

plan open_plan(double rate) {
  plan p = short_plan({1});
  p.sustained = false;
  p.open_loop = open_loop_plan{.rates = {rate}};
  p.max_tokens = 8;
  return p;
}

template <class Figure>
std::vector<Figure> each(const decode_cell& cell, Figure replica_figures::* figure) {
  std::vector<Figure> all;
  all.reserve(cell.replicas.size());
  for (const replica_figures& part : cell.replicas) all.push_back(part.*figure);
  return all;
}

std::vector<std::optional<double>> totals(const decode_cell& cell) {
  return each(cell, &replica_figures::total_tokens_per_second);
}

std::string message_of(const decode_cell& cell, const std::string& code) {
  const auto found = std::ranges::find(cell.warnings, code, &warning::code);
  return found == cell.warnings.end() ? "" : found->message;
}

TEST(Replicas, ShareTheStreamsAndAddUpThroughRounds) {
  rack servers(3);
  request_collector heard;
  plan p = short_plan({2, 4});
  p.repeat = 2;
  const sweep_result result = servers.measure(p, {.observer = &heard});
  EXPECT_THAT(result.run.replicas, ElementsAre("http://gpu0", "http://gpu1", "http://gpu2"));
  EXPECT_THAT(result.run.notes, Contains(HasSubstr("fewer than 3 streams uses only the first replicas")));
  EXPECT_THAT(totals(result.decode.at(0)), ElementsAre(20.0, 20.0, 0.0));
  const decode_cell& cell = result.decode.at(1);
  EXPECT_EQ(cell.total_tokens_per_second, 80.0);
  EXPECT_THAT(cell.replicas, ElementsAre(replica_figures{2, 0, 40, 20, 100}, replica_figures{1, 0, 20, 20, 100},
                                         replica_figures{1, 0, 20, 20, 100}));
  EXPECT_EQ(cell.rounds.at(1).replicas, cell.replicas);
  EXPECT_THAT(cell.warnings, IsEmpty());
  for (const request_result& request : heard.rows.back().requests) EXPECT_EQ(request.replica, *request.stream % 3);
}

TEST(Replicas, ASlowOneKeepsItsStreamsAndIsNamed) {
  rack servers(2);
  servers[1].gap = 125ms;
  request_collector heard;
  plan p = short_plan({4});
  p.max_tokens = 8;
  const decode_cell cell = servers.measure(p, {.observer = &heard}).decode.at(0);
  for (const request_result& request : heard.rows.at(0).requests) EXPECT_EQ(request.replica, *request.stream % 2);
  EXPECT_DOUBLE_EQ(*totals(cell)[0] + *totals(cell)[1], *cell.total_tokens_per_second);
  EXPECT_THAT(message_of(cell, "slow_replica"),
              StartsWith("Replica http://gpu1 gave a request 8.0 tok/s, against 20.0"));
}

TEST(Replicas, OneThatIsSlowerOnlyForItsLargerShareIsNotNamed) {
  rack servers(2);
  for (mock_server& server : servers) {
    server.intercept = [&server](const completion&) {
      server.gap = 50ms * server.open_streams();
      return false;
    };
  }
  const decode_cell cell = servers.measure(short_plan({3})).decode.at(0);
  EXPECT_THAT(each(cell, &replica_figures::per_request_tokens_per_second), ElementsAre(10.0, 20.0));
  EXPECT_THAT(cell.warnings, IsEmpty());
}

TEST(Replicas, ASlowOneGetsItsWholeShareOfAnOpenLoad) {
  rack servers(2);
  EXPECT_THAT(warning_codes(servers.measure(open_plan(8)).decode.at(0)), Not(Contains("slow_replica")));
  servers[0].first_token = 700ms;
  const decode_cell cell = servers.measure(open_plan(8)).decode.at(0);
  EXPECT_THAT(cell.replicas[0].requests - cell.replicas[1].requests, AnyOf(0, 1));
  EXPECT_THAT(message_of(cell, "slow_replica"),
              StartsWith("Replica http://gpu0 took 700 ms to a first token, against 100"));
}

TEST(Replicas, UsersAreDealtEvenlyAndAConversationStaysOnOne) {
  rack servers(2);
  servers[1].gap = 60ms;
  request_collector heard;
  plan p = short_plan({4});
  p.sustained = false;
  p.conversation = conversation_plan{.turns = distribution::fixed(3), .think_time = 200ms};
  p.max_tokens = 4;
  ASSERT_EQ(servers.measure(p, {.observer = &heard}).decode.at(0).status, valid);
  std::map<int, std::set<int>> replicas_of_conversation;
  for (const request_result& request : heard.rows.at(0).requests) {
    replicas_of_conversation[*request.conversation].insert(*request.replica);
    EXPECT_EQ(request.replica, request.tag % 2);
  }
  EXPECT_THAT(replicas_of_conversation, AllOf(SizeIs(Gt(4)), Each(Pair(_, SizeIs(1)))));
}

TEST(Replicas, AConversationOfAnOpenLoadStaysWhereItBeganAndOthersMakeUpForIt) {
  detail::replica_dealer dealer(2);
  std::vector<std::size_t> dealt;
  for (const int conversation : {7, 7, 7, -1, 8, 8, -1, -1})
    dealt.push_back(dealer.deal({.shape = {.open = true}}, {.stream = 0, .conversation = conversation}, std::nullopt));
  EXPECT_THAT(dealt, ElementsAre(0, 0, 0, 1, 1, 1, 0, 1));
}

TEST(Replicas, AnAffinityPicksAReplicaAndThenOneOfItsSlots) {
  struct keyed : workload {
    keyed() : workload({.warm_plan_prompts = false, .sends_segments = false}) {}
    void start(load_control& load) override {
      load.open_window(load.now());
      for (const int key : {1, 3, 5, 1, 2}) load.send({.max_tokens = 3, .affinity = key});
    }
  };
  rack servers(2);
  servers.play_llama_cpp({2, 2});
  plan p = short_plan({1});
  p.sustained = false;
  servers.measure(p, {.workloads = {{"keyed", [](const workload_setup&) { return std::make_unique<keyed>(); }}}});
  std::vector<std::vector<int>> slots(2);
  for (std::size_t i = 0; i < 2; ++i) {
    for (const completion& request : servers[i].completions) {
      if (request.max_tokens == 3) slots[i].push_back(request.body["id_slot"]);
      EXPECT_EQ(request.body["model"], servers[i].model["id"]);
    }
  }
  EXPECT_THAT(slots, ElementsAre(ElementsAre(1), ElementsAre(0, 1, 0, 0)));
}

TEST(Replicas, EachIsWarmedWithThePromptsThatItWillGet) {
  for (const prefix_mode prefix : {prefix_mode::shared, prefix_mode::distinct}) {
    rack servers(2);
    plan p = short_plan({3});
    p.prefix = prefix;
    const sweep_result result = servers.measure(p, {.engine = {.prompt_cache = true}});
    EXPECT_EQ(result.run.ttft_cached, true);
    EXPECT_EQ(result.decode.at(0).ideal_cache_hit_share, 1.0);
    for (mock_server& server : servers) {
      std::set<std::string> warmed;
      for (const completion& request : server.completions) {
        EXPECT_TRUE(!request.is_of_a_cell() || warmed.contains(request.prompt));
        if (request.max_tokens == 1) warmed.insert(request.prompt);
      }
    }
  }
}

TEST(Replicas, TheIdealCacheOfOneHoldsNothingThatOnlyAnotherWasSent) {
  struct same_prompt : workload {
    same_prompt() : workload({.streams = 2, .warm_plan_prompts = false}) {}
    void start(load_control& load) override {
      load.open_window(load.now());
      for (int i = 0; i < 4; ++i) load.send({.prompt = {{.id = 1, .tokens = 200}}, .max_tokens = 4});
    }
  };
  plan p = short_plan({2});
  p.sustained = false;
  const workload_recipe recipe{"same", [](const workload_setup&) { return std::make_unique<same_prompt>(); }};
  EXPECT_EQ(rack(2).measure(p, {.workloads = {recipe}}).decode.at(0).ideal_cache_hit_share, 0.5);
}

TEST(Replicas, LimitsAddUpButEachShareMustFit) {
  rack servers(2);
  servers.play_llama_cpp({4, 2});
  const sweep_result result = servers.measure(short_plan({5, 6}), {.dry_run = true});
  EXPECT_EQ(result.engine.running_limit, 6);
  EXPECT_EQ(result.engine.kv_budget, 6 * 4096);
  EXPECT_TRUE(result.decode.at(0).pending);
  EXPECT_EQ(result.decode.at(1).reason,
            "Replica http://gpu1: It would get 3 of 6 streams. The server runs at most 2 requests at once.");
  EXPECT_THAT(result.run.notes, Contains(HasSubstr("differ in running limit: 4 at http://gpu0, and 2 at http://gpu1")));

  rack plain(2);
  plain[1].model["max_model_len"] = 8192;
  const sweep_result given = plain.measure(short_plan({4, 5}), {.engine = {.kv_budget = 3500}, .dry_run = true});
  EXPECT_EQ(given.engine.kv_budget, 7000);
  EXPECT_EQ(given.engine.model_length, 8192);
  EXPECT_TRUE(given.decode.at(0).pending);
  EXPECT_EQ(given.decode.at(1).status, over_capacity);
}

TEST(Replicas, ThoseThatCannotShareALoadAreRefusedByName) {
  const auto refusal = [](const std::function<void(rack&)>& bend, const std::string& model = "") {
    rack servers(3);
    bend(servers);
    plan p = short_plan({1});
    p.model = model;
    const result<sweep_result> outcome = servers.try_sweep(p);
    return outcome ? "accepted" : outcome.error().message;
  };
  for (const char* named : {"", "mock"}) {
    EXPECT_EQ(refusal([](rack& servers) { servers[2].model["id"] = "other"; }, named),
              "the replicas serve different models: http://gpu0 has mock, and http://gpu2 has other");
  }
  EXPECT_THAT(refusal([](rack& servers) {
                for (mock_server& server : servers) server.model.update({{"owned_by", "vllm"}, {"root", "org/8B"}});
                servers[1].model["root"] = "/weights/8B/";
                servers[2].model["root"] = "org/70B";
              }),
              HasSubstr("http://gpu0 has org/8B, and http://gpu2 has org/70B"));
  EXPECT_EQ(refusal([](rack& servers) { servers.links[2].name = "http://gpu0"; }),
            "the replica http://gpu0 is given twice");
  EXPECT_THAT(refusal([](rack& servers) { servers.links[1].is_up = servers.links[2].is_up = false; }),
              AllOf(StartsWith("replica http://gpu1: "), EndsWith("1 more replica can't be used either")));
  EXPECT_THAT(refusal([](rack& servers) { servers[1].answer("/v1/chat/completions", "no", 401); }),
              StartsWith("http://gpu1 needs an API key"));
  EXPECT_EQ(refusal([](rack& servers) { servers[1].answer("/v1/models", R"({"data":[{"id":"a"},{"id":"mock"}]})"); }),
            "accepted");
}

TEST(Replicas, AreAwaitedSideBySideAndAStopEndsTheWait) {
  rack servers(3);
  servers.links[1].is_up = servers.links[2].is_up = false;
  plan p = short_plan({1});
  p.limits.server_start = 10s;
  EXPECT_FALSE(servers.try_sweep(p));
  EXPECT_LT(servers.clock.now(), time_point{} + 11s);
  servers[0].after(1s, [&] { servers.running->stop(); });
  EXPECT_EQ(servers.try_sweep(p).error().kind, error_kind::cancelled);
  EXPECT_LT(servers.clock.now(), time_point{} + 13s);
  servers[0].after(5s, [&] { servers.links[1].is_up = servers.links[2].is_up = true; });
  EXPECT_TRUE(servers.try_sweep(p, {.dry_run = true}));
}

TEST(Replicas, GaugesAddUpAndEachIsAbortedAndAwaited) {
  rack servers(2);
  std::map<std::string, std::size_t> aborted_on;
  time_point idle_at{};
  for (std::size_t i = 0; i < 2; ++i) {
    servers[i].model["owned_by"] = "sglang";
    servers[i].routes["/abort_request"] = [&, i](const served_request& request, reply_writer& reply) {
      aborted_on[json::parse(request.body)["rid"]] = i;
      idle_at = std::max(idle_at, servers.clock.now() + 4s);
      reply.send(200, "");
    };
    servers[i].routes["/v1/loads"] = [&, i](const served_request&, reply_writer& reply) {
      const int running = servers[i].open_streams() + (i == 1 && servers.clock.now() < idle_at ? 1 : 0);
      reply.send(200, json{{"loads", {{{"num_running_reqs", running}, {"num_waiting_reqs", 0}}}}}.dump());
    };
  }
  time_point first_idle_at{};
  servers[0].intercept = [&](const completion& request) {
    if (request.is_of_a_cell()) first_idle_at = idle_at;
    return false;
  };
  const sweep_result result = servers.measure(short_plan({2, 3}));
  EXPECT_THAT(result.decode, Each(Field(&decode_cell::warnings, IsEmpty())));
  EXPECT_GE(servers[0].completions.back().at, first_idle_at);
  ASSERT_THAT(aborted_on, SizeIs(5));
  for (const completion& request : servers[1].completions)
    EXPECT_TRUE(!request.is_of_a_cell() || aborted_on.at(request.body["rid"]) == 1);

  detail::server_load sum{.running = 3, .queued = 1, .accept_length = 2};
  detail::add_load(sum, {.running = 4, .accept_length = 3}, 2);
  EXPECT_THAT((std::vector{sum.running, sum.queued, sum.accept_length}), ElementsAre(7.0, std::nullopt, 2.5));
}

TEST(Replicas, OneThatHangsLateInTheWindowIsNamedAndGivesNoEstimate) {
  plan p = short_plan({4});
  p.warmup = 2s;
  p.duration = 10s;
  p.max_tokens = 4096;
  const auto with_silence = [&p](nanoseconds silence) {
    rack servers(2);
    mock_server& hanging = servers[1];
    hanging.write = [&](const reply_handle& reply, const std::string& data) {
      const completion& latest = hanging.completions.back();
      const time_point window_end = latest.at + hanging.first_token + p.warmup + p.duration;
      if (!latest.is_of_a_cell() || servers.clock.now() < window_end - silence) reply->write_event(data);
    };
    return servers.measure(p).decode.at(0);
  };
  for (const nanoseconds silence : {2s, 4s, 6s}) {
    const decode_cell cell = with_silence(silence);
    EXPECT_NEAR(cell.total_tokens_per_second.value(), 80 - 4 * to_seconds(silence), 0.5);
    EXPECT_THAT(message_of(cell, "replica_errors"), StartsWith("Replica http://gpu1 stalled on 2 of its 2 requests."));
    EXPECT_EQ(cell.long_run_tokens_per_second, std::nullopt);
  }
  EXPECT_THAT(with_silence(500ms).warnings, IsEmpty());
}

TEST(Replicas, OneThatFailsIsNamed) {
  rack servers(2);
  plan p = open_plan(8);
  servers[1].intercept = [](const completion& request) {
    if (request.max_tokens == 8) request.reply->send(500, "broken");
    return request.max_tokens == 8;
  };
  const decode_cell stopped = servers.measure(p).decode.at(0);
  EXPECT_THAT(stopped.reason, AllOf(StartsWith("Replica http://gpu1: "), HasSubstr("broken")));
  EXPECT_THAT(each(stopped, &replica_figures::failed_requests), ElementsAre(0, 1));

  p.max_errors = error_budget{.count = 100};
  const decode_cell cell = servers.measure(p).decode.at(0);
  const std::string sent = std::to_string(cell.replicas.at(1).requests);
  EXPECT_THAT(message_of(cell, "replica_errors"), StartsWith("Replica http://gpu1 failed " + sent + " of its " + sent));

  p.open_loop.reset();
  p.sustained = true;
  p.concurrency = {2};
  p.max_errors = error_budget{.share = 0.99};
  EXPECT_THAT(servers.measure(p).decode.at(0).reason,
              StartsWith("Replica http://gpu1: 1,000 requests in a row failed"));

  servers[1].intercept = [](const completion& request) { return request.is_of_a_cell(); };
  p = short_plan({2});
  p.limits.first_token = 2s;
  EXPECT_THAT(servers.measure(p).decode.at(0).reason, StartsWith("Replica http://gpu1: "));
}

TEST(Replicas, ALostOneEndsTheSweepWhateverTheBudgetAndResumingGoesOn) {
  for (const std::optional<error_budget> budget : {std::optional<error_budget>(), {{.count = 10'000}}}) {
    rack servers(2);
    servers[1].intercept = [&servers](const completion& request) {
      if (request.is_of_a_cell()) servers[1].after(2s, [&servers] { servers.links[1].go_down(); });
      return false;
    };
    plan p = short_plan({1, 2, 3});
    p.max_errors = budget;
    const sweep_result lost = servers.measure(p);
    EXPECT_EQ(lost.run.outcome, run_outcome::server_lost);
    EXPECT_THAT(lost.run.lost_replicas, ElementsAre("http://gpu1"));
    EXPECT_THAT(statuses(lost.decode), ElementsAre(valid, failed, not_run));
    EXPECT_THAT(lost.decode[1].reason, StartsWith("Replica http://gpu1: The server was gone"));

    rack again(2);
    const sweep_result resumed = again.measure(p, {.resume_from = lost});
    EXPECT_THAT(statuses(resumed.decode), Each(valid));
    EXPECT_EQ(resumed.decode[0], lost.decode[0]);
    EXPECT_THAT(resumed.run.lost_replicas, IsEmpty());
    again.links[1].name = "http://spare";
    EXPECT_THAT(again.try_sweep(p, {.resume_from = lost}).error().message,
                EndsWith("replica 1 was http://gpu1 and is now http://spare"));
    EXPECT_THAT(rack(3).try_sweep(p, {.resume_from = lost}).error().message, HasSubstr("replicas was 2 and is now 3"));
  }
}

}  // namespace speedmatrix::replicas_test
