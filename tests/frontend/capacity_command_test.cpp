#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "frontend/commands/commands.hpp"
#include "frontend/commands/kv_estimate.hpp"
#include "support/refusal.hpp"

namespace speedmatrix::capacity_command_test {

using words = std::vector<std::string>;
using testing::ContainsRegex;
using testing::HasSubstr;

const std::string configs = SPEEDMATRIX_SOURCE_DIR "/examples/configs/";

/// The last of a repeated flag wins, so `changes` can replace any.
words ministral(const words& changes = {}) {
  words all{"--config=" + configs + "ministral.json", "--gpu-memory=97887MiB", "--weights=25.9GiB",
            "--memory-fraction=0.78"};
  all.insert(all.end(), changes.begin(), changes.end());
  return all;
}

std::int64_t budget_of(const words& arguments) {
  frontend::kv_inputs inputs;
  EXPECT_TRUE(frontend::parse_command({.groups = {{"Geometry", frontend::geometry_flags(inputs)}}}, arguments));
  return frontend::estimate_kv_budget(inputs).value();
}

std::string page_of(const words& arguments) {
  testing::internal::CaptureStdout();
  const result<int> status = frontend::capacity_command(frontend::executing(arguments));
  std::string page = testing::internal::GetCapturedStdout();
  EXPECT_EQ(status.value_or(-1), 0);
  return page;
}

std::string refusal_with(const std::string& flag, const std::string& value) {
  return test_support::refusal_of(frontend::capacity_command(frontend::executing(ministral({flag, value}))));
}

TEST(capacity_command, shows_the_arithmetic_and_the_cells_of_the_ministral_page) {
  const std::string page = page_of(ministral());
  EXPECT_THAT(page, HasSubstr("2 × 40 layers × 8 KV heads × 128 × 2 B = 163,840 B"));
  EXPECT_THAT(page, HasSubstr("0.78 × 95.59 GiB − 25.90 GiB of weights = 48.66 GiB"));
  EXPECT_THAT(page, HasSubstr("= 318,913 tokens"));
  EXPECT_THAT(page, ContainsRegex("\n8K( +fits){5}( +—){3} +25\n"));
  EXPECT_THAT(page, ContainsRegex("\n251K +fits( +—){7} +1\n"));
}

TEST(capacity_command, has_the_output_limit_that_a_sweep_would_have) {
  const auto page_at = [](int length, const std::string& contexts = "") {
    const std::string path = testing::TempDir() + "capacity_config_" + std::to_string(::getpid()) + ".json";
    std::ofstream(path) << R"({"num_hidden_layers":2,"num_attention_heads":2,"hidden_size":128,)"
                        << R"("max_position_embeddings":)" << length << '}';
    words arguments = ministral({"--config", path});
    if (!contexts.empty()) arguments.push_back("--contexts=" + contexts);
    std::string page = page_of(arguments);
    std::filesystem::remove(path);
    return page;
  };
  EXPECT_THAT(page_at(12'352), HasSubstr("4,096 output tokens"));  // 8K, the output and the margin just fit.
  EXPECT_THAT(page_at(12'351), HasSubstr("3,087 output tokens"));
  EXPECT_THAT(page_at(8192, "1k"), HasSubstr("4,096 output tokens"));
}

TEST(capacity_command, says_how_it_read_a_gpu_in_gb) {
  EXPECT_THAT(page_of(ministral({"--gpu-memory", "96GB"})), HasSubstr("96GB was read as 89.41 GiB"));
  EXPECT_THAT(page_of(ministral({"--gpu-memory", "96GiB"})), testing::Not(HasSubstr("was read as")));
}

TEST(capacity_command, counts_a_draft_and_its_weights) {
  const words lfm{"--config=" + configs + "lfm.json",
                  "--gpu-memory=97887MiB",
                  "--weights=15.6GiB",
                  "--memory-fraction=79%",
                  "--draft-config=" + configs + "lfm_draft.json",
                  "--draft-weights=0.5GiB"};
  EXPECT_EQ(budget_of(lfm), 2'832'026);
  EXPECT_THAT(page_of(lfm), ContainsRegex("\n120K( +fits){5}( +—){3} +22\n"));
}

TEST(capacity_command, takes_the_kv_type_and_the_gpus) {
  EXPECT_EQ(budget_of(ministral({"--kv-type", "FP8"})), 637'827);
  EXPECT_THAT(page_of(ministral({"--tp", "16"})), HasSubstr("× 1 KV head ×"));
}

TEST(capacity_command, marks_a_context_that_the_model_does_not_allow) {
  const std::string page = page_of(ministral({"--contexts", "256k,max"}));
  EXPECT_THAT(page, ContainsRegex("\n251K .*\n256K\\* .*\n\\* Longer"));
}

TEST(capacity_command, the_budget_for_a_sweep_keeps_every_cell_that_sliding_windows_let_fit) {
  const std::string config = SPEEDMATRIX_TEST_DATA "/sliding_window_config.json";
  words sliding{"--config", config, "--gpu-memory=1GiB", "--weights=0", "--memory-fraction=1"};
  // At the full length, a stream keeps 8,192 tokens in one layer and 1,024 in eight, at 1 KiB each: 16 MiB.
  EXPECT_EQ(budget_of(sliding), 64 * 8192);
  sliding.insert(sliding.end(), {"--max-tokens=1k", "--contexts=7k"});
  EXPECT_THAT(page_of(sliding), ContainsRegex("= 116,508 tokens.*\n7K( +fits){6}"));
}

TEST(capacity_command, a_bad_flag_is_named) {
  EXPECT_THAT(
      test_support::refusal_of(frontend::capacity_command(frontend::executing({"--config=a", "--gpu-memory=1G"}))),
      HasSubstr("--config requires --weights"));
  EXPECT_THAT(refusal_with("--weights", "80GiB"), HasSubstr("no room for a KV cache"));
  EXPECT_THAT(refusal_with("--gpu-memory", "96"), HasSubstr("--gpu-memory: \"96\" needs a unit"));
  EXPECT_THAT(refusal_with("--kv-type", "fp7"), HasSubstr("--kv-type: \"fp7\""));
  EXPECT_THAT(refusal_with("--config", configs + "none.json"), HasSubstr("none.json"));
  EXPECT_THAT(refusal_with("--draft-weights", "1GiB"), HasSubstr("requires --draft-config"));
  EXPECT_THAT(refusal_with("--max-tokens", "0"), HasSubstr("--max-tokens"));
}

}  // namespace speedmatrix::capacity_command_test
