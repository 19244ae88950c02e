#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "report/sample_results.hpp"

namespace speedmatrix::llm_inference_bench_test {

using namespace sample_results;
using testing::HasSubstr;

sweep_result theirs() { return read_result(data_text("llm_inference_bench.json")).value(); }

decode_cell find_cell(const sweep_result& measured, std::int64_t context, int concurrency,
                      std::string_view mode = load_mode::sustained) {
  for (const decode_cell& cell : measured.decode) {
    if (cell.context == context && cell.concurrency == concurrency && cell.mode == mode) return cell;
  }
  ADD_FAILURE() << "no cell " << context << " × " << concurrency;
  return {};
}

/// The fixture with one value replaced.
std::string changed(const std::string& pointer, const nlohmann::json& value) {
  auto document = nlohmann::json::parse(data_text("llm_inference_bench.json"));
  document[nlohmann::json::json_pointer(pointer)] = value;
  return document.dump();
}

TEST(LlmInferenceBench, ReadsFiguresInOurUnitsAndZeroAsNotMeasured) {
  const decode_cell expected{.concurrency = 1,
                             .status = cell_status::valid,
                             .total_tokens_per_second = 50,
                             .per_request_tokens_per_second = 50.5,
                             .ttft_ms = 25,
                             .time_between_tokens_ms = 20,
                             .average_active_requests = 1,
                             .completed_requests = 0,
                             .output_tokens = 500,
                             .measured_seconds = 10,
                             .ttft_p90_ms = 50};
  EXPECT_EQ(find_cell(theirs(), 0, 1), expected);
  EXPECT_THAT(drawn(theirs()), HasSubstr("llm-inference-bench v0.6.2"));
}

TEST(LlmInferenceBench, TurnsSentinelsAndFlagsIntoStatusesAndWarnings) {
  const sweep_result measured = theirs();
  EXPECT_EQ(find_cell(measured, 0, 4).status, cell_status::looped);
  EXPECT_EQ(find_cell(measured, 16'384, 4),
            cell_without_figures(16'384, 4, cell_status::failed, "a stream failed: HTTP 500"));
  EXPECT_EQ(find_cell(measured, 16'384, 1).warnings.at(0).code, "estimated_tokens");
  EXPECT_EQ(find_cell(measured, 0, 4, load_mode::burst).warnings.at(0).code, "under_filled");
  EXPECT_EQ(find_cell(*read_result(changed("/results/1/num_errors", 1)), 0, 1).status, cell_status::failed);
  EXPECT_EQ(find_cell(*read_result(changed("/results/1/aggregate_tps", 0)), 0, 1).status, cell_status::failed);
}

TEST(LlmInferenceBench, AnAcceptRateIsAShareOrNothing) {
  const auto cell_with = [](double rate, double length) {
    auto document = nlohmann::json::parse(changed("/results/1/server_spec_accept_rate", rate));
    document["results"][1]["server_spec_accept_length"] = length;
    const decode_cell cell = find_cell(read_result(document.dump()).value(), 0, 1);
    return std::pair(cell.speculative_accept_rate, cell.speculative_accept_length);
  };
  EXPECT_THAT(cell_with(0.62, 2.9), testing::Pair(0.62, 2.9));
  EXPECT_THAT(cell_with(2001, 2001), testing::Pair(std::nullopt, std::nullopt));
  EXPECT_THAT(cell_with(62, 2.9), testing::Pair(std::nullopt, 2.9));
  EXPECT_THAT(cell_with(-1, 0.5), testing::Pair(std::nullopt, std::nullopt));
}

TEST(LlmInferenceBench, WarnsOfARateThatOnlyTheServerSaw) {
  const decode_cell cell = find_cell(*read_result(changed("/results/1/aggregate_source", "prometheus_fallback")), 0, 1);
  ASSERT_EQ(cell.warnings.size(), 1U);
  EXPECT_EQ(cell.warnings[0].code, "estimated_tokens");
  EXPECT_THAT(cell.warnings[0].message, HasSubstr("the server's own rate"));
}

TEST(LlmInferenceBench, WorksOutTheCellsThatItDoesNotSave) {
  const sweep_result measured = theirs();
  EXPECT_EQ(measured.decode.size(), 12U);
  EXPECT_EQ(find_cell(measured, 0, 8).status, cell_status::not_run);
  EXPECT_EQ(find_cell(measured, 16'384, 8).status, cell_status::over_capacity);
  EXPECT_THAT(find_cell(measured, 16'384, 8).reason, HasSubstr("147,456"));
}

TEST(LlmInferenceBench, FailsAPrefillThatCannotBeTrue) {
  const std::vector<prefill_point> points = theirs().prefill;
  ASSERT_EQ(points.size(), 3U);
  EXPECT_EQ(points[1].tokens_per_second, 8200);
  EXPECT_EQ(points[2].status, cell_status::failed);
  EXPECT_FALSE(points[2].tokens_per_second);
  EXPECT_THAT(points[2].reason,
              HasSubstr("655,360 tok/s can't be true: it was answered in 200 ms, while 16K took 2,000 ms"));
}

TEST(LlmInferenceBench, BelievesPrefillTimesThatItsPollingRounded) {
  const auto measured = read_result(drawn(published("lfm"), "llm-inference-bench"));
  ASSERT_EQ(measured->prefill.size(), 6U);
  for (const prefill_point& point : measured->prefill) EXPECT_EQ(point.status, cell_status::valid) << point.context;
}

TEST(LlmInferenceBench, NamesWhatIsWrongWithAFile) {
  EXPECT_THAT(refusal(changed("/results/0/aggregate_tps", "x")),
              HasSubstr("results[0].aggregate_tps should be a number"));
  EXPECT_THAT(refusal(changed("/prefill/8k", 1)), HasSubstr("not a context"));
  EXPECT_THAT(refusal(changed("/metadata/context_lengths", std::vector<int>(40'000))),
              HasSubstr("more than 100,000 cells"));
}

TEST(LlmInferenceBench, WritesItsKeysSentinelsAndSeconds) {
  const auto file = nlohmann::json::parse(drawn(rich_result(), "llm-inference-bench"));
  EXPECT_EQ(file["metadata"]["model"], "SIMULATED example");
  EXPECT_EQ(file["metadata"]["max_total_tokens"], 300'000);
  EXPECT_THAT(file["metadata"]["speedmatrix_note"].get<std::string>(), HasSubstr("open-loop cells"));
  EXPECT_EQ(file["summary_table"], nlohmann::json::parse(R"({"8192": {"1": 120, "4": 420, "16": 1180},
      "32768": {"1": 96, "4": 310}, "65536": {"1": null, "4": null}})"));
  EXPECT_EQ(file["burst_summary_table"], nlohmann::json::parse(R"({"8192": {"1": 110, "4": 380}})"));
  EXPECT_DOUBLE_EQ(file["results"][0]["ttft_p50"].get<double>(), 0.0512);
  EXPECT_EQ(file["results"][5]["aggregate_tps"], -3);
  EXPECT_EQ(file["results"][6]["aggregate_tps"], -4);
  EXPECT_EQ(file["prefill"]["32768"]["ttft_seconds"], 3.155);
  EXPECT_FALSE(file["prefill"].contains("131008"));
}

TEST(LlmInferenceBench, ReadsBackWhatWeWrite) {
  sweep_result ours = published("ministral");
  ours.engine.kv_budget = 319'000;
  ours.simulated = true;
  const sweep_result back = read_result(drawn(ours, "llm-inference-bench")).value();
  EXPECT_TRUE(back.simulated);
  EXPECT_EQ(back.engine.served_model, "mistral");
  const auto measurements = [](const std::string& page) { return page.substr(page.find("## All measurements")); };
  EXPECT_EQ(measurements(drawn(back)), measurements(drawn(ours)));
}

}  // namespace speedmatrix::llm_inference_bench_test
