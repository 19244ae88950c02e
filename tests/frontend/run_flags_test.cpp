#include "frontend/cli/run_flags.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "frontend/cli/credentials.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"

namespace speedmatrix::frontend::run_flags_test {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

result<run_request> request_of(const std::vector<std::string>& arguments) {
  run_flags flags;
  const auto parsed = parse_command({.name = "run", .groups = run_flag_groups(flags)}, arguments);
  return parsed ? make_run_request(flags, *parsed) : parsed.error();
}

result<run_request> request_from(const std::string& line) {
  std::istringstream words(line);
  return request_of({std::istream_iterator<std::string>(words), {}});
}

plan plan_from(const std::string& line) { return request_from("--simulate " + line).value().settings; }

std::string refusal_of(const std::string& line) {
  const auto request = request_from(line);
  if (request) return "accepted";
  EXPECT_EQ(request.error().kind, error_kind::bad_input);
  return request.error().message;
}

TEST(run_flags, the_defaults_are_the_librarys) { EXPECT_EQ(plan_from(""), plan{}); }

TEST(run_flags, distributions_are_read_as_people_type_them) {
  const plan typed = plan_from("--prompt-lengths LogNormal:4k,2500 --output-lengths 100..1K --turns normal:4,2.5");
  EXPECT_EQ(typed.prompt_lengths, distribution::lognormal(4096, 2500));
  EXPECT_EQ(typed.output_lengths, distribution::uniform(100, 1024));
  EXPECT_EQ(typed.conversation, conversation_plan{.turns = distribution::normal(4, 2.5)});
  EXPECT_FALSE(typed.sustained);
}

TEST(run_flags, any_flag_overrides_its_part_of_quick_wherever_it_stands) {
  const plan typed = plan_from("--concurrency 2 --quick --duration 5");
  EXPECT_THAT(typed.concurrency, testing::ElementsAre(2));
  EXPECT_EQ(typed.duration, 5s);
  EXPECT_EQ(typed.max_tokens, 1024);
  EXPECT_THAT(typed.contexts, testing::ElementsAre(1024, 8192, 32'768));
}

TEST(run_flags, the_result_file_does_not_take_a_reports_name) {
  EXPECT_THAT(refusal_of("--simulate --output page.html"), HasSubstr("--format html"));
  EXPECT_THAT(refusal_of("--simulate --format html --output page.HTM"), HasSubstr("speedmatrix report"));
  EXPECT_THAT(refusal_of("--simulate --output page.md"), HasSubstr("--format markdown"));
  EXPECT_THAT(refusal_of("--simulate --output cells.csv"), HasSubstr("--format csv"));
  EXPECT_THAT(refusal_of("--simulate --output page.pdf"), HasSubstr("end its name in .json"));
  for (const std::string name : {"r.json", "result", "runs.md/r", "qwen-2.5", "/dev/null"}) {
    EXPECT_EQ(refusal_of("--simulate --output " + name), "accepted") << name;
  }
}

TEST(run_flags, each_flag_reaches_its_field) {
  const plan expected{.model = "m",
                      .contexts = {8192, 16384, max_context},
                      .concurrency = {1, 3},
                      .prefill_contexts = std::vector<std::int64_t>{1024},
                      .skip_prefill = true,
                      .prefill_samples = 3,
                      .duration = 500ms,
                      .warmup = 0s,
                      .precision = 0.02,
                      .slo = service_target{.ttft = 2s, .tokens_per_second = 20},
                      .search = true,
                      .max_tokens = 1024,
                      .ignore_eos = false,
                      .temperature = 0.5,
                      .extra_body = R"({"a":[1,2]})",
                      .prefix = prefix_mode::distinct,
                      .seed = 7,
                      .detect_loops = false,
                      .limits = {.stall = 5s, .first_token = 6s, .prefill = 7min, .server_start = 8s}};
  EXPECT_EQ(plan_from("--model m --contexts 8K, 16k,max --concurrency=1,3 --prefill-contexts 1k --skip-prefill "
                      "--prefill-samples 3 --duration 500ms --warmup 0 --precision 2% --slo ttft=2s,tps=20 --search "
                      R"(--max-tokens 1k --respect-eos --temperature 0.5 --extra-body {"a":[1,2]} --prefix Distinct )"
                      "--seed 7 --no-loop-detection --stall-timeout 5 --first-token-timeout 6 --prefill-timeout 7m "
                      "--wait 8"),
            expected);
}

TEST(run_flags, the_last_of_a_repeated_flag_wins_but_headers_add_up) {
  const auto request =
      request_of({"--url", "a", "--url", "b", "--header", "A: 1", "--header", "B:x: y", "--insecure", "--insecure"});
  ASSERT_TRUE(request) << request.error().message;
  EXPECT_EQ(request->server.url, "b");
  EXPECT_EQ(request->server.headers, (std::vector<http_header>{{"A", "1"}, {"B", "x: y"}}));
}

TEST(run_flags, a_zero_count_takes_back_an_earlier_one) {
  EXPECT_EQ(plan_from("--request-count 5 --request-count 0 --precision 1"), plan{.precision = 0.01});
  EXPECT_EQ(plan_from("--request-count 0 --request-count 5").burst, burst_plan{.requests = 5});
}

TEST(run_flags, wait_needs_no_value) {
  EXPECT_EQ(plan_from("--wait").limits.server_start, 30min);
  EXPECT_EQ(plan_from("--wait --seed 2").limits.server_start, 30min);
}

TEST(run_flags, a_load_flag_chooses_the_modes) {
  EXPECT_EQ(plan_from("--request-count 20 --warmup-request-count 2"),
            (plan{.sustained = false, .burst = burst_plan{.requests = 20, .warmup_requests = 2}}));
  EXPECT_EQ(plan_from("--run-burst"), (plan{.burst = burst_plan{.warmup_requests = std::nullopt}}));
  EXPECT_EQ(plan_from("--run-burst --burst-request-count 9 --burst-warmup-request-count 3").burst,
            (burst_plan{9, 5, 3}));
  EXPECT_EQ(plan_from("--burst-requests-per-concurrency 2 --run-burst"),
            (plan{.burst = burst_plan{.requests_per_stream = 2, .warmup_requests = std::nullopt}}));
  EXPECT_EQ(plan_from("--rate 0.5,2 --arrival constant --max-in-flight 9"),
            (plan{.sustained = false, .open_loop = open_loop_plan{{0.5, 2}, arrival_process::constant, 9}}));
  const plan prefill = plan_from("--prefill-only --prefill-contexts 4k");
  EXPECT_FALSE(prefill.sustained);
  EXPECT_EQ(prefill.contexts, std::vector<std::int64_t>{4096});
}

TEST(run_flags, facts_reach_the_report) {
  const run_request request =
      request_from(
          "--simulate --gpu H100 --gpu-count 2 --gpu-memory 80GiB --engine-commit abc --kv-budget 1M "
          "--model-length 32k --running-limit 48 --prompt-cache off")
          .value();
  EXPECT_EQ(request.hardware, (hardware_info{.gpu = "H100", .gpu_count = 2, .gpu_memory_gib = 80}));
  EXPECT_EQ(
      request.engine,
      (engine_info{
          .commit = "abc", .model_length = 32768, .kv_budget = 1 << 20, .running_limit = 48, .prompt_cache = false}));
}

TEST(run_flags, host_and_port_make_a_url) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--port 8001", "localhost:8001"},
      {"--host gpu", "gpu:5000"},
      {"--host gpu:1", "gpu:1"},
      {"--host ::1 --port 2", "[::1]:2"},
      {"--host [::1]", "[::1]:5000"},
      {"--host https://a.test/api", "https://a.test/api"},
      {"--host http://u:p@a/v1 --port 3", "http://u:p@a:3/v1"}};
  for (const auto& [line, url] : cases) EXPECT_EQ(request_from(line).value().server.url, url);
}

TEST(run_flags, llm_inference_benchs_defaults_ask_for_nothing) {
  const run_request request =
      request_from(
          "--port 1 --request-count 0 --warmup-request-count 0 --burst-request-count 0 --kv-budget 0 "
          "--burst-warmup-request-count 0 --burst-requests-per-concurrency 5 --max-total-tokens 0 --dcp-size 0 "
          "--cell-warmup-timeout-seconds 0 --loop-detection --no-resume "
          "--prefill-metric client --no-calibration-cache --display-mode plain --no-hw-monitor")
          .value();
  EXPECT_EQ(request.settings, plan{});
  EXPECT_EQ(request.engine, engine_info{});
  EXPECT_THAT(request.notices, testing::IsEmpty());
}

TEST(run_flags, a_flag_of_theirs_that_we_dont_serve_says_so) {
  EXPECT_THAT(request_from("--port 1 --prefill-duration 5").value().notices,
              testing::ElementsAre(HasSubstr("--prefill-duration of llm-inference-bench has no effect")));
  EXPECT_THAT(refusal_of("--port 1 --forced-token-id 5"), HasSubstr("--forced-token-id: speedmatrix does not support"));
  EXPECT_THAT(refusal_of("--p2pmark-only"), HasSubstr("does not support"));
}

TEST(run_flags, their_warm_up_is_taken_with_a_note_of_the_difference) {
  const run_request request = request_from("--port 1 --decode-warmup-seconds 20 --refresh-rate 0.5").value();
  EXPECT_EQ(request.settings, plan{.warmup = 20s});
  EXPECT_THAT(request.notices, testing::ElementsAre(HasSubstr("one warm-up before the whole matrix"),
                                                    HasSubstr("--refresh-rate of llm-inference-bench has no effect")));
}

TEST(run_flags, no_fact_for_the_report_keeps_a_password) {
  const run_request request =
      request_from("--simulate --engine-repository https://a:b@host/r --model-path https://c@host/m").value();
  EXPECT_EQ(request.engine.repository, "https://<redacted>@host/r");
  EXPECT_EQ(request.engine.model, "https://<redacted>@host/m");
}

TEST(run_flags, a_mistake_is_named) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "--url"},
      {"--simulate --concurency 1", "unknown flag --concurency; did you mean --concurrency?"},
      {"--simulate --duration", "--duration needs a value"},
      {"--duration --simulate", "--duration needs a value"},
      {"--url= --seed 1", "--url: the value is empty"},
      {"--simulate --duration soon", "--duration: "},
      {"--simulate --max-tokens 0", "--max-tokens: "},
      {"--simulate --seed -1", "--seed: "},
      {"--simulate --temperature nan", "--temperature: "},
      {"--simulate --prefix own", "not one of shared, distinct"},
      {"--simulate --format pdf", "--format: "},
      {"--simulate --insecure=no", "--insecure takes no value"},
      {"--simulate --contexts 8k 16k", "unexpected argument after --contexts"},
      {"http://localhost:1", "goes after --url"},
      {"--simulate --url a", "--simulate can't go with --url"},
      {"--simulate --rate 1 --concurrency 2", "--concurrency can't go with --rate"},
      {"--simulate --search", "--search requires --slo"},
      {"--simulate --resume", "--resume requires --output"},
      {"--simulate --burst-request-count 3", "requires --run-burst"},
      {"--simulate --search --slow ttft=1s", "did you mean --slo?"},
      {"--simulate --request-count 0 --warmup-request-count 2", "--warmup-request-count requires --request-count"},
      {"--simulate --rate 1 --stagger", "--stagger can't go with --rate: it needs a fixed concurrency"},
      {"--simulate --prompt-lengths 8k..1k", "is a range that ends before it starts"},
      {"--simulate --output-lengths 0..9", "the output lengths must be from 1 to"},
      {"--simulate --turns lognormal:4,000,2,500", "is not a distribution"},
      {"--simulate --prefill-samples 1001", "--prefill-samples: the prefill samples must be from 1 to 1,000"},
      {"--simulate --tp 2", "requires --config"}};
  for (const auto& [line, message] : cases) EXPECT_THAT(refusal_of(line), HasSubstr(message)) << line;
}

TEST(run_flags, no_mistake_repeats_the_key) {
  for (const char* line : {"--apikey sk-secret99", "--apikey=sk-secret99", "--api-keysk-secret99", "-ksk-secret99",
                           "--api-key= sk-secret99", "--api-key a sk-secret99", "--seed --api-key=sk-secret99",
                           "--header sk-secret99", "--api-key-file sk-secret99", "--insecure=sk-secret99",
                           R"(--api-key sk-secret99 --extra-body {"key":"sk-secret99"})"}) {
    EXPECT_THAT(refusal_of(std::string("--url a ") + line),
                testing::AllOf(Not(HasSubstr("secret99")), Not("accepted")));
  }
}

TEST(run_flags, a_launch_command_loses_its_credentials) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"serve --api-key abc --port 1", "serve --api-key <redacted> --port 1"},
      {"serve --api-key a b --tp 2", "serve --api-key <redacted> <redacted> --tp 2"},
      {"serve --api-key -x9 -c 1", "serve --api-key <redacted> -c 1"},
      {"serve --admin-api-key='a b' --x", "serve --admin-api-key=<redacted> --x"},
      {"serve --hf-token \\\n  \"a b\" \\\n  --x", "serve --hf-token \\\n  <redacted> \\\n  --x"},
      {"HF_TOKEN=a run --env=MY_SECRET=b -e 'VLLM_API_KEY=c'",
       "HF_TOKEN=<redacted> run --env=MY_SECRET=<redacted> -e 'VLLM_API_KEY=<redacted>'"},
      {"sh -c 'serve --api-key a --x'", "sh -c 'serve --api-key <redacted> --x'"},
      {"serve '--api-key' 'a' '--x'", "serve '--api-key' <redacted> '--x'"},
      {"serve --max-total-tokens 5 --tokenizer t", "serve --max-total-tokens 5 --tokenizer t"}};
  for (const auto& [typed, masked] : cases) EXPECT_EQ(without_credentials(typed), masked);
}

TEST(run_flags, the_manual_names_every_flag) {
  std::ifstream file(SPEEDMATRIX_SOURCE_DIR "/docs/command-line.md");
  const std::string manual{std::istreambuf_iterator<char>(file), {}};
  run_flags flags;
  for (const flag_group& group : run_flag_groups(flags)) {
    for (const flag& entry : group.flags) {
      for (const std::string_view name : detail::separated_pieces(entry.name, ",")) {
        const std::string opening = '`' + std::string(name);
        EXPECT_TRUE(detail::contains(manual, opening + '`') || detail::contains(manual, opening + ' ')) << name;
      }
    }
  }
}

}  // namespace speedmatrix::frontend::run_flags_test
