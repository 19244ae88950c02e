#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "speedmatrix/report/result_file.hpp"
#include "speedmatrix/sweep/detail/client_watch.hpp"
#include "support/mock_server.hpp"
#include "support/request_collector.hpp"
#include "support/warning_codes.hpp"
#include "support/worker_link.hpp"

// Several workers on virtual time. tests/threads has them on real threads.

namespace speedmatrix::workers_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

struct outcome {
  sweep_result run;
  std::vector<request_result> requests;
  std::vector<int> sent_by_worker;
};

using server_quirk = std::function<void(mock_server&)>;

outcome measure_on(std::size_t workers, const plan& wanted, const server_quirk& bend) {
  mock_server server;
  bend(server);
  request_collector seen;
  sweep_options options{.observer = &seen};
  std::deque<worker_link> links;
  while (links.size() + 1 < workers) options.workers.push_back({&links.emplace_back(server.link)});
  outcome found{server.measure(wanted, options), {}, {}};
  for (const auto& row : seen.rows)
    found.requests.insert(found.requests.end(), row.requests.begin(), row.requests.end());
  for (const worker_link& link : links) found.sent_by_worker.push_back(link.requests_sent);
  EXPECT_EQ(server.open_streams(), 0);
  return found;
}

/// Streams differ in pace, and a prompt's count does not hang on the words that it happens to get.
void uneven(mock_server& server) {
  server.count_prompt = [](const std::string&) { return 1024; };
  server.intercept = [&server](const completion&) {
    server.first_token = 40ms + 10ms * (server.completions.size() % 7);
    return false;
  };
}

/// Gives the first cell.
decode_cell expect_same_on_any_workers(const plan& wanted, const server_quirk& bend = uneven) {
  const outcome alone = measure_on(1, wanted, bend);
  for (const std::size_t workers : {2U, 7U}) {
    outcome shared = measure_on(workers, wanted, bend);
    EXPECT_EQ(shared.run.run.workers, workers);
    shared.run.run.workers.reset();
    EXPECT_EQ(write_result(shared.run), write_result(alone.run)) << workers << " workers";
    EXPECT_TRUE(shared.requests == alone.requests) << workers << " workers";
    EXPECT_GT(shared.sent_by_worker.front(), 0);
  }
  return alone.run.decode.at(0);
}

plan short_plan() {
  plan wanted = small_plan({5});
  wanted.skip_prefill = true;
  wanted.duration = 900ms;
  wanted.warmup = 0s;
  wanted.max_tokens = 30;
  return wanted;
}

TEST(any_workers, give_the_same_figures_for_a_closed_loop) {
  plan wanted = short_plan();
  wanted.burst = burst_plan{.requests_per_stream = 2, .warmup_requests = 3};
  EXPECT_EQ(expect_same_on_any_workers(wanted).status, cell_status::valid);
  wanted.burst.reset();
  wanted.stagger = true;
  EXPECT_EQ(expect_same_on_any_workers(wanted).status, cell_status::valid);
}

TEST(any_workers, close_a_precise_window_at_the_same_moment) {
  plan wanted = short_plan();
  wanted.max_tokens = 1000;
  wanted.duration = 3s;
  wanted.precision = 0.05;
  EXPECT_EQ(expect_same_on_any_workers(wanted).measured_seconds, 1.0);
}

TEST(any_workers, share_one_schedule_of_arrivals_turns_and_injected_prompts) {
  plan wanted = short_plan();
  wanted.sustained = false;
  wanted.open_loop = open_loop_plan{.rates = {12}};
  wanted.conversation = conversation_plan{.turns = distribution::fixed(2), .think_time = 50ms};
  wanted.interference = interference_plan{.sizes = {1024}, .pause = 200ms};
  EXPECT_EQ(expect_same_on_any_workers(wanted).status, cell_status::valid);
}

TEST(any_workers, count_errors_against_one_budget) {
  const auto refuses_some = [](mock_server& server) {
    uneven(server);
    server.intercept = [count = 0](const completion& request) mutable {
      if (request.max_tokens != 30 || ++count % 4 != 0) return false;
      request.reply->send(500, "oops");
      return true;
    };
  };
  plan wanted = short_plan();
  wanted.max_errors = error_budget{.count = 2};
  EXPECT_EQ(expect_same_on_any_workers(wanted, refuses_some).status, cell_status::failed);
}

/// Of a cell's streams, those that `freezes` names stand still for 1.5 s after their tenth token.
server_quirk freezing(std::function<bool(int stream)> freezes) {
  return [freezes = std::move(freezes)](mock_server& server) {
    uneven(server);
    server.intercept = [&server, freezes, stream = 0](const completion& request) mutable {
      if (!request.is_of_a_cell()) return false;
      request.reply->open_events();
      const nanoseconds pause = freezes(stream++) ? 1500ms : 0ms;
      for (int token = 1; token <= 50; ++token) {
        server.after(token * 50ms + (token > 10 ? pause : 0s), [reply = request.reply, token] {
          reply->write_event(R"({"choices":[{"delta":{"content":" w"}}],"usage":{"completion_tokens":)" +
                             std::to_string(token) + "}}");
        });
      }
      return true;
    };
  };
}

TEST(any_workers, see_a_pause_only_where_the_streams_of_all_stood_still) {
  plan wanted = small_plan({2});
  wanted.skip_prefill = true;
  wanted.warmup = 0s;
  wanted.duration = 2400ms;
  EXPECT_THAT(warning_codes(expect_same_on_any_workers(wanted, freezing([](int) { return true; }))),
              Contains("server_paused"));
  EXPECT_THAT(warning_codes(expect_same_on_any_workers(wanted, freezing([](int stream) { return stream == 1; }))),
              testing::Not(Contains("server_paused")));
  wanted.limits.stall = 1s;
  EXPECT_THAT(expect_same_on_any_workers(wanted, freezing([](int stream) { return stream == 1; })).reason,
              HasSubstr("stalled"));
}

TEST(workers, take_the_streams_in_turn) {
  EXPECT_THAT(measure_on(4, small_plan({10}), uneven).sent_by_worker, ElementsAre(3, 2, 2));
}

/// The second worker hears of each event this long after its timestamp, and so after later ones of the first.
TEST(workers, count_what_arrived_in_the_window_however_late_it_is_read) {
  const auto measure_with_lag = [](nanoseconds lag) {
    mock_server server;
    worker_link prompt(server.link);
    worker_link late(server.link);
    prompt.source = late.source = timestamp_source::kernel;
    late.lag = lag;
    plan wanted = small_plan({4});
    wanted.warmup = 505ms;
    decode_cell cell;
    sweep run(prompt, wanted, {.workers = {{&late}}});
    run.start([&cell](const result<sweep_result>& ended) { cell = ended.value().decode.at(0); });
    server.link.run();
    return cell;
  };
  for (const nanoseconds lag : {0ms, 8ms, 250ms}) {
    const decode_cell cell = measure_with_lag(lag);
    EXPECT_EQ(cell.output_tokens, 800) << to_milliseconds(lag);
    EXPECT_EQ(cell.measured_seconds, 2);
    EXPECT_EQ(cell.ttft_ms, 100);
    EXPECT_EQ(cell.token_gap_max_ms, 10);
  }
}

TEST(workers, blame_the_server_only_for_a_silence_that_they_have_read_to_its_end) {
  const auto measure = [](nanoseconds first_token, nanoseconds gap) {
    mock_server server;
    worker_link prompt(server.link);
    worker_link late(server.link);
    prompt.source = late.source = timestamp_source::kernel;
    late.lag = 1500ms;
    server.intercept = [&](const completion& request) {
      if (request.is_of_a_cell()) std::tie(server.first_token, server.gap) = std::pair(first_token, gap);
      return false;
    };
    plan wanted = small_plan({2});
    wanted.limits = {.stall = 1s, .first_token = 1s};
    decode_cell cell;
    sweep run(prompt, wanted, {.workers = {{&late}}});
    run.start([&cell](const result<sweep_result>& ended) { cell = ended.value().decode.at(0); });
    server.link.run();
    return cell;
  };
  const decode_cell healthy = measure(100ms, 10ms);
  EXPECT_EQ(healthy.total_tokens_per_second, 200) << healthy.reason;
  EXPECT_EQ(healthy.ttft_ms, 100);
  EXPECT_THAT(measure(1100ms, 10ms).reason, HasSubstr("no first token within 1 s"));
  EXPECT_THAT(measure(100ms, 1100ms).reason, HasSubstr("nothing came for 1 s"));
}

TEST(workers, whose_transports_cannot_work_are_refused_before_any_request) {
  mock_server server;
  worker_link stuck(server.link);
  stuck.runs = false;
  const auto refusal = [&](std::vector<transport*> links) {
    const error cause = server.try_sweep(small_plan(), {.workers = {std::move(links)}}).error();
    EXPECT_EQ(cause.kind, error_kind::bad_input);
    return cause.message;
  };
  EXPECT_THAT(refusal({nullptr}), HasSubstr("is null"));
  EXPECT_THAT(refusal({}), HasSubstr("one transport to the sweep's server"));
  EXPECT_THAT(refusal({&stuck, &stuck}), HasSubstr("one to each replica"));
  EXPECT_THAT(refusal({&stuck}), HasSubstr("nothing has run a worker's executor for 15 s"));
  EXPECT_THAT(server.paths, testing::IsEmpty());
}

TEST(workers, have_their_reads_judged_whichever_replica_their_streams_are_on) {
  mock_server server;
  worker_link unused(server.link);
  worker_link busy(server.link);
  unused.used = thread_usage{};
  unused.source = timestamp_source::read;
  busy.source = timestamp_source::kernel;
  detail::client_watch watch({&unused, &busy});
  watch.restart();
  server.after(1s, [&watch] { watch.stop(); });
  server.link.run();
  EXPECT_TRUE(watch.usage().value().reads);
}

TEST(workers, that_stand_still_later_are_not_taken_for_a_full_server) {
  mock_server server;
  server.gap = 100ms;
  worker_link stuck(server.link);
  server.after(5ms, [&stuck] { stuck.runs = false; });
  plan wanted = small_plan({2});
  wanted.limits.first_token = 1s;
  const decode_cell cell = server.measure(wanted, {.workers = {{&stuck}}}).decode.at(0);
  EXPECT_EQ(cell.status, cell_status::failed);
  EXPECT_THAT(cell.reason, HasSubstr("A worker thread did not respond for 15 s"));
}

}  // namespace speedmatrix::workers_test
