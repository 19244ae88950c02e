#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/report/detail/request_lines.hpp"
#include "speedmatrix/report/result_file.hpp"
#include "support/mock_server.hpp"
#include "support/request_collector.hpp"

namespace speedmatrix::repeats_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::ElementsAre;
using testing::HasSubstr;

plan repeated_plan(std::vector<int> concurrency, int repeats) {
  plan p = small_plan(std::move(concurrency));
  p.duration = 1s;
  p.warmup = 105ms;
  p.repeat = repeats;
  return p;
}

struct round_watch : request_collector {
  void on_plan(const sweep_result& /*planned*/, nanoseconds time) override { expected_time = time; }
  void on_progress(const sweep_progress& progress) override {
    if (progress.steps > 0) steps.insert(progress.steps);
  }
  void on_cell(const decode_cell& cell, const sweep_result& /*so_far*/) override { after_round(cell); }

  std::function<void(const decode_cell&)> after_round = [](const decode_cell&) {};
  nanoseconds expected_time{};
  std::set<int> steps;
};

/// "p/0" for a prefill point and "2/1" for two streams: each row with its round, in the order of measuring.
std::vector<std::string> order_of(const request_collector& seen) {
  std::vector<std::string> order;
  order.reserve(seen.rows.size());
  for (const auto& row : seen.rows) {
    const std::string name = row.cell.mode == load_mode::prefill ? "p" : std::to_string(row.cell.concurrency);
    order.push_back(name + '/' + std::to_string(row.requests.back().round.value()));
  }
  return order;
}

TEST(Repeats, EachRoundCoversThePlanWithNewPromptsAndARowHoldsTheMeans) {
  mock_server server;
  round_watch seen;
  seen.after_round = [&](const decode_cell& cell) {
    if (cell.concurrency == 2) server.gap *= 2;
  };
  const sweep_result measured = server.measure(repeated_plan({1, 2}, 3), {.observer = &seen});
  EXPECT_THAT(order_of(seen), ElementsAre("p/0", "1/0", "2/0", "p/1", "1/1", "2/1", "p/2", "1/2", "2/2"));
  EXPECT_THAT(seen.steps, ElementsAre(9));
  EXPECT_NEAR(to_seconds(seen.expected_time), 3 * (2 * 1.105 + 0.1024), 1e-6);
  std::set<std::string> prompts;
  for (const completion& request : server.completions) {
    if (request.is_of_a_cell()) prompts.insert(request.prompt);
  }
  EXPECT_EQ(prompts.size(), 3U);

  const decode_cell& cell = measured.decode.at(0);
  EXPECT_EQ(cell.repeats, 3);
  EXPECT_THAT(cell.repeat_tokens_per_second, ElementsAre(100, 50, 25));
  EXPECT_DOUBLE_EQ(cell.total_tokens_per_second.value(), 175.0 / 3);
  EXPECT_NEAR(cell.total_tokens_per_second_interval.value().high, 175.0 / 3 + 4.303 * 22.048, 0.01);
  EXPECT_EQ(cell.token_gap_max_ms, 40);
  EXPECT_EQ(cell.rounds.at(1).per_request_tokens_per_second, 50);
  EXPECT_EQ(measured.prefill.at(0).repeat_tokens_per_second.size(), 3U);
}

TEST(Repeats, AFailedRoundFailsTheRowAndResumingKeepsTheRoundsBeforeIt) {
  mock_server server;
  bool refuses = false;
  server.intercept = [&](const completion& request) {
    if (!refuses || !request.is_of_a_cell()) return false;
    request.reply->send(500, R"({"error":"broke"})");
    return true;
  };
  round_watch seen;
  seen.after_round = [&](const decode_cell&) { refuses = true; };
  const sweep_result broken = server.measure(repeated_plan({1}, 3), {.observer = &seen});
  const decode_cell& cell = broken.decode.at(0);
  EXPECT_EQ(cell.status, cell_status::failed);
  EXPECT_EQ(cell.total_tokens_per_second, std::nullopt);
  EXPECT_THAT(cell.reason, testing::AllOf(HasSubstr("1 of 2 rounds"), HasSubstr("broke")));

  refuses = false;
  server.gap = 20ms;
  round_watch again;
  const sweep_result resumed = server.measure(
      repeated_plan({1}, 3), {.resume_from = read_result(write_result(broken)).value(), .observer = &again});
  EXPECT_THAT(order_of(again), ElementsAre("1/1", "1/2"));
  EXPECT_THAT(resumed.decode.at(0).repeat_tokens_per_second, ElementsAre(100, 50, 50));
}

TEST(Repeats, AnInterruptedRunGoesOnWithTheRoundThatWasCut) {
  mock_server server;
  const plan p = repeated_plan({1, 2}, 2);
  round_watch seen;
  seen.after_round = [&](const decode_cell& cell) {
    if (cell.repeats == 2) server.after(500ms, [&] { server.running->stop(); });
  };
  const sweep_result stopped = server.measure(p, {.observer = &seen, .label = "first"});
  EXPECT_EQ(stopped.decode.at(1).repeats, 1);
  round_watch again;
  const sweep_result resumed = server.measure(p, {.resume_from = stopped, .observer = &again});
  EXPECT_THAT(order_of(again), ElementsAre("2/1"));
  EXPECT_EQ(resumed.run.label, "first");
  EXPECT_EQ(resumed.decode.at(0), stopped.decode.at(0));
  EXPECT_THAT(resumed.decode.at(1).repeat_tokens_per_second, ElementsAre(200, 200));
}

TEST(Repeats, ASearchStepsByTheMeanOfAllRounds) {
  mock_server server;
  plan p = repeated_plan({3}, 2);
  p.slo = service_target{.tpot = 15ms};
  p.search = p.skip_prefill = true;
  round_watch seen;
  seen.after_round = [&](const decode_cell& cell) {
    server.gap = cell.concurrency == 2 && cell.repeats == 1 ? 20ms : 10ms;
  };
  const sweep_result measured = server.measure(p, {.observer = &seen});
  EXPECT_THAT(order_of(seen), ElementsAre("2/0", "2/1", "1/0", "1/1"));
  EXPECT_EQ(measured.decode.at(1).slo_share, 0.5);
  EXPECT_EQ(measured.decode.at(1).slo_met, false);
}

TEST(Repeats, NoFigureIsLeftAsTheFirstRoundHadItAndNoDoubtIsLost) {
  const auto filled = [](int value) {
    decode_cell cell{.status = cell_status::valid};
    auto fill = [value](const char*, auto& member, auto...) {
      using type = std::remove_reference_t<decltype(member)>;
      if constexpr (std::is_same_v<type, std::optional<double>> || std::is_same_v<type, std::optional<std::int64_t>>)
        member = value;
    };
    detail::visit_fields(cell, fill);
    return cell;
  };
  decode_cell doubted = filled(2);
  doubted.warnings = {{"server_paused", "It stood still."}};
  const decode_cell mean = detail::pooled_row({filled(0), doubted}, {});
  const nlohmann::ordered_json keys = detail::record_writer::write(mean);
  std::vector<std::string> first_rounds;
  for (const auto& item : keys.items()) {
    if (item.value().is_number() && item.value().get<double>() == 0) first_rounds.push_back(item.key());
  }
  EXPECT_THAT(first_rounds,
              testing::UnorderedElementsAre("context", "request_rate", "speed_up", "injected_tokens", "slice_seconds"));
  EXPECT_THAT(mean.warnings, ElementsAre(warning{"server_paused", "In 1 of 2 rounds: It stood still."}));
  EXPECT_EQ(detail::pooled_row({filled(0), filled(0), filled(1)}, {}).failed_requests, 1);
}

}  // namespace speedmatrix::repeats_test
