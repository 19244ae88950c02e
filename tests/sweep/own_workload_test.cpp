#include <gmock/gmock.h>

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

namespace speedmatrix::own_workload_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;

/// A workload made of two functions.
struct scripted : workload {
  using starter = std::function<void(load_control&)>;
  using follower = std::function<void(const request_result&, std::string_view, load_control&)>;

  scripted(load_shape its_shape, starter first, follower then)
      : workload(its_shape), begin(std::move(first)), go_on(std::move(then)) {}
  void start(load_control& load) override { begin(load); }
  void on_result(const request_result& request, std::string_view reply, load_control& load) override {
    if (go_on) go_on(request, reply, load);
  }

  starter begin;
  follower go_on;
};

workload_recipe recipe(const scripted::starter& begin, const scripted::follower& go_on = {}, bool open = false) {
  return {"mine", [=](const workload_setup& setup) {
            return std::make_unique<scripted>(load_shape{.streams = std::max(setup.cell.concurrency, 1), .open = open},
                                              begin, go_on);
          }};
}

/// Opens the window and sends these.
workload_recipe sending(const std::vector<request_spec>& requests) {
  return recipe([requests](load_control& load) {
    load.open_window(load.now());
    for (const request_spec& request : requests) load.send(request);
  });
}

struct OwnWorkload : Test {
  mock_server server;
  request_collector heard;
  plan settings = small_plan({1});

  OwnWorkload() {
    settings.sustained = false;
    settings.skip_prefill = true;
    settings.max_tokens = 300;
  }

  sweep_result measure(workload_recipe load) {
    return server.measure(settings, {.observer = &heard, .workloads = {std::move(load)}});
  }

  std::vector<completion> sent() const {
    std::vector<completion> of_cells;
    std::ranges::copy_if(server.completions, std::back_inserter(of_cells), &completion::is_of_a_cell);
    return of_cells;
  }
};

TEST_F(OwnWorkload, EachRequestHasItsOwnLimitAndTimeAndTheWindowEndsWithTheLastToken) {
  const auto begin = [](load_control& load) {
    load.open_window(load.now());
    load.send({.max_tokens = 391, .due = load.now() + 6s});
    load.send({.max_tokens = 291, .conversation = 7, .turn = 2});
  };
  const decode_cell cell = measure(recipe(begin)).decode.at(0);
  EXPECT_EQ(cell.mode, "mine");
  EXPECT_EQ(cell.measured_seconds, 10.0);
  EXPECT_EQ(cell.output_tokens, 682);
  EXPECT_THAT(cell.warnings, IsEmpty());
  const std::vector<request_result>& requests = heard.rows.at(0).requests;
  EXPECT_THAT(requests,
              ElementsAre(Field(&request_result::output_tokens, 291), Field(&request_result::max_tokens, 391)));
  EXPECT_EQ(requests[0].conversation, 7);
  EXPECT_EQ(requests[0].turn, 2);
  EXPECT_EQ(requests[1].sent, heard.rows[0].window_start + 6s);
}

TEST_F(OwnWorkload, GetsTheRealReplyToSendBack) {
  const prompt_segment system{message_role::system, "Be \"brief\".\n"};
  const prompt_segment question{.id = 5, .tokens = 1024};
  const auto begin = [&](load_control& load) {
    load.open_window(load.now());
    load.send({.prompt = {system, question}, .keep_reply = true});
  };
  const auto go_on = [&](const request_result& last, std::string_view reply, load_control& load) {
    EXPECT_EQ(reply.empty(), last.id == 1) << "only the first asked for it";
    const prompt_segment answer{message_role::assistant, std::string(reply)};
    if (last.id == 0) load.send({.prompt = {system, question, answer, {.text = "Why"}, {.text = "?"}}});
  };
  measure(recipe(begin, go_on));
  ASSERT_EQ(sent().size(), 2U);
  const json first = sent()[0].body["messages"];
  const json second = sent()[1].body["messages"];
  ASSERT_EQ(second.size(), 4U);
  EXPECT_EQ(second[0], (json{{"role", "system"}, {"content", "Be \"brief\".\n"}}));
  EXPECT_EQ(second[1], first[1]);
  EXPECT_EQ(second[2]["role"], "assistant");
  EXPECT_THAT(second[2]["content"].get<std::string>(), AllOf(StartsWith(" w1 w2 "), EndsWith(" w300")));
  EXPECT_EQ(second[3], (json{{"role", "user"}, {"content", "Why?"}}));
  EXPECT_NEAR(static_cast<double>(sent()[0].prompt_tokens), 1024, 8);
}

TEST_F(OwnWorkload, EqualIdsAreEqualTextWithinACellAndNewInTheNext) {
  settings.concurrency = {1, 2};
  const prompt_segment shared{.id = 1, .tokens = 500};
  measure(sending(
      {{.prompt = {shared}}, {.prompt = {shared, {.id = 2, .tokens = 4000}}}, {.prompt = {{.id = 2, .tokens = 500}}}}));
  const std::vector<completion> requests = sent();
  ASSERT_EQ(requests.size(), 6U);
  EXPECT_THAT(requests[1].prompt, StartsWith(requests[0].prompt));
  EXPECT_NE(requests[2].prompt.substr(0, 12), requests[0].prompt.substr(0, 12));
  EXPECT_NE(requests[3].prompt.substr(0, 12), requests[0].prompt.substr(0, 12));
  EXPECT_NEAR(static_cast<double>(requests[0].prompt_tokens), 500, 16);
  EXPECT_NEAR(static_cast<double>(requests[1].prompt_tokens), 4500, 45);
}

TEST_F(OwnWorkload, SegmentsOfTheUsersTextAreNeverCutInsideACharacterOrAnEscape) {
  std::string text;
  for (int i = 0; i < 900; ++i) text += "天\\\\\"\x01é\n" + std::string(i % 50 == 0 ? " " : "");
  settings.prompts = prompt_set{.text = text};
  server.tokens_per_event = 300;
  std::vector<request_spec> requests;
  for (std::uint64_t id = 1; id < 120; ++id)
    requests.push_back({.prompt = {{.id = id, .tokens = static_cast<std::int64_t>(id * id)}}});
  EXPECT_EQ(measure(sending(requests)).decode.at(0).completed_requests, 119) << "the server parses each as JSON";
}

TEST_F(OwnWorkload, MessagesGoAsTheyAre) {
  const std::string messages = R"([{"role":"user","content":"Hi","name":"ann"}])";
  measure(sending({{.messages = std::make_shared<std::string>(messages)}}));
  EXPECT_EQ(sent().at(0).body["messages"], json::parse(messages));
}

TEST_F(OwnWorkload, ARequestThatCannotFitIsSkippedAndCounted) {
  const decode_cell cell = measure(sending({{.prompt = {{.tokens = 32'500}}}, {}, {.max_tokens = 0}})).decode.at(0);
  EXPECT_EQ(cell.status, cell_status::valid);
  EXPECT_EQ(cell.skipped_requests, 2);
  EXPECT_EQ(cell.ttft_p99_ms, 100.0);
  EXPECT_EQ(sent().size(), 1U);
  EXPECT_THAT(heard.rows.at(0).requests.at(0).error, HasSubstr("model's length of 32,768"));
  EXPECT_EQ(heard.rows[0].requests[0].sent, std::nullopt);
}

TEST_F(OwnWorkload, OneThatWouldNeverEndFailsWithTheReason) {
  EXPECT_THAT(measure(recipe([](load_control& load) { load.send({}); })).decode.at(0).reason,
              HasSubstr("before its window was opened"));
  EXPECT_THAT(measure(sending({})).decode.at(0).reason, HasSubstr("No token arrived"));
  const auto unfit = [](load_control& load) { load.send({.max_tokens = 40'000}); };
  EXPECT_THAT(measure(recipe(unfit, [&](auto&, auto, load_control& load) { unfit(load); })).decode.at(0).reason,
              HasSubstr("Too many requests in a row were skipped"));
}

TEST_F(OwnWorkload, AnOpenOneHasRatesForColumnsAndCountsLatencyFromTheDueTime) {
  const auto begin = [](load_control& load) {
    load.open_window(load.now());
    for (int i = 0; i < 3; ++i) load.send({.max_tokens = 291});
  };
  workload_recipe load = recipe(begin, {}, true);
  load.columns = [](const plan&) { return std::vector<decode_cell>{{.request_rate = 0.5}}; };
  const decode_cell cell = measure(load).decode.at(0);
  EXPECT_EQ(cell.request_rate, 0.5);
  EXPECT_EQ(cell.ttft_ms, 3100.0);
}

TEST_F(OwnWorkload, StandsBesideThePlansLoadsAndCanBeSearchedAndResumed) {
  settings.sustained = true;
  settings.concurrency = {3};
  settings.slo = service_target{.ttft = 1s};
  settings.search = true;
  const sweep_result whole = measure(sending({{}, {}, {}}));
  std::vector<std::string> rows;
  rows.reserve(whole.decode.size());
  for (const decode_cell& cell : whole.decode) rows.push_back(cell.mode + std::to_string(cell.concurrency));
  EXPECT_THAT(rows, ElementsAre("mine2", "sustained2", "mine3", "sustained3"));

  server.completions.clear();
  EXPECT_EQ(server.measure(settings, {.resume_from = whole, .workloads = {sending({})}}).decode, whole.decode);
  EXPECT_THAT(sent(), IsEmpty());
}

TEST_F(OwnWorkload, ABadRecipeIsRefusedBeforeAnythingIsSent) {
  const auto refusal = [this](workload_recipe load) {
    return server.try_sweep(settings, {.workloads = {std::move(load)}}).error().message;
  };
  const auto make = sending({}).make;
  EXPECT_THAT(refusal({"My load", make}), HasSubstr("\"My load\" needs a mode of lower-case letters"));
  EXPECT_THAT(refusal({"burst", make}), HasSubstr("is taken"));
  EXPECT_THAT(refusal({"prefill", make}), HasSubstr("is taken"));
  EXPECT_THAT(refusal({"mine"}), HasSubstr("no function"));
  EXPECT_THAT(server.paths, IsEmpty());
  const auto nameless = [](const plan& fitted) { return std::vector<decode_cell>(fitted.max_tokens ? 1 : 0); };
  settings.max_tokens.reset();
  EXPECT_THAT(refusal({"mine", make, nameless}), HasSubstr("a column"));
  EXPECT_THAT(server.completions, IsEmpty());
}

TEST_F(OwnWorkload, OneWithoutAStreamIsNamedInTheException) {
  const auto make = [](const workload_setup&) {
    return std::make_unique<scripted>(load_shape{.streams = 0}, nullptr, nullptr);
  };
  EXPECT_THAT([&] { measure({"mine", make}); }, ThrowsMessage<std::invalid_argument>(HasSubstr("\"mine\" needs")));
}

TEST_F(OwnWorkload, PausesBetweenRequestsAreNoQueue) {
  settings.concurrency = {8};
  const auto begin = [](load_control& load) {
    load.open_window(load.now());
    for (int i = 0; i < 10; ++i) load.send({.due = load.now() + i * 4s});
  };
  EXPECT_THAT(warning_codes(measure(recipe(begin)).decode.at(0)), IsEmpty());
}

}  // namespace speedmatrix::own_workload_test
