#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "report/sample_results.hpp"
#include "speedmatrix/report/detail/llm_inference_bench_writer.hpp"

namespace speedmatrix::llm_inference_bench_mixed_test {

using namespace std::chrono_literals;
using testing::HasSubstr;

const std::string mixed_only = R"({
  "metadata": {"concurrency_levels": [1, 2], "context_lengths": [0], "mixed_only": true, "mixed_prefill": {
    "contexts": [8192, 16384, 65536], "decode_streams": 4, "decode_prompt_tokens": 512, "decode_max_tokens": 256,
    "warmup_seconds": 20.0, "window_seconds": 10.0, "arrival_max_tokens": 8}},
  "results": [], "prefill": {},
  "mixed_prefill": {
    "8192": {"context": 8192, "status": "ok", "ttft_alone_s": 2.0, "ttft_under_load_s": 5.0, "windows": {
      "before": {"seconds": 10.0, "tokens": 2200}, "during": {"seconds": 5.0, "tokens": 250},
      "after": {"seconds": 10.0, "tokens": 1800}}, "background": {"streams": 4, "token_source": "usage"}},
    "16384": {"context": 16384, "status": "error", "ttft_alone_s": 4.0, "errors": ["HTTP 500"], "windows": {}},
    "65536": {"context": 65536, "status": "skipped", "reason": "too long", "ttft_alone_s": null, "windows": null}}})";

TEST(LlmInferenceBenchMixed, EachSizeIsACellOfInterferenceAndNoMatrixIsMadeUp) {
  const sweep_result measured = read_result(mixed_only).value();
  ASSERT_EQ(measured.decode.size(), 3U);
  EXPECT_EQ(measured.decode[0], (decode_cell{.context = 512,
                                             .concurrency = 4,
                                             .mode = "interference",
                                             .status = cell_status::valid,
                                             .total_tokens_per_second = 170,
                                             .measured_seconds = 25,
                                             .injected_tokens = 8192,
                                             .injected_ttft_ms = 5000,
                                             .alone_ttft_ms = 2000,
                                             .decode_share_during_prefill = 0.25}));
  EXPECT_EQ(measured.decode[1].status, cell_status::failed);
  EXPECT_EQ(measured.decode[1].reason, "HTTP 500");
  EXPECT_EQ(measured.decode[2].status, cell_status::not_run);
  EXPECT_EQ(measured.run.settings.interference,
            (interference_plan{{8192, 16384, 65536}, 8, 10s, interference_streams{4, 512, 256, 10s}}));
}

TEST(LlmInferenceBenchMixed, WhatIsWrittenHasItsFiguresAndReadsBack) {
  const sweep_result measured = read_result(mixed_only).value();
  const std::string text = detail::result_as_llm_inference_bench(measured);
  const nlohmann::json row = nlohmann::json::parse(text)["mixed_prefill"]["8192"];
  EXPECT_EQ(row["slowdown"], 2.5);
  EXPECT_EQ(row["prefill_tok_s_alone"], 4096);
  EXPECT_EQ(row["bg_tok_s_before"], 200);
  EXPECT_EQ(row["bg_tok_s_during"], 50);
  const sweep_result again = read_result(text).value();
  EXPECT_EQ(again.decode, measured.decode);
  EXPECT_EQ(again.run.settings.interference, measured.run.settings.interference);
}

TEST(LlmInferenceBenchMixed, LoadsWithoutAPlaceAreNamedAndLeaveNoRowBehind) {
  sweep_result measured;
  measured.decode = {{.context = 100, .mode = "trace", .status = cell_status::valid, .speed_up = 1},
                     {.context = 200, .concurrency = 4, .mode = "conversation", .status = cell_status::valid}};
  const sweep_result again = read_result(detail::result_as_llm_inference_bench(measured)).value();
  EXPECT_TRUE(again.decode.empty());
  EXPECT_THAT(again.run.notes.at(0), HasSubstr("The conversation and trace cells have no place in it"));
}

}  // namespace speedmatrix::llm_inference_bench_mixed_test
