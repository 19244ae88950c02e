#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <semaphore>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "speedmatrix/net/live_transport.hpp"
#include "support/socket_client.hpp"
#include "support/socket_server.hpp"
#if defined(SPEEDMATRIX_WITH_OPENSSL)
#include "speedmatrix/net/detail/thread_meter.hpp"
#include "support/tls_server.hpp"
#endif

namespace speedmatrix::timestamps_test {

using namespace std::literals;
using namespace socket_tests;

time_point now() { return std::chrono::steady_clock::now(); }

TEST(thread_usage, of_a_strand_is_its_handlers_time_on_whichever_thread) {
  asio::io_context io;
  const auto wire = make_live_transport(asio::make_strand(io), {.url = "127.0.0.1:9"}).value();
  const auto work_for = [](nanoseconds span) {
    detail::thread_meter own;
    for (const nanoseconds start = own.totals().running; own.totals().running < start + span;) {
    }
  };
  std::vector<nanoseconds> running;
  const auto take_turn = [&](nanoseconds before_it, nanoseconds inside_it) {
    work_for(before_it);
    wire->call_at({}, [&] {
      work_for(inside_it);
      running.push_back(wire->usage().value().running);
    });
    run_all(io);
  };
  take_turn(0ms, 5ms);
  std::thread(take_turn, 60ms, 5ms).join();
  take_turn(0ms, 5ms);
  for (const nanoseconds turn : {running.at(1) - running.at(0), running.at(2) - running.at(1)}) {
    EXPECT_GE(turn, 5ms);
    EXPECT_LT(turn, 60ms);
  }
}

#if defined(__linux__)

/// The test's own thread writes the server's events, so it knows that they wait unread. The parameter is TLS.
struct kernel_stamps : testing::TestWithParam<bool> {
  std::binary_semaphore opened{0};
  std::counting_semaphore<> may_close{0};
  std::deque<peer*> peers;
  script hand_over = [this](peer& client) {
    client.open_stream();
    peers.push_back(&client);
    opened.release();
    may_close.acquire();
  };
#if defined(SPEEDMATRIX_WITH_OPENSSL)
  test_certificate certificate{"IP:127.0.0.1"};
  socket_server server{GetParam() ? certificate.around(hand_over) : hand_over};
#else
  socket_server server{hand_over};
#endif
  asio::io_context io;
  server_options options{.url = (GetParam() ? "https://" : "http://") + server.url(), .insecure = true};
  std::unique_ptr<transport> wire = make_live_transport(io.get_executor(), options).value();
  std::deque<heard_reply> heard;

  ~kernel_stamps() override { may_close.release(std::ssize(peers)); }

  void await_server() {
    while (!opened.try_acquire()) io.run_for(100us);
  }

  void send(std::size_t stream, const std::string& data = "a") { peers[stream]->send(benchmarks::event_chunk(data)); }

  /// Sends an event, and says whether its time is from before the read.
  bool is_stamped(std::size_t stream) {
    const std::size_t before = heard[stream].events.size();
    send(stream);
    std::this_thread::sleep_for(2ms);
    const time_point reading = now();
    while (heard[stream].events.size() == before) io.run_one();
    return heard[stream].event_times.back() < reading;
  }

  /// The kernel switches stamping on a moment after it is asked to.
  void await_stamps(std::size_t stream) {
    for (const time_point give_up = now() + 30s; !is_stamped(stream);) ASSERT_LT(now(), give_up);
  }

  transport::exchange_id open_stream() {
    const auto id = wire->start({}, heard.emplace_back());
    await_server();
    await_stamps(heard.size() - 1);
    return id;
  }
};

TEST_P(kernel_stamps, an_event_that_waits_for_sse_client_keeps_its_time) {
  sse_client client(io.get_executor(), options);
  heard.emplace_back().start(client);
  await_server();
  await_stamps(0);
  const time_point before = now();
  EXPECT_TRUE(is_stamped(0));
  EXPECT_GE(heard[0].event_times.back(), before);
}

TEST_P(kernel_stamps, a_limit_does_not_expire_over_what_waits_unread) {
  sse_client client(io.get_executor(), options);
  heard.emplace_back().start(client, {}, {.silence = 20ms});
  await_server();
  // This timer and the limit's are due in the same turn, and the second event arrives between the two.
  asio::steady_timer earlier(io, time_point{});
  heard[0].after_event = [&] {
    if (heard[0].events.size() > 1) return;
    std::this_thread::sleep_for(25ms);
    earlier.async_wait([&](const asio::error_code&) {
      send(0);
      std::this_thread::sleep_for(10ms);
    });
  };
  send(0);
  io.run();
  EXPECT_EQ(heard[0].events.size(), 2U);
  EXPECT_EQ(heard[0].failure(), error_kind::timed_out);
}

TEST_P(kernel_stamps, read_arrivals_empties_each_socket_and_leaves_no_work_behind) {
  open_stream();
  open_stream();
  const std::string long_event(30'000, 'x');  // Two TLS records.
  send(0, long_event);
  peers[0]->send(benchmarks::last_chunk);
  send(1, "b");
  peers[1]->send(benchmarks::last_chunk);
  std::this_thread::sleep_for(20ms);
  const time_point until = now();
  wire->read_arrivals(until);
  EXPECT_EQ(heard[0].events.back(), long_event);
  EXPECT_EQ(heard[1].events.back(), "b");
  EXPECT_LT(heard[1].event_times.back(), until);
  EXPECT_TRUE(heard[0].reply && heard[1].reply);
  io.run();
}

TEST_P(kernel_stamps, read_arrivals_ends_though_the_server_does_not_and_a_handler_may_destroy_the_transport) {
  open_stream();
  open_stream();
  const std::size_t events = heard[0].events.size();
  heard[0].after_event = [&] { send(0); };
  heard[1].after_event = [&] { wire.reset(); };
  send(0);
  send(1);
  std::this_thread::sleep_for(20ms);
  wire->read_arrivals(time_point::max());
  EXPECT_THAT(heard[0].events.size() - events, testing::AnyOf(1U, 2U));
  EXPECT_EQ(wire, nullptr);
  io.run();
}

TEST_P(kernel_stamps, steady_streams_are_read_in_batches_and_end_in_every_way) {
  constexpr std::size_t streams = 64;
  const auto first = open_stream();
  while (heard.size() < streams) {
    wire->start({}, heard.emplace_back());
    await_server();
  }
  const auto step = [&] {
    std::size_t unread = streams;
    for (std::size_t stream = 0; stream < streams; ++stream) {
      heard[stream].after_event = [&unread] { --unread; };
      send(stream);
    }
    while (unread > 0) io.run_one();
    std::this_thread::sleep_for(3ms);
  };
  for (int steps = 0; steps < 10 || now() < heard.back().sent[0] + 270ms; ++steps) step();
  EXPECT_EQ(wire->timestamps(), timestamp_source::kernel);

  for (heard_reply& each : heard) each.after_event = [] {};
  heard[1].after_event = [&] { wire->cancel(first); };
  heard[2].after_event = [] { throw std::range_error("from a handler"); };
  for (const std::size_t stream : {1U, 0U, 2U}) send(stream);
  ::shutdown(peers[3]->socket, SHUT_RDWR);
  for (const std::size_t stream : {1U, 4U, 5U}) peers[stream]->send(benchmarks::last_chunk);
  for (std::size_t stream = 6; stream < streams; ++stream) ::shutdown(peers[stream]->socket, SHUT_RDWR);
  EXPECT_THROW(io.run(), std::range_error);
  io.run();
  EXPECT_FALSE(heard[0].reply);
  EXPECT_EQ(heard[2].failure(), error_kind::cancelled);
  EXPECT_EQ(heard[3].failure(), error_kind::broken);
  EXPECT_EQ(heard[4].text(), "");

  heard_reply again;
  wire->start({}, again);
  io.restart();
  while (again.sent.empty()) io.run_one();
  for (const std::size_t stream : {1U, 4U, 5U}) peers[stream]->reply("on a kept connection");
  io.run();
  EXPECT_EQ(again.text(), "on a kept connection");
}

#if defined(SPEEDMATRIX_WITH_OPENSSL)
INSTANTIATE_TEST_SUITE_P(plain_and_tls, kernel_stamps, testing::Bool());
#else
INSTANTIATE_TEST_SUITE_P(plain, kernel_stamps, testing::Values(false));
#endif

#endif

}  // namespace speedmatrix::timestamps_test
