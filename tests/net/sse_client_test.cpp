#include "speedmatrix/net/sse_client.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/detached.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <asio/use_future.hpp>

#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/socket_client.hpp"
#include "support/socket_server.hpp"

namespace speedmatrix::sse_client_test {

using namespace std::literals;
using namespace socket_tests;
using benchmarks::event_chunk;
using testing::ElementsAre;

void two_events(peer& client) {
  client.open_stream({"a", "b"});
  client.send(benchmarks::last_chunk);
}

void two_events_then_silence(peer& client) {
  client.open_stream({"a", "b"});
  client.wait_for_close();
}

TEST(sse_client, events_of_one_read_share_its_timestamp) {
  std::promise<void> first_read;
  const socket_server server([&](peer& client) {
    client.open_stream({"a", "b"});
    first_read.get_future().wait();
    client.send(event_chunk("c").append(benchmarks::last_chunk));
  });
  asio::io_context io;
  sse_client client(io.get_executor(), {.url = server.url()});
  heard_reply heard;
  time_point in_first_callback;
  heard.after_event = [&] {
    if (heard.events.size() != 1) return;
    in_first_callback = std::chrono::steady_clock::now();
    first_read.set_value();
  };
  heard.start(client);
  io.run();
  ASSERT_THAT(heard.events, ElementsAre("a", "b", "c"));
  EXPECT_EQ(heard.event_times[0], heard.event_times[1]);
  EXPECT_LE(heard.event_times[1], in_first_callback);
  EXPECT_GE(heard.event_times[2], in_first_callback);
  EXPECT_EQ(heard.reply.value()->header("content-type"), "text/event-stream");
}

TEST(sse_client, the_sent_time_lies_between_the_call_and_the_servers_read) {
  std::promise<time_point> server_read;
  const socket_server server([&](peer& client) {
    client.read_request();
    server_read.set_value(std::chrono::steady_clock::now());
    client.send(std::string(benchmarks::event_stream_head).append(benchmarks::last_chunk));
  });
  asio::io_context io;
  sse_client client(io.get_executor(), {.url = server.url()});
  std::vector<time_point> sent;
  client.async_stream({}, {}, [&](time_point at) { sent.push_back(at); }, nullptr, asio::detached);
  const time_point called = std::chrono::steady_clock::now();
  io.run();
  ASSERT_EQ(sent.size(), 1U);
  EXPECT_GE(sent[0], called);
  EXPECT_LE(sent[0], server_read.get_future().get());
}

TEST(sse_client, bad_options_fail_each_request_later) {
  asio::io_context io;
  sse_client client(io.get_executor(), {.url = "ftp://box"});
  heard_reply heard;
  heard.start(client);
  EXPECT_FALSE(heard.reply);
  io.run();
  EXPECT_EQ(heard.failure(), error_kind::bad_input);
}

TEST(sse_client, works_with_a_future_on_a_strand_of_a_thread_pool) {
  const socket_server server(two_events);
  asio::thread_pool threads(2);
  const auto strand = asio::make_strand(threads);
  sse_client client(strand, {.url = server.url()});
  int on_strand = 0;
  std::future<result<http_response>> reply;
  asio::post(strand, [&] {
    reply = client.async_stream(
        {}, [&](const sse_event&, time_point) { on_strand += strand.running_in_this_thread() ? 1 : 0; },
        asio::use_future);
  });
  threads.join();
  EXPECT_EQ(reply.get()->status, 200);
  EXPECT_EQ(on_strand, 2);
}

TEST(sse_client, completes_on_the_handlers_executor) {
  const socket_server server(two_events);
  asio::io_context io;
  asio::thread_pool other(1);
  sse_client client(io.get_executor(), {.url = server.url()});
  bool on_other = false;
  auto handler = [&, only_movable = std::make_unique<int>()](const result<http_response>& reply) {
    on_other = reply && other.get_executor().running_in_this_thread();
  };
  client.async_stream({}, nullptr, asio::bind_executor(other, std::move(handler)));
  io.run();
  other.join();
  EXPECT_TRUE(on_other);
}

/// A stream that sends two events in one write and then waits for the client to close.
struct sse_client_stopping : testing::Test {
  socket_server server{two_events_then_silence};
  asio::io_context io;
  std::optional<sse_client> client{std::in_place, io.get_executor(), server_options{.url = server.url()}};
  heard_reply heard;

  void expect_cancelled_after_one_event() {
    run_all(io);
    EXPECT_THAT(heard.events, ElementsAre("a"));
    EXPECT_EQ(heard.failure(), error_kind::cancelled);
    server.wait_until_closed(1);
  }
};

TEST_F(sse_client_stopping, by_cancel) {
  heard.after_event = [&] { client->cancel(); };
  heard.start(*client);
  expect_cancelled_after_one_event();
}

TEST_F(sse_client_stopping, by_a_cancellation_slot) {
  asio::cancellation_signal signal;
  heard.after_event = [&] { signal.emit(asio::cancellation_type::terminal); };
  client->async_stream(
      {}, [&](const sse_event& event, time_point at) { heard.on_event(event, at); },
      asio::bind_cancellation_slot(signal.slot(),
                                   [&](result<http_response> reply) { heard.on_end(std::move(reply), {}); }));
  expect_cancelled_after_one_event();
}

TEST_F(sse_client_stopping, by_destroying_the_client_in_a_callback) {
  heard.after_event = [&] { client.reset(); };
  heard.start(*client);
  expect_cancelled_after_one_event();
}

TEST_F(sse_client_stopping, by_destroying_the_client_as_it_sends) {
  client->async_stream(
      {}, {}, [&](time_point) { client.reset(); },
      [&](const sse_event& event, time_point at) { heard.on_event(event, at); },
      [&](result<http_response> reply) { heard.on_end(std::move(reply), {}); });
  run_all(io);
  EXPECT_TRUE(heard.events.empty());
  EXPECT_EQ(heard.failure(), error_kind::cancelled);
}

TEST_F(sse_client_stopping, by_an_exception) {
  heard.after_event = [] { throw std::range_error("from a callback"); };
  heard.start(*client);
  EXPECT_THROW(io.run(), std::range_error);
  expect_cancelled_after_one_event();
}

TEST_F(sse_client_stopping, at_any_step) {
  for (int steps = 0; steps < 4; ++steps) {
    heard_reply early;
    early.start(*client);
    io.restart();
    for (int step = 0; step < steps; ++step) io.poll_one();
    client->cancel();
    run_all(io);
    EXPECT_EQ(early.failure(), error_kind::cancelled);
  }
}

TEST(sse_client, a_stopped_context_frees_a_client_that_its_handler_owns) {
  const socket_server server(one_event_then_silence);
  std::weak_ptr<sse_client> watched;
  {
    asio::io_context io;
    const auto client = std::make_shared<sse_client>(io.get_executor(), server_options{.url = server.url()});
    watched = client;
    client->async_stream(
        {}, {.total = 1h}, [&](const sse_event&, time_point) { io.stop(); }, [client](const result<http_response>&) {});
    io.run();
  }
  EXPECT_TRUE(watched.expired());
}

TEST(sse_client, each_time_limit_says_what_was_late) {
  const socket_server no_events([](peer& client) {
    client.open_stream();
    client.wait_for_close();
  });
  const socket_server one_event(one_event_then_silence);
  const fetched first({.url = no_events.url()}, {}, {.first_event = 20ms, .silence = 1ms});
  EXPECT_EQ(first.failure(), error_kind::timed_out);
  EXPECT_EQ(first.text(), "no event came within 0.02 s");
  EXPECT_EQ(fetched({.url = one_event.url()}, {}, {.first_event = 1h, .silence = 20ms}).text(),
            "the stream was silent for 0.02 s");
  EXPECT_EQ(fetched({.url = one_event.url()}, {}, {.silence = nanoseconds::max(), .total = 20ms}).text(),
            "the reply did not end within 0.02 s");
}

TEST(sse_client, limits_that_are_not_reached_leave_no_work) {
  const socket_server server(two_events);
  EXPECT_EQ(fetched({.url = server.url()}, {}, {1h, 1h, 1h}).failure(), std::nullopt);
}

TEST(sse_client, a_flood_starves_neither_streams_nor_timers) {
  const socket_server server([](peer& client) {
    const bool flood = client.read_request().starts_with("GET /flood");
    client.send(std::string(benchmarks::event_stream_head) + event_chunk("a"));
    const std::string chunk = event_chunk(std::string(60'000, 'x'));
    while (flood && client.transmit(chunk.data(), chunk.size()) > 0) continue;
    client.wait_for_close();
  });
  asio::io_context io;
  sse_client client(io.get_executor(), {.url = server.url()});
  heard_reply flood;
  heard_reply quiet;
  flood.after_event = [&] {
    if (flood.events.size() == 2) quiet.start(client, {}, {.silence = 5ms});
    std::this_thread::sleep_for(1ms);  // The socket is never empty.
  };
  quiet.after_end = [&] { client.cancel(); };
  flood.start(client, {.target = "/flood"});
  io.run();
  EXPECT_THAT(quiet.events, ElementsAre("a"));
  EXPECT_EQ(quiet.failure(), error_kind::timed_out);
  EXPECT_EQ(flood.failure(), error_kind::cancelled);
}

}  // namespace speedmatrix::sse_client_test
