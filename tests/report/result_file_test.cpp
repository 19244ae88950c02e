#include "speedmatrix/report/result_file.hpp"
#include "speedmatrix/report/detail/record_json.hpp"

#include <chrono>
#include <cstddef>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/sample_results.hpp"
#include "speedmatrix/report/detail/result_text.hpp"

namespace speedmatrix::result_file_test {

using namespace sample_results;
using testing::HasSubstr;
using namespace std::chrono_literals;
using testing::Not;

/// A file with one cell, which has `keys` beside its place and status.
std::string file_with(const std::string& keys) {
  return R"({"format_version": 1, "decode": [{"context": 8192, "concurrency": 4, "status": "valid", )" + keys + "}]}";
}

/// Every value in `part` is in `whole`, at the same place.
void expect_within(const nlohmann::json& part, const nlohmann::json& whole) {
  const nlohmann::json values = part.flatten();
  const nlohmann::json kept = whole.flatten();
  for (const auto& item : values.items()) {
    ASSERT_TRUE(kept.contains(item.key())) << item.key();
    EXPECT_EQ(kept.at(item.key()), item.value()) << item.key();
  }
}

// The fixtures are frozen: every later release must pass these.
TEST(VersionOneFile, LosesNoValueOnTheWayInAndOut) {
  expect_within(nlohmann::json::parse(data_text("version_1.json")), nlohmann::json::parse(write_result(rich_result())));
}

TEST(TokenGapsFile, LosesNoValueOnTheWayInAndOut) {
  const std::string text = data_text("token_gaps.json");
  expect_within(nlohmann::json::parse(text), nlohmann::json::parse(write_result(read_result(text).value())));
}

TEST(TimestampsFile, KeepsAndShowsWhoStampedTheReplies) {
  const sweep_result measured = read_result(write_result(read_result(data_text("timestamps.json")).value())).value();
  EXPECT_EQ(measured.run.timestamps, timestamp_source::kernel);
  EXPECT_THAT(drawn(measured), HasSubstr("The kernel's, on arrival"));
}

TEST(TrafficFile, LosesNoValueOnTheWayInAndOut) {
  const std::string text = data_text("traffic.json");
  expect_within(nlohmann::json::parse(text), nlohmann::json::parse(write_result(read_result(text).value())));
}

TEST(ConversationsFile, KeepsThePlaceInThePromptsAndClaimsNoSharedPrompt) {
  const sweep_result measured = read_result(write_result(read_result(data_text("conversations.json")).value())).value();
  EXPECT_EQ(measured.run.conversations_sent, 412);
  EXPECT_THAT(drawn(measured), testing::AllOf(HasSubstr("chats.jsonl"), Not(HasSubstr("one prompt"))));
}

TEST(ErrorBudgetFile, LosesNoValueOnTheWayInAndOut) {
  const std::string text = data_text("error_budget.json");
  const sweep_result measured = read_result(text).value();
  EXPECT_EQ(measured.run.settings.max_errors, error_budget{.share = 0.02});
  expect_within(nlohmann::json::parse(text), nlohmann::json::parse(write_result(measured)));
}

TEST(WorkersFile, LosesNoValueOnTheWayInAndOut) {
  const std::string text = data_text("workers.json");
  expect_within(nlohmann::json::parse(text), nlohmann::json::parse(write_result(read_result(text).value())));
}

TEST(RepeatsFile, LosesNoValueOnTheWayInAndOut) {
  const std::string text = data_text("repeats.json");
  const sweep_result measured = read_result(text).value();
  expect_within(nlohmann::json::parse(text), nlohmann::json::parse(write_result(measured)));
  EXPECT_EQ(measured.run.settings.slo, (service_target{.tpot = 50ms, .gap = 500ms, .e2e = 30s}));
  const decode_cell& cell = measured.decode.at(0);
  EXPECT_EQ(detail::pooled_row(cell.rounds, measured.run.settings.slo).ttft_ms, cell.ttft_ms);
  EXPECT_EQ(read_result(R"({"format_version": 1, "decode": [)" + detail::compact_cell(cell) + "]}")->decode.at(0),
            cell);
}

TEST(VersionOneFile, MeansWhatItMeant) {
  const sweep_result measured = rich_result();
  const plan expected{.model = "example",
                      .contexts = {8192, 32768, 65536},
                      .concurrency = {1, 4, 16, 64},
                      .prefill_contexts = {{131'008}},
                      .prefill_samples = 3,
                      .burst = {{20, 4, std::nullopt}},
                      .open_loop = {{{1, 2.5}, arrival_process::constant, 256}},
                      .duration = 20s,
                      .warmup = 1500ms,
                      .precision = 0.01,
                      .slo = {{2s, 20, 0.95}},
                      .max_tokens = 512,
                      .ignore_eos = false,
                      .temperature = 0.7,
                      .extra_body = R"({"top_k":20})",
                      .prefix = prefix_mode::distinct,
                      .prompts = {{"chats.jsonl", "00ff00ff00ff00ff"}},
                      .seed = 0xFFFF'FFFF'FFFF'FFFF,
                      .limits = {45s, 200s, 600s, 10s}};
  EXPECT_EQ(measured.run.settings, expected);
  EXPECT_EQ(measured.run.outcome, run_outcome::interrupted);
  EXPECT_EQ(measured.engine.kv_budget, 300'000);
  ASSERT_EQ(measured.decode.size(), 16U);
  EXPECT_EQ(measured.decode[1].request_rate, 2.5);
  EXPECT_EQ(measured.decode[1].concurrency, 0);
  EXPECT_EQ(measured.decode[3].total_tokens_per_second_interval, (rate_interval{117.6, 122.4}));
  EXPECT_EQ(measured.decode[3].gpu, (gpu_usage{300, 70'120, 64, 1980, 2619}));
  EXPECT_EQ(measured.decode[7].status, cell_status::over_capacity);
  EXPECT_TRUE(measured.decode[15].pending);
  EXPECT_EQ(measured.prefill.at(3).status, cell_status::failed);
}

TEST(ResultFile, RoundTripsExactly) {
  sweep_result measured = rich_result();
  measured.run.settings.duration = 12'345'678'901ns;
  measured.run.settings.contexts.push_back(max_context);
  measured.decode[3].ttft_ms = 1.0 / 3;
  EXPECT_EQ(read_result(write_result(measured)).value(), measured);
  EXPECT_EQ(read_result(write_result({})).value(), sweep_result{});
}

TEST(ResultFile, HasTheFixedKeysAndNullForWhatWasNotMeasured) {
  sweep_result measured = result_of({valid_cell(8192, 4, 196.7)});
  measured.prefill = {{8192, cell_status::failed, "refused"}};
  expect_within(nlohmann::json::parse(R"({"format_version": 1, "simulated": false,
    "prefill": [{"context": 8192, "status": "failed", "reason": "refused", "warnings": [], "prompt_tokens": null,
                 "ttft_ms": null, "tokens_per_second": null}],
    "decode": [{"context": 8192, "concurrency": 4, "status": "valid", "reason": null, "warnings": [],
                "total_tokens_per_second": 196.7, "per_request_tokens_per_second": null, "ttft_ms": null,
                "time_between_tokens_ms": null, "average_active_requests": null, "completed_requests": null,
                "output_tokens": null, "measured_seconds": null}]})"),
                nlohmann::json::parse(write_result(measured)));
}

TEST(ResultFile, KeepsNoPromptAndSurvivesBadUtf8) {
  sweep_result measured = result_of({cell_without_figures(0, 1, cell_status::failed, "cut \xE4\xB8")});
  measured.run.settings.prompts = {"name", "digest", "private text", {"private chat"}};
  EXPECT_THAT(write_result(measured), Not(HasSubstr("private")));
  EXPECT_EQ(read_result(write_result(measured))->decode.at(0).reason, "cut �");
}

TEST(ResultFile, OpensAMinimalFileAndInventsNoPlan) {
  const auto measured =
      read_result(file_with(R"("total_tokens_per_second": 196.7, "output_tokens": 5900.0, "later": [{}])"));
  ASSERT_TRUE(measured) << measured.error().message;
  EXPECT_EQ(measured->decode.at(0).output_tokens, 5900);
  EXPECT_EQ(measured->decode.at(0).mode, load_mode::sustained);
  EXPECT_THAT(drawn(*measured), Not(testing::AnyOf(HasSubstr("30 s"), HasSubstr("Prefix"), HasSubstr("INCOMPLETE"))));
}

TEST(ResultFile, TakesAModeHoweverItIsSpelled) {
  EXPECT_EQ(read_result(file_with(R"("mode": "Burst ")"))->decode.at(0).mode, load_mode::burst);
  EXPECT_EQ(read_result(file_with(R"("mode": "")"))->decode.at(0).mode, load_mode::sustained);
}

TEST(ResultFile, SortsItsRows) {
  const sweep_result shuffled = result_of({valid_cell(2, 1, 30), valid_cell(1, 8, 20), valid_cell(1, 2, 10)});
  EXPECT_EQ(read_result(write_result(shuffled)).value(),
            result_of({valid_cell(1, 2, 10), valid_cell(1, 8, 20), valid_cell(2, 1, 30)}));
}

TEST(ResultFile, OpensAsWindowsSavesIt) {
  std::string crlf;
  for (const char c : data_text("version_1.json")) crlf += c == '\n' ? "\r\n" : std::string(1, c);
  std::string utf16 = "\xFF\xFE";
  for (const char c : crlf) utf16.append(1, c).append(1, '\0');
  EXPECT_EQ(read_result("\xEF\xBB\xBF" + crlf).value(), rich_result());
  EXPECT_EQ(read_result(utf16).value(), rich_result());
}

TEST(ResultFile, SaysThatItIsCutWhereverItIsCut) {
  const std::string whole = file_with(R"("reason": "模型 \u00e9", "pending": false, "ttft_ms": 1.5e2, "gpu": null)");
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(refusal(whole.substr(0, size)), HasSubstr("cut short")) << size;
  }
}

TEST(ResultFile, NamesWhatIsWrongWithTheFile) {
  EXPECT_THAT(refusal(" \n"), HasSubstr("empty"));
  EXPECT_THAT(refusal("<!doctype html>"), HasSubstr("not a result file"));
  EXPECT_THAT(refusal(R"({"model_type": "llama"})"), HasSubstr("not a result file"));
  EXPECT_THAT(refusal(R"({"format_version": 2, "decode": "other"})"), HasSubstr("format version 2, newer"));
  EXPECT_THAT(refusal(R"({"format_version": 0})"), HasSubstr("1 or more"));
  EXPECT_THAT(refusal("{\n\"a\": 1,\n}"), HasSubstr("broken at line 3"));
  EXPECT_THAT(refusal(R"({"a": 1e999})"), HasSubstr("too large"));
  EXPECT_THAT(refusal(R"({"a": )" + std::string(100'000, '[')), HasSubstr("levels deep"));
  EXPECT_THAT(refusal(std::string(detail::max_result_file_bytes + 1, ' ')), HasSubstr("64 MiB"));
}

TEST(ResultFile, NamesTheKeyThatIsWrong) {
  EXPECT_EQ(refusal(R"({"format_version": 1})"), "decode is missing");
  EXPECT_EQ(refusal(file_with(R"("ttft_ms": "fast")")), R"(decode[0].ttft_ms should be a number, not "fast")");
  EXPECT_EQ(refusal(file_with(R"("warnings": [{"code": 1}])")), "decode[0].warnings[0].code should be text, not 1");
  EXPECT_THAT(refusal(file_with(R"("output_tokens": 1.5)")), HasSubstr("whole number"));
  EXPECT_THAT(refusal(file_with(R"("concurrency": 4294967297)")), HasSubstr("in range"));
  EXPECT_THAT(refusal(file_with(R"("status": "fine")")), HasSubstr("one of valid, looped"));
  EXPECT_THAT(refusal(file_with(R"("concurrency": null)")), HasSubstr("needs a concurrency"));
  EXPECT_THAT(refusal(file_with(R"("total_tokens_per_second": -4)")), HasSubstr("negative"));
  EXPECT_THAT(refusal(R"({"format_version": 1, "run": {"settings": {"duration_seconds": 1e30}}})"),
              HasSubstr("run.settings.duration_seconds should be seconds"));
  EXPECT_THAT(refusal(write_result(result_of({valid_cell(1, 1, 5), valid_cell(1, 1, 6)}))), HasSubstr("twice"));
}

}  // namespace speedmatrix::result_file_test
