#include <gmock/gmock.h>

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/even_text.hpp"
#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sweep/detail/segment_text.hpp"
#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"

// Prompts made of segments: their text, their lengths, and what a cache makes of them.

namespace speedmatrix::segments_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;
using prompt = std::vector<prompt_segment>;

prompt_segment text(std::uint64_t id, std::int64_t tokens) { return {.id = id, .tokens = tokens}; }

struct script {
  std::vector<request_spec> requests{};
  prompt warm{};
  load_shape shape{.warm_plan_prompts = false};
};

struct scripted_load : workload {
  explicit scripted_load(script given) : workload(given.shape), lines(std::move(given)) {}
  std::vector<prompt_segment> prefixes() const override { return lines.warm; }
  void start(load_control& load) override {
    load.open_window(load.now());
    for (const request_spec& request : lines.requests) load.send(request);
  }
  script lines;
};

script sending(const std::vector<prompt>& prompts, prompt warm = {}) {
  script lines{.warm = std::move(warm)};
  for (const prompt& each : prompts) lines.requests.push_back({.prompt = each});
  return lines;
}

struct Segments : Test {
  mock_server server;
  request_collector heard;
  plan settings = small_plan({1});

  Segments() {
    settings.sustained = false;
    settings.skip_prefill = true;
    settings.contexts = {128};
    settings.max_tokens = 300;
    server.tokens_per_event = 100;
  }

  sweep_options options(const script& lines) {
    return {.observer = &heard,
            .workloads = {{"mine", [lines](const workload_setup&) { return std::make_unique<scripted_load>(lines); }}}};
  }

  sweep_result on_mock(const script& lines) { return server.measure(settings, options(lines)); }

  decode_cell simulate(const engine_profile& profile, const script& lines) {
    settings.max_tokens = 8;
    virtual_transport link;
    simulated_engine engine(link, profile);
    link.serve(engine.service());
    decode_cell cell;
    sweep run(link, settings, options(lines));
    run.start([&cell](result<sweep_result> done) { cell = done.value().decode.at(0); });
    link.run();
    return cell;
  }

  std::vector<completion> sent() const {
    std::vector<completion> of_cells;
    std::ranges::copy_if(server.completions, std::back_inserter(of_cells), &completion::is_of_a_cell);
    return of_cells;
  }
};

std::string message_of(const decode_cell& cell, const std::string& code) {
  const auto found = std::ranges::find(cell.warnings, code, &warning::code);
  return found == cell.warnings.end() ? "" : found->message;
}

TEST(EvenText, EverySentenceHasTenWordsAnd51Bytes) {
  const std::string all = detail::even_text(1, 20'000);
  for (std::size_t at = 0; at < all.size(); at += 51) {
    const std::string sentence = all.substr(at, 51);
    ASSERT_EQ(std::ranges::count(sentence, ' '), 10) << sentence;
    ASSERT_EQ(sentence.find_first_of(".?"), 50U) << sentence;
  }
}

TEST(SegmentText, AShorterSegmentStartsALongerOneAndIdsDivergeAtOnce) {
  for (const std::string& filler :
       {detail::even_text(1, 8000), std::string("天\\\\\"\x01é\n地 ") + std::string(90, 'x')}) {
    const detail::segment_text maker(detail::escaped_text(filler), {}, true);
    std::string last;
    for (std::int64_t tokens = 1; tokens < 2500; tokens += 1 + tokens / 40) {
      const std::string next = json::parse(maker.encode(prompt{text(1, 9), text(2, tokens)}, 7).json_text.joined());
      ASSERT_THAT(next, StartsWith(last));
      last = next;
    }
  }
  const detail::segment_text maker(detail::escaped_text(detail::even_text(1, 4000)), {}, true);
  std::set<std::string> starts;
  for (std::uint64_t id = 2; id < 1002; ++id)
    starts.insert(maker.encode(prompt{text(1, 24), text(id, 16)}, 7).json_text.joined());
  EXPECT_GE(starts.size(), 995U) << "though the filler has under 800 words";
}

TEST_F(Segments, AddUpToTheServersCountWithOneOrHundredsAndInAnyRoles) {
  prompt blocks;
  for (std::uint64_t id = 0; id < 400; ++id) blocks.push_back(text(id, 16));
  prompt chat{{.role = message_role::system, .id = 1, .tokens = 50}, text(2, 20)};
  for (std::uint64_t turn = 0; turn < 20; ++turn)
    chat.insert(chat.end(), {{message_role::assistant, "It is so", 0, 3}, text(3 + turn, 20)});
  const decode_cell cell =
      simulate(ministral_profile(),
               sending({{text(1, 30)}, {text(2, 128)}, {text(3, 3), text(4, 697)}, {text(5, 9000)}, blocks, chat}));
  const std::vector<double> planned{30, 128, 700, 9000, 6400, 530};
  for (std::size_t i = 0; i < planned.size(); ++i)
    EXPECT_NEAR(static_cast<double>(heard.rows.at(0).requests.at(i).prompt_tokens.value()), planned[i],
                3 + planned[i] / 200);
  EXPECT_THAT(warning_codes(cell), Not(Contains("prompt_length")));
}

TEST_F(Segments, AreSizedByUsageAloneOnAServerThatCountsBytes) {
  server.count_prompt = [](const std::string& sent_text) { return std::ssize(sent_text) + 50; };
  on_mock(sending({{text(1, 100)}, {text(1, 10), text(2, 1990)}}));
  EXPECT_NEAR(static_cast<double>(sent().at(0).prompt_tokens), 100, 6);
  EXPECT_NEAR(static_cast<double>(sent().at(1).prompt_tokens), 2000, 6);
}

TEST_F(Segments, LengthsThatMissAreAWarningWithTheCause) {
  server.count_prompt = [](const std::string& sent_text) {
    return std::min<std::int64_t>(std::ssize(sent_text) / 4 + 40, 4096);
  };
  EXPECT_THAT(
      message_of(on_mock(sending({{text(1, 9000)}, {text(2, 900)}})).decode.at(0), "prompt_length"),
      AllOf(HasSubstr("1 of 2 prompts"), HasSubstr("4,096 in place of 9,000"), HasSubstr("truncate long prompts")));
  EXPECT_THAT(message_of(on_mock(sending({{text(1, 8)}})).decode.at(0), "prompt_length"), HasSubstr("chat template"));
}

TEST_F(Segments, ARequestsFieldsGoWithItButNeverReplaceOursOrTheUsers) {
  settings.extra_body = R"({"top_k":1})";
  const auto fields =
      std::make_shared<std::string>(R"({"top_k":9,"seed":4,"model":"x","max_tokens":1,"stream_options":0})");
  std::string body;
  server.routes["/v1/chat/completions"] = [&body](const served_request& request, reply_writer& reply) {
    body = request.body;
    reply.open_events();
    reply.write_event(R"({"choices":[{"delta":{"content":"a"},"finish_reason":"length"}]})");
    reply.end();
  };
  on_mock({.requests = {{.fields = fields}}});
  EXPECT_THAT(body, AllOf(HasSubstr(R"("seed":4)"), HasSubstr(R"("top_k":1)"), Not(HasSubstr(R"("top_k":9)")),
                          Not(HasSubstr(R"("model":"x")")), Not(HasSubstr(R"("max_tokens":1,)")),
                          Not(HasSubstr(R"("stream_options":0)"))));
}

TEST_F(Segments, TheWaitForAFirstTokenAllowsForTheLongestPrompt) {
  server.intercept = [this](const completion& request) {
    server.first_token = request.is_of_a_cell() ? 200'000ms : 100ms;
    return false;
  };
  script lines = sending({{text(1, 4096)}});
  EXPECT_THAT(on_mock(lines).decode.at(0).reason, HasSubstr("no first token within 120 s"));
  lines.shape.longest_prompt = 4096;
  EXPECT_EQ(on_mock(lines).decode.at(0).ttft_ms, 200'000.0);
}

/// Of 4,000 tokens, 600 + 400 + 700 have been sent before.
script block_trace() {
  return sending({{text(1, 1000)},
                  {text(1, 600), text(2, 400)},
                  {text(1, 400), text(2, 600)},
                  {text(1, 600), text(2, 100), text(3, 300)}});
}

TEST_F(Segments, ACacheThatWorksReachesTheIdeal) {
  const decode_cell cell = simulate(ministral_profile(), block_trace());
  EXPECT_EQ(cell.ideal_cache_hit_share, 0.425);
  EXPECT_NEAR(cell.cache_hit_share.value(), 0.425, 0.015) << "the first reply has no count, which is a 0";
  EXPECT_THAT(warning_codes(cell), Not(Contains("cache_misses")));
}

TEST_F(Segments, PrefixesAreWarmedFirst) {
  std::vector<prompt> prompts;
  prompt prefixes;
  for (std::uint64_t group = 0; group < 11; ++group) {
    prefixes.push_back(text(group, 300));
    prompts.push_back({text(group, 300), text(100 + group, 100)});
  }
  const decode_cell cell = simulate(ministral_profile(), sending(prompts, prefixes));
  EXPECT_EQ(cell.ideal_cache_hit_share, 0.75);
  EXPECT_NEAR(cell.cache_hit_share.value(), 0.75, 0.05);
}

TEST_F(Segments, MissesAreNamedByTheirCause) {
  const decode_cell off = simulate(lfm_profile(), block_trace());
  EXPECT_EQ(off.cache_hit_share, 0.0);
  EXPECT_THAT(message_of(off, "cache_misses"), AllOf(HasSubstr("served 0%"), HasSubstr("cache is off")));

  engine_profile small = ministral_profile();
  small.kv_budget = 1100;
  EXPECT_THAT(message_of(simulate(small, sending({{text(1, 1000)}, {text(2, 1000)}, {text(1, 1000)}})), "cache_misses"),
              HasSubstr("working set of 2,024 tokens is over the KV budget of 1,100"));

  script volley = block_trace();
  volley.shape.streams = 4;
  EXPECT_THAT(message_of(simulate(ministral_profile(), volley), "cache_misses"), HasSubstr("was still in prefill"));

  const script brief = sending({{text(1, 28), text(2, 30)}}, {text(1, 28)});
  EXPECT_THAT(message_of(simulate(ministral_profile(), brief), "cache_misses"), HasSubstr("whole blocks of 16 tokens"));
}

TEST_F(Segments, WithoutCountsInRepliesTheShareComesFromMetricsOrANoteNamesTheFlag) {
  server.model["owned_by"] = "vllm";
  const sweep_result silent = on_mock(block_trace());
  EXPECT_EQ(silent.decode.at(0).cache_hit_share, std::nullopt);
  EXPECT_EQ(silent.decode[0].ideal_cache_hit_share, 0.425);
  EXPECT_THAT(silent.run.notes, Contains(HasSubstr("--enable-prompt-tokens-details")));

  std::int64_t strangers = 0;  // Other clients' tokens for each of ours.
  server.routes["/metrics"] = [&](const served_request&, reply_writer& reply) {
    std::int64_t all = 0;
    for (const completion& request : server.completions) all += request.prompt_tokens * (1 + strangers);
    reply.send(200,
               "vllm:cache_config_info{engine=\"0\"} 1\nvllm:cache_config_info{engine=\"1\"} 1\n"
               "vllm:prompt_tokens_total " +
                   std::to_string(all) + "\nvllm:prompt_tokens_cached_total " + std::to_string(all / 5) + '\n');
  };
  const sweep_result counted = on_mock(block_trace());
  EXPECT_NEAR(counted.decode.at(0).cache_hit_share.value(), 0.2, 0.001);
  EXPECT_THAT(message_of(counted.decode[0], "cache_misses"), HasSubstr("Each of its 2 replicas"));
  EXPECT_THAT(counted.run.notes, Contains(HasSubstr("from the server's metrics")));

  strangers = 1;
  EXPECT_EQ(on_mock(block_trace()).decode.at(0).cache_hit_share, std::nullopt);
}

TEST_F(Segments, ThePlansOwnPromptsHaveAnIdealAndNoWarningWhereNothingIsWrong) {
  settings.contexts = {0};
  const script own{.requests = {{}, {}}, .shape = {}};
  for (const engine_profile& profile : {lfm_profile(), ministral_profile()}) {
    const decode_cell cell = simulate(profile, own);
    EXPECT_EQ(cell.ideal_cache_hit_share, 1.0);
    EXPECT_THAT(warning_codes(cell), Not(Contains("cache_misses")));
  }
  const auto messages = std::make_shared<std::string>(R"([{"role":"user","content":"Hi"}])");
  EXPECT_EQ(simulate(ministral_profile(), {.requests = {{}, {.messages = messages}}}).ideal_cache_hit_share,
            std::nullopt);
}

}  // namespace speedmatrix::segments_test
