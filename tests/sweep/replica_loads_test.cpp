#include <gmock/gmock.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "speedmatrix/measure/detail/limit_watch.hpp"
#include "speedmatrix/measure/detail/replica_checks.hpp"
#include "speedmatrix/sweep/detail/row_layout.hpp"
#include "support/replica_set.hpp"
#include "support/request_collector.hpp"

// Each replica has its own queue and its own prefill, whatever the load.

namespace speedmatrix::replica_loads_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using enum cell_status;

constexpr int reply_tokens = 5;

plan short_plan(int concurrency) {
  plan p = small_plan({concurrency});
  p.contexts = {256};
  p.skip_prefill = true;
  p.max_tokens = reply_tokens;
  return p;
}

/// Two servers whose replies take 2.1 s.
struct pair_of_servers : replica_set {
  pair_of_servers() : replica_set(2) {
    for (mock_server& server : *this) server.gap = 500ms;
  }

  /// From the cell's first request on, the second server leaves all but `answered` of them without a reply.
  void hang_second_after(int answered) {
    (*this)[1].intercept = [answered](const completion& request) mutable {
      return request.max_tokens == reply_tokens && answered-- <= 0;
    };
  }
};

plan queueing_plan() {
  plan p = short_plan(8);
  p.allow_queueing = true;
  p.limits.first_token = 1s;
  return p;
}

TEST(ReplicaLoads, AQueueOnOneIsNoLostRequestThoughAnotherAnswersAtOnce) {
  pair_of_servers servers;
  servers[1].intercept = [&servers, free_at = time_point{}](const completion& request) mutable {
    if (request.max_tokens != reply_tokens) return false;
    const time_point start = std::max(free_at, servers.clock.now());
    free_at = start + 2100ms;
    servers.clock.call_at(start, [&servers, request] { servers[1].stream(request); });
    return true;
  };
  const decode_cell cell = servers.measure(queueing_plan()).decode.at(0);
  EXPECT_EQ(cell.status, valid) << cell.reason;
}

TEST(ReplicaLoads, OneBehindAProxyThatBuffersIsNamedAndNotCalledSlow) {
  replica_set servers(3);
  servers[1].write = [held = std::map<reply_handle, std::string>()](const reply_handle& reply,
                                                                    const std::string& data) mutable {
    held[reply] += "data: " + data + "\n\n";
    if (data == "[DONE]") reply->write(held[reply]);
  };
  plan p = short_plan(3);
  p.max_tokens = 40;
  const decode_cell cell = servers.measure(p).decode.at(0);
  EXPECT_EQ(cell.ttft_ms, std::nullopt);
  EXPECT_THAT(cell.warnings, Contains(AllOf(Field(&warning::code, "buffered"),
                                            Field(&warning::message, StartsWith("Replica http://gpu1: ")))));
  EXPECT_THAT(cell.warnings, Not(Contains(Field(&warning::code, AnyOf("slow_replica", "under_filled")))));
}

TEST(ReplicaLoads, OneThatHangsFailsTheCellAndIsNotOverCapacity) {
  for (const bool allow_queueing : {false, true}) {
    pair_of_servers servers;
    servers.hang_second_after(0);
    plan p = queueing_plan();
    p.allow_queueing = allow_queueing;
    const decode_cell cell = servers.measure(p).decode.at(0);
    EXPECT_EQ(cell.status, failed);
    EXPECT_EQ(cell.reason, "Replica http://gpu1: A request got no first token within 1 s.");
  }
}

TEST(ReplicaLoads, OneThatIsFullIsOverCapacityThoughAnotherRestartsItsStreams) {
  pair_of_servers servers;
  servers[0].gap = 50ms;
  servers.hang_second_after(1);
  plan p = short_plan(4);
  p.limits.first_token = 1s;
  const decode_cell cell = servers.measure(p).decode.at(0);
  EXPECT_EQ(cell.status, over_capacity);
  EXPECT_EQ(cell.reason,
            "Replica http://gpu1: The server ran 1 of 2 streams, and another got no first token within 1 s.");
}

TEST(ReplicaLoads, OneThatOnlyQueuesIsNotBlamedForAnothersError) {
  detail::load_log log{.ended_at = time_point{} + 1h, .stopped = detail::early_end{}};
  log.requests.push_back({.stream = 0});
  log.requests.push_back(
      {.stream = 1, .error = log.texts.add("HTTP 500"), .outcome = request_outcome::failed, .replica = 1});
  EXPECT_THAT(detail::replicas_at_fault(log, "HTTP 500"), ElementsAre(1));
}

TEST(ReplicaLoads, OneThatFreezesIsNotExcusedByAnothersPrefill) {
  pair_of_servers servers;
  servers[0].first_token = 900ms;
  servers[0].gap = 1ms;
  servers[1].intercept = [&servers](const completion& request) {
    if (request.max_tokens == reply_tokens) servers[1].gap = 1h;
    return false;
  };
  plan p = short_plan(2);
  p.limits.stall = 2s;
  EXPECT_THAT(servers.measure(p).decode.at(0).reason, StartsWith("Replica http://gpu1: A stream stalled"));
}

TEST(ReplicaLoads, APrefillExcusesASilenceUnlessThatSameOneDecodes) {
  const auto silence_with_reply_on = [](std::uint16_t replica) {
    detail::limit_watch limits({.replicas = 2});
    limits.start({});
    limits.on_request_started({}, time_point{} + 1s);
    detail::request_record whole_reply{.replica = replica};
    whole_reply.reply.whole.add(time_point{} + 2s, 9);
    whole_reply.reply.gaps = 8;
    limits.on_request_ended(whole_reply);
    detail::request_record silent;
    silent.reply.heard_at = time_point{} + 1s;
    return limits.silence_of(silent, time_point{} + 9s);
  };
  EXPECT_EQ(silence_with_reply_on(0), 8s);
  EXPECT_EQ(silence_with_reply_on(1), 0s);
}

TEST(ReplicaLoads, AShortBurstIsDealtEvenlyWhicheverEndedItsWarmUpLast) {
  pair_of_servers servers;
  servers[0].gap = 50ms;
  plan p = short_plan(4);
  p.sustained = false;
  p.burst = burst_plan{.requests = 2, .warmup_requests = 4};
  EXPECT_THAT(servers.measure(p).decode.at(0).replicas, Each(Field(&replica_figures::requests, 3)));
}

TEST(ReplicaLoads, InjectedPromptsGoWhereTheirBaselineWentAndStreamsDecode) {
  pair_of_servers servers;
  request_collector heard;
  plan p = short_plan(1);
  p.sustained = false;
  p.interference = interference_plan{.sizes = {512}, .max_tokens = 1};
  const sweep_result result = servers.measure(p, {.observer = &heard});
  EXPECT_EQ(result.decode.at(0).status, valid);
  EXPECT_THAT(heard.rows.at(0).requests, Contains(Field(&request_result::injected, true)).Times(Ge(2)));
  EXPECT_THAT(heard.rows.at(0).requests, Each(Field(&request_result::replica, 0)));
  EXPECT_THAT(result.run.notes, Contains(HasSubstr("Injected prompts go to the first replica")));
}

TEST(ReplicaLoads, ATraceIsDealtEvenlyWithEachConversationOnOne) {
  request_trace trace;
  for (int i = 0; i < 8; ++i) {
    trace.requests.push_back(
        {.time = i * 1s, .prompt_tokens = 50, .output_tokens = 2, .conversation = i / 2, .turn = i % 2});
  }
  request_collector heard;
  const plan p{.skip_prefill = true, .sustained = false, .trace = trace_plan{.recording = trace}};
  const decode_cell cell = pair_of_servers().measure(p, {.observer = &heard}).decode.at(0);
  ASSERT_EQ(cell.status, valid) << cell.reason;
  EXPECT_THAT(cell.replicas, Each(Field(&replica_figures::requests, 4)));
  EXPECT_DOUBLE_EQ(cell.replicas[0].total_tokens_per_second.value() + cell.replicas[1].total_tokens_per_second.value(),
                   cell.total_tokens_per_second.value());
  for (const request_result& request : heard.rows.at(0).requests)
    EXPECT_EQ(request.replica, request.conversation.value() % 2);
}

TEST(ReplicaLoads, OneKnownRunningLimitIsEnoughToExpectAQueue) {
  detail::server_facts rack;
  rack.servers.resize(2);
  rack.servers[1].info.running_limit = 2;
  EXPECT_EQ(detail::most_running(rack), 5);
}

}  // namespace speedmatrix::replica_loads_test
