#include <gmock/gmock.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "speedmatrix/input/prompt_file.hpp"
#include "speedmatrix/report/result_file.hpp"
#include "support/mock_server.hpp"

namespace speedmatrix::presets_test {

using namespace std::chrono_literals;
using namespace test_support;
using namespace testing;

struct Presets : Test {
  mock_server server;

  sweep_result planned(preset_kind kind, plan wanted = {}) {
    if (!wanted.preset) wanted.preset = workload_preset{kind};
    return server.measure(wanted, {.dry_run = true});
  }

  std::string flags(preset_kind kind, plan wanted = {}) {
    return planned(kind, std::move(wanted)).run.settings.preset.value().flags;
  }
};

TEST_F(Presets, PromptsShrinkWithTheModelAndRepliesDoNot) {
  server.model["max_model_len"] = 262144;
  EXPECT_EQ(flags(preset_kind::agent),
            "--prompt-lengths lognormal:25000,5000 --shared-prefix 15000 --output-lengths lognormal:320,340 "
            "--turns lognormal:60,45 --turn-tokens lognormal:1500,1200 --think-time 10 --concurrency 1,4,16 "
            "--warmup 15 --duration 120");
  server.model["max_model_len"] = 32768;
  const sweep_result shorter = planned(preset_kind::agent);
  EXPECT_THAT(
      shorter.run.settings.preset.value().flags,
      StartsWith("--prompt-lengths lognormal:6250,1250 --shared-prefix 3750 --output-lengths lognormal:320,340"));
  EXPECT_THAT(shorter.run.notes, Contains(HasSubstr("scaled down to this one's 32,768")));
  EXPECT_THAT(shorter.decode, Each(Field(&decode_cell::mode, "conversation")));
}

TEST_F(Presets, UsersAreNoMoreThanTheKvBudgetHoldsHistoriesFor) {
  sweep_options options{.dry_run = true};
  options.engine.kv_budget = 200'000;
  const plan wanted{.preset = workload_preset{preset_kind::agent}};
  EXPECT_THAT(server.measure(wanted, options).run.settings.concurrency, ElementsAre(1, 4, 8));
}

TEST_F(Presets, ASettingOverridesItsPartAlone) {
  EXPECT_EQ(flags(preset_kind::rag, {.contexts = {200}, .duration = 5s, .max_tokens = 10}),
            "--shared-prefix 100 --concurrency 1,4,16 --warmup 15");
  EXPECT_EQ(
      flags(preset_kind::chat, {.sustained = false, .open_loop = open_loop_plan{.rates = {1}}, .prefix_groups = 2}),
      "--prompt-lengths lognormal:4000,2500 --shared-prefix 1000 --output-lengths normal:300,150 --warmup 15 "
      "--duration 120");
  EXPECT_THAT(flags(preset_kind::chat, {.prefix = prefix_mode::distinct}), StartsWith("--contexts 3392 --output"));
  EXPECT_THAT(
      flags(preset_kind::chat, {.prompts = parse_prompt_file(R"({"text": "a", "output_length": 5})", "p").value()}),
      StartsWith("--turns lognormal:4,2.5 --think-time 45 "));
  const plan at_once = planned({}, {.preset = workload_preset{.kept = {"--think-time"}}}).run.settings;
  EXPECT_EQ(at_once.conversation,
            (conversation_plan{distribution::lognormal(4, 2.5), distribution::lognormal(50, 40)}));
}

TEST_F(Presets, ARunIsRecordedAndResumedByThePresetOrByItsSettings) {
  server.tokens_per_event = 50;
  server.gap = 500ms;
  const plan wanted{.concurrency = {2}, .duration = 20s, .warmup = 1s, .preset = workload_preset{preset_kind::rag}};
  const sweep_result measured = server.measure(wanted);
  const sweep_result saved = read_result(write_result(measured)).value();
  EXPECT_EQ(saved.run.settings, measured.run.settings);
  plan spelled_out = saved.run.settings;
  spelled_out.preset.reset();
  for (const plan& again : {wanted, spelled_out})
    EXPECT_THAT(statuses(server.measure(again, {.resume_from = saved, .dry_run = true}).decode),
                ElementsAre(cell_status::valid));
}

TEST(InterferenceBesideAMatrix, HasItsOwnStreamsAndOnePromptInItsWindow) {
  mock_server server;
  server.tokens_per_event = 10;
  server.gap = 100ms;
  plan settings = small_plan({1});
  settings.interference = interference_plan{{4096}, 5, 2s, interference_streams{3, 512, 300, 1s}};
  const sweep_result result = server.measure(settings);
  ASSERT_THAT(statuses(result.decode), ElementsAre(cell_status::valid, cell_status::valid));
  const decode_cell& mixed = result.decode[0];
  EXPECT_EQ(
      mixed.identity(),
      (decode_cell{.context = 512, .concurrency = 3, .mode = "interference", .injected_tokens = 4096}.identity()));
  EXPECT_EQ(mixed.measured_seconds, 4.1);
  EXPECT_NEAR(static_cast<double>(mixed.prompt_tokens.value_or(0)), 512, 16);
  EXPECT_EQ(result.decode[1].key(), (decode_cell{.context = 1024, .concurrency = 1}.key()));
  EXPECT_EQ(result.prefill.size(), 1U);
  const auto asking_for = [&](std::int64_t tokens) {
    return std::ranges::count(server.completions, tokens, &completion::max_tokens);
  };
  EXPECT_EQ(asking_for(5), 2);
  EXPECT_EQ(asking_for(300), 6);
}

}  // namespace speedmatrix::presets_test
